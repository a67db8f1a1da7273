"""Reads a LeRobot dataset whose recorder may have been killed, and counts the episodes that this lost."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hypersim.data.lerobot import Feature, LeRobotFolder, StoredEpisode, VideoSpan, reading
from hypersim.data.recordings.unfinished_parquet import has_footer, rebuild_footer
from hypersim.errors import InputError
from hypersim.scan.video import VideoFrames

_EPISODE_IN_NAME = re.compile(r"episode[-_](\d+)")
_PER_EPISODE_FILES = ("data/*/episode_*", "videos/*/*/episode_*", "images/*/episode[-_]*")
"""Files and folders that show that an episode was begun. Frames wait in `images/` until they are encoded."""


class RecoveredFolder(LeRobotFolder):
    """A dataset's whole episodes, including those that a killed recorder wrote and never listed."""

    def __init__(self, folder: Path) -> None:
        self._footers: dict[str, pq.FileMetaData] = {}
        self._was_interrupted = False
        self._begun: set[int] = set()
        """The episodes of which the files hold any trace."""
        self._recovered = 0
        super().__init__(folder)

    def losses(self) -> dict[str, float]:
        """How many episodes were lost, and how many were found without their metadata. Empty for a finished dataset."""
        kept = {episode.index for episode in self.episodes}
        lost = {index for index in self._begun - kept if self._was_interrupted or index > max(kept)}
        if not (lost or self._was_interrupted):
            return {}
        return {"recovered_episodes": self._recovered, "lost_episodes": len(lost)}

    def _list_episodes(self) -> list[StoredEpisode]:
        listed = super()._list_episodes()
        episodes = listed + self._unlisted_episodes(listed) if self.info.codebase_version == "v3.0" else listed
        whole = self._without_damaged_end(episodes)
        self._recovered = max(len(whole) - len(listed), 0)
        self._was_interrupted |= bool(self._footers) or whole != listed
        self._begun |= {episode.index for episode in episodes}
        for pattern in _PER_EPISODE_FILES:
            names = (_EPISODE_IN_NAME.match(path.name) for path in self.folder.glob(pattern))
            self._begun |= {int(match[1]) for match in names if match}
        if self._was_interrupted:
            self._begun |= set(range(self.info.total_episodes))
        if not whole and self._begun:
            raise InputError(
                f"{self.folder}: its recorder was killed, and no episode is whole; {len(self._begun)} lost"
            )
        return whole

    def _episode_lines(self, path: Path) -> list[bytes]:
        lines = super()._episode_lines(path)
        if lines and not path.read_bytes().endswith(b"\n"):
            try:
                json.loads(lines[-1])
            except ValueError:
                self._was_interrupted = True
                self._begun.add(len(lines) - 1)
                return lines[:-1]
        return lines

    def _episode_tables(self) -> list[Path]:
        tables = super()._episode_tables()
        finished = [path for path in tables if has_footer(path)]
        self._was_interrupted |= len(finished) < len(tables)
        return finished

    def _open_table(self, file: str) -> pq.ParquetFile:
        path = self.folder / file
        if has_footer(path) or self.info.codebase_version != "v3.0":
            return super()._open_table(file)
        if file not in self._footers:
            fields = [(name, _arrow_type(each)) for name, each in self.info.features.items() if each.dtype != "video"]
            self._footers[file] = rebuild_footer(path, pa.schema(fields))
        return pq.ParquetFile(path, metadata=self._footers[file])

    def _unlisted_episodes(self, listed: list[StoredEpisode]) -> list[StoredEpisode]:
        """The episodes after the last listed one, for as long as they follow each other in the tables and videos."""
        last = listed[-1] if listed else None
        finished = last is not None and last.index + 1 >= self.info.total_episodes
        if finished or (last and self.absent_files(last, list(last.videos))):
            return []
        cursors = {key: _VideoCursor(self, key, last) for key in self.video_keys}
        prompts = self._prompts()
        found: list[StoredEpisode] = []
        first_index = last.index + 1 if last else 0
        for table, index, length, task in self._episodes_in_tables(last.table if last else ""):
            self._begun.add(index)
            if index != first_index + len(found):
                continue
            spans = {key: span for key, cursor in cursors.items() if (span := cursor.take(length))}
            if len(spans) < len(cursors):
                break
            found.append(StoredEpisode(index, length, prompts.get(task, ""), table, spans))
        return found

    def _episodes_in_tables(self, first_table: str) -> Iterator[tuple[str, int, int, int]]:
        """Each episode's table, index, length and task, from `first_table` on."""
        for path in sorted(self.folder.glob("data/*/[!.]*.parquet")):
            table = path.relative_to(self.folder).as_posix()
            if table < first_table:
                continue
            with contextlib.suppress(InputError), reading(path):
                columns = self._table(table)
                indices, first_rows, lengths = np.unique(columns["episode_index"], True, return_counts=True)
                for index, row, length in zip(indices.tolist(), first_rows, lengths.tolist(), strict=True):
                    if np.array_equal(columns["frame_index"][row : row + length].ravel(), np.arange(length)):
                        yield table, index, length, int(columns["task_index"].ravel()[row])

    def _prompts(self) -> dict[int, str]:
        """The tasks' texts by their index. pandas stores the text as the table's index, under one of two names."""
        with contextlib.suppress(InputError), reading(self.folder / "meta/tasks.parquet"):
            table = pq.read_table(self.folder / "meta/tasks.parquet")
            texts = table["task" if "task" in table.column_names else "__index_level_0__"]
            return dict(zip(table["task_index"].to_pylist(), texts.to_pylist(), strict=True))
        return {}

    def _without_damaged_end(self, episodes: list[StoredEpisode]) -> list[StoredEpisode]:
        """Drops the last episodes while their files are cut short.

        If several episodes lack their files altogether, the copy is incomplete, and they are left to be reported.
        """
        whole = list(episodes)
        lacks_files = [bool(self.absent_files(episode, self.video_keys)) for episode in episodes[-2:]]
        if lacks_files == [False, True]:
            whole.pop()
        while whole and not self.absent_files(whole[-1], self.video_keys) and self._is_cut_short(whole[-1]):
            whole.pop()
        return whole

    def _is_cut_short(self, episode: StoredEpisode) -> bool:
        if not has_footer(self.folder / episode.table):
            try:
                self.columns(episode)
            except InputError:
                return True
        spans = episode.videos.values()
        return any(_count_frames(self.folder / span.file) == 0 for span in spans)


