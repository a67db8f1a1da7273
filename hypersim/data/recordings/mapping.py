"""Which of a take's numbers are the robot's joints, its gripper and their commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.data.config import Columns, DemoSettings
from hypersim.data.recordings.raw_episode import Channel, RawEpisode
from hypersim.errors import InputError, unknown_name

_ACTION = Columns(source="action")


@dataclass(frozen=True, eq=False)
class Signals:
    """A take's channels in the robot's order, still in the recording's units."""

    joints: list[Channel]
    gripper: Channel
    joint_commands: list[Channel] | None
    gripper_command: Channel | None
    goal: int


def map_signals(take: RawEpisode, joints: Sequence[str], settings: DemoSettings) -> Signals:
    """Applies the study's mapping. Columns with names are never matched by position unless it says so."""
    has_action = _ACTION.source in take.number_sources
    commands = settings.joint_commands or ((_ACTION,) if has_action else "next_state")
    command = settings.gripper_command or (_ACTION if has_action else "next_state")
    commanded = () if isinstance(commands, str) else commands
    squeezed = None if isinstance(command, str) else command
    sources = {columns.source for columns in (*settings.joints, settings.gripper, *commanded, squeezed) if columns}
    if absent := sorted(sources - {*take.number_sources}):
        raise unknown_name("column or topic", absent[0], take.number_sources)
    channels = take.channels(sources | {"goal"} & {*take.number_sources})
    return Signals(
        _arm("joints", settings.joints, channels, joints),
        _gripper("gripper", settings.gripper, channels, len(joints)),
        _arm("joint_commands", commanded, channels, joints) if commanded else None,
        _gripper("gripper_command", squeezed, channels, len(joints)) if squeezed else None,
        int(channels["goal"][0].values[0]) if len(channels.get("goal", ())) == 1 else _goal(take, settings.goal),
    )


def _goal(take: RawEpisode, setting: int | dict[str, int]) -> int:
    if isinstance(setting, int):
        return setting
    goals = {setting[folder] for folder in take.name.split("/") if folder in setting}
    if len(goals) != 1:
        raise InputError(f"it must lie in just one of the folders that `goal` names: {', '.join(setting)}")
    return goals.pop()


def _arm(
    setting: str, parts: Sequence[Columns], channels: dict[str, list[Channel]], joints: Sequence[str]
) -> list[Channel]:
    found = [channel for part in parts for channel in _picked(part, channels[part.source])]
    if not any(part.pick for part in parts):
        by_name = [_named(found, joint) for joint in joints]
        if all(len(matches) == 1 for matches in by_name):
            return [matches[0] for matches in by_name]
        if _is_plain_state(found, len(joints)):
            return found[: len(joints)]
    elif len(found) == len(joints):
        return found
    sources = " and ".join(part.source for part in parts)
    raise InputError(
        f"the robot has {len(joints)} joints ({', '.join(joints)}), but {sources} gives {_described(found)}. "
        f"If this is the same robot, `pick` its joints under `{setting}`"
    )


def _gripper(setting: str, part: Columns, channels: dict[str, list[Channel]], joints: int) -> Channel:
    found = _picked(part, channels[part.source])
    if len(found) > 1 and not part.pick:
        last = found[joints:] if _is_plain_state(found, joints) else []
        found = _named(found, "gripper") or last or found
    if len(found) != 1:
        raise InputError(
            f"the gripper is one number, but {part.source} gives {_described(found)}; `pick` one under `{setting}`"
        )
    return found[0]


def _picked(part: Columns, channels: list[Channel]) -> list[Channel]:
    picked = []
    for key in part.pick or ():
        matches = channels[key : key + 1] if isinstance(key, int) else _named(channels, key)
        if len(matches) != 1:
            raise InputError(f"{key!r} is not one of the numbers in {part.source}, which gives {_described(channels)}")
        picked += matches
    return picked or channels


def _named(channels: list[Channel], name: str) -> list[Channel]:
    """LeRobot's own robots write a joint's name as `NAME.pos`."""
    spellings = (name.casefold(), f"{name}.pos".casefold())
    return [channel for channel in channels if channel.name and channel.name.strip().casefold() in spellings]


def _is_plain_state(channels: list[Channel], joints: int) -> bool:
    return len(channels) in (joints, joints + 1) and not any(channel.name for channel in channels)


def _described(channels: list[Channel]) -> str:
    names = ", ".join(channel.name for channel in channels if channel.name)
    return f"{len(channels)} numbers ({names or 'without names'})"
