"""The ways in which a fingertip can press on the top of an object that lies beside a container's walls."""

import itertools

import numpy as np

from hypersim.geometry.transforms import from_vector
from hypersim.scene.scene_object import ObjectState
from hypersim.skills.gripper_outline import TIP_GAP, GripperOutline, angles, outline_of
from hypersim.skills.scene import SceneArm
from hypersim.skills.skill import UP, Candidates

HEADINGS = np.radians(np.arange(-90, 91, 7.5))
"""Of the fingers' stroke, from the way to the walls."""
ROLLS, PITCHES = np.radians((0, 8, 15, 25, 35, 41, 44, 46, 48, 50)), np.radians((0, -10, 10, -20, 20, -32, 32, -45, 45))
"""Leans along that stroke and across it. A wide hand comes nearest a corner with one end lifted over the rim."""
WALL_GAP = 0.002
STEP = 0.002
"""Contacts this near in height share their distances from the walls."""


class Presses:
    """Every lean, turn and opening of the hand, about a fingertip at the origin."""

    def __init__(self, arm: SceneArm, container: ObjectState, inward: np.ndarray) -> None:
        self._hand = hand = outline_of(arm.model)
        self._container = container
        options = itertools.product(HEADINGS, np.tan(ROLLS), np.tan(PITCHES), (1, -1), (0, 1))
        heading, roll, pitch, side, opening = np.array([o for o in options if o[0] * o[2] <= 0]).T[..., None]
        along = -inward * np.cos(heading) - np.cross(UP, inward) * np.sin(heading)
        x = -UP + roll * along + pitch * np.cross(UP, along)
        poses = from_vector(np.c_[np.zeros_like(x), x, side * (along + roll * UP)])
        corners = (hand.closed + opening[..., None] * (hand.opened - hand.closed)) @ poses[:, :3, :3].mT

        # An open hand presses with the finger that is nearer the walls.
        nearer = (poses[:, :3, 1] @ inward)[:, None] * hand.opened[:, 1] < 0
        pressing = hand.fingertips & (nearer | (opening == 0))
        contacts = corners[np.arange(len(poses)), np.where(pressing, corners[..., 2], np.inf).argmin(axis=1)]
        poses[:, :3, 3] = -contacts
        self._poses, self._openings = poses, opening[:, 0]
        self._corners = (corners - contacts[:, None]).astype(np.float32)
        self._costs = (roll + np.abs(pitch))[:, 0] + 0.3 * angles(poses[:, :3, 1], arm.tool_pose[:3, 1])
        self._by_height: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def at(self, spot: np.ndarray) -> Candidates:
        """Those that clear the container's floor and walls with the fingertip just above a point."""
        container, level = self._container, round(spot[2] / STEP)
        if level not in self._by_height:
            kept = np.flatnonzero(level * STEP + self._corners[..., 2].min(axis=1) > container.region.height + WALL_GAP)
            self._by_height[level] = kept, _reaches(self._hand, self._corners[kept], container, level * STEP)
        kept, reaches = self._by_height[level]
        poses = self._poses[kept]
        poses[:, :3, 3] += spot + TIP_GAP * UP
        gaps = (container.edge_distances(spot) - reaches).min(axis=1) - WALL_GAP
        return Candidates(poses, self._openings[kept], self._costs[kept], wall_gaps=gaps)


def _reaches(hand: GripperOutline, corners: np.ndarray, container: ObjectState, height: float) -> np.ndarray:
    """(poses, walls): how far the part of the hand that is under the rim extends towards each wall.

    A steeply leaning hand comes nearest where its edges cross the rim, so these are cut there.
    """
    depths = container.top + WALL_GAP - height - corners[..., 2]
    start, end = depths[:, hand.edges[0]], depths[:, hand.edges[1]]
    pose, edge = np.nonzero(start * end < 0)
    share = (start[pose, edge] / (start[pose, edge] - end[pose, edge]))[:, None]
    along = corners[..., :2] @ container.region.edges[0].T.astype(np.float32)
    reaches = np.where(depths[..., None] >= 0, along, -np.inf).max(axis=1)
    cuts = (1 - share) * along[pose, hand.edges[0, edge]] + share * along[pose, hand.edges[1, edge]]
    np.maximum.at(reaches, pose, cuts)
    return reaches
