"""Searches for where an arm should stand, which way it faces, its home pose, and how large its tasks can be."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert, rigid
from hypersim.robot.parts import Arm

DOWN = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]])
"""The tool's rotation when it points down, with its fingers to the left and right."""
TABLE_HALF_DEPTH = 0.25
HOME_HEIGHT = 0.26
"""These and the points below are in metres from the centre of the work surface, for tasks at full size."""
GRASP_POINTS = np.array(list(itertools.product((-0.15, 0.15), (-0.17, 0, 0.17), (0.02, 0.13))))
DROP_POINTS = np.array([(0, -0.29, 0.1), (0, 0.29, 0.1), (0, -0.29, 0.22), (0, 0.29, 0.22)])
GRASPING_LEAN, DROPPING_LEAN = 0.2, 0.65
"""How far, in radians, the tool may lean from straight down at each."""
LEAN_COST, FIRST_JOINT_COST, OFF_CENTRE_COST = 10, 0.3, 0.1
"""For each radian of lean, and each by which the first joint or any joint is from the middle of its range."""
YAWS = (-1.2, 0, 1.2)
"""The turns of the hand about the vertical with which each point is tried."""
SCALES = np.arange(100, 24, -5) / 100
FULL_SIZE_GRIPPER = 0.068
"""A gripper that opens less than this needs smaller objects."""
DISTANCES = np.arange(0.3, 0.91, 0.05)
"""From the arm's first joint to the centre of the work surface."""
HEADINGS = (0.0, math.pi / 2, -math.pi / 2, math.pi)
ALL_ROUND = math.radians(300)
CENTRING_STEPS, CENTRING_RATE = 30, 0.15
SEEDS = 24
REACHED = 0.002
ROOMY_MARGIN = 0.5
"""A joint that is this many radians from its limits has all the room that it needs."""
HOME_MARGIN = 0.06
TABLE_GAP = 0.01


@dataclass(frozen=True, eq=False)
class Stance:
    """How an arm meets the work surface."""

    task_scale: float
    stand: np.ndarray
    heading: float
    home: np.ndarray
    reached: float
    """The share of the test poses that the tool comes to from home."""
    comfort: float
    """Higher where the joints keep away from their limits and from singular poses."""


