"""Runs a policy's static and perturbed trials unattended, on any `Compute`."""

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hypersim.errors import InputError
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.metrics import summarise
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy, TrialArm, TrialSpec, TrialSupervisor, run_trial
from hypersim.evaluation.records import Source, Trial
from hypersim.evaluation.table import save_clip, write_trials
from hypersim.scene.layout import Layout
from hypersim.sim.config import TaskSettings
from hypersim.sim.task_setup import TaskSetup
from hypersim.stage import Compute, Metrics, scratch, track

_TRIAL = TypeAdapter(Trial)


@dataclass(frozen=True)
class EvalBackend:
    """Where unattended trials run. It is pickled for the workers."""

    source: Source
    cell: TaskSetup
    build: Callable[[], tuple[TrialArm, TrialSupervisor]]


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
    """Fills `out` with the table of trials and the clips. A killed call loses only the trials under way."""
    reference.require(backend.cell.robot.declaration())
    journal = scratch(out) / "trials.jsonl"
    trials = _journalled(journal)
    protocol = trial_specs(layouts, settings.trials, backend.cell.task)
    left = [spec for spec in protocol if (spec.number, spec.perturbed) not in trials]
    results = compute.map(functools.partial(_TrialWorker, backend, reference, settings.clips), left)
    cpu_seconds = 0.0
    with journal.open("ab", buffering=0) as file:
        for trial, video, seconds in track(results, f"Trials ({backend.source})", len(protocol), len(trials)):
            if video:
                save_clip(out, trial, video)
            file.write(b"\n" + _TRIAL.dump_json(trial))
            trials[trial.number, trial.perturbed] = trial
            cpu_seconds += seconds
    write_trials(out, trials.values())
    frames = sum(trial.frames or 0 for trial in trials.values())
    return summarise(list(trials.values())) | {"frames": frames, "cpu_seconds": round(cpu_seconds, 2)}


def _journalled(journal: Path) -> dict[tuple[int, bool], Trial]:
    trials = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(ValidationError):  # A kill may have torn the line.
            trial = _TRIAL.validate_json(line)
            trials[trial.number, trial.perturbed] = trial
    return trials


class _TrialWorker:
    def __init__(self, backend: EvalBackend, reference: PolicyRef, clips: int) -> None:
        self._source, self._clips = backend.source, clips
        self._policy = LoadedPolicy(reference.load(), reference.weights)
        self._arm, self._supervisor = backend.build()

    def __call__(self, spec: TrialSpec) -> tuple[Trial, bytes, float]:
        start = time.process_time()
        clip = Clip(self._policy.policy.declaration.rate) if spec.number <= self._clips else None
        trial = run_trial(spec, self._policy, self._arm, self._supervisor, self._source, clip)
        return trial, clip.finish() if clip else b"", time.process_time() - start
