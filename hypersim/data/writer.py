"""Writing LeRobot v3.0: many episodes to a Parquet file and to an MP4 file of each camera."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hypersim.data.config import Source, VideoSettings
from hypersim.data.encode import EncodedEpisode
from hypersim.data.metadata_writer import EpisodeEntry, MetadataWriter, write_json
from hypersim.data.parquet import to_numpy, write_columns, write_rows
from hypersim.data.reader import Dataset
from hypersim.data.schema import COLUMNS, FILES_A_CHUNK, Description
from hypersim.data.video import join
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.stage import Metrics

PREVIEW = "preview.png"
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA = f"data/{_FILE}.parquet"
_VIDEO = f"videos/{{video_key}}/{_FILE}.mp4"
_EPISODES = f"meta/episodes/{_FILE}.parquet"
_MAX_VIDEO_BYTES = 200 * 2**20
_QUANTILE_FRAMES = 200_000

# LeRobot reads the tasks with pandas, and expects their text to be the frame's index.
_TASKS_FOR_PANDAS = {
    "index_columns": ["task"],
    "columns": [
        {"name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64"},
        {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object"},
    ],
}


def write_dataset(
    out: Path,
    declaration: EmbodimentSpec,
    source: Source,
    episodes: Iterable[EncodedEpisode],
    video: VideoSettings = VideoSettings(),  # noqa: B008 (frozen)
) -> Metrics:
    """Writes episodes as they arrive, holding one file's worth at a time, and a contact sheet of a few."""
    for unfinished in ("data", "videos", "meta"):
        shutil.rmtree(out / unfinished, ignore_errors=True)
    metadata = MetadataWriter(Description(declaration=declaration, source=source))
    for number, entries in enumerate(_by_file(map(metadata.enter, episodes), video.file_seconds * declaration.rate)):
        _write_files(out, number, entries, declaration.rate)
    sizes = {"data_files_size_in_mb": 100, "video_files_size_in_mb": _MAX_VIDEO_BYTES >> 20}
    metadata.write_info(out, "v3.0", {**sizes, "data_path": _DATA, "video_path": _VIDEO})
    tasks = pa.table({"task_index": list(metadata.tasks.values()), "task": list(metadata.tasks)})
    write_rows(out / "meta/tasks.parquet", tasks.replace_schema_metadata({"pandas": json.dumps(_TASKS_FOR_PANDAS)}))
    _write_statistics(out, metadata)
    save_png(out / PREVIEW, _preview(Dataset(out)))
    images = metadata.frames * len(declaration.cameras)
    return {"episodes": metadata.episodes, "frames": metadata.frames, "images": images, "source": source}


def _by_file(entries: Iterable[EpisodeEntry], max_frames: float) -> Iterator[list[EpisodeEntry]]:
    """Groups the episodes into those that share a file."""
    held: list[EpisodeEntry] = []
    frames = size = 0
    for entry in entries:
        held.append(entry)
        frames += len(entry.episode)
        size += max(map(len, entry.episode.clips.values()))
        if frames >= max_frames or size >= _MAX_VIDEO_BYTES:
            yield held
            held, frames, size = [], 0, 0
    if held:
        yield held


def _write_files(out: Path, number: int, entries: list[EpisodeEntry], rate: int) -> None:
    place = dict(zip(("chunk_index", "file_index"), divmod(number, FILES_A_CHUNK), strict=True))
    write_columns(out / _DATA.format(**place), [entry.columns for entry in entries])
    for key in entries[0].episode.clips:
        join([entry.episode.clips[key] for entry in entries], rate, out / _VIDEO.format(video_key=key, **place))
    rows = [_episode_row(entry, entry.first_frame - entries[0].first_frame, place, rate) for entry in entries]
    write_rows(out / _EPISODES.format(**place), pa.Table.from_pylist(rows))


def _episode_row(entry: EpisodeEntry, offset: int, place: dict[str, int], rate: int) -> dict[str, Any]:
    length = len(entry.episode)
    row = entry.summary() | {"dataset_from_index": entry.first_frame, "dataset_to_index": entry.first_frame + length}
    span = {"from_timestamp": offset / rate, "to_timestamp": (offset + length) / rate}
    groups: dict[str, dict[str, Any]] = {"data": place, "meta/episodes": place}
    groups |= {f"videos/{key}": place | span for key in entry.episode.clips}
    groups |= {f"stats/{name}": moments.as_lists() for name, moments in entry.statistics.items()}
    return row | {f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()}


def _write_statistics(out: Path, metadata: MetadataWriter) -> None:
    """Writes `meta/stats.json`. The quantiles of a large dataset are taken from evenly spaced frames."""
    statistics = {name: moments.as_lists() for name, moments in metadata.statistics.items()}
    step = 1 + metadata.frames // _QUANTILE_FRAMES
    files = sorted(out.glob("data/*/*.parquet"))
    for name in (COLUMNS["state"], COLUMNS["action"]):
        values = np.concatenate([to_numpy(pq.ParquetFile(file).read([name])[0])[::step].copy() for file in files])
        statistics[name] |= {f"q{q:02d}": np.percentile(values, q, axis=0).tolist() for q in (1, 10, 50, 90, 99)}
    write_json(out / "meta/stats.json", statistics)


def _preview(dataset: Dataset, episodes: int = 3, width: int = 1200) -> np.ndarray:
    rows, labels = [], []
    for index in range(min(episodes, len(dataset))):
        for name, camera in dataset.declaration.cameras.items():
            zoom = max(1, 192 // camera.width)
            count = max(3, width // (camera.width * zoom))
            shown = set(np.linspace(0, dataset.lengths[index] - 1, count).round())
            frames = (frame for position, frame in enumerate(dataset.frames(index, name)) if position in shown)
            rows.append([frame.repeat(zoom, 0).repeat(zoom, 1) for frame in frames])
            labels.append(f"episode {index}, {name}")
    return contact_sheet(rows, labels)
