"""Runs a policy's static and perturbed trials unattended, on any `Compute`."""

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import TypeAdapter, ValidationError

from hypersim.errors import InputError
from hypersim.evaluation.action_log import ActionLog, write_actions
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.metrics import summarise
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy, TrialArm, TrialSpec, run_trial
from hypersim.evaluation.records import Source, TargetStart, Trial, in_order
from hypersim.evaluation.table import save_clip, write_trials
from hypersim.geometry.transforms import yaw_of
from hypersim.scene.layout import Layout
from hypersim.sim.config import TaskSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import Compute, Metrics, scratch, track

if TYPE_CHECKING:
    from hypersim.evaluation.simulated import SimulatedSupervisor

_TRIAL = TypeAdapter(Trial)


@dataclass(frozen=True)
class EvalBackend:
    """Where unattended trials run. It is pickled for the workers."""

    source: Source
    cell: TaskSetup
    build: Callable[[], tuple[TrialArm, "SimulatedSupervisor"]]
    shift: str | None = None
    """In the shift suite, the condition that it simulates."""
    rearrange: Callable[[Layout], Layout] | None = None
    """Gives the layout that takes an evaluation layout's place, where the cell's objects are not the study's."""

    def set_out(self, spec: TrialSpec) -> TrialSpec:
        """The trial with the layout on which it runs here."""
        return replace(spec, layout=self.rearrange(spec.layout)) if self.rearrange else spec


def trial_specs(layouts: Sequence[Layout], count: int, task: TaskSettings) -> list[TrialSpec]:
    """The first `count` layouts static, then the same ones perturbed, if the task has a target that may be moved."""
    if len(layouts) < count:
        raise InputError(f"{count} trials are asked for, but there are only {len(layouts)} evaluation layouts")
    chosen = [layouts[index] for index in range(count)]
    conditions = (False, True) if any(subtask.moved_within for subtask in task.subtasks) else (False,)
    return [TrialSpec(number, layout, moved) for moved in conditions for number, layout in enumerate(chosen, 1)]


def run_batch(
    backend: EvalBackend,
    reference: PolicyRef,
    layouts: Sequence[Layout],
    settings: EvaluationSettings,
    out: Path,
    compute: Compute,
) -> Metrics:
    """Fills `out` with the table of trials, their actions and the clips. A killed call loses only those under way."""
    specs = trial_specs(layouts, settings.trials, backend.cell.task)
    trials, cpu_seconds = run_trials(backend, reference, specs, settings.clips, out, compute)
    store_trials(out, trials)
    frames = sum(trial.frames or 0 for trial in trials)
    return summarise(trials) | {"split": settings.split, "frames": frames, "cpu_seconds": round(cpu_seconds, 2)}


def run_trials(
    backend: EvalBackend, reference: PolicyRef, specs: Sequence[TrialSpec], clips: int, out: Path, compute: Compute
) -> tuple[list[Trial], float]:
    """Runs the trials that an earlier call left, and saves their clips. Returns all, and the processor's seconds."""
    reference.require(backend.cell.robot.declaration())
    journal = scratch(out) / f"{backend.shift or 'trials'}.jsonl"
    trials = _journalled(journal)
    left = [spec for spec in specs if (spec.number, spec.perturbed) not in trials]
    results = compute.map(functools.partial(_TrialWorker, backend, reference, clips), left)
    title = f"Trials (shift {backend.shift})" if backend.shift else f"Trials ({backend.source})"
    cpu_seconds = 0.0
    with journal.open("ab", buffering=0) as file:
        for trial, video, actions, seconds in track(results, title, len(specs), len(trials)):
            if video:
                save_clip(out, trial, video)
            np.save(scratch(out) / trial.name, actions)
            file.write(b"\n" + _TRIAL.dump_json(trial))
            trials[trial.number, trial.perturbed] = trial
            cpu_seconds += seconds
    return list(trials.values()), cpu_seconds


def store_trials(out: Path, trials: Sequence[Trial]) -> None:
    """Writes the table and the actions of the trials that `run_trials` has run for `out`."""
    write_trials(out, trials)
    write_actions(out, {trial.name: np.load(scratch(out) / f"{trial.name}.npy") for trial in in_order(trials)})


def _journalled(journal: Path) -> dict[tuple[int, bool], Trial]:
    trials = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(ValidationError):  # A kill may have torn the line.
            trial = _TRIAL.validate_json(line)
            trials[trial.number, trial.perturbed] = trial
    return trials


class _TrialWorker:
    def __init__(self, backend: EvalBackend, reference: PolicyRef, clips: int) -> None:
        self._backend = backend
        self._clips = clips
        self._policy = LoadedPolicy(reference.load(), reference.weights)
        self._arm, self._supervisor = backend.build()

    def __call__(self, spec: TrialSpec) -> tuple[Trial, bytes, np.ndarray, float]:
        start = time.process_time()
        backend, declaration = self._backend, self._policy.policy.declaration
        spec = backend.set_out(spec)
        clip = Clip(declaration.rate, every_frame=spec.number <= self._clips)
        log = ActionLog(backend.cell.robot.groups.action_size(declaration.action))
        trial = run_trial(spec, self._policy, self._arm, self._supervisor, backend.source, clip, [log])
        trial = replace(trial, shift=backend.shift, target=_target_start(self._supervisor.simulation))
        video = clip.finish() if clip.every_frame or trial.failed else b""
        return trial, video, log.actions, time.process_time() - start


def _target_start(simulation: Simulation) -> TargetStart:
    target = simulation.target(0)
    x, y, _ = target.start.position.round(4).tolist()
    return TargetStart(target.name, x, y, round(yaw_of(target.start.pose), 4))
