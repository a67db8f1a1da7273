"""What `sim_eval`, `trials` and `robot_eval` artifacts hold: a Delta table of trials, and clips of a few."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from hypersim.evaluation.records import Score, Source, Trial, TrialFailure, in_order
from hypersim.store.tables import read_table, write_table

TABLE = "trials"
_SCHEMA = pl.Schema(
    {
        "weights": pl.String(),
        "source": pl.String(),
        "trial": pl.Int64(),
        "perturbed": pl.Boolean(),
        "tar": pl.Boolean(),
        "sr1": pl.Boolean(),
        "sr3": pl.Boolean(),
        "failure": pl.String(),
        "setup": pl.String(),
        "frames": pl.Int64(),
        "note": pl.String(),
    }
)


def write_trials(folder: Path, trials: Iterable[Trial]) -> None:
    """Writes the Delta table of an artifact."""
    rows = [
        (
            *(trial.weights, trial.source.value, trial.number, trial.perturbed),
            *(trial.score.tar, trial.score.sr1, trial.score.sr3, trial.score.failure and trial.score.failure.value),
            *(trial.setup, trial.frames, trial.note),
        )
        for trial in in_order(trials)
    ]
    write_table(folder / TABLE, pl.DataFrame(rows, _SCHEMA, orient="row"))


def read_trials(folder: Path) -> list[Trial]:
    """The trials of a `sim_eval`, `trials` or `robot_eval` artifact."""
    rows = read_table(folder / TABLE).select(_SCHEMA.names()).iter_rows()
    return in_order(
        Trial(
            weights, Source(source), number, perturbed, Score(tar, sr1, sr3, failure and TrialFailure(failure)), *rest
        )
        for weights, source, number, perturbed, tar, sr1, sr3, failure, *rest in rows
    )


def clip_path(folder: Path, trial: Trial) -> Path:
    """Where the trial's clip is, if it has one."""
    return folder / "clips" / f"{trial.name}.mp4"


def save_clip(folder: Path, trial: Trial, video: bytes) -> None:
    path = clip_path(folder, trial)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(video)
