"""The layouts stages: a Delta table with one row for each layout, of one split or of all."""

import functools
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from hypersim.scene.config import SceneSettings, Split, SurfaceSettings
from hypersim.scene.layout import Layout, Placement
from hypersim.scene.model import ObjectModel
from hypersim.stage import INLINE, Compute, Metrics, scratch, track
from hypersim.store.tables import read_table, write_table

SPLITS: tuple[Split, ...] = typing.get_args(Split)
_FIRST_SEEDS: dict[Split, int] = {"train": 0, "demos": 2 << 20, "eval": 4 << 20, "dev": 6 << 20, "corrections": 7 << 20}
"""They are farther apart than any split is long."""
_TABLE = "layouts"
_BATCH = 50
_SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "split": pl.String,
    "index": pl.Int64,
    "seed": pl.Int64,
    "names": pl.List(pl.String),
    "models": pl.List(pl.String),
    "scales": pl.List(pl.Float64),
    "fixed": pl.List(pl.Boolean),
    "poses": pl.List(pl.Float64),
    "joints": pl.List(pl.List(pl.Float64)),
}

Batch = tuple[Split, range]


def layout_seed(seed: int, split: Split, index: int) -> int:
    """The three numbers side by side, so that no two layouts share a seed."""
    return (seed % 2**39 << 23) + _FIRST_SEEDS[split] + index


def generate_layouts(
    scene: SceneSettings,
    catalog: Mapping[str, ObjectModel],
    surface: SurfaceSettings,
    split: Split,
    count: int,
    seed: int,
    out: Path,
    compute: Compute = INLINE,
    first: int = 0,
) -> Metrics:
    """Writes a split's table, from the index `first` on. A layout depends on the seed, its split and its index."""
    batches = [(split, range(first, first + count)[start : start + _BATCH]) for start in range(0, count, _BATCH)]
    files = {batch: scratch(out) / f"{split}-{batch[1].start}.parquet" for batch in batches}
    missing = [batch for batch in batches if not files[batch].exists()]
    solved = compute.map(functools.partial(_worker, scene, catalog, surface, seed), missing)
    for rows, batch in zip(track(solved, "layouts", len(batches), len(batches) - len(missing)), missing, strict=True):
        unfinished = files[batch].with_suffix(".part")
        _frame(split, rows).write_parquet(unfinished)
        unfinished.replace(files[batch])
    parts = [pl.read_parquet(file, glob=False) for file in files.values()]
    write_table(out / _TABLE, pl.concat([_frame(split, []), *parts], rechunk=True))
    return {"layouts": count}


def join_layouts(
    splits: Mapping[Split, Path], catalog: Mapping[str, ObjectModel], surface: SurfaceSettings, out: Path
) -> Metrics:
    """Writes the splits' tables as one, and `preview.png`."""
    from hypersim.scene.preview import preview_layouts

    tables = {split: read_table(folder / _TABLE) for split, folder in splits.items()}
    write_table(out / _TABLE, pl.concat(tables.values(), rechunk=True))
    train = read_layouts(out, "train")
    preview_layouts(train, catalog, surface, out / "preview.png")
    counts: dict[str, int] = {split: len(table) for split, table in tables.items()}
    return {"layouts": sum(counts.values()), "objects": len(train[0].placements), **counts}


def read_layouts(folder: Path, split: Split) -> Sequence[Layout]:
    """A split's layouts by index. Each becomes a `Layout` only when it is asked for."""
    if split not in SPLITS:
        raise ValueError(f"no split {split!r}; there are {SPLITS}")
    return _StoredLayouts(read_table(folder / _TABLE).filter(split=split).sort("index"))


def _worker(
    scene: SceneSettings, catalog: Mapping[str, ObjectModel], surface: SurfaceSettings, seed: int
) -> Callable[[Batch], list[Layout]]:
    from hypersim.scene.solver import LayoutSolver

    solver = LayoutSolver(scene, catalog, surface)
    return lambda batch: [solver.solve(index, layout_seed(seed, batch[0], index)) for index in batch[1]]


def _frame(split: Split, layouts: Sequence[Layout]) -> pl.DataFrame:
    rows = [
        (
            split,
            layout.index,
            layout.seed,
            *([getattr(p, field) for p in layout.placements] for field in ("name", "model", "scale", "fixed")),
            np.ravel([p.cell_from_object for p in layout.placements]).tolist(),
            [list(placement.joints) for placement in layout.placements],
        )
        for layout in layouts
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


class _StoredLayouts(Sequence[Layout]):
    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    @typing.overload
    def __getitem__(self, which: int) -> Layout: ...
    @typing.overload
    def __getitem__(self, which: slice) -> Sequence[Layout]: ...
    def __getitem__(self, which: int | slice) -> Layout | Sequence[Layout]:
        if isinstance(which, slice):
            return _StoredLayouts(self._rows[which])
        row = self._rows.row(range(len(self))[which], named=True)
        poses = np.reshape(row["poses"], (-1, 4, 4))
        # Tables that were written before objects had joints lack that column.
        joints = map(tuple, row.get("joints", [()] * len(poses)))
        placements = map(Placement, row["names"], row["models"], poses, row["scales"], row["fixed"], joints)
        return Layout(row["index"], row["seed"], tuple(placements))
