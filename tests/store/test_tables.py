import datetime

import polars as pl
import pytest

from hypersim.store.checksums import files_under, listing
from hypersim.store.tables import read_table, write_table

ROWS = pl.DataFrame(
    {
        "name": ["a", None, "ü"],
        "count": [1, 2, None],
        "passed": [True, False, None],
        "poses": [[[0.5, 1.0]], [], None],
        "place": [{"x": 1.0, "label": "bin"}] * 3,
        "time": [datetime.datetime(2027, 1, 2, tzinfo=datetime.UTC)] * 3,
    }
)


@pytest.mark.parametrize("rows", [ROWS, ROWS.clear()], ids=["rows", "empty"])
def test_delta_rs_reads_a_table(tmp_path, rows):
    write_table(tmp_path / "table", rows)
    assert pl.read_delta(tmp_path / "table").equals(rows)
    assert read_table(tmp_path / "table").equals(rows)


def test_the_same_rows_give_the_same_bytes_under_any_path(tmp_path):
    first, second = tmp_path / "first", tmp_path / "lab [v2] | 100%"
    write_table(first, ROWS)
    write_table(second, ROWS.head(1))
    write_table(second, pl.concat([ROWS.head(1), ROWS.tail(2)], rechunk=False))
    assert listing(files_under(first)) == listing(files_under(second))
    assert read_table(second).equals(ROWS)


def test_a_table_that_delta_rs_wrote_and_overwrote_is_read(tmp_path):
    ROWS.head(1).write_delta(tmp_path)
    ROWS.write_delta(tmp_path, mode="overwrite")
    assert read_table(tmp_path).equals(ROWS)


def test_a_column_that_delta_cannot_hold_is_refused(tmp_path):
    with pytest.raises(TypeError, match="UInt8"):
        write_table(tmp_path, pl.DataFrame({"pixel": [200]}, {"pixel": pl.UInt8}))
