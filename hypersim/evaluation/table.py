"""What the artifact of an evaluation holds: a Delta table of trials, and clips."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from hypersim.evaluation.records import Score, Source, TargetStart, Trial, TrialFailure, in_order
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
        "shift": pl.String(),
        "target": pl.String(),
        "target_x": pl.Float64(),
        "target_y": pl.Float64(),
        "target_yaw": pl.Float64(),
    }
)


def write_trials(folder: Path, trials: Iterable[Trial]) -> None:
    """Writes the Delta table of an artifact."""
    write_table(folder / TABLE, pl.DataFrame([_row(trial) for trial in in_order(trials)], _SCHEMA))


def read_trials(folder: Path) -> list[Trial]:
    """The trials of a `sim_eval`, `robustness`, `trials` or `robot_eval` artifact."""
    return in_order(_trial(row) for row in read_table(folder / TABLE).iter_rows(named=True))


def clip_path(folder: Path, trial: Trial) -> Path:
    """Where the trial's clip is, if it has one."""
    return folder / "clips" / f"{trial.name}.mp4"


def save_clip(folder: Path, trial: Trial, video: bytes) -> None:
    """Writes the trial's MP4 clip into an artifact."""
    path = clip_path(folder, trial)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(video)


def _row(trial: Trial) -> dict[str, Any]:
    score, target = trial.score, trial.target
    return {
        "weights": trial.weights,
        "source": trial.source.value,
        "trial": trial.number,
        "perturbed": trial.perturbed,
        "tar": score.tar,
        "sr1": score.sr1,
        "sr3": score.sr3,
        "failure": score.failure.value if score.failure else None,
        "setup": trial.setup,
        "frames": trial.frames,
        "note": trial.note,
        "shift": trial.shift,
        "target": target and target.name,
        "target_x": target and target.x,
        "target_y": target and target.y,
        "target_yaw": target and target.yaw,
    }


def _trial(row: dict[str, Any]) -> Trial:
    failure = TrialFailure(row["failure"]) if row["failure"] else None
    # Tables of version 0.2 have neither a shift nor a target.
    target = row.get("target") and TargetStart(row["target"], row["target_x"], row["target_y"], row["target_yaw"])
    return Trial(
        weights=row["weights"],
        source=Source(row["source"]),
        number=row["trial"],
        perturbed=row["perturbed"],
        score=Score(row["tar"], row["sr1"], row["sr3"], failure),
        setup=row["setup"],
        frames=row["frames"],
        note=row["note"],
        shift=row.get("shift"),
        target=target,
    )
