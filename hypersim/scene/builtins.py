"""The parametric objects. Each is built standing on z = 0, to an outer size, from few triangles and convex parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Color
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex
from hypersim.scene import mechanisms
from hypersim.scene.model import ObjectModel
from hypersim.scene.shape_builder import DARK, METAL, ShapeBuilder

HEXAGON = np.array([1, np.sqrt(3) / 2, 1])
"""The share of its circle's size that a hexagon has along each axis."""


def _block(body: ShapeBuilder) -> None:
    body.box(body.size, (0, 0, body.size[2] / 2))


def _plug(body: ShapeBuilder) -> None:
    """The pins take up the last fifth or so of its length, and collide as one box."""
    x, y, z = body.size
    pin = x * 7 / 32
    body.box((x - pin, y, z), (-pin / 2, 0, z / 2))
    for side in (-1, 1):
        body.box((pin, y * 0.11, z * 0.22), ((x - pin) / 2, side * y * 0.24, z / 2), METAL, solid=False)
    body.parts.append(Convex.of_box((pin, y * 0.59, z * 0.22), rigid(position=((x - pin) / 2, 0, z / 2))))


def _bin(body: ShapeBuilder) -> None:
    x, y, z = body.size
    body.open_box(body.size, (0, 0, 0), wall=min(0.008, min(x, y) / 10), floor=min(0.012, z / 3))


def _cup(body: ShapeBuilder, foot: float = 0.86, bore: float = 0.88) -> None:
    """It collides as a base and six staves, each spanning two of the twelve sides drawn."""
    floor = 0.1
    body.turned([(0, 0), (foot, 0), (1, 1), (bore, 1), (foot * bore, floor), (0, floor)], 12)
    body.parts.append(Convex(body.rings([(foot, 0), (foot, floor)], np.linspace(0, 2 * np.pi, 13)[:-1])))
    body.staves([(foot, floor), (1, 1)], [(foot * bore, floor), (bore, 1)])
    half = foot * bore * np.cos(np.pi / 6) / 2 / np.sqrt(2)
    body.interior = Box(body.size * (-half, -half, floor), body.size * (half, half, 1))
    body.is_round = True


def _pot(body: ShapeBuilder) -> None:
    """Its two handles each take up a fifth of its size along y."""
    x, y, z = body.size
    body.size = np.array([x, 0.6 * y, z])
    _cup(body, foot=0.96, bore=0.94)
    length = 0.21 * y
    for side in (-1, 1):
        body.box((x * 0.2, length, z * 0.2), (0, side * (y - length) / 2, z * 0.85), DARK)


def _ring(body: ShapeBuilder) -> None:
    """A hexagonal nut with an open hole."""
    bore = 0.6
    body.size = body.size / HEXAGON
    body.turned([(bore, 0), (1, 0), (1, 1), (bore, 1), (bore, 0)], 6)
    angles = np.linspace(0, 2 * np.pi, 7)
    for i in range(6):
        body.parts.append(Convex(body.rings([(1, 0), (1, 1), (bore, 0), (bore, 1)], angles[i : i + 2])))


def _peg(body: ShapeBuilder) -> None:
    """A post with a chamfered tip, a quarter as wide as the plate that it stands on."""
    x, y, z = body.size
    body.box((x, y, z * 0.12), (0, 0, z * 0.06), DARK)
    body.hull(body.turned([(0.25, 0.12), (0.25, 0.94), (0.18, 1), (0, 1)], 12))


def _mark(body: ShapeBuilder) -> None:
    """Paint on the table: things slide over it."""
    _prism(16)(body)
    body.collides = False


def _bead(body: ShapeBuilder) -> None:
    body.size = body.size / HEXAGON
    body.hull(body.turned([(0, 0), (0.55, 0), (1, 0.5), (0.55, 1), (0, 1)], 6))


def _prism(sides: int, top: float = 1.0) -> Callable[[ShapeBuilder], None]:
    """An upright prism, or a frustum whose top is this fraction of its base."""
    return lambda body: body.hull(body.turned([(0, 0), (1, 0), (top, 1), (0, 1)], sides))


