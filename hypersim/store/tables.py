"""Delta tables, written and read with Polars.

A table is one Parquet file and one commit. delta-rs would give them random names and the time of day, so the same rows
would never have the same checksum twice, and it cannot open a path that holds `[`, `]` or `|`.
"""

import hashlib
import io
import json
import shutil
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

LOG = "_delta_log"
DATA = "part-00000.snappy.parquet"
ROWS_PER_GROUP = 2**17
_DELTA_TYPES: list[tuple[Any, str]] = [
    (pl.Boolean, "boolean"),
    (pl.Int8, "byte"),
    (pl.Int16, "short"),
    (pl.Int32, "integer"),
    (pl.Int64, "long"),
    (pl.Float32, "float"),
    (pl.Float64, "double"),
    (pl.String, "string"),
    (pl.Binary, "binary"),
    (pl.Date, "date"),
    (pl.Datetime("us", "UTC"), "timestamp"),
]


def write_table(folder: Path, rows: pl.DataFrame) -> None:
    """Writes a whole table in place of any that is there. The same rows always give the same bytes.

    Delta cannot hold Polars' `Array`, `Enum` or unsigned columns: use `List`, `String` and `Int64`. Times are in UTC.
    """
    schema = json.dumps(_delta_type(pl.Struct(rows.schema)))
    buffer = io.BytesIO()
    rows.rechunk().write_parquet(buffer, compression="snappy", row_group_size=ROWS_PER_GROUP)
    data = buffer.getbuffer()
    description = {
        "id": str(uuid.UUID(bytes=hashlib.sha256(data).digest()[:16], version=4)),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": schema,
        "partitionColumns": [],
        "configuration": {},
    }
    file = {
        "path": DATA,
        "partitionValues": {},
        "size": len(data),
        "modificationTime": 0,
        "dataChange": True,
        "stats": json.dumps({"numRecords": len(rows)}),
    }
    commit = [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": description}, {"add": file}]
    if (folder / LOG).exists():
        shutil.rmtree(folder)
    (folder / LOG).mkdir(parents=True)
    (folder / DATA).write_bytes(data)
    (folder / LOG / f"{0:020}.json").write_text("".join(f"{json.dumps(action)}\n" for action in commit), "utf-8")


def read_table(folder: Path) -> pl.DataFrame:
    """Reads a whole table of an artifact, also one that delta-rs wrote for an earlier release."""
    commits = sorted(path for path in (folder / LOG).iterdir() if path.suffix == ".json")
    actions = [json.loads(line) for commit in commits for line in commit.read_bytes().splitlines()]
    removed = {action["remove"]["path"] for action in actions if "remove" in action}
    added = [action["add"]["path"] for action in actions if "add" in action]
    return pl.concat(pl.read_parquet(folder / unquote(name), glob=False) for name in added if name not in removed)


def _delta_type(column: Any) -> Any:
    if isinstance(column, pl.Struct):
        fields = [
            {"name": field.name, "type": _delta_type(field.dtype), "nullable": True, "metadata": {}}
            for field in column.fields
        ]
        return {"type": "struct", "fields": fields}
    if isinstance(column, pl.List):
        return {"type": "array", "elementType": _delta_type(column.inner), "containsNull": True}
    for polars_type, name in _DELTA_TYPES:
        if column == polars_type:
            return name
    raise TypeError(f"A Delta table cannot hold a column of type {column}.")
