"""The light's part of a frame: how each vertex faces it, and the shadow map."""

import math
from typing import NamedTuple

import numpy as np

from hypersim.geometry.lanes import (
    WIDTH,
    Lanes,
    blend,
    clamp,
    floats,
    gather_pairs,
    ints,
    kernel,
    load,
    lowest_bit,
    maximum,
    step,
    store,
    store_square,
    where,
)
from hypersim.geometry.transforms import invert, look_at
from hypersim.render.canvas import (
    NEARNESS,
    TILE,
    Canvas,
    block_corner,
    grid,
    inside,
    plane,
    touched_blocks,
    transformed,
)
from hypersim.render.config import RenderSettings
from hypersim.render.packing import WORD, Bodies
from hypersim.render.scene import Lighting

CENTRE = np.array([0, 0, 0.75])
"""The middle of the shadow map: about the middle of the work surface, in the cell frame."""
DEPTH = 16.0
"""Heights in the shadow map are metres towards the light, from this far behind its middle."""
LIFT = 1.5
"""A surface looks up the shadow map this many texels along its normal, so that it does not shade itself."""
AMBIENT_FROM_LIGHT = 0.2
"""Ambient light is this much stronger towards the light, and weaker away from it, so shaded faces differ."""

FACING, MAP_X, MAP_Y, MAP_HEIGHT, U, V = range(6)
"""What is interpolated across a triangle."""


class Light(NamedTuple):
    """What shading needs, apart from the materials."""

    colors: np.ndarray
    """(3, 3) float32: the direct light, the ambient light and the background."""
    corners: np.ndarray
    """(V, 6) float32: `FACING` to `V` of each vertex."""
    heights: np.ndarray
    """(side, side) float32: the shadow map. It is empty without shadows."""
    changed: np.ndarray
    """Which of its tiles this frame has redrawn."""


def unit_direction(lighting: Lighting) -> np.ndarray:
    """The unit vector towards the light."""
    return np.asarray(lighting.direction, float) / np.linalg.norm(lighting.direction)


def map_side(settings: RenderSettings) -> int:
    """Texels a side of the shadow map."""
    return TILE * math.ceil(settings.shadow_span / settings.shadow_texel / TILE) if settings.shadows else 0


def map_from_world(lighting: Lighting, settings: RenderSettings) -> np.ndarray:
    """The 4 × 4 matrix that takes a point to (texel across, texel down, 1, height)."""
    towards = unit_direction(lighting)
    light_from_world = invert(look_at(CENTRE, CENTRE - towards, up=np.eye(3)[np.abs(towards).argmin()]))
    scale, middle = 1 / settings.shadow_texel, map_side(settings) / 2
    return np.array([[scale, 0, 0, middle], [0, scale, 0, middle], [0, 0, 0, 1], [0, 0, -1, DEPTH]]) @ light_from_world


@kernel
def light_corners(
    corners: np.ndarray, bodies: Bodies, map_from_bodies: np.ndarray, moved: np.ndarray, lift: float
) -> None:
    """Fills in the vertices of the bodies that have moved. `lift` is in metres."""
    for body in range(len(moved)):
        if moved[body]:
            matrix = map_from_bodies[body]
            for index in range(bodies.spans[body, 0], bodies.spans[body, 1]):
                vertex, corner = bodies.vertices[index], corners[index]
                x, y, z = vertex[0] + lift * vertex[3], vertex[1] + lift * vertex[4], vertex[2] + lift * vertex[5]
                corner[FACING] = matrix[3, 0] * vertex[3] + matrix[3, 1] * vertex[4] + matrix[3, 2] * vertex[5]
                corner[MAP_X], corner[MAP_Y] = transformed(matrix, 0, x, y, z), transformed(matrix, 1, x, y, z)
                corner[MAP_HEIGHT], corner[U], corner[V] = transformed(matrix, 3, x, y, z), vertex[6], vertex[7]


@kernel
def draw_shadow_map(canvas: Canvas, heights: np.ndarray, tile: np.ndarray) -> None:
    """Draws the stale tiles again, working in `tile`."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            if canvas.stale[row, column]:
                for block in range(WIDTH):
                    store(tile, block * WIDTH, floats(0))
                for word in range(canvas.rows.shape[1]):
                    faces = canvas.rows[row, word] & canvas.columns[column, word]
                    while faces:
                        _raise_heights(tile, canvas.triangles[word * WORD + lowest_bit(faces)], row, column)
                        faces &= faces - 1
                for block in range(WIDTH):
                    left, top = block_corner(row, column, block)
                    store_square(heights, top * len(heights) + left, len(heights), load(tile, block * WIDTH))


@step
def _raise_heights(tile: np.ndarray, triangle: np.ndarray, row: int, column: int) -> None:
    blocks = touched_blocks(triangle, row, column)
    while blocks:
        block = lowest_bit(blocks)
        blocks &= blocks - 1
        left, top = block_corner(row, column, block)
        x, y = grid(left + 0.5, top + 0.5, 1)
        height = where(inside(triangle, x, y), plane(triangle, NEARNESS, x, y), 0)
        store(tile, block * WIDTH, maximum(height, load(tile, block * WIDTH)))


@step
def sunlit(heights: np.ndarray, x: Lanes, y: Lanes, height: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the light that reaches points, from the four texels around each, and the first such texel."""
    side = len(heights)
    inner_x, inner_y = clamp(x - 0.5, 0, side - 2), clamp(y - 0.5, 0, side - 2)
    column, row = ints(inner_x), ints(inner_y)
    across, down = inner_x - floats(column), inner_y - floats(row)
    index = row * side + column
    (a, b), (c, d) = gather_pairs(heights, index), gather_pairs(heights, index + side)
    top = blend(where(a <= height, 1, 0), where(b <= height, 1, 0), across)
    bottom = blend(where(c <= height, 1, 0), where(d <= height, 1, 0), across)
    return where((inner_x == x - 0.5) & (inner_y == y - 0.5), blend(top, bottom, down), 1), column, row