class StanceSearch:
    """Tries tasks from the largest down, until the arm reaches all of one from some stand."""

    def __init__(self, arm: Arm, body: np.ndarray, base_height: float, stated: Mapping[str, Any]) -> None:
        """
        Args:
            arm: The arm, whose own `home` is not used.
            body: (N, 3) points of what does not move, in the base's frame.
            base_height: The height of the base's origin above the work surface.
            stated: The study's settings. Those of `task_scale`, `stand`, `heading` and `home` are kept as they are.
        """
        self._arm = arm
        self._chain = arm.chain
        self._base_height = base_height
        self._stated = stated
        self._shoulder = self._chain.links[0].parent_from_joint[:3, 3]
        self._body = np.r_[body[np.abs(body[:, 2] + base_height) < HOME_HEIGHT], [self._shoulder]]
        low = np.maximum(self._chain.lower, -math.pi)
        high = np.minimum(self._chain.upper, math.pi)
        self._middle = (self._chain.lower + self._chain.upper) / 2
        self._seeds = [self._middle, *np.random.default_rng(0).uniform(low, high, (SEEDS, len(low)))]

    def best(self) -> Stance:
        """The stance for the largest tasks that the arm reaches in full, or else the one that reaches most."""
        largest = max(self._arm.gripper.max_width / FULL_SIZE_GRIPPER, SCALES[-1])
        scales = (
            [self._stated["task_scale"]]
            if "task_scale" in self._stated
            else [scale for scale in SCALES if scale <= largest]
        )
        found: list[Stance] = []
        for scale in scales:
            found += self._stances(float(scale))
            if any(stance.reached == 1 for stance in found):
                break
        if not found:
            raise InputError(
                "no pose points the gripper down at the work surface, from any stand. If the arm is on a torso or a "
                "lift, give `robot.posture`; or else give `robot.stand` and `robot.home`"
            )
        return max(found, key=lambda stance: (stance.reached, stance.task_scale, round(stance.comfort, 3)))

    def _stances(self, scale: float) -> Iterator[Stance]:
        for heading in [self._stated["heading"]] if "heading" in self._stated else self._likely_headings():
            for stand in self._stands(scale, heading):
                cell_from_base = from_yaw(heading, (*stand, self._base_height))
                for home in self._homes(cell_from_base, scale):
                    reached, comfort = self._rate(home, cell_from_base, scale)
                    yield Stance(scale, stand, heading, home, reached, comfort)

    def _likely_headings(self) -> list[float]:
        """The base faces +x, unless its first joint has a limited range that is centred on another direction."""
        if "home" in self._stated:
            x, y, _ = self._chain.forward_kinematics(np.array(self._stated["home"]))[:3, 3] - self._shoulder
            return [min(HEADINGS, key=lambda heading: abs(math.remainder(heading + math.atan2(y, x), math.tau)))]
        if self._chain.upper[0] - self._chain.lower[0] > ALL_ROUND or "stand" in self._stated:
            return [0.0]
        poses = np.array([self._chain.forward_kinematics(np.r_[self._middle[0], seed[1:]]) for seed in self._seeds])
        x_spread, y_spread, _ = np.abs(poses[:, :3, 3] - self._shoulder).mean(axis=0)
        return [0.0, math.pi] if x_spread > y_spread / 2 else [math.pi / 2, -math.pi / 2]

    def _stands(self, scale: float, heading: float) -> Sequence[np.ndarray]:
        """Stands with the arm's first joint on the table's centre line, and the base off the table."""
        if "stand" in self._stated:
            return [np.array(self._stated["stand"], float)]
        shoulder = apply(from_yaw(heading), self._shoulder)[:2]
        front = apply(from_yaw(heading), self._body)[:, 0].max()
        stands = [(-shoulder - (distance * scale, 0)).round(3) + 0.0 for distance in DISTANCES]
        return [stand for stand in stands if stand[0] + front <= -TABLE_HALF_DEPTH * scale]

    def _homes(self, cell_from_base: np.ndarray, scale: float) -> list[np.ndarray]:
        """Each distinct way to point the tool down over the middle of the table, with the arm above the table."""
        if "home" in self._stated:
            return [np.array(self._stated["home"], float)]
        homes: list[np.ndarray] = []
        for height in (HOME_HEIGHT, 0.85 * HOME_HEIGHT, 0.7 * HOME_HEIGHT):
            for seed, yaw in zip(self._seeds, itertools.cycle((0, math.pi))):
                pose = invert(cell_from_base) @ from_yaw(yaw, (0, 0, height * scale)) @ rigid(DOWN)
                joints, error = self._chain.inverse_kinematics(pose, seed, steps=60)
                joints = self._centred(self._unwound(joints), pose)
                is_new = all(np.abs(joints - other).max() > ROOMY_MARGIN for other in homes)
                has_room = np.minimum(joints - self._chain.lower, self._chain.upper - joints).min() > HOME_MARGIN
                if error < REACHED and is_new and has_room and self._is_above_table(joints, cell_from_base):
                    homes.append(joints)
            if homes:
                break
        return homes

    def _unwound(self, joints: np.ndarray) -> np.ndarray:
        """The same pose, with each hinge as near the middle of its range as whole turns bring it."""
        hinges = [not link.slides for link in self._chain.links[: len(joints)]]
        return np.where(hinges, joints - math.tau * np.round((joints - self._middle) / math.tau), joints)

    def _centred(self, joints: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """For an arm with a joint to spare: the same tool pose, with the joints nearer the middle of their ranges."""
        for _ in range(CENTRING_STEPS if len(joints) > 6 else 0):
            nearer, error = self._chain.inverse_kinematics(pose, joints + CENTRING_RATE * (self._middle - joints))
            if error > REACHED:
                break
            joints = nearer
        return joints

    def _is_above_table(self, joints: np.ndarray, cell_from_base: np.ndarray) -> bool:
        """Whether the links between the shoulder and the hand clear the table's plane."""
        poses = cell_from_base @ self._chain.link_poses(joints)
        for pose, link in list(zip(poses, self._chain.links, strict=False))[1:-1]:
            points = apply(pose, link.solid.points) if link.solid.parts else pose[None, :3, 3]
            if points[:, 2].min() < TABLE_GAP:
                return False
        return True

    def _rate(self, home: np.ndarray, cell_from_base: np.ndarray, scale: float) -> tuple[float, float]:
        """The share of the test poses that are reached from home, and the comfort of getting there."""
        base_from_cell = invert(cell_from_base)
        home_pose = cell_from_base @ self._chain.forward_kinematics(home)
        points = [(point, GRASPING_LEAN) for point in GRASP_POINTS] + [(point, DROPPING_LEAN) for point in DROP_POINTS]
        # A four-joint arm cannot choose how its hand is turned.
        yaws = YAWS if len(home) > 4 else [None]
        solutions = []
        leaning = 0.0
        for (point, lean), yaw in itertools.product(points, yaws):
            x, y, _ = point * scale - apply(cell_from_base, self._shoulder)
            turn = math.atan2(y, x) + (yaw or 0.0)
            pose = base_from_cell @ from_yaw(turn, point * scale) @ rigid(home_pose[:3, :3])
            joints, distance, angle = self._chain.reach_position(pose, home)
            if distance < REACHED and angle < lean and self._is_above_table(joints, cell_from_base):
                solutions.append(joints)
                leaning += angle
        if not solutions:
            return 0.0, 0.0
        comfort = self._comfort(home, np.array(solutions), cell_from_base, scale) - LEAN_COST * leaning / len(solutions)
        return len(solutions) / (len(points) * len(yaws)), comfort

    def _comfort(self, home: np.ndarray, solutions: np.ndarray, cell_from_base: np.ndarray, scale: float) -> float:
        margins = np.minimum(solutions - self._chain.lower, self._chain.upper - solutions)
        room = np.minimum(margins, ROOMY_MARGIN).mean(axis=0).min() / ROOMY_MARGIN
        # Near a singular pose the joints must turn far, so short journeys from home show that there is none.
        journeys = np.linalg.norm(solutions - home, axis=1)
        elbow_height = (cell_from_base @ self._chain.link_poses(home))[1:, 2, 3].mean() / scale
        off_centre = np.abs(home - self._middle)
        off_centre_cost = FIRST_JOINT_COST * off_centre[0] + OFF_CENTRE_COST * off_centre.sum()
        return float(room + elbow_height - journeys.mean() - journeys.max() - off_centre_cost)
