"""Finding the takes in the files and folders that a user gives."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hypersim.data.recordings.lerobot import dataset_takes, is_dataset
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.recordings.rosbag import bag_takes, is_bag
from hypersim.errors import InputError, unknown_name

FORMATS = ((is_dataset, dataset_takes), (is_bag, bag_takes))
MAX_DEPTH = 4
_NUMBERS = re.compile(r"(?:(.+)/)?(\d{1,9})(?:\s*-\s*(\d{1,9}))?")


def find_takes(sources: Sequence[Path], exclude: Sequence[int | str], complete: bool) -> list[RawEpisode]:
    """The takes of datasets, bags and folders of them, in order of name, less those excluded.

    If `sources` are `complete`, an exclusion that names no take is an error, since a mistyped one would leave a
    failed take in the data. An excluded bag is not opened, so it may be a damaged one.
    """
    patterns, used = [str(pattern).strip() for pattern in exclude], set()
    takes: list[RawEpisode] = []
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist")
        found = list(_recordings(source, source.resolve().name))
        if not found:
            raise InputError(f"{source} holds no LeRobot dataset (meta/info.json) and no ROS 2 bag (.mcap, .db3)")
        for path, name in found:
            if naming := {name, path.name, path.stem} & {*patterns}:
                used |= naming
            else:
                takes += next(read(path, name) for recognises, read in FORMATS if recognises(path))
    if twice := [name for name, count in Counter(take.name for take in takes).items() if count > 1]:
        raise InputError(f"two recordings are both named {twice[0]}; rename one, or give it once")
    excluded = set()
    for pattern in sorted({*patterns} - used):
        named = _episodes_named(pattern, takes)
        if complete and not named:
            raise unknown_name("take to exclude", pattern, listed(takes).split(", "))
        excluded |= {*named}
    kept = [take for take in takes if take not in excluded]
    if not kept:
        raise InputError(f"no take is left in {', '.join(map(str, sources))}")
    return kept


def listed(takes: Iterable[RawEpisode]) -> str:
    """The takes' names as `exclude` accepts them, with runs of episodes as ranges."""
    runs: list[list[str]] = []
    for take in takes:
        dataset, _, number = take.name.rpartition("/")
        if runs and number.isdecimal() and runs[-1][-1] == f"{dataset}/{int(number) - 1}":
            runs[-1].append(take.name)
        else:
            runs.append([take.name])
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1].rpartition('/')[2]}" for run in runs)


def _recordings(path: Path, name: str, depth: int = 0) -> Iterator[tuple[Path, str]]:
    if any(recognises(path) for recognises, _ in FORMATS):
        yield path, name
    elif path.is_dir():
        if depth == MAX_DEPTH:
            raise InputError(f"{path} is over {MAX_DEPTH} folders deep; name the folders that hold the recordings")
        children = sorted(child for child in path.iterdir() if not child.name.startswith((".", "__MACOSX")))
        if sum(child.suffix in (".mcap", ".db3") and child.stem.startswith(f"{path.name}_") for child in children) > 1:
            raise InputError(
                f"{path} looks like one split bag with no metadata.yaml: run `ros2 bag reindex` on it, "
                "or rename the folder if each file is a take"
            )
        yield from itertools.chain(*(_recordings(child, f"{name}/{child.name}", depth + 1) for child in children))


def _episodes_named(pattern: str, takes: list[RawEpisode]) -> list[RawEpisode]:
    match, named = _NUMBERS.fullmatch(pattern), {}
    if match:
        for take in takes:
            dataset, _, number = take.name.rpartition("/")
            in_dataset = match[1] in (None, dataset, dataset.rpartition("/")[2])
            if in_dataset and number.isdecimal() and int(match[2]) <= int(number) <= int(match[3] or match[2]):
                named[take] = dataset
    if len(datasets := sorted({*named.values()})) > 1:
        raise InputError(f"exclude: {pattern} could be in {' or '.join(datasets)}; write it as DATASET/NUMBER")
    return list(named)
