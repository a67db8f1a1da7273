"""A folder of trial sheets, and what in it can be trusted to make a table.

A trial is identified by its weights, source, condition and number, and not by the file that holds it. So a copy adds
nothing, two accounts that disagree are refused, and a condition counts only once every one of its trials is there.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from hypersim.errors import InputError
from hypersim.evaluation.records import Score, Source, Trial, condition_name, in_order, short_weights
from hypersim.evaluation.sheets import SheetRow, read_sheet
from hypersim.store.checksums import files_under, value_checksum

_SHEETS = {".csv", ".tsv"}
_WORKBOOKS = {".xlsx", ".xls", ".ods", ".numbers"}


@dataclass(frozen=True)
class Finished:
    """The trials of the conditions that are complete."""

    trials: list[Trial]
    progress: str
    """What is there and what is lacking, in words."""
    videos: dict[str, Path]
    """By the trial's name."""

    @property
    def digest(self) -> str:
        """Changes when a record does, and not when files are saved again, copied, renamed or reordered."""
        return value_checksum([astuple(trial) for trial in self.trials])


def read_inbox(folder: Path) -> list[SheetRow]:
    """The rows of every sheet under a folder. One unreadable sheet refuses all, since it may be about any policy."""
    return [row for path in _files(folder, _SHEETS) for row in read_sheet(path)]


def recorded(rows: Iterable[SheetRow], weights: str, source: Source) -> dict[tuple[int, bool], SheetRow]:
    """One row for each trial of these weights, by number and condition."""
    found: dict[tuple[int, bool], SheetRow] = {}
    for row in rows:
        if row.trial.source is source and weights.startswith(row.trial.weights):
            key, named = (
                (row.trial.number, row.trial.perturbed),
                replace(row, trial=replace(row.trial, weights=weights)),
            )
            found[key] = _merged(found[key], named) if key in found else named
    return found


def finished_trials(folder: Path, weights: str, count: int) -> Finished:
    """The physical trials of these weights, for each condition in which all `count` have been recorded."""
    rows = read_inbox(folder)
    own = recorded(rows, weights, Source.PHYSICAL)
    if beyond := next((row for row in own.values() if row.trial.number > count), None):
        raise InputError(
            f"{beyond.place}: there is no trial {beyond.trial.number}, since the study has {count}. "
            "To run more, raise evaluation.physical_trials."
        )
    trials, progress = [], []
    for perturbed in (False, True):
        present = [row.trial for (_, moved), row in own.items() if moved == perturbed]
        lack = _lack(present, count)
        progress.append(f"{len(present)} of {count} {condition_name(perturbed)} trials{lack if present else ''}")
        trials += [] if lack else present
    words = " and ".join(progress) + f" for weights {short_weights(weights)}"
    if not trials:
        words += _hints(folder, rows, weights)
    videos = {row.trial.name: video for row in own.values() if (video := _video(row))}
    return Finished(in_order(trials), words, videos)


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    """Without the hidden and lock files that editors and archivers leave."""
    return [
        path
        for name, path in files_under(folder).items()
        if path.suffix.lower() in suffixes and not any(part.startswith((".", "~$")) for part in name.split("/"))
    ]


def _video(row: SheetRow) -> Path | None:
    """`hypersim robot` keeps each trial's video beside its record."""
    video = row.path.with_suffix(".mp4")
    return video if row.path.stem == row.trial.name and video.is_file() else None


def _merged(first: SheetRow, second: SheetRow) -> SheetRow:
    """Two accounts of a trial agree if they differ only where one of them is silent."""
    facts: dict[str, Any] = {}
    for name, one, other in [
        *((name, value, getattr(second.trial.score, name)) for name, value in vars(first.trial.score).items()),
        ("setup", first.trial.setup, second.trial.setup),
    ]:
        if one is not None and other is not None and one != other:
            raise InputError(
                f"{first.place} and {second.place} disagree on {name} in trial {first.trial.name} of weights "
                f"{short_weights(first.trial.weights)}. Correct or remove the one that is wrong."
            )
        facts[name] = other if one is None else one
    setup = facts.pop("setup")
    trial = replace(
        first.trial,
        score=Score(**facts),
        setup=setup,
        frames=max(first.trial.frames or 0, second.trial.frames or 0) or None,
        note=max(first.trial.note, second.trial.note, key=lambda note: (len(note), note)),
    )
    return replace(second if _video(second) else first, trial=trial)


def _lack(trials: list[Trial], count: int) -> str:
    """Why a condition is not complete; empty if it is."""
    if missing := sorted(set(range(1, count + 1)) - {trial.number for trial in trials}):
        return f" (missing: {_some(missing)})"
    retried = [trial for trial in trials if not trial.score.sr1 and trial.score.sr3 is not None]
    unscored = sorted(trial.number for trial in trials if trial.score.sr3 is None)
    return f" (sr3 is filled in for some, but not for {_some(unscored)})" if retried and unscored else ""


def _some(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers[:5])) + (", ..." if len(numbers) > 5 else "")


def _hints(folder: Path, rows: list[SheetRow], weights: str) -> str:
    """Names what a user may have expected to count."""
    hints = ""
    if rehearsed := sum(row.trial.source is Source.STAND_IN and weights.startswith(row.trial.weights) for row in rows):
        hints += f"; {rehearsed} stand-in rows do not count as physical"
    if workbooks := [path for path in _files(folder, _WORKBOOKS) if not path.with_suffix(".csv").exists()]:
        hints += f"; {workbooks[0].name} is not read: save it as CSV"
    return hints
