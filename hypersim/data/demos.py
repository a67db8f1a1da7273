"""Imports demonstrations: recordings in any names, units and rates become a dataset of the task's robot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.config import Source
from hypersim.data.encode import encode_episode
from hypersim.data.metadata_writer import write_json
from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.find import as_ranges, find_recordings, total_losses
from hypersim.data.recordings.goals import goal_of
from hypersim.data.recordings.mapped_episode import map_episode
from hypersim.data.recordings.motion import require_plausible, without_idle_ends
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.recordings.resampled_video import recorded_camera
from hypersim.data.writer import write_dataset
from hypersim.errors import InputError, unknown_name
from hypersim.sim.episode import Episode
from hypersim.stage import Metrics, track

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel

EPISODE_NAMES = "meta/takes.json"
"""The file in an imported dataset that names the recording behind each episode."""
MAX_PROBLEMS = 8

Instructions = Sequence[str] | None
"""The task's instruction for each goal. With None each episode keeps its own prompt, and may be a simulated one."""


def validate_demos(
    source: Path, robot: "RobotModel", instructions: Instructions, settings: DemoSettings, earlier: Sequence[Path] = ()
) -> Metrics:
    """Reads every episode of `source` as `import_demos` does, and says at once all that would stop the import.

    `earlier` are the recordings with which it will be imported. They have been read before, so only their names and
    their origin are compared.
    """
    *others, recording = find_recordings([*earlier, source], settings)
    origin = _origin([episode for each in (*others, recording) for episode in each.episodes], instructions, settings)
    count = sum(1 for _ in _convert_all(recording.episodes, robot, instructions, settings))
    return {"episodes": count, "source": origin, **recording.losses}


def import_demos(
    sources: Sequence[Path], robot: "RobotModel", instructions: Instructions, settings: DemoSettings, out: Path
) -> Metrics:
    """Writes the episodes of datasets, bags and folders of them as one dataset in the folder `out`."""
    recordings = find_recordings(sources, settings)
    raw_episodes = [episode for recording in recordings for episode in recording.episodes]
    origin = _origin(raw_episodes, instructions, settings)
    declaration = robot.declaration()
    episodes = _convert_all(raw_episodes, robot, instructions, settings)
    encoded = (encode_episode(episode, declaration.rate, settings.video) for episode in episodes)
    metrics = write_dataset(out, declaration, origin, encoded, settings.video)
    write_json(out / EPISODE_NAMES, [episode.name for episode in raw_episodes])
    return {**metrics, **total_losses(recordings)}


def _convert_all(
    raw_episodes: list[RawEpisode], robot: "RobotModel", instructions: Instructions, settings: DemoSettings
) -> Iterator[Episode]:
    """Yields the converted episodes until one has a problem, and then raises one error with the problems of all."""
    for name in settings.cameras.keys() - robot.cameras.keys():
        raise unknown_name("camera of the robot", name, robot.cameras)
    affected: dict[str, list[RawEpisode]] = defaultdict(list)
    for raw in track(raw_episodes, "Reading demonstrations"):
        episode, problems = _convert(raw, robot, instructions, settings)
        for problem in problems:
            affected[problem].append(raw)
        if episode is not None and not affected:
            yield episode
    if affected:
        lines = [f"- {', '.join(as_ranges(episodes))}: {problem}" for problem, episodes in affected.items()]
        if len(lines) > MAX_PROBLEMS:
            lines[MAX_PROBLEMS:] = [f"- and {len(lines) - MAX_PROBLEMS} more"]
        heading = f"these recordings do not fit the robot {robot.settings.name!r} (`exclude` leaves episodes out):"
        raise InputError("\n".join([heading, *lines]))


def _convert(
    raw: RawEpisode, robot: "RobotModel", instructions: Instructions, settings: DemoSettings
) -> tuple[Episode | None, list[str]]:
    """The episode, or as many of the reasons against it as can be found at once."""
    problems = []
    if not _is_same_robot(raw.robot_type, robot.settings.name, settings.robot_type):
        problems.append(f"recorded on a {raw.robot_type!r}. If that is this robot, set `robot_type` to it")
    sources = {name: recorded_camera(name, settings).source for name in robot.cameras}
    if unmapped := [f"{name!r} ({source})" for name, source in sources.items() if source not in raw.image_sources]:
        available = ", ".join(raw.image_sources) or "nothing"
        problems.append(f"no images for {', '.join(unmapped)}; `cameras` can map {available}")
    if absent := raw.absent_files(list(sources.values())):
        folders = " and ".join(sorted({file.split("/")[0] + "/" for file in absent}))
        return None, [*problems, f"listed in the metadata, but absent from the dataset's {folders}"]
    try:
        goal = goal_of(raw, instructions, settings)
    except InputError as error:
        problems.append(str(error))
    try:
        mapped = map_episode(raw, robot, settings, cameras=[] if unmapped else None)
        require_plausible(mapped.motion, robot)
        motion = without_idle_ends(mapped.motion, robot.groups) if settings.trim_idle else mapped.motion
        if problems:
            return None, problems
        images = {name: np.stack(list(video.at(motion.times))) for name, video in mapped.videos.items()}
    except ValueError as error:
        return None, [*problems, str(error)]
    tool = robot.tool_vectors(motion.state)
    prompt = raw.prompt if instructions is None else instructions[goal]
    return Episode(images, motion.state, tool, motion.action, robot.tool_actions(motion.action), prompt, goal), []


def _origin(episodes: list[RawEpisode], instructions: Instructions, settings: DemoSettings) -> Source:
    """What made the episodes. Those of a physical robot, the stand-in and the simulator are never pooled."""
    examples = {raw.description.source if raw.description else settings.source: raw.name for raw in episodes}
    if "sim" in examples and instructions is not None:
        raise InputError(f"{examples['sim']} was generated in simulation, so it is not a demonstration")
    if len(examples) > 1:
        raise InputError(f"recordings of different origins: {', '.join(f'{n} is {s}' for s, n in examples.items())}")
    return next(iter(examples))


def _is_same_robot(recorded: str | None, robot: str, stated: str | None) -> bool:
    """LeRobot calls an SO-101 `so101_follower` or `so_follower`, and a pair of them `bi_so_follower`."""
    name = _letters(recorded)
    model = name.removeprefix("bi").removesuffix("follower") if name.endswith("follower") else name
    return model in _letters(robot) or name in ("unknown", _letters(stated))


def _letters(name: str | None) -> str:
    return re.sub(r"[\W_]", "", (name or "").casefold())
