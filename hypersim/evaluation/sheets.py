"""Trials as CSV files and workbooks, which `hypersim robot` writes and labs type in spreadsheets."""

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hypersim.errors import InputError
from hypersim.evaluation.records import Score, Source, Trial, TrialFailure, condition_name, short_weights
from hypersim.evaluation.spreadsheets import Spreadsheet, read_tables
from hypersim.store.files import write_atomically

T = TypeVar("T")

OUTCOMES = ("tar", "sr1", "sr3")
REQUIRED = ("weights", "trial", "condition", *OUTCOMES)
COLUMNS = (*REQUIRED, "failure", "source", "setup", "frames", "note")
_HEADINGS = {name: name for name in COLUMNS} | {
    **dict.fromkeys(("trialno", "trialnumber", "trialid"), "trial"),
    **dict.fromkeys(("checksum", "weightschecksum"), "weights"),
    **dict.fromkeys(("notes", "comment", "comments"), "note"),
}
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "success", "pass", "✓", "✔"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "fail", "failure", "✗", "✘"), False),
}
_CONDITIONS = {"static": False, "perturbed": True, "dynamic": True}
_NOTHING = {"", "-", "–", "—", "n/a", "na", "none", "#n/a", "null"}


@dataclass(frozen=True)
class SheetRow:
    """A trial as a file gives it; its `weights` may be only the start of a checksum."""

    trial: Trial
    path: Path
    place: str
    """The file, worksheet and line, as messages show them."""


@dataclass(frozen=True)
class Sheet:
    """What one file holds."""

    rows: list[SheetRow]
    unread: list[str]
    """A sentence on each worksheet that may hold trials, but lacks a column and so was not read."""


def read_sheet(path: Path, must_hold_trials: bool = True) -> Sheet:
    """Reads the trials in a CSV file or a workbook.

    Titles, totals, empty rows and rows with no outcome yet are passed over. A table without the required columns is
    refused if `must_hold_trials`. Otherwise it is named in `unread` if it has some of them, unless it is only a summary
    beside a table of trials.
    """
    rows: list[SheetRow] = []
    incomplete: list[Spreadsheet] = []
    tables = read_tables(path, _count_required)
    for table in tables:
        if _count_required(table.header) == len(REQUIRED):
            rows += _parse_table(table, path)
        elif must_hold_trials:
            raise InputError(_missing_columns(table))
        elif _count_required(table.header):
            incomplete.append(table)
    if any(_count_required(table.header) == len(REQUIRED) for table in tables):
        incomplete = [table for table in incomplete if "trial" in _columns(table.header)]
    return Sheet(rows, [_missing_columns(table) for table in incomplete])


def write_sheet(path: Path, trials: Iterable[Trial]) -> None:
    """Writes trials in one step, in the form that `read_sheet` reads."""
    write_atomically(path, csv_text([COLUMNS, *map(_cells, trials)]))


def write_blank_sheet(path: Path, weights: str, count: int) -> None:
    """Writes a sheet with a row for each trial to fill in. A file that is there already is kept."""
    if not path.exists():
        keys = itertools.product((False, True), range(1, count + 1))
        to_fill_in = (*OUTCOMES, "failure", "note")
        blanks = [None] * len(to_fill_in)
        rows = [(short_weights(weights), number, condition_name(moved), *blanks) for moved, number in keys]
        write_atomically(path, csv_text([("weights", "trial", "condition", *to_fill_in), *rows]))


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text is taken for a formula."""
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell for cell in row] for row in rows
    )
    return file.getvalue()


def _cells(trial: Trial) -> tuple[object, ...]:
    score = trial.score
    answers = ({True: "yes", False: "no", None: ""}[answer] for answer in (score.tar, score.sr1, score.sr3))
    key = short_weights(trial.weights), trial.number, condition_name(trial.perturbed)
    return *key, *answers, score.failure, trial.source, trial.setup, trial.frames, trial.note


def _columns(header: Sequence[str]) -> list[str | None]:
    """Each heading's meaning, or None for a column that is not ours. Remarks in brackets are ignored."""
    return [_HEADINGS.get(_word(re.sub(r"\([^()]*\)", "", cell))) for cell in header]


def _count_required(header: Sequence[str]) -> int:
    return len(set(_columns(header)) & set(REQUIRED))


def _missing_columns(table: Spreadsheet) -> str:
    missing = [name for name in REQUIRED if name not in _columns(table.header)]
    if len(missing) == len(REQUIRED):
        return f"{table.name} has no header naming {', '.join(REQUIRED)}. Is it a sheet of trials?"
    return f"{table.name}, line {table.header_line}: the header has no column {', '.join(missing)}."


def _parse_table(table: Spreadsheet, path: Path) -> list[SheetRow]:
    columns = _columns(table.header)
    if twice := [name for name in COLUMNS if columns.count(name) > 1]:
        raise InputError(f"{table.name}, line {table.header_line}: the header has two columns for {twice[0]}")
    rows = []
    for line, cells in table.rows:
        place = f"{table.name}, line {line}"
        try:
            trial = _parse_row(columns, cells)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        if trial:
            rows.append(SheetRow(trial, path, place))
    return rows


