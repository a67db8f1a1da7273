"""Importing demonstrations: recordings in any names, units and rates become a dataset of the task's robot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hypersim.data.config import DemoSettings, Source
from hypersim.data.encode import EncodedEpisode, encode_episode
from hypersim.data.metadata_writer import write_json
from hypersim.data.recordings.find import find_takes, listed
from hypersim.data.recordings.mapping import map_signals
from hypersim.data.recordings.motion import Motion, require_plausible, resample, without_idle_ends
from hypersim.data.recordings.raw_episode import RawEpisode
from hypersim.data.recordings.resampled_video import ResampledVideo, recorded_camera
from hypersim.data.writer import write_dataset
from hypersim.errors import InputError, unknown_name
from hypersim.geometry.transforms import to_vector
from hypersim.sim.episode import Episode
from hypersim.stage import Metrics, track

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel

TAKES = "meta/takes.json"
MAX_PROBLEMS = 8


def validate_demos(sources: Sequence[Path], robot: "RobotModel", settings: DemoSettings) -> Metrics:
    """Checks every take's numbers and first images, and says all that differs from the robot at once.

    The sources may be only some of a task's recordings, so `exclude` may name takes that are not among them.
    """
    takes = _checked_takes(sources, robot, settings, complete=False)
    return {"takes": len(takes), "source": _source(takes, settings)}


def import_demos(
    sources: Sequence[Path], robot: "RobotModel", instruction: str | Sequence[str], settings: DemoSettings, out: Path
) -> Metrics:
    """Writes the takes as a dataset, one episode each. A task with several goals gives an instruction for each."""
    takes = _checked_takes(sources, robot, settings, complete=True)
    instructions = [instruction] if isinstance(instruction, str) else instruction
    declaration = robot.declaration()

    def episodes() -> Iterator[EncodedEpisode]:
        for take in track(takes, "Importing demonstrations"):
            try:
                yield encode_episode(_episode(take, robot, instructions, settings), declaration.rate, settings.video)
            except ValueError as error:
                raise InputError(f"take {take.name}: {error}. `exclude` leaves a take out") from error

    metrics = write_dataset(out, declaration, _source(takes, settings), episodes(), settings.video)
    write_json(out / TAKES, [take.name for take in takes])
    return metrics


def _checked_takes(
    sources: Sequence[Path], robot: "RobotModel", settings: DemoSettings, complete: bool
) -> list[RawEpisode]:
    for name in settings.cameras.keys() - robot.cameras.keys():
        raise unknown_name("camera of the robot", name, robot.cameras)
    takes = find_takes(sources, settings.exclude, complete)
    problems = defaultdict(list)
    for take in track(takes, "Checking demonstrations"):
        for problem in _problems(take, robot, settings):
            problems[problem].append(take)
    if problems:
        lines = [f"\n- {listed(affected)}: {problem}" for problem, affected in problems.items()]
        more = f"\n- and {len(lines) - MAX_PROBLEMS} more" if len(lines) > MAX_PROBLEMS else ""
        heading = f"these recordings do not fit the robot {robot.settings.name!r} (`exclude` leaves takes out):"
        raise InputError(heading + "".join(lines[:MAX_PROBLEMS]) + more)
    return takes


def _problems(take: RawEpisode, robot: "RobotModel", settings: DemoSettings) -> Iterator[str]:
    stated = _plain(take.robot_type or "")
    if stated not in _plain(robot.settings.name) and stated not in ("unknown", _plain(settings.robot_type or "")):
        yield f"recorded on a {take.robot_type!r}. If that is this robot, set `robot_type` to it"
    cameras = {name: recorded_camera(name, settings).source for name in robot.cameras}
    unmapped = [f"{name!r} ({source})" for name, source in cameras.items() if source not in take.image_sources]
    if unmapped:
        yield f"no images for {', '.join(unmapped)}; `cameras` can map {', '.join(take.image_sources) or 'nothing'}"
    if absent := take.absent_files(list(cameras.values())):
        yield f"listed in the metadata, but absent from {' and '.join(sorted({f.split('/')[0] for f in absent}))}"
        return
    try:
        _read(take, robot, [] if unmapped else list(cameras), settings)
    except ValueError as error:
        yield str(error)


def _read(
    take: RawEpisode, robot: "RobotModel", cameras: list[str], settings: DemoSettings
) -> tuple[Motion, dict[str, ResampledVideo], int]:
    joints = robot.settings.joints
    signals = map_signals(take, joints, settings)
    footage = {name: ResampledVideo(take, name, robot.cameras[name], settings) for name in cameras}
    start = max((camera.start for camera in footage.values()), default=0.0)
    motion = resample(signals, start, robot.settings.rate, settings)
    require_plausible(motion, joints, robot.chain.lower, robot.chain.upper)
    return without_idle_ends(motion) if settings.trim_idle else motion, footage, signals.goal


def _episode(take: RawEpisode, robot: "RobotModel", instructions: Sequence[str], settings: DemoSettings) -> Episode:
    motion, footage, goal = _read(take, robot, list(robot.cameras), settings)
    if not 0 <= goal < len(instructions):
        raise InputError(f"it shows goal {goal}, and the task has {len(instructions)}")
    tool, target = (
        to_vector(np.array([robot.chain.forward_kinematics(joints) for joints in path]))
        for path in (motion.state, motion.action)
    )
    images = {name: camera.at(motion.times) for name, camera in footage.items()}
    tool_action = np.hstack([target, motion.action[:, -1:]])
    return Episode(images, motion.state, tool, motion.action, tool_action, instructions[goal], goal)


def _source(takes: list[RawEpisode], settings: DemoSettings) -> Source:
    sources = {take.description.source if take.description else settings.source: take for take in takes}
    if "sim" in sources:
        raise InputError(f"{sources['sim'].name} was generated in simulation, so it is not a demonstration")
    if len(sources) > 1:
        raise InputError(f"{sources['physical'].name} is physical and {sources['stand-in'].name} is the stand-in's")
    return next(iter(sources))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
