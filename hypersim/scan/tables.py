"""Reads the text files in which scanners list frames and poses, also after a spreadsheet has saved them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.files import read_index

_NUMBER_LIKE = re.compile(r"[-+.]?\d[\d.,eE+-]*|nan", re.IGNORECASE)
_COMMA_INSIDE_NUMBER = re.compile(r",\d+\s+[^\s,]")
_COMMENT = re.compile(r'[\s"]*#(?!N/A|[A-Z/0]+[!?])')
"""A line that starts with `#`, unless that is a spreadsheet's error such as `#VALUE!`."""
_SHOWN_CHARACTERS = 99


@dataclass(frozen=True)
class TextTable:
    """Rows whose fields are separated by spaces, tabs, commas or semicolons."""

    path: Path
    headings: list[list[str]]
    """The lines above the rows, such as a title, the columns' names and their units: a lower-case field a column."""
    rows: dict[int, list[str]]
    """By line number."""

    @classmethod
    def read(cls, path: Path) -> "TextTable":
        """The rows start at the first line of mostly numbers. Comments, empty rows and empty columns are skipped."""
        try:
            lines = read_index(path).decode("utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text") from error
        headings = []
        rows: dict[int, list[str]] = {}
        for number, line in enumerate(lines, 1):
            is_comment = bool(_COMMENT.match(line))
            fields = _split(line.replace("#", "", 1) if is_comment else line)
            if not is_comment and any(fields) and (rows or _is_mostly_numbers(fields)):
                rows[number] = fields
            elif any(fields) and not rows:
                headings.append([field.lower() for field in fields])
        used = sorted({column for fields in rows.values() for column, field in enumerate(fields) if field})

        def in_used_columns(fields: list[str]) -> list[str]:
            return [fields[column] if column < len(fields) else "" for column in used]

        rows = {number: in_used_columns(fields) for number, fields in rows.items()}
        return cls(path, [in_used_columns(fields) for fields in headings], rows)

    def numbers(self, names: tuple[str, ...], columns: list[int] | None = None) -> np.ndarray:
        """(rows, names): the numbers in some columns, by default the first ones. An error calls them `names`."""
        if not self.rows:
            raise InputError(f"{self.path} has no line of `{' '.join(names)}`")
        values = np.empty((len(self.rows), len(names)))
        for row, (number, fields) in enumerate(self.rows.items()):
            for place, (name, column) in enumerate(zip(names, columns or range(len(names)), strict=True)):
                field = fields[column] if column < len(fields) else ""
                try:
                    values[row, place] = float(field)
                except ValueError:
                    raise InputError(
                        f"{self.path}, line {number}: its {name} is {field[:_SHOWN_CHARACTERS]!r}. Each line needs "
                        f"`{' '.join(names)}`, with decimal points and no separator of thousands"
                    ) from None
        return values

    def timed_numbers(self, names: tuple[str, ...]) -> np.ndarray:
        """Like `numbers`, for a table whose first column is a time."""
        values = self.numbers(names)
        if len(np.unique(values[:, 0])) <= len(values) / 2:
            raise InputError(f"{self.path}: its timestamps repeat. Has a spreadsheet rounded them?")
        return values


def _split(line: str) -> list[str]:
    """In a line such as `1,5 rgb/0.png` the comma is a decimal one, which is left in its field to be reported."""
    delimiter = next((mark for mark in ";\t," if mark in line), " ")
    if delimiter == "," and _COMMA_INSIDE_NUMBER.search(line):
        delimiter = " "
    try:
        (fields,) = csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return [line]
    return [field.strip() for field in fields]


def _is_mostly_numbers(fields: list[str]) -> bool:
    """A title such as `Scan 2` is told from a row such as `2.5 image.png` by what comes first."""
    is_number = [bool(_NUMBER_LIKE.fullmatch(field)) for field in fields if field]
    return 2 * sum(is_number) > len(is_number) or (is_number[0] and len(is_number) == 2)
