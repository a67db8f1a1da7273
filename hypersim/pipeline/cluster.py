"""Runs a whole stage on a cluster's node, which has none of the project's files."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from hypersim.errors import HyperSimError
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.node import Stage
from hypersim.pipeline.workers import TRIAL_STAGES, Send, run_forwarding_logs
from hypersim.policy.pretrained import LOCK_FILE, pin_pretrained
from hypersim.stage import Metrics, R, T

NodeWork = Callable[[Mapping[str, Path], Path, Send], Metrics]
"""Is given a node's copies of the input folders, a folder to fill, and a function that sends messages back."""


class Cluster(Protocol):
    """Other machines, which run pieces of a stage's work and whole stages."""

    def map(
        self,
        make_worker: Callable[[], Callable[[T], R]],
        items: Sequence[T],
        while_waiting: Callable[[], None] | None = None,
    ) -> Iterator[R]:
        """As `Processes.map`."""
        ...

    def capacity(self) -> tuple[int, int]:
        """How many stages may be under way there at once, and how many GPUs it has."""
        ...

    def call(self, work: NodeWork, inputs: Mapping[str, Path], out: Path, gpus: int, on_message: Send) -> Metrics:
        """Runs `work` on a node with so many GPUs, and copies what it wrote into `out`. Any thread may call it."""
        ...


def run_stage_on(cluster: Cluster, context: StageContext, out: Path, send: Send) -> Metrics:
    """Runs a whole stage on a node. It takes a GPU unless the cluster has none or the study asks for the CPU."""
    has_gpus = cluster.capacity()[1] > 0
    if context.device.startswith("cuda") and not has_gpus:
        raise HyperSimError(f"`runtime.device` is {context.device}, and the cluster has no GPU.")
    gpus = 1 if has_gpus and context.device != "cpu" else 0
    status = context.status
    if status.node.stage is Stage.CHECKPOINT:
        # The file of pinned checksums is the project's, so it is consulted here.
        pinned = pin_pretrained(context["policy"], context.project.root / LOCK_FILE)
        status = replace(status, node=replace(status.node, settings={**status.node.settings, "policy": pinned}))
    project = copy.copy(context.project)
    # A task sees only its own GPU, whichever number that has on its node.
    runtime = project.study.runtime.model_copy(update={"device": "cuda" if gpus else "cpu"})
    project.study = project.study.model_copy(update={"runtime": runtime})
    inputs = {role: context.input(role) for role in status.parents}
    cell = context.cell() if status.node.stage in TRIAL_STAGES else None
    work = functools.partial(_run_on_copies, StageContext(project, status, loaded_cell=cell))
    return cluster.call(work, inputs, out, gpus, send)


def _run_on_copies(context: StageContext, inputs: Mapping[str, Path], out: Path, send: Send) -> Metrics:
    parents = {
        role: replace(parent, artifact=replace(parent.fresh(), folder=inputs[role]))
        for role, parent in context.status.parents.items()
    }
    return run_forwarding_logs(replace(context, status=replace(context.status, parents=parents)), out, send)
