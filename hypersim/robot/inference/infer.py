"""Puts the steps of inference together. Each step builds on what the study states, and on the steps before it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_yaw
from hypersim.robot.build import RobotBuilder
from hypersim.robot.config import RobotSettings
from hypersim.robot.description import read_description
from hypersim.robot.inference.cameras import default_cameras
from hypersim.robot.inference.hand import Hand
from hypersim.robot.inference.stance import StanceSearch
from hypersim.robot.inference.structure import NoGripperError, find_arm
from hypersim.robot.link_frames import link_poses
from hypersim.robot.urdf import Urdf
from hypersim.robot.xacro_file import argument_defaults
from hypersim.shipped import overlay

GRIPPER_SWITCH = re.compile(r"grip|hand|finger", re.IGNORECASE)
TALL = 0.7
"""A robot whose shoulder is more than this many metres above its base stands on the floor."""
TABLE_HEIGHT = 0.76
"""The height of the work surface that a robot on the floor is fitted to."""


def infer_description(path: Path, stated: Mapping[str, Any]) -> tuple[dict[str, Any], list[Path]]:
    """The settings that describe the robot in a file, and every file that was read.

    Args:
        path: A URDF, xacro or MJCF file.
        stated: The settings that the study gives. They are kept, and the others are fitted to them.
    """
    urdf, values = _with_gripper(path, stated)
    try:
        values |= _stance_and_cameras(path, urdf, overlay(values, stated), stated)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return _without_negative_zeros(values), [path, *urdf.includes, *urdf.mesh_files()]


def _without_negative_zeros(value: Any) -> Any:
    """Rounding leaves -0.0, which reads badly and may differ between machines."""
    if isinstance(value, dict):
        return {key: _without_negative_zeros(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_negative_zeros(item) for item in value]
    return value + 0.0 if isinstance(value, float) else value


def _with_gripper(path: Path, stated: Mapping[str, Any]) -> tuple[Urdf, dict[str, Any]]:
    """The robot, with its arm and gripper described. If a xacro file leaves the gripper out, it is switched on."""
    given = stated.get("xacro_args", {})
    urdf = read_description(path, given)
    switches = [
        name
        for name, default in argument_defaults(path).items()
        if default.lower() == "false" and GRIPPER_SWITCH.search(name) and name not in given
    ]
    failures = []
    for switched in [{}, *({name: True} for name in switches)]:
        try:
            if switched:
                urdf = read_description(path, {**given, **switched})
            arguments = {"xacro_args": switched} if switched else {}
            return urdf, {"name": urdf.name or path.name.partition(".")[0]} | arguments | _arm_and_gripper(urdf, stated)
        except InputError as error:
            failures.append(error)
            if not isinstance(failures[0], NoGripperError):
                break
    raise InputError(f"{path}: {failures[0]}") from failures[0]


def _arm_and_gripper(urdf: Urdf, stated: Mapping[str, Any]) -> dict[str, Any]:
    travel = stated.get("gripper", {}).get("joints", {})
    structure = find_arm(urdf, stated.get("joints", ()), list(travel))
    return {"joints": list(structure.joints)} | Hand(urdf, structure, stated.get("posture", {})).describe(travel)


def _stance_and_cameras(path: Path, urdf: Urdf, known: dict[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    joints = [urdf.joints[name] for name in known["joints"]]
    shoulder_height = link_poses(urdf, known.get("posture", {}))[joints[0].child][2, 3]
    mount = stated.get("mount", "floor" if shoulder_height > TALL else "surface")
    placeholders = {
        "urdf": path,
        "home": [(joint.lower + joint.upper) / 2 for joint in joints],
        "stand": (0, 0),
        "cameras": {"head": {"link": urdf.root}},
    }
    builder = RobotBuilder(RobotSettings.model_validate(placeholders | known), urdf, None)
    (arm,) = builder.arms()
    body = builder.body()
    base_height = -TABLE_HEIGHT if mount == "floor" else 0.0
    stance = StanceSearch(arm, body.points if body.parts else np.zeros((0, 3)), base_height, stated).best()
    cell_from_base = from_yaw(stance.heading, (*stance.stand, base_height))
    return {
        "home": np.clip(stance.home.round(3), arm.chain.lower, arm.chain.upper).tolist(),
        "mount": mount,
        "stand": stance.stand.tolist(),
        "heading": round(stance.heading, 6),
        "task_scale": stance.task_scale,
        "cameras": default_cameras(arm, stance.home, cell_from_base, stance.task_scale, (urdf.root, joints[-1].child)),
    }
