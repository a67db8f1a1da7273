"""Which process runs a stage."""

import functools
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from hypersim.pipeline.build import STAGES
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Status
from hypersim.pipeline.progress import Curves
from hypersim.processes import Processes
from hypersim.stage import Metrics, observer

SCAN_STAGES = (Stage.CAPTURE, Stage.GAUSSIANS, Stage.MESH, Stage.WORKCELL)
TRIAL_STAGES = (Stage.SIM_EVAL, Stage.ROBUSTNESS, Stage.STAND_IN_TRIALS, Stage.CORRECTIONS)
NVIDIA_DRIVER = Path("/dev/nvidiactl")
Send = Callable[[Any], None]


class Host(Enum):
    """Where a stage runs."""

    CALLER = auto()
    """In the calling thread, from which it hands pieces of its work to the workers."""
    WORKER = auto()
    """In one of the workers, on one thread. Small trainings run so, side by side."""
    THREADED = auto()
    """In a process of its own that may use every core and the GPU, and so takes one stage at a time."""
    CLUSTER = auto()
    """On a node of the cluster."""


@dataclass(frozen=True)
class LogLine:
    """What a stage logged in another process."""

    level: int
    text: str


def host_of(status: Status, device: str, has_cluster: bool) -> Host:
    """Where an asset's stage runs, when `runtime.device` is `device`."""
    if has_cluster and _is_portable(status):
        return Host.CLUSTER
    if status.node.stage in SCAN_STAGES:
        return Host.THREADED
    if status.node.stage is not Stage.CHECKPOINT:
        return Host.CALLER
    may_use_gpu = device.startswith("cuda") or (device == "auto" and NVIDIA_DRIVER.exists())
    return Host.THREADED if may_use_gpu or status.settings["policy"].lerobot else Host.WORKER


def _is_portable(status: Status) -> bool:
    """Whether it is a fit, a training that reads none of the user's files, or the trials of a large policy.

    A small policy's trials are spread over the cluster in pieces.
    """
    if status.node.stage in TRIAL_STAGES:
        checkpoint = status.parents["checkpoint"]
        if checkpoint.node.stage is Stage.SHARED_CHECKPOINT:
            checkpoint = checkpoint.parents["checkpoint"]
        return checkpoint.node.stage is Stage.CHECKPOINT and checkpoint.settings["policy"].lerobot is not None
    if status.node.stage is Stage.CHECKPOINT:
        return not any(status.settings["policy"].input_files())
    return status.node.stage is Stage.GAUSSIANS


def run_stage(context: StageContext, out: Path, send: Send) -> Metrics:
    """Runs a stage in this thread, and gives its progress, clips and curves to `send`."""
    context = replace(context, log=lambda step, values: send(Curves(step, values)))
    token = observer.set(send)
    try:
        with _one_blas_thread():
            return STAGES[context.status.node.stage](context, out)
    finally:
        observer.reset(token)


def run_stage_in(processes: Processes, context: StageContext, out: Path, send: Send) -> Metrics:
    """Runs a stage in one of these processes. `send` is also given the lines that it logs."""
    return processes.call(functools.partial(run_forwarding_logs, context, out), send)


def run_forwarding_logs(context: StageContext, out: Path, send: Send) -> Metrics:
    """As `run_stage`, for a process whose log nobody reads."""
    logger = logging.getLogger("hypersim")
    logger.setLevel(logging.INFO)
    handler = _Forwarder(send)
    logger.addHandler(handler)
    try:
        return run_stage(context, out, send)
    finally:
        logger.removeHandler(handler)


def _one_blas_thread() -> AbstractContextManager[object]:
    """BLAS sums in an order that depends on its number of threads, which would change a result's last digits."""
    # SciPy has a copy of BLAS of its own, which can be limited only once it is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


class _Forwarder(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(LogLine(record.levelno, self.format(record)))
