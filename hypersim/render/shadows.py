"""Sharp shadows of the main light, from a map of the height of the surface that is nearest to it."""

import math

import numpy as np

from hypersim.geometry.transforms import invert, look_at
from hypersim.render.blocks import block_corner
from hypersim.render.canvas import TILE, Canvas
from hypersim.render.config import RenderSettings
from hypersim.render.nearest import draw_nearest
from hypersim.render.scene import Lighting
from hypersim.simd.lanes import (
    WIDTH,
    Lanes,
    clamp,
    floats,
    gather_pairs,
    inline,
    ints,
    kernel,
    load,
    maximum,
    minimum,
    store,
    store_square,
    where,
)

CENTRE = np.array([0, 0, 0.75])
"""The middle of the shadow map: about the middle of the work surface, in the cell frame."""
HIGHEST = 65535
STEPS_A_METRE = 8192
"""The map holds heights towards the light as whole numbers up to `HIGHEST`: four metres each side of its middle."""
LIFT = 1.8
"""A surface looks up the shadow map this many texels along its normal, so that it does not shade itself."""


def shadow_edge(settings: RenderSettings) -> float:
    """The width in metres of a shadow's soft edge, which hides finer detail of what casts it."""
    return 3 * settings.shadow_texel


def map_side(settings: RenderSettings) -> int:
    """Texels a side of the shadow map."""
    return TILE * math.ceil(settings.shadow_span / settings.shadow_texel / TILE) if settings.shadows else 0


def map_from_world(lighting: Lighting, settings: RenderSettings) -> np.ndarray:
    """The 4 × 4 matrix that takes a point to (texel across, texel down, 1, height)."""
    towards = lighting.unit_direction
    light_from_world = invert(look_at(CENTRE, CENTRE - towards, up=np.eye(3)[np.abs(towards).argmin()]))
    scale, middle = 1 / settings.shadow_texel, map_side(settings) / 2
    height = [0, 0, -STEPS_A_METRE, HIGHEST / 2]
    return np.array([[scale, 0, 0, middle], [0, scale, 0, middle], [0, 0, 0, 1], height]) @ light_from_world


@kernel
def draw_heights(canvas: Canvas, heights: np.ndarray, tile: np.ndarray) -> None:
    """Draws the greatest height over each texel of the stale tiles into the square `heights`, working in `tile`."""
    for row in range(len(canvas.rows)):
        for column in range(len(canvas.columns)):
            if canvas.stale[row, column]:
                for block in range(WIDTH):
                    store(tile, block * WIDTH, floats(0))
                draw_nearest(canvas, row, column, np.float32(np.inf), tile, None)
                for block in range(WIDTH):
                    left, top = block_corner(row, column, block)
                    steps = ints(minimum(load(tile, block * WIDTH), HIGHEST))
                    store_square(heights, top * len(heights) + left, len(heights), steps)


@inline
def _spline(position: Lanes, side: int) -> tuple[Lanes, tuple[Lanes, Lanes, Lanes]]:
    """The first of the three texels around a position, and their weights under a quadratic B-spline."""
    first = ints(clamp(position - 1, 0, side - 4))
    share = position - 1 - floats(first)
    before, after = (1 - share) * (1 - share) * 0.5, share * share * 0.5
    return first, (before, 1 - before - after, after)


@inline
def _blocked(heights: np.ndarray, index: Lanes, height: Lanes, weights: tuple[Lanes, Lanes, Lanes]) -> Lanes:
    """The weight of those of three texels in a row that are above `height`."""
    first_two, last_two = gather_pairs(heights, index)
    return (
        where((first_two & HIGHEST) > height, weights[0], 0)
        + where((first_two >> 16 & HIGHEST) > height, weights[1], 0)
        + where((last_two & HIGHEST) > height, weights[2], 0)
    )


@inline
def lit_share(heights: np.ndarray, x: Lanes, y: Lanes, height: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the main light that reaches points, from the 3 × 3 texels around each, and the first such texel."""
    side = len(heights)
    (column, across), (row, down) = _spline(x, side), _spline(y, side)
    shade, steps = floats(0), ints(clamp(height, 0, HIGHEST))
    for offset in range(3):
        shade += down[offset] * _blocked(heights[offset:], row * side + column, steps, across)
    on_map = (minimum(x, y) >= 1) & (maximum(x, y) < side - 2)
    return where(on_map, 1 - shade, 1), column, row
