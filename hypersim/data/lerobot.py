"""Reading any LeRobot dataset, v2.1 or v3.0, from its files."""

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from hypersim.data.parquet import to_numpy
from hypersim.data.schema import FILES_A_CHUNK, INFO, Columns
from hypersim.data.video import decode
from hypersim.errors import InputError

VERSIONS = ("v2.0", "v2.1", "v3.0")
_TEMPLATE = re.compile(r"(?:[^{}]|\{\w+(?::0?\dd)?\})*")


class Feature(BaseModel):
    """One column or camera, as `meta/info.json` describes it."""

    dtype: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    shape: tuple[int, ...]
    names: Any = None
    info: dict[str, Any] | None = None

    @property
    def is_image(self) -> bool:
        return self.dtype in ("video", "image")

    @property
    def is_number(self) -> bool:
        return self.dtype.startswith(("int", "uint", "float", "bool"))

    def element_names(self) -> tuple[str, ...] | None:
        """LeRobot's writers give a list, a list of lists or a mapping of lists; some name only the axis."""
        groups = self.names.values() if isinstance(self.names, dict) else self.names or ()
        names = tuple(str(name) for group in groups for name in (group if isinstance(group, list) else [group]))
        return names if len(names) == np.prod(self.shape) else None


class Info(BaseModel):
    """The part of `meta/info.json` that reading needs."""

    codebase_version: str
    robot_type: str | None = None
    fps: float = Field(gt=0, le=10_000)
    total_episodes: int = Field(0, ge=0, le=10**7)
    chunks_size: PositiveInt = FILES_A_CHUNK
    data_path: str
    video_path: str | None = None
    features: dict[str, Feature]


class VideoSpan(NamedTuple):
    """Where one camera's frames of an episode are."""

    file: str
    start: float
    """The time of the first frame in that file, in seconds."""


@dataclass(frozen=True)
class StoredEpisode:
    """Where an episode's rows and frames are."""

    index: int
    length: int
    instruction: str
    table: str
    videos: dict[str, VideoSpan]
    """By image key."""


