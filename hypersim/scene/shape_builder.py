"""Builds an object's meshes and convex parts side by side, from boxes and turned outlines."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry import shapes
from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Color, Mesh
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex
from hypersim.scene.assemble import assemble, source_position, uniform
from hypersim.scene.model import BASE, ObjectJoint, ObjectModel

METAL: Color = (0.82, 0.8, 0.72)
DARK: Color = (0.15, 0.15, 0.17)
ROUND_SIDES = 8
Profile = list[tuple[float, float]]


@dataclass
class ShapeBuilder:
    """A built-in object under construction. It stands on z = 0, and its front faces -x, towards the robot."""

    size: np.ndarray
    color: Color
    meshes: list[Mesh] = field(default_factory=list)
    parts: list[Convex] = field(default_factory=list)
    interior: Box | None = None
    is_round: bool = False
    collides: bool = True
    joints: list[tuple["ShapeBuilder", dict[str, Any]]] = field(default_factory=list)

    def box(self, size: ArrayLike, centre: ArrayLike, color: Color | None = None, solid: bool = True) -> None:
        self.meshes.append(shapes.box(size, color or self.color).moved(rigid(position=centre)))
        if solid:
            self.parts.append(Convex.of_box(size, rigid(position=centre)))

    def turned(self, profile: Profile, sides: int, color: Color | None = None) -> Mesh:
        """Draws a (radius, z) outline, both given as fractions of the outer size, and returns it with `sides` sides.

        A shape of `ROUND_SIDES` or more stands for a round one, so a camera that is near sees three times as many.
        """
        mesh = drawn = self._lathed(profile, sides, color)
        if sides >= ROUND_SIDES:
            sagitta = self.size[:2].max() / 2 * (1 - np.cos(np.pi / sides))
            drawn = replace(self._lathed(profile, 3 * sides, color), coarser=replace(mesh, error=float(sagitta)))
        self.meshes.append(drawn)
        return mesh

    def _lathed(self, profile: Profile, sides: int, color: Color | None) -> Mesh:
        mesh = shapes.lathe(profile, color or self.color, sides).stretched(self.size * (0.5, 0.5, 1))
        return replace(mesh, uv=None if mesh.uv is None else mesh.uv * self.size.mean(dtype=np.float32))

    def hull(self, *meshes: Mesh) -> None:
        points = np.concatenate([mesh.vertices for mesh in meshes]).astype(float)
        self.parts.append(Convex(np.unique(points.round(7), axis=0)))

    def open_box(self, size: ArrayLike, floor_centre: ArrayLike, wall: float, floor: float) -> None:
        """A floor with four walls, whose inside becomes the `interior`."""
        x, y, z = np.asarray(size, float)
        origin = np.asarray(floor_centre, float)
        self.box((x - 2 * wall, y - 2 * wall, floor), origin + np.array([0, 0, floor / 2]))
        for side in (-1, 1):
            self.box((wall, y, z), origin + np.array([side * (x - wall) / 2, 0, z / 2]))
            self.box((x - 2 * wall, wall, z), origin + np.array([0, side * (y - wall) / 2, z / 2]))
        low = np.array([wall - x / 2, wall - y / 2, floor])
        high = np.array([x / 2 - wall, y / 2 - wall, z])
        self.interior = Box(origin + low, origin + high)

    def staves(self, outer: Profile, inner: Profile, count: int = 6) -> None:
        """Collides as a ring of convex parts, between two (radius, z) outlines given as for `turned`."""
        angles = np.linspace(0, 2 * np.pi, 2 * count + 1)
        for i in range(0, 2 * count, 2):
            self.parts.append(
                Convex(np.r_[self.rings(outer, angles[i : i + 3]), self.rings(inner, angles[i : i + 3 : 2])])
            )

    def rings(self, profile: Profile, angles: np.ndarray) -> np.ndarray:
        """The points of an outline at these angles about z."""
        points = [(radius * np.cos(a) / 2, radius * np.sin(a) / 2, z) for radius, z in profile for a in angles]
        return np.array(points) * self.size

    def joint(
        self, name: str, origin: ArrayLike, axis: ArrayLike, travel: float, slides: bool, color: Color
    ) -> "ShapeBuilder":
        """Adds a joint that moves from 0 to `travel`, and returns the builder of the part that it moves."""
        part = ShapeBuilder(self.size, color)
        line = {"origin": np.array(origin, float), "axis": np.array(axis, float)}
        self.joints.append((part, {"name": name, "limits": (0.0, travel), "slides": slides, **line}))
        return part

    def model(self, name: str, density: float) -> ObjectModel:
        """What has been built, made of a material of this density in kg/m³."""
        joints = []
        for builder, fields in self.joints:
            part = builder.model(name, density)
            joints.append(ObjectJoint(parent=BASE, part=part, centre=source_position(part), **fields))
        model = assemble(name, self.meshes, self.parts, uniform(self.parts, density), self.interior, joints)
        return replace(model, is_round=self.is_round, solid=replace(model.solid, collides=self.collides))
