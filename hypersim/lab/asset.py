"""A built asset, with its files, metrics and tables."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hypersim.errors import InputError, unknown_name
from hypersim.stage import Metrics
from hypersim.store.manifest import Artifact

if TYPE_CHECKING:
    import polars as pl

_DATASET_TABLES = {"frames": "data", "episodes": "meta/episodes"}
"""The folders of Parquet files in a LeRobot dataset."""
_MAIN_TABLES = ("results", "frames", "trials")


@dataclass(frozen=True)
class BuiltAsset:
    """One version of an asset. Its files are read-only."""

    key: str
    """The asset's key, such as `bin_sort/dataset/ad_sim`."""
    scan: str | None
    """The scan that it was built for, if it is built for each."""
    version: str
    path: Path
    """The folder that holds its files."""
    metrics: Metrics = field(repr=False)
    """What its stage measured, such as `episodes` or `sr3`."""

    @classmethod
    def of(cls, artifact: Artifact) -> "BuiltAsset":
        manifest = artifact.manifest
        return cls(manifest.asset, manifest.scan, manifest.version, artifact.folder, dict(manifest.metrics))

    @property
    def tables(self) -> list[str]:
        """The names of the tables that `table` can read."""
        return list(self._table_paths())

    def table(self, name: str | None = None) -> "pl.DataFrame":
        """One of the asset's tables as a Polars DataFrame. Its `to_pandas()` gives a pandas one.

        Args:
            name: One of `tables`. By default it is a report's `results`, a dataset's `frames`, an evaluation's
                `trials`, or the only table that there is.
        """
        import polars as pl

        from hypersim.store.tables import read_table

        paths = self._table_paths()
        if not paths:
            raise InputError(f"{self.key} has no table. Its files are in {self.path}.")
        name = name or next((main for main in _MAIN_TABLES if main in paths), next(iter(paths)))
        if name not in paths:
            raise unknown_name(f"table of {self.key}", name, paths)
        path = paths[name]
        if path.suffix == ".csv":
            return pl.read_csv(path, glob=False, infer_schema_length=None)
        if (path / "_delta_log").is_dir():
            return read_table(path)
        return pl.read_parquet(sorted(path.rglob("*.parquet")), glob=False)

    def _table_paths(self) -> dict[str, Path]:
        delta = {log.parent.name: log.parent for log in sorted(self.path.glob("*/_delta_log"))}
        csv = {file.stem: file for file in sorted(self.path.glob("tables/*.csv"))}
        lerobot = {name: self.path / folder for name, folder in _DATASET_TABLES.items()}
        return delta | csv | {name: folder for name, folder in lerobot.items() if folder.is_dir()}
