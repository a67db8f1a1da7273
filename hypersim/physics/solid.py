"""What a rigid body is made of. This module does not import pybullet."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, rigid


@dataclass(frozen=True, eq=False)
class Convex:
    """The convex hull of a few points. Boxes are marked, since they collide faster and rest more steadily."""

    points: np.ndarray
    """(V, 3), in the body's frame."""
    box: tuple[np.ndarray, np.ndarray] | None = None
    """For a box, `body_from_box` and its side lengths."""

    @classmethod
    def of_box(cls, size: ArrayLike, body_from_box: np.ndarray) -> "Convex":
        sides = np.asarray(size, float)
        return cls(apply(body_from_box, Box(-sides / 2, sides / 2).corners()), (body_from_box, sides))

    def moved(self, transform: np.ndarray) -> "Convex":
        return Convex(apply(transform, self.points), self.box and (transform @ self.box[0], self.box[1]))

    def scaled(self, factor: float) -> "Convex":
        box = self.box and (rigid(self.box[0][:3, :3], self.box[0][:3, 3] * factor), self.box[1] * factor)
        return Convex(self.points * factor, box)


@dataclass(frozen=True, eq=False)
class Solid:
    """A rigid body whose origin is its centre of mass."""

    parts: tuple[Convex, ...]
    mass: float = 1.0
    inertia: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """About the body's own axes, in kg m²."""
    friction: float = 0.8
    """A contact's coefficient is the product of its two bodies'."""
    collides: bool = True
    """False for a mark that has a shape, but that other bodies pass through."""

    @property
    def points(self) -> np.ndarray:
        """(V, 3): every part's points."""
        return np.concatenate([part.points for part in self.parts])

    def scaled(self, factor: float) -> "Solid":
        """The same material at another size."""
        x, y, z = (moment * factor**5 for moment in self.inertia)
        parts = tuple(part.scaled(factor) for part in self.parts)
        return replace(self, parts=parts, mass=self.mass * factor**3, inertia=(x, y, z))

    def weighing(self, mass: float) -> "Solid":
        """The same shape in a material of another density."""
        x, y, z = (moment * mass / self.mass for moment in self.inertia)
        return replace(self, mass=mass, inertia=(x, y, z))


@dataclass(frozen=True, eq=False)
class Link:
    """A moving part of an articulated body."""

    parent: int
    """The index of an earlier link, or -1 for the base."""
    parent_from_joint: np.ndarray
    axis: np.ndarray
    """A unit vector in the link's frame."""
    slides: bool
    """Whether the joint is prismatic."""
    limits: tuple[float, float]
    solid: Solid
    """In the link's frame."""
    centre: np.ndarray
    """The centre of mass, which for a link is not the origin."""
