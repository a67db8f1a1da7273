"""The example room. Its own frame has z up from the middle of the floor; its scan's frame is another."""

import functools
import math

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import from_rpy
from hypersim.render.textures import texture
from hypersim.scene import furniture
from hypersim.scene.furniture import block, placed

WIDTH, LENGTH, HEIGHT = 4.2, 5.2, 2.6
FREE = Box(np.array([-1.3, -1.75, 0.01]), np.array([1.3, 1.75, 2.4]))
"""The space that no furniture enters."""
SCAN_FROM_ROOM = from_rpy((-1.95, 0.35, 0.8), (0.7, 1.1, -1.6))
"""As with a real scanner, no axis of the scan is up and its origin is nowhere special."""
LAMPS = np.array([[0.55, -1.05, 2.5], [-0.6, 1.15, 2.5]], np.float32)
LAMP_COLORS = np.array([[3.0, 2.8, 2.45], [2.2, 2.35, 2.6]], np.float32)
"""Linear irradiance one metre below each lamp: one is warm and one is cool."""
AMBIENT = np.array([[0.3, 0.28, 0.26], [0.32, 0.33, 0.35]], np.float32)
"""Linear irradiance of light that has bounced, on surfaces that face down and that face up."""

_WALLS = {"east": math.pi, "north": -math.pi / 2, "west": 0.0, "south": math.pi / 2}
"""The heading of each wall's inner face."""


@functools.cache
def example_room() -> tuple[Mesh, ...]:
    """Every surface, in the room's frame. The workcell is no part of it."""
    rng = np.random.default_rng(2026)
    meshes = _shell(rng)
    for wall, along, height, piece in (
        ("east", 0.5, 0, furniture.table(rng)),
        ("east", 0.5, 1.05, furniture.window(rng)),
        ("east", -1.1, 0, furniture.cartons(rng, 3)),
        ("east", -1.2, 1.3, furniture.picture(rng, 0.6, 0.8, (0.92, 0.9, 0.82))),
        ("east", 2.15, 0, furniture.plant(rng)),
        ("north", 0.3, 0, furniture.sofa(rng)),
        ("north", -0.15, 1.2, furniture.picture(rng, 0.7, 0.9, (0.85, 0.9, 0.93))),
        ("north", 0.8, 1.35, furniture.picture(rng, 0.55, 0.6, (0.95, 0.88, 0.7))),
        ("north", -1.4, 0, furniture.plant(rng)),
        ("west", 0.9, 0, furniture.shelves(rng)),
        ("west", -1.0, 0, furniture.cabinet(rng)),
        ("west", -1.0, 1.35, furniture.picture(rng, 1.1, 0.75, (0.95, 0.95, 0.95))),
        ("south", 0.9, 0, furniture.door(rng)),
        ("south", -0.5, 0, furniture.cartons(rng, 2)),
        ("south", -0.6, 1.15, furniture.picture(rng, 0.75, 1.0, (0.8, 0.86, 0.78))),
    ):
        meshes += _against(wall, piece, along, height)
    return tuple(meshes)


def room_triangles() -> np.ndarray:
    """(F, 3, 3) corners, in the room's frame."""
    return np.concatenate([mesh.vertices[mesh.faces] for mesh in example_room()])


def _shell(rng: np.random.Generator) -> list[Mesh]:
    meshes = [
        block((WIDTH + 0.2, LENGTH + 0.2, 0.1), (0, 0, -0.1), texture("tiles", rng, 512, (0.66, 0.6, 0.52)), 2.0),
        block((WIDTH + 0.2, LENGTH + 0.2, 0.1), (0, 0, HEIGHT), texture("tiles", rng, color=(0.93, 0.93, 0.92)), 2.4),
        block((1.9, 1.2, 0.004), (0.25, 1.15, 0), texture("checks", rng, color=(0.4, 0.52, 0.5)), 1.2),
        block((1.0, 0.6, 0.004), (-0.9, -2.2, 0), texture("stripes", rng, color=(0.45, 0.4, 0.36)), 0.8),
    ]
    meshes += [block((0.6, 0.6, 0.04), (x, y, HEIGHT - 0.04), furniture.WHITE) for x, y, _ in LAMPS]
    for wall, kind, color in (
        ("east", "plaster", (0.88, 0.86, 0.8)),
        ("north", "bricks", (0.72, 0.48, 0.38)),
        ("west", "plaster", (0.72, 0.8, 0.76)),
        ("south", "plaster", (0.88, 0.86, 0.8)),
    ):
        span = LENGTH if wall in ("east", "west") else WIDTH
        face = block((0.1, span, HEIGHT), (-0.05, 0, 0), texture(kind, rng, color=color), 1.2)
        meshes += _against(wall, [face, block((0.012, span, 0.09), (0.006, 0, 0), (0.92, 0.92, 0.9))], 0, 0)
    return meshes


def _against(wall: str, piece: list[Mesh], along: float, height: float) -> list[Mesh]:
    distance = (WIDTH if wall in ("east", "west") else LENGTH) / 2
    return placed(placed(piece, (-distance, along, height)), (0, 0, 0), _WALLS[wall])
