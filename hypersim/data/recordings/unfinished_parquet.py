"""Rebuilds the footer of a Parquet file whose writer was killed, so that its whole row groups can be read.

LeRobot keeps one writer open for a whole session and writes each episode as a row group, so a kill leaves every saved
episode on disk without an index. The field numbers below are those of the format's `parquet.thrift`.
"""

import io
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from hypersim.data.recordings.thrift import I64, LIST, STRUCT, Struct, Value, read_struct, write_struct

MAGIC = b"PAR1"
_PAGE_TYPE, _PAGE_PLAIN_SIZE, _PAGE_COMPRESSED_SIZE = 1, 2, 3
_PAGE_DETAILS = {0: 5, 2: 7, 3: 8}
"""By a page's type (data, dictionary, or data of version 2), the field that holds the rest of its header."""
_PAGE_VALUES = 1
_DICTIONARY_PAGE = 2
_VALUE_BYTES = {1: 4, 2: 8, 4: 4, 5: 8}
"""The size of a value of the physical types INT32, INT64, FLOAT and DOUBLE."""
_FILE_ROWS, _FILE_ROW_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_BYTES, _GROUP_ROWS = 1, 2, 3
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_COLUMN_TYPE = 1
_COLUMN_DESCRIPTION = (1, 2, 3, 4)
"""A column's type, encodings, path and compression."""
_COLUMN_VALUES, _COLUMN_PLAIN_BYTES, _COLUMN_BYTES, _COLUMN_DATA_OFFSET, _COLUMN_DICTIONARY_OFFSET = 5, 6, 7, 9, 11


@dataclass(frozen=True)
class _Page:
    """Where a page lies in the file, with its header."""

    start: int
    end: int
    is_dictionary: bool
    values: int
    """How many of its column's values it holds; a dictionary holds none."""
    entry_bytes: float | None
    """The size of each entry, for a dictionary that has any."""


def has_footer(path: Path) -> bool:
    """Whether a Parquet file was closed, and so ends with the magic bytes."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MAGIC), len(MAGIC)))
        return file.read() == MAGIC


def rebuild_footer(path: Path, schema: pa.Schema) -> pq.FileMetaData:
    """The metadata with which `ParquetFile` reads the whole row groups of an unfinished file.

    The file must have been written with `schema`, of numbers, structs and fixed-size lists, dictionaries and Snappy.
    Raises `ValueError` if its numbers are of another size.
    """
    footer = _empty_footer(schema)
    _, (template_group,) = footer[_FILE_ROW_GROUPS].content
    _, templates = template_group[_GROUP_COLUMNS].content
    values_per_row = [count for field in schema for count in _values_per_row(field.type)]
    with path.open("rb") as file:
        pages = list(_whole_pages(file))
    groups = [_row_group(rows, chunks, templates) for rows, chunks in _whole_row_groups(pages, values_per_row)]
    footer[_FILE_ROW_GROUPS] = Value(LIST, (STRUCT, groups))
    footer[_FILE_ROWS] = Value(I64, sum(group[_GROUP_ROWS].content for group in groups))
    encoded = write_struct(footer)
    return pq.read_metadata(io.BytesIO(MAGIC + encoded + len(encoded).to_bytes(4, "little") + MAGIC))


def _empty_footer(schema: pa.Schema) -> Struct:
    """The footer that pyarrow writes for one row group with no rows."""
    file = io.BytesIO()
    pq.write_table(schema.empty_table(), file, compression="snappy")
    data = file.getvalue()
    length = int.from_bytes(data[-8:-4], "little")
    return read_struct(io.BytesIO(data[-8 - length :]))


def _values_per_row(kind: pa.DataType) -> list[int]:
    """For each leaf column of a type, how many values one row has."""
    if pa.types.is_struct(kind):
        return [count for field in kind for count in _values_per_row(field.type)]
    if pa.types.is_fixed_size_list(kind):
        return [kind.list_size * count for count in _values_per_row(kind.value_type)]
    return [1]


def _whole_pages(file: BinaryIO) -> Iterator[_Page]:
    size = os.fstat(file.fileno()).st_size
    start = len(MAGIC)
    while start < size:
        file.seek(start)
        try:
            header = read_struct(file)
        except ValueError:
            return
        if header and _PAGE_TYPE not in header:  # Older versions of pyarrow follow each column with its metadata.
            start = file.tell()
            continue
        try:
            end = file.tell() + max(header[_PAGE_COMPRESSED_SIZE].content, 0)
            is_dictionary = header[_PAGE_TYPE].content == _DICTIONARY_PAGE
            count = header[_PAGE_DETAILS[header[_PAGE_TYPE].content]].content[_PAGE_VALUES].content
            entry_bytes = header[_PAGE_PLAIN_SIZE].content / count if is_dictionary and count else None
        except (KeyError, TypeError, AttributeError):  # What follows is no page, such as the start of the footer.
            return
        if end > size:
            return
        yield _Page(start, end, is_dictionary, 0 if is_dictionary else count, entry_bytes)
        start = end


def _whole_row_groups(pages: list[_Page], values_per_row: list[int]) -> Iterator[tuple[int, list[list[_Page]]]]:
    """Each row group's number of rows, and the pages of each of its columns.

    The first column ends where the second one's dictionary starts, and its length gives that of the others.
    """
    position = 0
    while position < len(pages):
        first_data = itertools.takewhile(lambda page: not page.is_dictionary, pages[position + 1 :])
        rows = math.ceil(sum(page.values for page in first_data) / values_per_row[0])
        chunks = []
        for count in values_per_row:
            chunk: list[_Page] = []
            while position < len(pages) and sum(page.values for page in chunk) < rows * count:
                chunk.append(pages[position])
                position += 1
            if not rows or sum(page.values for page in chunk) != rows * count:
                return
            chunks.append(chunk)
        yield rows, chunks


def _row_group(rows: int, chunks: list[list[_Page]], templates: list[Struct]) -> Struct:
    columns = []
    for pages, template in zip(chunks, templates, strict=True):
        size = Value(I64, pages[-1].end - pages[0].start)
        metadata = {number: template[_CHUNK_METADATA].content[number] for number in _COLUMN_DESCRIPTION}
        expected_bytes = _VALUE_BYTES.get(metadata[_COLUMN_TYPE].content)
        if expected_bytes and pages[0].entry_bytes not in (None, expected_bytes):
            raise ValueError("it has no footer, and its columns are not of the types that its dataset states")
        metadata[_COLUMN_VALUES] = Value(I64, sum(page.values for page in pages))
        metadata[_COLUMN_PLAIN_BYTES] = metadata[_COLUMN_BYTES] = size
        metadata[_COLUMN_DATA_OFFSET] = Value(I64, next(page.start for page in pages if not page.is_dictionary))
        if pages[0].is_dictionary:
            metadata[_COLUMN_DICTIONARY_OFFSET] = Value(I64, pages[0].start)
        columns.append({_CHUNK_OFFSET: Value(I64, 0), _CHUNK_METADATA: Value(STRUCT, metadata)})
    return {
        _GROUP_COLUMNS: Value(LIST, (STRUCT, columns)),
        _GROUP_BYTES: Value(I64, chunks[-1][-1].end - chunks[0][0].start),
        _GROUP_ROWS: Value(I64, rows),
    }
