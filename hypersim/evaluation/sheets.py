"""Trials as CSV files, which `hypersim robot` writes and labs type in spreadsheets."""

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hypersim.errors import InputError
from hypersim.evaluation.records import Score, Source, Trial, TrialFailure, condition_name, short_weights
from hypersim.store.files import write_atomically

T = TypeVar("T")

MAX_BYTES = 64 * 2**20
MAX_TITLE_LINES = 50
REQUIRED = ("weights", "trial", "condition", "tar", "sr1", "sr3")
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
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"


def read_sheet(path: Path) -> list[SheetRow]:
    """The trials in a file. Titles, totals, empty rows and rows with no outcome yet are passed over."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split it into several files.")
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    if not text.strip():
        return []
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in reader:
            if trial := _parse_row(header, cells):
                rows.append(SheetRow(trial, path, start + reader.line_num))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}. Is a quotation mark left open?") from error
    except InputError as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from error
    return rows


def write_sheet(path: Path, trials: Iterable[Trial]) -> None:
    """Writes trials in one step, in the form that `read_sheet` reads."""
    write_atomically(path, csv_text([COLUMNS, *map(_cells, trials)]))


def write_blank_sheet(path: Path, weights: str, count: int) -> None:
    """Writes a sheet with a row for each trial to fill in. A file that is there already is kept."""
    if not path.exists():
        keys = itertools.product((False, True), range(1, count + 1))
        rows = [(short_weights(weights), number, condition_name(moved), *[None] * 5) for moved, number in keys]
        write_atomically(path, csv_text([(*REQUIRED, "failure", "note"), *rows]))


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


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str | None]]:
    """The header's line number, the separator and each column's meaning."""
    line, delimiter, header = max(_candidate_headers(lines), key=lambda found: len(set(found[2]) & set(REQUIRED)))
    if missing := [name for name in REQUIRED if name not in header]:
        if len(missing) == len(REQUIRED):
            raise InputError(f"{path} has no header naming {', '.join(REQUIRED)}. Is it a sheet of trials, in UTF-8?")
        raise InputError(f"{path}, line {line}: the header has no column {', '.join(missing)}")
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise InputError(f"{path}, line {line}: the header has two columns for {twice[0]}")
    return line, delimiter, header


def _candidate_headers(lines: list[str]) -> Iterator[tuple[int, str, list[str | None]]]:
    for (number, line), delimiter in itertools.product(enumerate(lines[:MAX_TITLE_LINES], 1), ",;\t|"):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
        yield number, delimiter, [_HEADINGS.get(_word(re.sub(r"\([^()]*\)", "", cell))) for cell in cells]


def _parse_row(header: list[str | None], cells: list[str]) -> Trial | None:
    row = dict.fromkeys(REQUIRED, "") | {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
    weights, number, perturbed = _weights(row["weights"]), _integer(row["trial"]), _condition(row["condition"])
    if (weights, number, perturbed) == (None, None, None) or all(_blank(row[name]) for name in REQUIRED[3:]):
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
    tar, sr1 = (_required(row, name, _answer, "yes or no") for name in ("tar", "sr1"))
    implied = _blank(row["sr3"]) and (sr1 or perturbed)
    sr3 = (sr1 or None) if implied else _required(row, "sr3", _answer, "yes or no")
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
    """Also as a spreadsheet formats it: 7.0, 7,00 or 1,234."""
    found = re.fullmatch(r"['#]?([0-9]{1,9}|[0-9]{1,3}(?:[,' \xa0\u202f][0-9]{3}){1,2})(?:[.,]0{1,2})?", cell)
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
