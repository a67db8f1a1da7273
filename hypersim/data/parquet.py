"""Columns of numbers in Parquet files, as LeRobot stores them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hypersim.data.schema import Columns


def write_columns(path: Path, episodes: Sequence[Columns]) -> None:
    """Writes episodes one after the other, each as a row group that can be read by itself."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tables = [pa.table({name: _to_arrow(values) for name, values in columns.items()}) for columns in episodes]
    with pq.ParquetWriter(path, tables[0].schema, use_dictionary=False) as writer:
        for table in tables:
            writer.write_table(table)


def write_rows(path: Path, table: pa.Table) -> None:
    """Writes a table of metadata."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """(T,) for a column of numbers, (T, D) for one of lists."""
    values = column.combine_chunks()
    if not hasattr(values, "flatten"):
        return values.to_numpy(zero_copy_only=False)
    if values.null_count or len(pc.unique(values.value_lengths())) > 1:
        raise ValueError("a column's rows are missing or differ in length")
    return to_numpy(pa.chunked_array([values.flatten()])).reshape(len(values), -1)


def _to_arrow(values: np.ndarray) -> pa.Array:
    flat = pa.array(values.ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
