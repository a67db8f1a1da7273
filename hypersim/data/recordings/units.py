"""Converts recorded joints to radians or metres, and recorded grippers to an opening from 0 to 1."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from hypersim.data.recordings.config import DemoSettings, GripperRanges, JointConversion
from hypersim.data.recordings.mapping import Signals, motor_name
from hypersim.data.recordings.raw_episode import Channel
from hypersim.errors import InputError, unknown_name
from hypersim.robot.groups import ArmGroup
from hypersim.robot.motor_calibration import (
    GRIPPER_OPEN,
    STEPS_PER_TURN,
    MotorCalibration,
    open_position,
    read_motor_calibration,
)

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel
    from hypersim.robot.parts import Arm

T = TypeVar("T")

NORMALISED_LIMIT = 100.001
"""LeRobot clips a normalised position to ±100, which single precision may overstep."""
_NORMALISING_ROBOTS = re.compile(r"so[-_ ]?(10[01]|follower|arm)|koch|omx|lekiwi|hope_?jr", re.IGNORECASE)
_NORMALISING_MOTORS = {"shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"}
"""The arms that LeRobot can record as -100 to 100, and the names that it gives their motors."""
_DYNAMIXEL_ROBOTS = re.compile(r"koch|omx", re.IGNORECASE)
_STEP_TOLERANCE = 0.01
_FEWEST_DISTINCT_POSITIONS = 8
_OPENING_MARGIN = 0.25
"""A gripper must open by at least this share of its stated range, and may overstep the range by as much."""


@dataclass(frozen=True, eq=False)
class _RecordedJoint:
    """One of the robot's joints, with what was recorded of it."""

    name: str
    arm: ArmGroup
    slides: bool
    recorded: Channel
    conversion: JointConversion

    @property
    def motor(self) -> str:
        return motor_name(self.recorded.name or self.name, self.arm)


def to_robot_units(signals: Signals, robot: "RobotModel", robot_type: str, settings: DemoSettings) -> Signals:
    """The same channels in the robot's units. `robot_type` is what the recording calls the robot, if anything."""
    for channel in (*signals.joints, *signals.grippers, *signals.joint_commands, *signals.gripper_commands):
        if not np.isfinite(channel.values).all():
            raise InputError(f"{channel.name or 'a column'} holds values that are not finite numbers")
    joints = _joints(signals, robot, settings)
    robot_names = f"{robot_type} {robot.settings.name}"
    scales = _scales(joints, robot_names, settings)

    def converted(channels: list[Channel]) -> list[Channel]:
        return [
            replace(channel, values=joint.conversion.sign * scale * channel.values + joint.conversion.offset)
            for channel, joint, scale in zip(channels, joints, scales, strict=False)
        ]

    arms = robot.groups.arms
    has_lerobots_units = settings.calibration or (
        settings.angle_unit == "deg" and _may_be_normalised(joints, robot_names)
    )

    def openings(channels: list[Channel], stated: GripperRanges | None, setting: str) -> list[Channel]:
        if stated is None and has_lerobots_units:
            pairs = zip(channels, robot.arms, strict=False)
            return [_lerobot_opening(channel, arm, settings) for channel, arm in pairs]
        return _openings(channels, arms, stated or (0, 1), setting)

    return Signals(
        converted(signals.joints),
        openings(signals.grippers, settings.gripper_range, "gripper_range"),
        converted(signals.joint_commands),
        openings(
            signals.gripper_commands, settings.gripper_command_range or settings.gripper_range, "gripper_command_range"
        ),
    )


def _joints(signals: Signals, robot: "RobotModel", settings: DemoSettings) -> list[_RecordedJoint]:
    for name in sorted(settings.joint_conversion.keys() - set(robot.groups.joint_names)):
        raise unknown_name("joint in `joint_conversion`", name, robot.groups.joint_names)
    recorded = dict(zip(robot.groups.joint_names, signals.joints, strict=True))
    return [
        _RecordedJoint(
            name, arm.group, link.slides, recorded[name], settings.joint_conversion.get(name, JointConversion())
        )
        for arm in robot.arms
        for name, link in zip(arm.group.joint_names, arm.chain.links, strict=False)
    ]


def _scales(joints: list[_RecordedJoint], robot_names: str, settings: DemoSettings) -> list[float]:
    """Radians or metres in one recorded unit of each joint."""
    hinges = [joint for joint in joints if not joint.slides and joint.conversion.scale is None]
    hinge_scales = dict(zip(hinges, _hinge_scales(hinges, robot_names, settings), strict=True)) if hinges else {}
    return [joint.conversion.scale or hinge_scales.get(joint, 1.0) for joint in joints]


