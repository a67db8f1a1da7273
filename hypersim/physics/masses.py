"""Where a body's mass lies, as a few point masses with the same total, centre and inertia.

In this form it is moved, scaled and joined like any other points.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.geometry.transforms import apply


@dataclass(frozen=True, eq=False)
class Masses:
    points: np.ndarray
    """(N, 3)."""
    weights: np.ndarray

    @classmethod
    def of_hull(cls, points: np.ndarray) -> "Masses":
        """A convex hull of unit density. Each tetrahedron is its corners, drawn in to 1 / √5 of their distance."""
        faces = points[ConvexHull(points).simplices]
        corners = np.concatenate([faces, np.broadcast_to(points.mean(axis=0), (len(faces), 1, 3))], axis=1)
        volumes, centres = np.abs(np.linalg.det(faces - corners[:, 3:])) / 6, corners.mean(axis=1, keepdims=True)
        return cls((centres + (corners - centres) / math.sqrt(5)).reshape(-1, 3), np.repeat(volumes / 4, 4))

    @classmethod
    def of_inertia(cls, mass: float, inertia: np.ndarray) -> "Masses | None":
        """Six points about the origin that have a (3, 3) inertia, or None if no body can have it."""
        spreads, axes = np.linalg.eigh((np.trace(inertia) / 2 * np.eye(3) - inertia) / mass)
        if spreads[-1] <= 0 or spreads[0] < -0.01 * spreads[-1]:
            return None
        arms = (axes * np.sqrt(3 * np.maximum(spreads, 0))).T
        return cls(np.r_[arms, -arms], np.full(6, mass / 6))

    @classmethod
    def joined(cls, bodies: Sequence["Masses"]) -> "Masses":
        return cls(np.concatenate([body.points for body in bodies]), np.concatenate([body.weights for body in bodies]))

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def centre(self) -> np.ndarray:
        return self.weights @ self.points / self.total

    @property
    def moments(self) -> np.ndarray:
        """Of inertia, about x, y and z through the centre."""
        spread = self.weights @ (self.points - self.centre) ** 2
        return spread.sum() - spread

    @property
    def radius(self) -> float:
        """The mass's root mean square distance from its centre."""
        return math.sqrt(self.moments.sum() / 2 / self.total)

    def moved(self, transform: np.ndarray) -> "Masses":
        """`transform` may also stretch."""
        return Masses(apply(transform, self.points), self.weights)

    def weighing(self, mass: float) -> "Masses":
        return Masses(self.points, self.weights * (mass / self.total))
