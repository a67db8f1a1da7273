"""Finds which of an episode's numbers are the robot's joints, its grippers and their commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.data.recordings.config import ColumnSelection, DemoSettings
from hypersim.data.recordings.raw_episode import Channel, RawEpisode
from hypersim.errors import InputError, unknown_name
from hypersim.robot.groups import ArmGroup, JointGroups

_ACTION = ColumnSelection(source="action")
_Selections = Sequence[ColumnSelection]


@dataclass(frozen=True, eq=False)
class Signals:
    """An episode's channels in the robot's order: one for each joint, and one for each arm's gripper."""

    joints: list[Channel]
    grippers: list[Channel]
    joint_commands: list[Channel]
    """Empty where the next state stands for the command."""
    gripper_commands: list[Channel]


def map_signals(episode: RawEpisode, groups: JointGroups, settings: DemoSettings) -> Signals:
    """Applies the study's mapping. Columns with names are never matched by position unless the mapping says so."""
    default_commands = _ACTION if _ACTION.source in episode.number_sources else "next_state"
    grippers = _selections(settings.gripper)
    joint_commands = _selections(settings.joint_commands or default_commands)
    gripper_commands = _selections(settings.gripper_command or default_commands)
    sources = {each.source for each in (*settings.joints, *grippers, *joint_commands, *gripper_commands)}
    if absent := sorted(sources - set(episode.number_sources)):
        raise unknown_name("column or topic", absent[0], episode.number_sources)
    channels = episode.channels(sources)
    return Signals(
        _joints("joints", settings.joints, channels, groups),
        _grippers("gripper", grippers, channels, groups),
        _joints("joint_commands", joint_commands, channels, groups) if joint_commands else [],
        _grippers("gripper_command", gripper_commands, channels, groups) if gripper_commands else [],
    )


def motor_name(recorded_name: str, arm: ArmGroup) -> str:
    """A joint's name without what LeRobot or a second copy of an arm adds: `left_elbow.pos` becomes `elbow`."""
    return recorded_name.strip().removesuffix(".pos").removeprefix(f"{arm.name}_").removeprefix("second_")


def _selections(setting: ColumnSelection | _Selections | str) -> _Selections:
    if isinstance(setting, str):
        return ()
    return (setting,) if isinstance(setting, ColumnSelection) else setting


def _joints(setting: str, parts: _Selections, channels: dict[str, list[Channel]], groups: JointGroups) -> list[Channel]:
    found = [channel for part in parts for channel in _picked(part, channels[part.source])]
    count = len(groups.joints)
    if not any(part.pick for part in parts):
        by_name = [
            _named(found, joint) or _named(found, f"{arm.name}_{motor_name(joint, arm)}")
            for arm in groups.arms
            for joint in arm.joint_names
        ]
        if all(len(matches) == 1 for matches in by_name):
            return [matches[0] for matches in by_name]
        if _is_unnamed(found, groups.state_size):
            return [found[index] for index in groups.joints]
        if _is_unnamed(found, count):
            return found
    elif len(found) == count:
        return found
    raise InputError(
        f"the robot has {count} joints ({', '.join(groups.joint_names)}), but {_given(parts, found)}. "
        f"If this is the same robot, `pick` its joints under `{setting}`"
    )


def _grippers(
    setting: str, parts: _Selections, channels: dict[str, list[Channel]], groups: JointGroups
) -> list[Channel]:
    found = [channel for part in parts for channel in _picked(part, channels[part.source])]
    if not any(part.pick for part in parts):
        by_name = [_named(found, arm.gripper_name) for arm in groups.arms]
        if all(len(matches) == 1 for matches in by_name):
            return [matches[0] for matches in by_name]
        if _is_unnamed(found, groups.state_size):
            return [found[index] for index in groups.grippers]
    if len(found) == len(groups.arms):
        return found
    needed = "the gripper is one number"
    if len(groups.arms) > 1:
        needed = f"the grippers are one number each ({', '.join(arm.gripper_name for arm in groups.arms)})"
    raise InputError(f"{needed}, but {_given(parts, found)}; `pick` under `{setting}`")


def _picked(part: ColumnSelection, channels: list[Channel]) -> list[Channel]:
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


def _is_unnamed(channels: list[Channel], count: int) -> bool:
    return len(channels) == count and not any(channel.name for channel in channels)


def _given(parts: _Selections, channels: list[Channel]) -> str:
    return f"{' and '.join(part.source for part in parts)} gives {_described(channels)}"


def _described(channels: list[Channel]) -> str:
    names = ", ".join(channel.name for channel in channels if channel.name)
    return f"{len(channels)} numbers ({names or 'without names'})"