def _hinge_scales(hinges: list[_RecordedJoint], robot_names: str, settings: DemoSettings) -> list[float]:
    """LeRobot's files do not say whether they hold degrees or -100 to 100, so the numbers have to show it."""
    unit = settings.angle_unit
    may_be_normalised = settings.calibration or _may_be_normalised(hinges, robot_names)
    if unit == "rad" or (unit is None and not settings.calibration):
        if may_be_normalised and _largest(hinges) > 2 * math.pi:
            raise InputError(
                "its joints are not in radians, but in one of LeRobot's units. Set `calibration` to the follower's "
                "file from `lerobot-calibrate`"
            )
        return [1.0] * len(hinges)
    if not may_be_normalised or _shows_degrees(hinges):
        if unit == "range_m100_100":
            raise InputError("its joints are in degrees, and not -100 to 100; leave `angle_unit` out")
        return [math.radians(1)] * len(hinges)
    if unit == "deg":
        raise InputError(
            "its joints stay within ±100 and do not move in the motors' steps of degrees, so they seem to be "
            "LeRobot's -100 to 100 of each motor's range. Leave `angle_unit` out, and set `calibration` to the "
            "follower's file from `lerobot-calibrate`. If they are degrees that were filtered, give each joint "
            f"`scale: {math.radians(1):.9f}` under `joint_conversion`"
        )
    motors = _calibrations(hinges, settings)
    steps = [200 / (motor.range_max - motor.range_min) for motor in motors]
    if unit is None and not _moves_in_steps(hinges, steps):
        raise InputError(
            "its joints move neither in the motors' steps of degrees nor in those of `calibration`, so the arm may "
            "have been calibrated again since. To read them as -100 to 100 of that file's ranges all the same, set "
            "`angle_unit: range_m100_100`"
        )
    inverts = not _DYNAMIXEL_ROBOTS.search(robot_names)
    return [motor.to_radians("range_m100_100", inverts_in_software=inverts)[0] for motor in motors]


def _may_be_normalised(joints: list[_RecordedJoint], robot_names: str) -> bool:
    has_its_motors = all(joint.motor.removeprefix("main_") in _NORMALISING_MOTORS for joint in joints)
    return has_its_motors or bool(_NORMALISING_ROBOTS.search(robot_names))


def _largest(joints: list[_RecordedJoint]) -> float:
    return max(np.abs(joint.recorded.values).max() for joint in joints)


def _shows_degrees(hinges: list[_RecordedJoint]) -> bool:
    """LeRobot has divided a turn both by the encoder's steps and by one less."""
    if _largest(hinges) > NORMALISED_LIMIT:
        return True
    return any(_moves_in_steps(hinges, [360 / count] * len(hinges)) for count in (STEPS_PER_TURN - 1, STEPS_PER_TURN))


def _moves_in_steps(hinges: list[_RecordedJoint], steps: list[float]) -> bool:
    """Whether each joint's positions all differ by whole multiples of its step, as an encoder's do."""
    counts = [np.unique(joint.recorded.values) / step for joint, step in zip(hinges, steps, strict=True)]
    moves = np.concatenate([positions[1:] - positions[0] for positions in counts])
    return len(moves) >= _FEWEST_DISTINCT_POSITIONS and bool(np.abs(moves - moves.round()).max() < _STEP_TOLERANCE)


def _calibrations(hinges: list[_RecordedJoint], settings: DemoSettings) -> list[MotorCalibration]:
    assert settings.calibration
    motors = []
    for joint in hinges:
        if joint.arm.name != hinges[0].arm.name and not isinstance(settings.calibration, dict):
            raise InputError("each arm has its own `calibration` file: give them under `left` and `right`")
        path = _of_arm(settings.calibration, joint.arm, "calibration")
        by_motor = read_motor_calibration(path)
        if joint.motor not in by_motor:
            raise InputError(f"{path}: {unknown_name('motor', joint.motor, by_motor)}")
        motors.append(by_motor[joint.motor])
    return motors


def _lerobot_opening(channel: Channel, arm: "Arm", settings: DemoSettings) -> Channel:
    """LeRobot gives a gripper as 0 to 100 of its calibrated range, and a demonstration may use little of that."""
    if np.abs(channel.values / GRIPPER_OPEN - 0.5).max() > 0.5 + _OPENING_MARGIN:
        raise InputError(
            f"the {arm.group.gripper_name} spans {channel.values.min():.4g} to {channel.values.max():.4g}, and not "
            "some of LeRobot's 0 to 100; set `gripper_range` to its value when closed and when open"
        )
    motor = None
    if settings.calibration:
        motor = read_motor_calibration(_of_arm(settings.calibration, arm.group, "calibration")).get("gripper")
    opened = open_position(arm, motor.to_radians("range_0_100")[0] if motor else None)
    return replace(channel, values=(channel.values / opened).clip(0, 1))


def _openings(
    channels: list[Channel], arms: tuple[ArmGroup, ...], ranges: GripperRanges, setting: str
) -> list[Channel]:
    """One arm of two may hold its gripper closed throughout, but some gripper has to open."""
    openings = []
    complaint = ""
    for channel, arm in zip(channels, arms, strict=False):
        closed, opened = _of_arm(ranges, arm, setting)
        opening = (channel.values - closed) / (opened - closed)
        complaint = (
            f"the {arm.gripper_name} spans {channel.values.min():.4g} to {channel.values.max():.4g}, "
            f"but `{setting}` says that it is closed at {closed:g} and open at {opened:g}"
        )
        if opening.min() < -_OPENING_MARGIN or opening.max() > 1 + _OPENING_MARGIN:
            raise InputError(complaint)
        openings.append(replace(channel, values=opening.clip(0, 1)))
    if openings and max(opening.values.max() for opening in openings) <= _OPENING_MARGIN:
        raise InputError(complaint)
    return openings


def _of_arm(value: T | Mapping[str, T], arm: ArmGroup, setting: str) -> T:
    """A setting that is given either once, or for each arm by its name."""
    if not isinstance(value, Mapping):
        return value
    if arm.name not in value:
        raise InputError(f"`{setting}` has no entry for the arm {arm.name!r}, only for {', '.join(value) or 'none'}")
    return value[arm.name]
