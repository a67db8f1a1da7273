"""The hand's outline, and its distance from a container's walls for many poses at once."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.robot.parts import Arm
from hypersim.scene.scene_object import ObjectState
from hypersim.skills.skill import ROOMY

FINGERTIP = 0.012
"""The length of a fingertip."""
TIP_GAP = 0.004
"""Between the fingertips and what is under them."""


@dataclass(frozen=True, eq=False)
class GripperOutline:
    """The corners of the last link and the fingers, in the tool's frame."""

    closed: np.ndarray
    opened: np.ndarray
    edges: np.ndarray
    """(2, E): the corners that each edge of a convex part joins."""

    @property
    def tip(self) -> float:
        """How far the closed fingertips extend beyond the tool's origin."""
        return float(self.closed[:, 0].max())

    @property
    def fingertips(self) -> np.ndarray:
        """Which of the corners belong to the fingertips."""
        return self.closed[:, 0] > self.tip - FINGERTIP

    def wall_gaps(self, container: ObjectState, poses: np.ndarray, openings: np.ndarray) -> np.ndarray:
        """For each pose, the least that a corner is inside the container's walls or above its rim."""
        normals, offsets = container.region.edges
        planes = np.c_[
            np.r_[-normals, [[0, 0]]], np.r_[np.zeros(len(normals)), 1], np.r_[offsets, ROOMY - container.top]
        ]
        seen = (planes @ poses).astype(np.float32)
        corners = np.c_[self.closed, np.ones(len(self.closed)), self.opened - self.closed].T.astype(np.float32)
        weights = np.concatenate([seen, seen[..., :3] * openings[:, None, None].astype(np.float32)], axis=2)
        distances = (weights.reshape(-1, 7) @ corners).reshape(len(poses), len(planes), len(self.closed))
        return np.maximum(distances[:, :-1].min(axis=1), distances[:, -1]).min(axis=1)


@functools.lru_cache(maxsize=4)
def outline_of(arm: Arm) -> GripperOutline:
    """The outline of an arm's last link and fingers."""
    links = arm.chain.links[len(arm.home) - 1 :]
    parts = [part.points for link in links for part in link.solid.parts]
    firsts = np.cumsum([0, *map(len, parts[:-1])])
    faces = np.concatenate([first + ConvexHull(part).simplices for first, part in zip(firsts, parts, strict=True)])
    edges = np.unique(np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)), axis=0)
    closed, widest = arm.hand_points(0), arm.gripper.widest_opening
    # A hinged jaw moves on an arc. Its corners are taken to follow the chord over the openings at which it grasps.
    opened = closed + (arm.hand_points(widest) - closed) / widest
    return GripperOutline(closed, opened, edges.T)


def angles(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The angle between each of some unit vectors and another."""
    return np.arccos(np.clip(directions @ other, -1, 1))