class _Row(BaseModel):
    """What both formats say of an episode."""

    episode_index: NonNegativeInt
    length: NonNegativeInt
    tasks: list[str] | None = None

    def stored(self, table: str, videos: dict[str, VideoSpan]) -> StoredEpisode:
        return StoredEpisode(self.episode_index, self.length, self.tasks[0] if self.tasks else "", table, videos)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames `path` for whatever goes wrong in reading it."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} cannot be read: {'/'.join(map(str, first['loc']))}: {first['msg']}") from error
    except KeyError as error:
        raise InputError(f"{path} lacks {error}") from error
    except (OSError, ValueError, TypeError, RecursionError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


class LeRobotFolder:
    """A dataset's metadata, and its episodes on demand. It lists the episodes whose files are absent too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / INFO).is_file():
            raise InputError(f"{folder} is not a LeRobot dataset: it has no {INFO}")
        with reading(folder / INFO):
            self.info = Info.model_validate(json.loads((folder / INFO).read_bytes()))
        if self.info.codebase_version not in VERSIONS:
            raise InputError(f"{folder} is LeRobot {self.info.codebase_version}; HyperSim reads {', '.join(VERSIONS)}")
        self.video_keys = [key for key, feature in self.info.features.items() if feature.dtype == "video"]
        self._numeric_keys = [key for key, feature in self.info.features.items() if feature.is_number]
        self._table = functools.lru_cache(maxsize=2)(self._read_table)
        self._footer = functools.lru_cache(maxsize=8)(lambda file: pq.read_metadata(folder / file))
        self._file = functools.lru_cache(maxsize=64)(self._file_name)
        self.episodes = self._list_episodes()
        self._first_episodes = {episode.table: episode.index for episode in reversed(self.episodes)}
        if not self.episodes:
            raise InputError(f"the metadata of {folder} lists no episode")
        self._require_distinct_episodes()

    def absent_files(self, episode: StoredEpisode, keys: list[str]) -> list[str]:
        """Which of an episode's table and its videos of `keys` are not there."""
        files = [episode.table, *(episode.videos[key].file for key in keys if key in episode.videos)]
        return [file for file in files if not (self.folder / file).is_file()]

    def columns(self, episode: StoredEpisode) -> Columns:
        """All of an episode's numbers."""
        with reading(self.folder / episode.table):
            table = self._table(episode.table)
            rows = table["episode_index"].ravel() == episode.index
            self._check_length(episode, rows.sum())
            return {name: values[rows] for name, values in table.items()}

    def row_group(self, episode: StoredEpisode) -> Columns:
        """As `columns`, but without reading the other episodes of a table that has a row group for each."""
        with reading(self.folder / episode.table):
            file = pq.ParquetFile(self.folder / episode.table, metadata=self._footer(episode.table))
            group = episode.index - self._first_episodes[episode.table]
            if group < file.num_row_groups:
                table = file.read_row_group(group, self._numeric_keys, use_threads=False)
                # Arrow's own buffers are read-only.
                columns = {name: to_numpy(table[name]).copy() for name in self._numeric_keys}
                if len(table) == episode.length and (columns["episode_index"] == episode.index).all():
                    return columns
        return self.columns(episode)

    def maxima(self, key: str) -> np.ndarray:
        """Each episode's greatest value in a column of single numbers, by the statistics of a v3.0 dataset."""
        indices, values = [], []
        for path in self._episode_tables():
            with reading(path):
                table = pq.ParquetFile(path).read(["episode_index", f"stats/{key}/max"], use_threads=False)
                indices.append(to_numpy(table["episode_index"]))
                values.append(to_numpy(table[f"stats/{key}/max"]).ravel())
        return np.concatenate(values)[np.argsort(np.concatenate(indices))]

    def frames(self, episode: StoredEpisode, key: str) -> Iterator[np.ndarray]:
        """An episode's RGB frames, one at a time."""
        if key not in episode.videos:
            return self._embedded_frames(episode, key)
        file, start = episode.videos[key]
        return decode(self.folder / file, self.info.fps, start, episode.length)

    def _embedded_frames(self, episode: StoredEpisode, key: str) -> Iterator[np.ndarray]:
        from hypersim.data.images import decode_image  # OpenCV, which training does without

        with reading(self.folder / episode.table):
            table = self._open_table(episode.table)
            is_own = pc.field("episode_index") == episode.index
            groups = range(table.num_row_groups)
            own_groups = [
                group for group in groups if len(table.read_row_group(group, ["episode_index"]).filter(is_own))
            ]
            cells = table.read_row_groups(own_groups, [key, "episode_index"]).filter(is_own)[key]
            self._check_length(episode, len(cells))
            yield from (decode_image(cell["bytes"].as_py()) for cell in cells)

    def _require_distinct_episodes(self) -> None:
        """Some versions of LeRobot's merging and batch encoding point several episodes at the same frames."""
        for first, second in itertools.pairwise(self.episodes):
            if first.index == second.index:
                raise InputError(f"the metadata of {self.folder} lists episode {first.index} twice")
        for key in self.video_keys:
            for first, second in itertools.pairwise(sorted(self.episodes, key=lambda episode: episode.videos[key])):
                (file, start), (next_file, next_start) = first.videos[key], second.videos[key]
                if file == next_file and round((next_start - start) * self.info.fps) < first.length:
                    raise InputError(
                        f"episodes {first.index} and {second.index} claim the same span of {self.folder / file}, from "
                        f"{next_start:.2f} s, so one would get the other's video. The dataset's metadata is wrong"
                    )

    def _check_length(self, episode: StoredEpisode, rows: int) -> None:
        if rows != episode.length or not rows:
            raise ValueError(f"it has {rows} rows of episode {episode.index}, and the metadata says {episode.length}")

    def _read_table(self, file: str) -> Columns:
        table = self._open_table(file).read(self._numeric_keys, use_threads=False)
        return {name: to_numpy(table[name]) for name in self._numeric_keys}

    def _open_table(self, file: str) -> pq.ParquetFile:
        return pq.ParquetFile(self.folder / file)

    def _list_episodes(self) -> list[StoredEpisode]:
        listed = self._list_v3() if self.info.codebase_version == "v3.0" else self._list_v2()
        return sorted(listed, key=lambda episode: episode.index)

    def _episode_lines(self, path: Path) -> list[bytes]:
        return [line for line in path.read_bytes().splitlines() if line.strip()]

    def _episode_tables(self) -> list[Path]:
        return sorted(self.folder.glob("meta/episodes/*/[!.]*.parquet"))

    def _list_v2(self) -> Iterator[StoredEpisode]:
        path = self.folder / "meta/episodes.jsonl"
        with reading(path):
            for line in self._episode_lines(path):
                row = _Row.model_validate(json.loads(line))
                place = {
                    "episode_index": row.episode_index,
                    "episode_chunk": row.episode_index // self.info.chunks_size,
                }
                videos = {
                    key: VideoSpan(self._file(self.info.video_path, video_key=key, **place), 0.0)
                    for key in self.video_keys
                }
                yield row.stored(self._file(self.info.data_path, **place), videos)

    def _list_v3(self) -> Iterator[StoredEpisode]:
        for path in self._episode_tables():
            with reading(path):
                file = pq.ParquetFile(path)
                wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
                for row in file.read(wanted, use_threads=False).to_pylist():
                    videos = {
                        key: VideoSpan(
                            self._file(self.info.video_path, video_key=key, **_place(row, f"videos/{key}")),
                            float(row[f"videos/{key}/from_timestamp"]),
                        )
                        for key in self.video_keys
                    }
                    yield _Row.model_validate(row).stored(
                        self._file(self.info.data_path, **_place(row, "data")), videos
                    )

    def _file_name(self, template: str | None, **place: object) -> str:
        if template is None or not _TEMPLATE.fullmatch(template):
            raise InputError(f"{self.folder / INFO}: {template!r} is not a template of a file's path")
        file = PurePosixPath(template.format(**place))
        if file.is_absolute() or ".." in file.parts:
            raise InputError(f"{self.folder / INFO}: {file} is outside the dataset")
        return str(file)


def _place(row: dict[str, Any], group: str) -> dict[str, int]:
    return {name: int(row[f"{group}/{name}"]) for name in ("chunk_index", "file_index")}
