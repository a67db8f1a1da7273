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
from hypersim.evaluation.spreadsheets import WORKBOOK_SUFFIXES
from hypersim.store.checksums import files_under, value_checksum

_CSV_SUFFIXES = (".csv", ".tsv")
_OPTIONAL_SUFFIXES = (*WORKBOOK_SUFFIXES, ".txt")
"""Files that are read if they have a header of trials, and may well be about something else."""
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".gsheet")


@dataclass(frozen=True)
class Inbox:
    """All the records under a folder."""

    rows: list[SheetRow]
    unread: list[str]
    """A sentence on each file or worksheet that may hold trials and was not read."""


@dataclass(frozen=True)
class Finished:
    """The trials of the conditions that are complete."""

    trials: list[Trial]
    progress: str
    """What is there and what is lacking, in words."""
    videos: dict[str, Path]
    """By the trial's name."""
    unfinished: list[Trial]
    """The trials of a condition that is not complete, which do not count yet."""

    @property
    def digest(self) -> str:
        """Changes when a record does, and not when files are saved again, copied, renamed or reordered."""
        return value_checksum([astuple(trial) for trial in self.trials])


def read_inbox(folder: Path) -> Inbox:
    """Reads every sheet under a folder. One unreadable sheet refuses all, since it may be about any policy."""
    rows: list[SheetRow] = []
    unread: list[str] = []
    for path in spreadsheet_files(folder):
        suffix = path.suffix.lower()
        if suffix not in _UNREAD_SUFFIXES:
            sheet = read_sheet(path, must_hold_trials=suffix in _CSV_SUFFIXES)
            rows += sheet.rows
            unread += sheet.unread
        elif not any(path.with_suffix(readable).exists() for readable in (".csv", ".xlsx")):
            unread.append(f"{path} is in a format that is not read. Save it as .xlsx or CSV.")
    return Inbox(rows, unread)


def spreadsheet_files(folder: Path) -> list[Path]:
    """The files under a folder that may hold trials, without the hidden and lock files that editors leave."""
    suffixes = (*_CSV_SUFFIXES, *_OPTIONAL_SUFFIXES, *_UNREAD_SUFFIXES)
    return [
        path
        for name, path in files_under(folder).items()
        if path.suffix.lower() in suffixes and not any(part.startswith((".", "~$")) for part in name.split("/"))
    ]


def recorded(rows: Iterable[SheetRow], weights: str, source: Source) -> dict[tuple[int, bool], SheetRow]:
    """One row for each trial of these weights, by number and condition."""
    found: dict[tuple[int, bool], SheetRow] = {}
    for row in rows:
        if row.trial.source is source and weights.startswith(row.trial.weights):
            key = (row.trial.number, row.trial.perturbed)
            named = replace(row, trial=replace(row.trial, weights=weights))
            found[key] = _merged(found[key], named) if key in found else named
    return found


def finished_trials(rows: Iterable[SheetRow], weights: str, count: int) -> Finished:
    """The physical trials of these weights, for each condition in which all `count` have been recorded."""
    own = recorded(rows, weights, Source.PHYSICAL)
    if beyond := next((row for row in own.values() if row.trial.number > count), None):
        raise InputError(
            f"{beyond.place}: there is no trial {beyond.trial.number}, since the study has {count}. "
            "To run more, raise evaluation.physical_trials."
        )
    trials: list[Trial] = []
    unfinished: list[Trial] = []
    progress = []
    for perturbed in (False, True):
        present = [row.trial for (_, moved), row in own.items() if moved == perturbed]
        lack = _lack(present, count)
        progress.append(f"{len(present)} of {count} {condition_name(perturbed)} trials{lack if present else ''}")
        (unfinished if lack else trials).extend(present)
    words = " and ".join(progress) + f" for weights {short_weights(weights)}"
    videos = {row.trial.name: video for row in own.values() if (video := _video(row))}
    return Finished(in_order(trials), words, videos, in_order(unfinished))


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
