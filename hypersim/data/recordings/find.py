"""Finds the episodes in the files and folders that a user gives."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.lerobot import is_dataset, read_dataset
from hypersim.data.recordings.raw_episode import RawEpisode, RawRecording
from hypersim.data.recordings.rosbag import is_bag, read_bag, split_files
from hypersim.errors import InputError, unknown_name
from hypersim.scan.archives import visible_children

FORMATS = ((is_dataset, read_dataset), (is_bag, read_bag))
"""How each format is recognised, and its reader."""
MAX_DEPTH = 4
_NUMBERS = re.compile(r"(?:(?P<dataset>.+)/)?(?P<first>\d{1,9})(?:\s*[-–]\s*(?P<last>\d{1,9}))?")


def find_recordings(sources: Sequence[Path], settings: DemoSettings) -> list[RawRecording]:
    """For each source (a dataset, a bag or a folder of them), its episodes in order of name, less those excluded.

    An exclusion that names no episode is an error, since a mistyped one would leave a failed episode in the data.
    An excluded bag is not opened, so it may be a damaged one.
    """
    patterns = {str(pattern).strip() for pattern in settings.exclude}
    unused = set(patterns)
    recordings = []
    for source in sources:
        parts = []
        for path, name in _recordings_in(source):
            naming = {name, name.removesuffix(path.suffix), path.name, path.stem} & patterns
            unused -= naming
            if not naming:
                parts.append(next(read(path, name, settings) for recognises, read in FORMATS if recognises(path)))
        recordings.append(RawRecording([episode for part in parts for episode in part.episodes], total_losses(parts)))
    episodes = [episode for recording in recordings for episode in recording.episodes]
    if repeated := [name for name, count in Counter(episode.name for episode in episodes).items() if count > 1]:
        raise InputError(f"two recordings are both named {repeated[0]}; rename one, or give it once")
    excluded = {episode for pattern in sorted(unused) for episode in _excluded_by(pattern, episodes)}
    if len(excluded) == len(episodes):
        raise InputError(f"no episode is left in {', '.join(map(str, sources))}")
    return [
        RawRecording([episode for episode in recording.episodes if episode not in excluded], recording.losses)
        for recording in recordings
    ]


def total_losses(recordings: Iterable[RawRecording]) -> dict[str, float]:
    """The sums of what killed recorders lost, and of what was recovered."""
    total: dict[str, float] = {}
    for recording in recordings:
        for name, count in recording.losses.items():
            total[name] = total.get(name, 0) + count
    return total


def is_numbered(episode: RawEpisode, pattern: str) -> bool:
    """Whether a pattern such as `3`, `3-9` or `monday/3` covers an episode of a dataset."""
    match = _NUMBERS.fullmatch(pattern)
    dataset, _, number = episode.name.rpartition("/")
    if not match or not number.isdecimal() or match["dataset"] not in (None, dataset, dataset.rpartition("/")[2]):
        return False
    return int(match["first"]) <= int(number) <= int(match["last"] or match["first"])


def as_ranges(episodes: Iterable[RawEpisode]) -> list[str]:
    """The episodes' names as `exclude` accepts them, with runs of numbers as ranges."""
    runs: list[list[str]] = []
    for episode in episodes:
        dataset, _, number = episode.name.rpartition("/")
        if runs and number.isdecimal() and runs[-1][-1] == f"{dataset}/{int(number) - 1}":
            runs[-1].append(episode.name)
        else:
            runs.append([episode.name])
    return [run[0] if len(run) == 1 else f"{run[0]}-{run[-1].rpartition('/')[2]}" for run in runs]


def _recordings_in(source: Path) -> list[tuple[Path, str]]:
    """Each dataset and bag with its name, which is its path from the source's parent."""
    if not source.exists():
        raise InputError(f"{source} does not exist")
    found = list(_recordings_under(source.resolve(), source.resolve().name))
    if not found:
        raise InputError(f"{source} holds no LeRobot dataset (meta/info.json) and no ROS bag (.bag, .mcap, .db3)")
    return found


def _recordings_under(path: Path, name: str, depth: int = 0) -> Iterator[tuple[Path, str]]:
    if any(recognises(path) for recognises, _ in FORMATS):
        yield path, name
    elif path.is_dir():
        if depth == MAX_DEPTH:
            raise InputError(f"{path} is over {MAX_DEPTH} folders deep; name the folders that hold the recordings")
        if len(split_files(path)) > 1:
            raise InputError(
                f"{path} looks like one split bag with no metadata.yaml: run `ros2 bag reindex` on it, "
                "or rename the folder if each file is an episode"
            )
        for child in visible_children(path):
            yield from _recordings_under(child, f"{name}/{child.name}", depth + 1)


def _excluded_by(pattern: str, episodes: list[RawEpisode]) -> list[RawEpisode]:
    named = [episode for episode in episodes if is_numbered(episode, pattern)]
    if len(datasets := sorted({episode.name.rpartition("/")[0] for episode in named})) > 1:
        raise InputError(f"exclude: {pattern} could be in {' or '.join(datasets)}; write it as DATASET/NUMBER")
    named = named or [episode for episode in episodes if pattern in episode.name.split("/")[:-1]]
    if not named:
        raise unknown_name("episode to exclude", pattern, as_ranges(episodes))
    return named