class _VideoCursor:
    """Steps through one camera's video files, in which the episodes follow each other without gaps."""

    def __init__(self, dataset: LeRobotFolder, key: str, last: StoredEpisode | None) -> None:
        self._dataset = dataset
        paths = sorted((dataset.folder / "videos" / key).glob("*/[!.]*.mp4"))
        files = [path.relative_to(dataset.folder).as_posix() for path in paths]
        self._files = [file for file in files if not last or file >= last.videos[key].file]
        self._used = round(last.videos[key].start * dataset.info.fps) + last.length if last else 0
        self._available = _count_frames(dataset.folder / self._files[0]) if self._files else 0

    def take(self, length: int) -> VideoSpan | None:
        """Where the next `length` frames are; None if the files do not hold exactly such a run."""
        if self._used == self._available and len(self._files) > 1:
            self._files.pop(0)
            self._used = 0
            self._available = _count_frames(self._dataset.folder / self._files[0])
        if self._used + length > self._available:
            return None
        span = VideoSpan(self._files[0], self._used / self._dataset.info.fps)
        self._used += length
        return span


def _count_frames(path: Path) -> int:
    """Zero for a video that was cut short before its index was written."""
    try:
        return len(VideoFrames(path))
    except InputError:
        return 0


def _arrow_type(feature: Feature) -> pa.DataType:
    """The type of the column in which LeRobot stores a feature."""
    if feature.dtype == "image":
        return pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    kind = pa.type_for_alias(feature.dtype)
    for size in () if feature.shape == (1,) else reversed(feature.shape):
        kind = pa.list_(kind, size)
    return kind
