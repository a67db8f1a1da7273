"""The report's failed trials: their list, their clips, and maps of where the target was."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.evaluation.records import Trial, condition_name
from hypersim.evaluation.sheets import csv_text
from hypersim.evaluation.table import clip_path
from hypersim.report.cells import EvalResult
from hypersim.report.media import data_uri

MOST_LISTED = 50
"""The page lists this many of an evaluation's failures. The CSV has all."""
CLIPS_EACH, MOST_CLIPS, LARGEST_CLIP = 2, 16, 2**20
MAP_MARGIN = 0.015
"""Metres around the outermost targets."""


@dataclass(frozen=True)
class WorkspaceMap:
    """Where the target started in one condition's trials, on a square seen from above with the robot below it."""

    title: str
    extent: str
    dots: list[tuple[float, float, Trial]]
    """Percentages from the left and from the top, with the failures last so that they are drawn on top."""


@dataclass(frozen=True)
class FailureStudy:
    """The failed trials of one evaluation of one training."""

    result: EvalResult
    failed: list[Trial]
    clips: list[tuple[Trial, str]]
    """The first few, with their videos as data URIs."""

    @property
    def listed(self) -> list[Trial]:
        return self.failed[:MOST_LISTED]

    @property
    def maps(self) -> list[WorkspaceMap]:
        """A map, all to one scale, for each condition in which a trial failed and its target's start is known."""
        trials = sorted((trial for trial in self.result.trials if trial.target), key=lambda trial: trial.failed)
        starts = np.array([(trial.target.x, trial.target.y) for trial in trials if trial.target])
        if not trials:
            return []
        x, y = (starts.min(axis=0) + starts.max(axis=0)) / 2
        side = np.ptp(starts, axis=0).max() + 2 * MAP_MARGIN
        extent = f"The square is {100 * side:.0f} cm wide, around x {100 * x:z.0f} cm and y {100 * y:z.0f} cm."
        tops, lefts = (50 - 100 * (starts - (x, y)) / side).round(1).T.tolist()
        dots = list(zip(lefts, tops, trials, strict=True))
        conditions = dict.fromkeys(map(_condition, self.failed))
        return [WorkspaceMap(name, extent, [dot for dot in dots if _condition(dot[2]) == name]) for name in conditions]

    def command(self, trial: Trial) -> str:
        """The command that shows one of its trials."""
        reference = self.result.lineage.reference
        words = ["hypersim", "replay", reference.asset, "--trial", str(trial.number)]
        if trial.perturbed:
            words.append("--perturbed")
        if trial.shift:
            words += ["--shift", trial.shift]
        if reference.scan:
            words += ["--scan", reference.scan]
        return shlex.join(words)


def failure_studies(results: Sequence[EvalResult]) -> list[FailureStudy]:
    """One for each training seed's evaluation that has a failure. Those with the fewest get their clips first."""
    seeds = [seed for result in results for seed in result.seeds]
    studies = [FailureStudy(seed, failed, []) for seed in seeds if (failed := [t for t in seed.trials if t.failed])]
    room = MOST_CLIPS
    for study in sorted(studies, key=lambda study: len(study.failed)):
        assert study.result.lineage.artifact is not None
        for trial in study.failed[: min(CLIPS_EACH, room)]:
            path = clip_path(study.result.lineage.artifact.folder, trial)
            if path.is_file() and path.stat().st_size <= LARGEST_CLIP:
                study.clips.append((trial, data_uri("video/mp4", path.read_bytes())))
                room -= 1
    return studies


def failures_csv(studies: Sequence[FailureStudy]) -> str:
    """A row for each failed trial."""
    columns = "asset scan source trial condition failure note setup target target_x target_y target_yaw replay"
    rows: list[Sequence[object]] = [columns.split()]
    for study in studies:
        reference = study.result.lineage.reference
        for trial in study.failed:
            which = reference.asset, reference.scan, trial.source, trial.number, _condition(trial)
            target = trial.target
            start = (target.name, target.x, target.y, target.yaw) if target else [""] * 4
            rows.append([*which, trial.score.failure, trial.note, trial.setup, *start, study.command(trial)])
    return csv_text(rows)


def _condition(trial: Trial) -> str:
    if trial.shift and trial.perturbed:
        return f"{trial.shift}, perturbed"
    return trial.shift or condition_name(trial.perturbed)
