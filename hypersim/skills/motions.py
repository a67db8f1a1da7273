"""Short motions that interactions are made of. Each yields one `Action` a frame."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from hypersim.geometry.transforms import rigid
from hypersim.scene.scene_object import SceneObject
from hypersim.skills.scene import Scene
from hypersim.skills.skill import CLOSED, Action

SPEED, TURN_SPEED = 0.14, 1.5
"""In m/s and rad/s."""
ARRIVED, ARRIVED_ANGLE = 0.002, 0.03
SPARE_SECONDS = 0.8
"""How much longer than it should take a motion goes on, before it is taken to be blocked."""
SHUT = 0.01
NEARLY = 0.1
"""Fingers this near their commanded opening are out of the way."""
RETREAT, RETREAT_SPEED = 0.06, 0.12
RELEASE_SECONDS = 3.0
JAW_ROOM = 0.005
"""How far a fixed jaw keeps from an object, as the hand comes and goes."""
SLACK = 0.03
"""How much wider the fingers open to let go of something, in metres."""


def pose_errors(tool: np.ndarray, goal: np.ndarray) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    cosine = (np.vdot(tool[:3, :3], goal[:3, :3]) - 1) / 2
    return math.dist(tool[:3, 3], goal[:3, 3]), math.acos(min(1.0, max(-1.0, cosine)))


def shifted(pose: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """A pose moved by an offset in the cell frame."""
    return rigid(pose[:3, :3], pose[:3, 3] + offset)


def turned(pose: np.ndarray, rotation_vector: np.ndarray) -> np.ndarray:
    """A pose turned where it is, about an axis in the cell frame."""
    return rigid(cv2.Rodrigues(rotation_vector)[0] @ pose[:3, :3], pose[:3, 3])


def step_towards(tool: np.ndarray, goal: np.ndarray, distance: float, angle: float) -> np.ndarray:
    """The pose on the straight way to `goal` that is at most this distance and this angle from `tool`."""
    offset = goal[:3, 3] - tool[:3, 3]
    turn = cv2.Rodrigues(goal[:3, :3] @ tool[:3, :3].T)[0].ravel()
    share = 1 / max(1, math.hypot(*offset) / distance, math.hypot(*turn) / angle)
    return turned(shifted(tool, share * offset), share * turn)


def move_to(scene: Scene, goal: np.ndarray, opening: float, speed: float = SPEED) -> Iterator[Action]:
    """Moves the tool in a straight line, at `speed` in m/s, until it arrives or has had ample time to."""
    distance, angle = pose_errors(scene.tool_pose, goal)
    for _ in scene.frames(max(distance / speed, angle / TURN_SPEED) + SPARE_SECONDS):
        distance, angle = pose_errors(scene.tool_pose, goal)
        if distance < ARRIVED and angle < ARRIVED_ANGLE:
            return
        yield Action(step_towards(scene.tool_pose, goal, speed / scene.rate, TURN_SPEED / scene.rate), opening)


def close_on(scene: Scene, body: SceneObject, pose: np.ndarray) -> Iterator[Action]:
    """Closes the fingers, with the tool at a pose, until they hold the object or are shut."""
    for _ in scene.frames(1.0):
        if scene.arm.holds(body) or scene.arm.opening < SHUT:
            return
        yield Action(pose, CLOSED)


def releasing_opening(scene: Scene) -> float:
    """The opening that frees what the fingers hold, and takes little more room."""
    gripper = scene.arm.gripper
    return float(gripper.opening_for(gripper.width(scene.arm.opening) + SLACK))


def release(
    scene: Scene, body: SceneObject, pose: np.ndarray, opening: float, until: Callable[[], bool] | None = None
) -> Iterator[Action]:
    """Opens the fingers at a pose, then backs away along them: until `until` holds, or else for the whole retreat."""
    gripper = scene.arm.gripper
    freed = float(gripper.opening_for(gripper.width(scene.arm.opening) + 2 * JAW_ROOM))
    # A fixed jaw does not open, so the hand moves it aside.
    aside = (gripper.grasp_centre(scene.arm.opening) - gripper.grasp_centre(freed))[1] * pose[:3, 1]
    pose = shifted(pose, aside)
    backed_off = shifted(pose, -RETREAT * pose[:3, 0])
    command = pose
    for _ in scene.frames(RELEASE_SECONDS):
        if until() if until else pose_errors(scene.tool_pose, backed_off)[0] < RETREAT / 3:
            return
        if not scene.arm.holds(body) and scene.arm.opening > max(opening - NEARLY, min(freed, opening - SHUT)):
            command = step_towards(scene.tool_pose, backed_off, RETREAT_SPEED / scene.rate, TURN_SPEED / scene.rate)
        yield Action(command, opening)
