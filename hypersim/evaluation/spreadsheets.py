"""CSV files and Excel workbooks as tables of text, found by their header."""

import csv
import io
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hypersim.errors import InputError

MAX_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
"""The most that a workbook's compressed parts may hold."""
MAX_COLUMNS = 256
"""A worksheet's columns beyond these are not read."""
MAX_TITLE_LINES = 50
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SEPARATORS = ",;\t|"
ENCODINGS = ("utf-8", "windows-1252")
"""Excel's "CSV UTF-8" and its plain "CSV". A byte-order mark, as on its "Unicode Text", takes precedence."""

HeaderScore = Callable[[Sequence[str]], int]
"""Counts the wanted columns that a row's cells name."""


@dataclass(frozen=True)
class Spreadsheet:
    """The rows of a CSV file, or of one worksheet, from the row that looks most like its header."""

    name: str
    """The file's path, and the worksheet's title if it has one, as messages show them."""
    header_line: int
    header: list[str]
    rows: Iterable[tuple[int, list[str]]]
    """Each later row's line number, counted from 1, and cells. They can be read only once."""


def read_tables(path: Path, score: HeaderScore) -> list[Spreadsheet]:
    """Reads a CSV file's one table, or a table for each worksheet of a workbook. Empty ones are left out."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split it into several files.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not data:
        return []
    read = _workbook_tables if path.suffix.lower() in WORKBOOK_SUFFIXES else _csv_tables
    return list(read(path, data, score))


def _csv_tables(path: Path, data: bytes, score: HeaderScore) -> Iterator[Spreadsheet]:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as CSV in UTF-8, or as .xlsx.")
    if not text.strip():
        return
    lines = io.StringIO(text, newline=None).readlines()
    candidates = [
        (number, separator, _split(line, separator))
        for (number, line), separator in itertools.product(enumerate(lines[:MAX_TITLE_LINES], 1), SEPARATORS)
    ]
    header_line, separator, header = max(candidates, key=lambda candidate: score(candidate[2]))
    yield Spreadsheet(str(path), header_line, header, _csv_rows(path, lines, header_line, separator))


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])


def _csv_rows(path: Path, lines: list[str], header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield header_line + reader.line_num, cells
    except csv.Error as error:
        line = header_line + reader.line_num
        raise InputError(f"{path}, line {line}: {error}. Is a quotation mark left open?") from error


def _workbook_tables(path: Path, data: bytes, score: HeaderScore) -> Iterator[Spreadsheet]:
    try:
        worksheets = _worksheets(data)
    except (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}. Save it again, unprotected.") from error
    for title, rows in worksheets.items():
        if rows:
            index = max(range(min(len(rows), MAX_TITLE_LINES)), key=lambda index: score(rows[index][1]))
            header_line, header = rows[index]
            # Unlike a CSV's, a worksheet's cells beyond the header cannot have slipped there.
            body = [(line, cells[: len(header)]) for line, cells in rows[index + 1 :]]
            yield Spreadsheet(f"{path}, sheet {title!r}", header_line, header, body)


def _worksheets(data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    """The numbered rows that are not empty, by worksheet. A formula gives the value that was saved with it."""
    import openpyxl

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
    worksheets: dict[str, list[tuple[int, list[str]]]] = {}
    # openpyxl warns of styles and drop-down lists that it would lose on saving, which never happens here.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for worksheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            worksheet.reset_dimensions()  # Some programs state a wrong extent.
            rows = enumerate(worksheet.iter_rows(values_only=True), 1)
            texts = ((line, ["" if cell is None else str(cell) for cell in row[:MAX_COLUMNS]]) for line, row in rows)
            worksheets[worksheet.title] = [(line, cells) for line, cells in texts if any(cells)]
    return worksheets
