"""Trains on a large dataset, which is made by repeating a small one."""

import os
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.side import Samples
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.parquet import write_rows
from hypersim.data.reader import Dataset
from hypersim.data.schema import DESCRIPTION, INFO
from hypersim.policy.config import PolicySettings
from hypersim.policy.train import train_policy
from hypersim.processes import keep_freed_memory

CACHE_GB = 2


def repeat(folder: str, out: str, episodes: int) -> Samples:
    """Writes a dataset of at least so many episodes. Each copy has tables of its own, and links to the same videos."""
    source, target = Path(folder), Path(out)
    count = len(Dataset(source))
    (target / "meta").mkdir(parents=True)
    for name in (INFO, DESCRIPTION):
        shutil.copyfile(source / name, target / name)
    tables = sorted(source.glob("data/*/*.parquet"))
    groups = {path: _row_groups(path) for path in tables}
    listings = {path: pq.read_table(path) for path in source.glob("meta/episodes/*/*.parquet")}

    def in_chunk(path: Path, chunk: int) -> Path:
        copy = target / path.parent.parent.relative_to(source) / f"chunk-{chunk:03d}" / path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        return copy

    for chunk in range(-(-episodes // count)):
        for video in source.glob("videos/*/*/*.mp4"):
            os.link(video, in_chunk(video, chunk))
        for path, parts in groups.items():
            with pq.ParquetWriter(in_chunk(path, chunk), parts[0].schema, use_dictionary=False) as writer:
                for part in parts:
                    writer.write_table(_raised(part, {"episode_index": chunk * count}))
        for path, listing in listings.items():
            chunks = {name: chunk for name in listing.column_names if name.endswith("chunk_index")}
            write_rows(in_chunk(path, chunk), _raised(listing, chunks | {"episode_index": chunk * count}))
    return Samples([])


def train(folder: str, scale: float) -> Samples:
    """The percentage of the default policy's training that is spent waiting for data, from the opening on."""
    keep_freed_memory()
    steps = max(1, round(scale * PolicySettings().steps))
    settings = PolicySettings(steps=steps, cache_gb=CACHE_GB)
    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as out:
        metrics = train_policy(
            {"sim": Path(folder)}, MixtureSettings(sim="ad_sim"), settings, 0, Path(out), device="cpu"
        )
    note = (
        f"{steps:,} steps on {metrics['sim_episodes']:,} episodes, at {metrics['samples_per_second']:,.0f} "
        f"samples a second, with a cache of {settings.cache_gb:g} GB. The dataset repeats a small one: every copy is "
        "opened and decoded anew, but the videos are links, which the operating system reads from the disk only once."
    )
    return Samples([100 * float(metrics["data_wait"] or 0)], note)


def _row_groups(path: Path) -> list[pa.Table]:
    file = pq.ParquetFile(path)
    return [file.read_row_group(group) for group in range(file.num_row_groups)]


def _raised(table: pa.Table, offsets: dict[str, int]) -> pa.Table:
    for name, offset in offsets.items():
        table = table.set_column(table.column_names.index(name), name, pc.add(table[name], offset))
    return table
