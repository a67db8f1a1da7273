"""The stages from a robot's records to its evaluation."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hypersim.errors import InputError
from hypersim.evaluation.inbox import finished_trials, read_inbox
from hypersim.evaluation.metrics import summarise
from hypersim.evaluation.records import Trial
from hypersim.evaluation.sheets import write_sheet
from hypersim.evaluation.table import clip_path, read_trials, save_clip, write_trials
from hypersim.stage import Metrics

CLIPS = 2
"""The videos of the first so many physical layouts go into the artifact. All stay beside their records."""


def import_trials(folder: Path, weights: str, count: int, out: Path, digest: str | None = None) -> Metrics:
    """Stores the finished physical trials of these weights. `digest` is what the caller's version was made from."""
    finished = finished_trials(read_inbox(folder).rows, weights, count)
    if digest not in (None, finished.digest):
        raise InputError(f"the trials in {folder} changed while they were being read. Run again.")
    if not finished.trials:
        raise InputError(f"{folder} holds no finished trials: {finished.progress}")
    return _store(
        finished.trials, lambda trial: finished.videos.get(trial.name) if trial.number <= CLIPS else None, out
    )


def evaluate_trials(trials_folder: Path, out: Path) -> Metrics:
    """Scores a `trials` artifact, and keeps its trials and clips so that the evaluation stands alone."""
    trials = read_trials(trials_folder)
    write_sheet(out / "trials.csv", trials)
    return _store(trials, lambda trial: clip_path(trials_folder, trial), out)


def _store(trials: Sequence[Trial], video_of: Callable[[Trial], Path | None], out: Path) -> Metrics:
    write_trials(out, trials)
    for trial in trials:
        if (video := video_of(trial)) and video.is_file():
            save_clip(out, trial, video.read_bytes())
    return summarise(trials)
