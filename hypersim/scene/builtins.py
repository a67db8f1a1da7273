"""The parametric objects. Each is built standing on z = 0, to an outer size, from few triangles and convex parts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry import shapes
from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Color, Mesh
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex
from hypersim.scene.assemble import assemble, uniform
from hypersim.scene.model import ObjectModel

METAL: Color = (0.82, 0.8, 0.72)
DARK: Color = (0.15, 0.15, 0.17)
ROUND_SIDES = 8


@dataclass
class _Body:
    """An object under construction."""

    size: np.ndarray
    color: Color
    meshes: list[Mesh] = field(default_factory=list)
    parts: list[Convex] = field(default_factory=list)
    interior: Box | None = None

    def box(self, size: ArrayLike, centre: ArrayLike, color: Color | None = None, solid: bool = True) -> None:
        self.meshes.append(shapes.box(size, color or self.color).moved(rigid(position=centre)))
        if solid:
            self.parts.append(Convex.of_box(size, rigid(position=centre)))

    def turned(self, profile: list[tuple[float, float]], sides: int, color: Color | None = None) -> Mesh:
        """Draws a (radius, z) outline, both given as fractions of the outer size, and returns it with `sides` sides.

        A shape of `ROUND_SIDES` or more stands for a round one, so a camera that is near sees three times as many.
        """
        mesh = drawn = self._lathed(profile, sides, color)
        if sides >= ROUND_SIDES:
            sagitta = self.size[:2].max() / 2 * (1 - np.cos(np.pi / sides))
            drawn = replace(self._lathed(profile, 3 * sides, color), coarser=replace(mesh, error=float(sagitta)))
        self.meshes.append(drawn)
        return mesh

    def _lathed(self, profile: list[tuple[float, float]], sides: int, color: Color | None) -> Mesh:
        mesh = shapes.lathe(profile, color or self.color, sides).stretched(self.size * (0.5, 0.5, 1))
        return replace(mesh, uv=None if mesh.uv is None else mesh.uv * self.size.mean(dtype=np.float32))

    def hull(self, *meshes: Mesh) -> None:
        points = np.concatenate([mesh.vertices for mesh in meshes]).astype(float)
        self.parts.append(Convex(np.unique(points.round(7), axis=0)))


def _block(body: _Body) -> None:
    body.box(body.size, (0, 0, body.size[2] / 2))


def _plug(body: _Body) -> None:
    """The pins take up the last fifth or so of its length, and collide as one box."""
    x, y, z = body.size
    pin = x * 7 / 32
    body.box((x - pin, y, z), (-pin / 2, 0, z / 2))
    for side in (-1, 1):
        body.box((pin, y * 0.11, z * 0.22), ((x - pin) / 2, side * y * 0.24, z / 2), METAL, solid=False)
    body.parts.append(Convex.of_box((pin, y * 0.59, z * 0.22), rigid(position=((x - pin) / 2, 0, z / 2))))


def _bin(body: _Body) -> None:
    x, y, z = body.size
    wall, floor = min(0.008, min(x, y) / 10), min(0.012, z / 3)
    body.box((x - 2 * wall, y - 2 * wall, floor), (0, 0, floor / 2))
    for side in (-1, 1):
        body.box((wall, y, z), (side * (x - wall) / 2, 0, z / 2))
        body.box((x - 2 * wall, wall, z), (0, side * (y - wall) / 2, z / 2))
    body.interior = Box(np.array([wall - x / 2, wall - y / 2, floor]), np.array([x / 2 - wall, y / 2 - wall, z]))


def _cup(body: _Body) -> None:
    """It collides as a base and six staves, each spanning two of the twelve sides drawn."""
    foot, bore, floor = 0.86, 0.88, 0.1
    body.turned([(0, 0), (foot, 0), (1, 1), (bore, 1), (foot * bore, floor), (0, floor)], 12)
    angles = np.linspace(0, 2 * np.pi, 13)

    def rings(profile: list[tuple[float, float]], around: np.ndarray) -> np.ndarray:
        points = [(radius * np.cos(a) / 2, radius * np.sin(a) / 2, z) for radius, z in profile for a in around]
        return np.array(points) * body.size

    body.parts.append(Convex(rings([(foot, 0), (foot, floor)], angles[:-1])))
    for i in range(0, 12, 2):
        outer = rings([(foot, floor), (1, 1)], angles[i : i + 3])
        body.parts.append(Convex(np.r_[outer, rings([(foot * bore, floor), (bore, 1)], angles[i : i + 3 : 2])]))
    half = foot * bore * np.cos(np.pi / 6) / 2 / np.sqrt(2)
    body.interior = Box(body.size * (-half, -half, floor), body.size * (half, half, 1))


def _prism(sides: int, top: float = 1.0) -> Callable[[_Body], None]:
    """An upright prism, or a frustum whose top is this fraction of its base."""
    return lambda body: body.hull(body.turned([(0, 0), (1, 0), (top, 1), (0, 1)], sides))


def _plate(body: _Body) -> None:
    rim = body.turned([(0, 0), (0.85, 0), (1, 1), (0.8, 1)], 16)
    body.hull(rim)
    body.turned([(0.8, 1), (0, 1)], 16, (body.color[0] * 0.88, body.color[1] * 0.88, body.color[2] * 0.88))


def _nut(body: _Body) -> None:
    body.hull(body.turned([(0, 0), (1, 0), (1, 1), (0.45, 1)], 8))
    body.turned([(0.45, 1), (0, 1)], 8, DARK)


def _bottle(body: _Body) -> None:
    flask = body.turned([(0, 0), (1, 0), (1, 0.6), (0.5, 0.78)], 8)
    body.hull(flask, body.turned([(0.5, 0.78), (0.5, 1), (0, 1)], 8, DARK))


def _bracket(body: _Body) -> None:
    x, y, z = body.size
    body.box((x, y * 0.4, z), (0, -y * 0.3, z / 2))
    body.box((x * 0.35, y * 0.6, z), (-x * 0.325, y * 0.2, z / 2))


def _carton(body: _Body) -> None:
    x, y, z = body.size
    for length, centre, color in ((0.3, -0.35, None), (0.4, 0, (0.95, 0.95, 0.92)), (0.3, 0.35, None)):
        body.box((x * length, y, z), (x * centre, 0, z / 2), color, solid=False)
    body.parts.append(Convex.of_box(body.size, rigid(position=(0, 0, z / 2))))


@dataclass(frozen=True)
class BuiltIn:
    """A parametric model, with its default size and colour."""

    shape: Callable[[_Body], None]
    size: tuple[float, float, float]
    color: Color
    tags: tuple[str, ...] = ()
    density: float = 900

    def build(self, name: str, size: ArrayLike | None = None, color: Color | None = None) -> ObjectModel:
        body = _Body(np.array(self.size if size is None else size, float), color or self.color)
        self.shape(body)
        return assemble(name, body.meshes, body.parts, uniform(body.parts, self.density), body.interior)


_CLUTTER = ("clutter",)

BUILT_INS = {
    "plug": BuiltIn(_plug, (0.064, 0.035, 0.028), (0.85, 0.08, 0.07)),
    "cup": BuiltIn(_cup, (0.06, 0.06, 0.075), (0.92, 0.6, 0.12), density=1400),
    "block": BuiltIn(_block, (0.04, 0.04, 0.04), (0.2, 0.45, 0.85), density=700),
    "bin": BuiltIn(_bin, (0.3, 0.3, 0.135), (0.3, 0.42, 0.6), ("container",)),
    "tray": BuiltIn(_bin, (0.2, 0.28, 0.03), (0.45, 0.47, 0.5), ("container",)),
    "coaster": BuiltIn(_prism(16), (0.11, 0.11, 0.01), (0.2, 0.55, 0.35)),
    "plate": BuiltIn(_plate, (0.18, 0.18, 0.015), (0.93, 0.93, 0.9), density=1400),
    "cube": BuiltIn(_block, (0.032, 0.032, 0.032), (0.15, 0.65, 0.25), _CLUTTER),
    "eraser": BuiltIn(_block, (0.05, 0.022, 0.014), (0.92, 0.92, 0.88), _CLUTTER),
    "adapter": BuiltIn(_plug, (0.05, 0.03, 0.024), DARK, _CLUTTER),
    "carton": BuiltIn(_carton, (0.048, 0.032, 0.018), (0.1, 0.25, 0.8), _CLUTTER),
    "bracket": BuiltIn(_bracket, (0.045, 0.036, 0.018), (0.95, 0.8, 0.1), _CLUTTER),
    "can": BuiltIn(_prism(8), (0.034, 0.034, 0.036), (0.1, 0.7, 0.75), _CLUTTER),
    "cap": BuiltIn(_prism(8, 0.85), (0.044, 0.044, 0.016), (0.55, 0.25, 0.7), _CLUTTER),
    "pyramid": BuiltIn(_prism(4, 0.25), (0.05, 0.05, 0.03), (0.65, 0.8, 0.2), _CLUTTER),
    "nut": BuiltIn(_nut, (0.038, 0.038, 0.016), (0.62, 0.63, 0.66), _CLUTTER, density=2000),
    "bottle": BuiltIn(_bottle, (0.032, 0.032, 0.045), (0.9, 0.85, 0.65), _CLUTTER),
}