def _plate(body: ShapeBuilder) -> None:
    rim = body.turned([(0, 0), (0.85, 0), (1, 1), (0.8, 1)], 16)
    body.hull(rim)
    body.turned([(0.8, 1), (0, 1)], 16, (body.color[0] * 0.88, body.color[1] * 0.88, body.color[2] * 0.88))


def _nut(body: ShapeBuilder) -> None:
    body.hull(body.turned([(0, 0), (1, 0), (1, 1), (0.45, 1)], 8))
    body.turned([(0.45, 1), (0, 1)], 8, DARK)


def _bottle(body: ShapeBuilder) -> None:
    flask = body.turned([(0, 0), (1, 0), (1, 0.6), (0.5, 0.78)], 8)
    body.hull(flask, body.turned([(0.5, 0.78), (0.5, 1), (0, 1)], 8, DARK))


def _bracket(body: ShapeBuilder) -> None:
    x, y, z = body.size
    body.box((x, y * 0.4, z), (0, -y * 0.3, z / 2))
    body.box((x * 0.35, y * 0.6, z), (-x * 0.325, y * 0.2, z / 2))


def _carton(body: ShapeBuilder) -> None:
    x, y, z = body.size
    for length, centre, color in ((0.3, -0.35, None), (0.4, 0, (0.95, 0.95, 0.92)), (0.3, 0.35, None)):
        body.box((x * length, y, z), (x * centre, 0, z / 2), color, solid=False)
    body.parts.append(Convex.of_box(body.size, rigid(position=(0, 0, z / 2))))


@dataclass(frozen=True)
class BuiltIn:
    """A parametric model, with its default size and colour."""

    shape: Callable[[ShapeBuilder], None]
    size: tuple[float, float, float]
    color: Color
    tags: tuple[str, ...] = ()
    density: float = 900

    def build(self, name: str, size: ArrayLike | None = None, color: Color | None = None) -> ObjectModel:
        body = ShapeBuilder(np.array(self.size if size is None else size, float), color or self.color)
        self.shape(body)
        return body.model(name, self.density)


_CLUTTER = ("clutter",)

BUILT_INS = {
    "plug": BuiltIn(_plug, (0.064, 0.035, 0.028), (0.85, 0.08, 0.07)),
    "cup": BuiltIn(_cup, (0.06, 0.06, 0.075), (0.92, 0.6, 0.12), density=1400),
    "block": BuiltIn(_block, (0.04, 0.04, 0.04), (0.2, 0.45, 0.85), density=700),
    "bin": BuiltIn(_bin, (0.3, 0.3, 0.135), (0.3, 0.42, 0.6), ("container",)),
    "tray": BuiltIn(_bin, (0.2, 0.28, 0.03), (0.45, 0.47, 0.5), ("container",)),
    "coaster": BuiltIn(_prism(16), (0.11, 0.11, 0.01), (0.2, 0.55, 0.35)),
    "plate": BuiltIn(_plate, (0.18, 0.18, 0.015), (0.93, 0.93, 0.9), density=1400),
    "pot": BuiltIn(_pot, (0.16, 0.267, 0.09), (0.72, 0.74, 0.78), density=1400),
    "ring": BuiltIn(_ring, (0.06, 0.052, 0.02), (0.85, 0.62, 0.15), density=2000),
    "peg": BuiltIn(_peg, (0.08, 0.08, 0.05), (0.25, 0.45, 0.85)),
    "mark": BuiltIn(_mark, (0.08, 0.08, 0.001), (0.15, 0.65, 0.25)),
    "bead": BuiltIn(_bead, (0.016, 0.014, 0.014), (0.85, 0.1, 0.1), density=2500),
    "cabinet": BuiltIn(mechanisms.cabinet, (0.16, 0.2, 0.085), (0.55, 0.38, 0.22), density=500),
    "cupboard": BuiltIn(mechanisms.cupboard, (0.1, 0.16, 0.11), (0.55, 0.38, 0.22), density=500),
    "chest": BuiltIn(mechanisms.chest, (0.12, 0.16, 0.06), (0.55, 0.38, 0.22), density=500),
    "knob": BuiltIn(mechanisms.knob, (0.09, 0.09, 0.055), (0.85, 0.85, 0.82)),
    "button": BuiltIn(mechanisms.button, (0.07, 0.07, 0.055), (0.9, 0.78, 0.15)),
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