def _parse_row(header: list[str | None], cells: list[str]) -> Trial | None:
    """The row's trial, or None for a row that is no record: a total, a repeated header or one with no outcome yet."""
    row = dict.fromkeys(REQUIRED, "")
    row |= {name: cell.replace("\xa0", " ").strip() for name, cell in zip(header, cells, strict=False) if name}
    if all(_blank(row[name]) for name in OUTCOMES):
        return None
    weights = _weights(row["weights"])
    number = _integer(row["trial"])
    perturbed = _condition(row["condition"])
    answered_in_words = any(row[name].isalpha() and _answer(row[name]) is not None for name in OUTCOMES)
    if (weights, number, perturbed) == (None, None, None) and not answered_in_words:
        return None
    if any(cell.strip() for cell in cells[len(header) :]):
        raise InputError(
            "the row has more cells than the header. Put text that holds the separator in quotation marks."
        )
    if weights is None:
        raise _unreadable(row, "weights", "the checksum of the weights that ran, such as w3fa9c1d2e4b5")
    if not number:
        raise _unreadable(row, "trial", "a whole number from 1")
    if perturbed is None:
        raise _unreadable(row, "condition", "static or perturbed")
    source = Source.PHYSICAL
    if "source" in header:
        source = _required(row, "source", _source, "physical or stand-in")
    setup = None if _blank(row.get("setup", "")) else _required(row, "setup", _setup, "empty, or as it was recorded")
    frames = _integer(row.get("frames", ""))
    return Trial(weights, source, number, perturbed, _score(row, perturbed), setup, frames, row.get("note", ""))


def _score(row: Mapping[str, str], perturbed: bool) -> Score:
    tar = _required(row, "tar", _answer, "yes or no")
    sr1 = _required(row, "sr1", _answer, "yes or no")
    sr3: bool | None
    if _blank(row["sr3"]) and sr1:
        sr3 = True
    elif _blank(row["sr3"]) and perturbed:
        sr3 = None
    else:
        sr3 = _required(row, "sr3", _answer, "yes or no")
    failure = None
    if not _blank(row.get("failure", "")):
        failure = _required(row, "failure", _failure, f"empty, or one of {', '.join(TrialFailure)}")
    if sr1 and not sr3:
        raise InputError("sr1 is yes and sr3 is no, but a success in the first attempt is one within three")
    if sr1 and not tar:
        raise InputError("sr1 is yes and tar is no, but the target cannot be picked up without reaching it")
    if sr3 and failure is TrialFailure.SAFETY_STOP:
        raise InputError("the trial is marked as a success, but a safety stop is a failure")
    return Score(tar, sr1, sr3, None if sr3 else failure)


def _required(row: Mapping[str, str], column: str, parse: Callable[[str], T | None], expected: str) -> T:
    value = parse(row.get(column, ""))
    if value is None:
        raise _unreadable(row, column, expected)
    return value


def _unreadable(row: Mapping[str, str], column: str, expected: str) -> InputError:
    cell = row.get(column, "")
    return InputError(f"{column} is {repr(cell[:80]) if cell else 'empty'}; it must be {expected}")


@functools.lru_cache(maxsize=1024)
def _word(cell: str) -> str:
    """Without letter case, spaces or punctuation, and with subscripts as digits."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", cell).casefold())


def _blank(cell: str) -> bool:
    return cell.casefold() in _NOTHING


def _weights(cell: str) -> str | None:
    found = re.fullmatch(r"'?(?:w|sha256:)?([0-9a-f]{8,64})", cell.lower())
    return found[1] if found else None


def _integer(cell: str) -> int | None:
    """A whole number, also as a spreadsheet formats it: 7.0, 7,00, 1,234 or 1.2E+01."""
    cell = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"[0-9](?:[.,][0-9]{1,9})?[eE]\+?0?[0-8]", cell):
        number = float(cell.replace(",", "."))
        return int(number) if number.is_integer() else None
    found = re.fullmatch(r"['#]?([0-9]{1,9}|[0-9]{1,3}(?:[,' ][0-9]{3}){1,2})(?:[.,]0{1,2})?", cell)
    return int(re.sub(r"\D", "", found[1])) if found else None


def _answer(cell: str) -> bool | None:
    number = _integer(cell)
    return _ANSWERS.get(cell.casefold() if number is None else str(number))


def _condition(cell: str) -> bool | None:
    return _CONDITIONS.get(_word(cell))


def _source(cell: str) -> Source | None:
    return {"physical": Source.PHYSICAL, "standin": Source.STAND_IN}.get(_word(cell))


def _failure(cell: str) -> TrialFailure | None:
    return next((failure for failure in TrialFailure if _word(failure) == _word(cell)), None)


def _setup(cell: str) -> str | None:
    return cell.lower() if re.fullmatch(r"s[0-9a-f]{10}", cell.lower()) else None
