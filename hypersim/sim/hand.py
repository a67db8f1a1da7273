"""The hand's outline, and its distance from a container's walls for many poses at once."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.geometry.transforms import invert
from hypersim.robot.model import RobotModel
from hypersim.sim.scene_object import ObjectState
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import arm_points
from hypersim.sim.waypoints import ROOMY

TIP_GAP = 0.004
"""Between the fingertips and what is under them."""


@dataclass(frozen=True, eq=False)
class GripperOutline:
    """The corners of the last link and the fingers, in the tool's frame."""

    closed: np.ndarray
    opened: np.ndarray
    edges: np.ndarray
    """(2, E): the corners that each edge of a convex part joins."""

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
def hand_of(robot: RobotModel) -> GripperOutline:
    tool_from_base, wrist = invert(robot.chain.forward_kinematics(robot.home)), len(robot.arms[0].efforts) - 1
    closed, opened = (arm_points(robot, tool_from_base, np.append(robot.home[:-1], end), wrist) for end in (0, 1))
    parts = [part.points for link in robot.chain.links[wrist:] for part in link.solid.parts]
    firsts = np.cumsum([0, *map(len, parts[:-1])])
    faces = np.concatenate([first + ConvexHull(part).simplices for first, part in zip(firsts, parts, strict=True)])
    edges = np.unique(np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)), axis=0)
    return GripperOutline(closed, opened, edges.T)


def container_of(simulation: Simulation, place: ObjectState) -> ObjectState | None:
    """The container that an object is in, below the rim."""
    places = (body.place for body in simulation.bodies.values() if body.model.interior is not None)
    return next((c for c in places if c.top > place.top and c.edge_distances(place.position).min() > 0), None)


def angles(directions: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Between unit vectors."""
    return np.arccos(np.clip(directions @ other, -1, 1))
