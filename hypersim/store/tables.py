"""Delta tables, read with Polars."""

from pathlib import Path

import polars as pl


def write_table(folder: Path, rows: pl.DataFrame) -> None:
    """Writes a whole table. Delta cannot hold Polars' `Array` or unsigned columns: use `List` and `Int64`."""
    rows.write_delta(folder, mode="overwrite", delta_write_options={"schema_mode": "overwrite"})


def read_table(folder: Path) -> pl.DataFrame:
    """Reads a whole table."""
    return pl.read_delta(folder)
