"""Reads the text files in which scanners list frames and poses, however they were saved."""

import re
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.files import read_index

_SEPARATORS = r'[\s,;"]+'
_STARTS_WITH_NUMBER = re.compile(r"[-+.]?\d|nan\b", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r'\d,\d+"?(\t|;| +[-\w])|;\s*"?-?\d+,\d|"-?\d+,\d+"')
_SHOWN_CHARACTERS = 99


def read_text(path: Path) -> str:
    """A UTF-8 text file, within the size limit for a list of frames."""
    try:
        return read_index(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text") from error


def read_rows(path: Path, columns: tuple[str, ...], numbers: int | None = None) -> tuple[np.ndarray, list[str]]:
    """Reads a table whose fields are separated by spaces, commas or semicolons.

    Comments, empty rows and the lines above the first number are skipped.

    Args:
        path: The file.
        columns: The names of the fields that every row must have, for the error message.
        numbers: How many of those are numbers, from the left; by default all.

    Returns:
        The (rows, numbers) array, and the rest of each row as text.
    """
    numbers = len(columns) if numbers is None else numbers
    rows: list[list[float]] = []
    remainders = []
    for line_number, raw_line in enumerate(read_text(path).splitlines(), 1):
        line = raw_line.strip(' \t,;"')
        if not line or line.startswith("#") or not (rows or _STARTS_WITH_NUMBER.match(line)):
            continue
        fields = re.split(_SEPARATORS, line, maxsplit=numbers)
        try:
            if len(fields) < len(columns) or _DECIMAL_COMMA.search(raw_line):
                raise ValueError
            rows.append([float(field) for field in fields[:numbers]])
        except ValueError:
            raise InputError(
                f"{path}, line {line_number}: expected `{' '.join(columns)}` with decimal points: "
                f"{line[:_SHOWN_CHARACTERS]}"
            ) from None
        remainders.append("".join(fields[numbers:]))
    if not rows:
        raise InputError(f"{path} has no line of `{' '.join(columns)}`")
    return np.array(rows), remainders


def read_heading(path: Path, first_names: tuple[str, ...]) -> list[str]:
    """The lower-case names in the first line that has one of `first_names`; empty if no line above the rows does."""
    for raw_line in read_text(path).lower().splitlines():
        line = raw_line.strip(' \t,;"#')
        names = re.split(_SEPARATORS, line)
        if any(name in first_names for name in names):
            return names
        if _STARTS_WITH_NUMBER.match(line):
            break
    return []


def read_timed_rows(path: Path, columns: tuple[str, ...], numbers: int | None = None) -> tuple[np.ndarray, list[str]]:
    """Like `read_rows`, for a table whose first column is a time."""
    rows, remainders = read_rows(path, columns, numbers)
    if len(np.unique(rows[:, 0])) <= len(rows) / 2:
        raise InputError(f"{path}: its timestamps repeat. Has a spreadsheet rounded them?")
    return rows, remainders
