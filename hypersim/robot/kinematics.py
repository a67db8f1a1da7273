"""Forward and inverse kinematics of a tree of hinges and slides."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hypersim.geometry.transforms import apply, invert
from hypersim.physics.solid import Link
from hypersim.simd.cache import njit
from hypersim.simd.lanes import inline

LEVER = 0.1
"""Inverse kinematics weighs a radian of the tool's turn like this many metres of its position."""
SLACK_LEVER = 0.01
"""The same, where the position matters more than the rotation."""
EXACT = 0.001
DAMPING = 1e-4


@dataclass(frozen=True, eq=False)
class Chain:
    """The moving links: the arm's, each a child of the last, then the fingers'. Poses are in the base's frame."""

    links: tuple[Link, ...]
    wrist_from_tool: np.ndarray
    """The tool's frame in the arm's last link."""
    speed: np.ndarray
    """(J,) limits of the arm's J joints."""

    @cached_property
    def lower(self) -> np.ndarray:
        return np.array([link.limits[0] for link in self.links[: len(self.speed)]])

    @cached_property
    def upper(self) -> np.ndarray:
        return np.array([link.limits[1] for link in self.links[: len(self.speed)]])

    @cached_property
    def _tree(self) -> tuple[np.ndarray, ...]:
        fields = ("parent", "parent_from_joint", "axis", "slides")
        return tuple(np.array([getattr(link, field) for link in self.links]) for field in fields)

    def link_poses(self, positions: np.ndarray) -> np.ndarray:
        """(N, 4, 4) for the first N links, given their joints' positions."""
        poses = np.empty((len(positions), 4, 4))
        _forward(self._tree, np.array(positions, float), poses)
        return poses

    def forward_kinematics(self, joints: np.ndarray) -> np.ndarray:
        """`base_from_tool`. Values after the arm's joints, such as a gripper's, are ignored."""
        return self.link_poses(joints[: len(self.speed)])[-1] @ self.wrist_from_tool

    def inverse_kinematics(
        self, base_from_tool: np.ndarray, seed: np.ndarray, steps: int = 30
    ) -> tuple[np.ndarray, float]:
        """The joints within limits, reached from `seed`, that bring the tool nearest a pose, and the error in metres.

        Each step minimises |J dq - e|² + damping |dq|² within the limits.
        """
        joints = np.clip(np.array(seed[: len(self.speed)], float), self.lower, self.upper)
        return joints, self._improve(joints, base_from_tool, LEVER, steps)

    def reach_position(self, base_from_tool: np.ndarray, seed: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Inverse kinematics that gives up the tool's rotation before its position.

        An arm with five joints, or with a wrist at its limit, leans its hand as little as it must.

        Returns:
            The joints, the distance in metres and the angle in radians that they leave between the tool and the pose.
        """
        joints, error = self.inverse_kinematics(base_from_tool, seed)
        if error < EXACT:
            return joints, error, 0.0
        self._improve(joints, base_from_tool, SLACK_LEVER, 30)
        tool = self.forward_kinematics(joints)
        cosine = (np.vdot(tool[:3, :3], base_from_tool[:3, :3]) - 1) / 2
        return joints, math.dist(tool[:3, 3], base_from_tool[:3, 3]), math.acos(min(max(cosine, -1), 1))

    def hand_points(self, finger_positions: np.ndarray) -> dict[int, np.ndarray]:
        """By index, for the arm's last link and each finger link: its parts' (N, 3) corners in the tool's frame."""
        wrist = len(self.speed) - 1
        poses = self.link_poses(np.r_[np.zeros(len(self.speed)), finger_positions])
        tool_from_links = invert(poses[wrist] @ self.wrist_from_tool) @ poses
        shaped = [index for index in range(wrist, len(self.links)) if self.links[index].solid.parts]
        return {index: apply(tool_from_links[index], self.links[index].solid.points) for index in shaped}

    def _improve(self, joints: np.ndarray, base_from_tool: np.ndarray, lever: float, steps: int) -> float:
        target = np.array(base_from_tool, float)
        return _inverse(self._tree, self.wrist_from_tool, self.lower, self.upper, target, joints, lever, steps)


@inline
def _compose(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for i in range(4):
        for j in range(4):
            out[i, j] = a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j] + a[i, 3] * b[3, j]


@inline
def _joint_motion(axis: np.ndarray, slides: bool, position: float, out: np.ndarray) -> None:
    """Rodrigues' formula, or a translation."""
    c, s = (1.0, 0.0) if slides else (math.cos(position), math.sin(position))
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        out[i, i] = c + (1 - c) * axis[i] * axis[i]
        out[i, j] = (1 - c) * axis[i] * axis[j] - s * axis[k]
        out[i, k] = (1 - c) * axis[i] * axis[k] + s * axis[j]
        out[i, 3] = axis[i] * position if slides else 0.0
        out[3, i] = 0.0
    out[3, 3] = 1.0


@njit(cache=True)
def _forward(tree: tuple[np.ndarray, ...], positions: np.ndarray, poses: np.ndarray) -> None:
    parents, origins, axes, slides = tree
    motion, local = np.empty((4, 4)), np.empty((4, 4))
    for link in range(len(positions)):
        _joint_motion(axes[link], slides[link], positions[link], motion)
        if parents[link] < 0:
            _compose(origins[link], motion, poses[link])
        else:
            _compose(origins[link], motion, local)
            _compose(poses[parents[link]], local, poses[link])


@inline
def _pose_error(pose: np.ndarray, target: np.ndarray, lever: float, error: np.ndarray) -> float:
    """Fills in the displacement and the rotation vector from `pose` to `target`, and returns their length."""
    cosine, sine, distance = -0.5, 0.0, 0.0
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        error[i], error[3 + i] = target[i, 3] - pose[i, 3], 0.0
        for axis in range(3):
            error[3 + i] += (pose[j, axis] * target[k, axis] - pose[k, axis] * target[j, axis]) / 2
            cosine += pose[i, axis] * target[i, axis] / 2
        sine += error[3 + i] * error[3 + i]
        distance += error[i] * error[i]
    turn = lever * math.atan2(math.sqrt(sine), cosine)
    for i in range(3):
        error[3 + i] *= turn / (math.sqrt(sine) + 1e-12)
    return math.sqrt(distance + turn * turn)


@inline
def _jacobian_column(
    link: np.ndarray, axis: np.ndarray, slides: bool, tool: np.ndarray, lever: float, column: np.ndarray
) -> None:
    for i in range(3):
        column[3 + i] = link[i, 0] * axis[0] + link[i, 1] * axis[1] + link[i, 2] * axis[2]
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        swing = column[3 + j] * (tool[k, 3] - link[k, 3]) - column[3 + k] * (tool[j, 3] - link[j, 3])
        column[i] = column[3 + i] if slides else swing
    for i in range(3):
        column[3 + i] *= 0.0 if slides else lever


@njit(fastmath=True, no_cpython_wrapper=True)
def _bounded_step(columns: np.ndarray, error: np.ndarray, low: np.ndarray, high: np.ndarray, q: np.ndarray) -> None:
    """Projected Gauss-Seidel on the damped least squares problem; `error` becomes its residual."""
    step = np.zeros(len(q))
    for _ in range(40):
        for joint in range(len(q)):
            slope, curvature = -DAMPING * step[joint], DAMPING
            for i in range(6):
                slope += columns[joint, i] * error[i]
                curvature += columns[joint, i] * columns[joint, i]
            least, most = max(low[joint] - q[joint], -0.4), min(high[joint] - q[joint], 0.4)
            change = min(max(step[joint] + slope / curvature, least), most) - step[joint]
            step[joint] += change
            for i in range(6):
                error[i] -= change * columns[joint, i]
    for joint in range(len(q)):
        q[joint] = min(max(q[joint] + step[joint], low[joint]), high[joint])


@njit(cache=True)
def _inverse(
    tree: tuple[np.ndarray, ...],
    wrist_from_tool: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    target: np.ndarray,
    joints: np.ndarray,
    lever: float,
    steps: int,
) -> float:
    count = len(joints)
    poses, tool, columns, error = np.empty((count, 4, 4)), np.empty((4, 4)), np.empty((count, 6)), np.empty(6)
    size = 1e9
    for step in range(steps + 1):
        _forward(tree, joints, poses)
        _compose(poses[count - 1], wrist_from_tool, tool)
        last, size = size, _pose_error(tool, target, lever, error)
        if size < 2e-5 or abs(last - size) < 1e-6 or step == steps:
            break
        for joint in range(count):
            _jacobian_column(poses[joint], tree[2][joint], tree[3][joint], tool, lever, columns[joint])
        _bounded_step(columns, error, lower, upper, joints)
    return size
