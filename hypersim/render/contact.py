"""Contact shadows: the ambient light that things on or just above the work surface keep from what is around them.

The things are drawn from above into a height map, which is then blurred. A point that lies below the blurred height
has taller things beside it, and loses ambient light in proportion. A thing's heights shrink as it is lifted away.
"""

import math
from typing import NamedTuple

import numpy as np

from hypersim.render.canvas import TILE, Canvas, add_body, list_words, remove_body, transformed
from hypersim.render.config import RenderSettings
from hypersim.render.packing import Bodies
from hypersim.render.shadows import HIGHEST
from hypersim.simd.lanes import (
    ALL_LANES,
    Lanes,
    aligned,
    bits,
    blend,
    clamp,
    floats,
    gather_pairs,
    inline,
    ints,
    kernel,
    load,
    maximum,
    store,
    where,
)

TEXEL = 0.004
"""Metres a side."""
CEILING = 0.04
"""What is taller than this, in metres above the work surface, casts no darker a contact shadow."""
FADE_FROM, FADE_TO = 0.015, 0.06
"""A contact shadow fades as the lowest point of its body rises between these heights."""
SUNK = 0.01
"""What reaches further than this below the work surface, such as the table, casts no contact shadow."""
STRENGTH = 1.7
"""The share of the ambient light lost for each `CEILING` by which a point lies below the blurred height."""
DARKEST = 0.85
"""The largest share that is lost."""
RADIUS = 7
BLUR = np.exp(-np.abs(np.arange(-RADIUS, RADIUS + 1)) / 2.8).astype(np.float32)
"""Sharp at its centre and long in its tails, as a contact shadow is."""
BLUR /= BLUR.sum()


class ContactMap(NamedTuple):
    """Square maps centred on the world's z axis, with x across and y up, in which `HIGHEST` stands for `CEILING`."""

    heights: np.ndarray
    """int32."""
    blurred: np.ndarray
    """int32: a texel's blurred height in the low half, and that of the texel below it in the high half."""
    changed: np.ndarray
    """Which tiles of `blurred` this frame has changed. Those at the border stay empty."""
    rows: np.ndarray
    """Room for a tile that is blurred across and not yet down."""


def contact_side(settings: RenderSettings) -> int:
    """Texels a side of the maps."""
    return TILE * math.ceil(settings.shadow_span / TEXEL / TILE) if settings.shadows else 0


def blank_contact_map(side: int) -> ContactMap:
    """Maps with nothing on them."""
    return ContactMap(
        aligned(side, side, dtype=np.int32),
        aligned(side, side, dtype=np.int32),
        np.zeros((side // TILE, side // TILE), bool),
        aligned(TILE + 2 * RADIUS + 1, TILE),
    )


@inline
def fade(lowest: float) -> float:
    """What is left of the contact shadow of a body whose lowest point is this far above the work surface."""
    if lowest < -SUNK:
        return 0.0
    return min(max((FADE_TO - lowest) / (FADE_TO - FADE_FROM), 0.0), 1.0)


@kernel
def project_from_above(canvas: Canvas, bodies: Bodies, poses: np.ndarray, moved: np.ndarray, surface: float) -> None:
    """Replaces the triangles of the bodies that have moved. `surface` is the work surface's z."""
    middle = len(canvas.rows) * TILE / 2
    for body in range(len(moved)):
        if moved[body]:
            remove_body(canvas, bodies, body)
            pose, matrix = poses[body], canvas.screen_from_body
            steps_a_metre = fade(_lowest(bodies, body, pose, surface)) * HIGHEST / CEILING
            if steps_a_metre > 0:
                for column in range(4):
                    matrix[0, column] = pose[0, column] / TEXEL + pose[3, column] * middle
                    matrix[1, column] = pose[3, column] * middle - pose[1, column] / TEXEL
                    matrix[2, column] = pose[3, column]
                    matrix[3, column] = (pose[2, column] - pose[3, column] * surface) * steps_a_metre
                add_body(canvas, bodies, body, 0.0, np.inf)
    list_words(canvas, bodies)


@inline
def _lowest(bodies: Bodies, body: int, pose: np.ndarray, surface: float) -> float:
    """How far a body's coarsest form is above the work surface; infinite if it is plainly too far to matter."""
    sphere, span = bodies.spheres[body], bodies.spans[bodies.levels[body, -1]]
    lowest = np.inf
    if transformed(pose, 2, sphere[0], sphere[1], sphere[2]) - sphere[3] - surface < FADE_TO:
        for index in range(span[0], span[1]):
            vertex = bodies.vertices[index]
            lowest = min(lowest, transformed(pose, 2, vertex[0], vertex[1], vertex[2]) - surface)
    return lowest


@kernel
def blur_heights(contact: ContactMap, stale: np.ndarray) -> None:
    """Blurs again the tiles that are `stale` or next to one that is, and leaves none stale."""
    tiles = len(stale)
    for row in range(tiles):
        for column in range(tiles):
            if stale[row, column]:
                stale[row, column] = False
                for near_row in range(max(row - 1, 1), min(row + 2, tiles - 1)):
                    for near_column in range(max(column - 1, 1), min(column + 2, tiles - 1)):
                        contact.changed[near_row, near_column] = True
    for row in range(tiles):
        for column in range(tiles):
            if contact.changed[row, column]:
                contact.changed[row, column] = _blur_tile(contact, row * TILE, column * TILE)


@inline
def _blur_tile(contact: ContactMap, top: int, left: int) -> bool:
    """Returns whether any texel has changed."""
    side = len(contact.heights)
    for row in range(len(contact.rows)):
        total = floats(0)
        for tap in range(len(BLUR)):
            total += floats(load(contact.heights, (top + row - RADIUS) * side + left + tap - RADIUS)) * BLUR[tap]
        store(contact.rows, row * TILE, total)
    upper, unchanged = _blur_down(contact.rows, 0), ALL_LANES
    for row in range(TILE):
        lower = _blur_down(contact.rows, row + 1)
        pairs, start = upper | lower << 16, (top + row) * side + left
        unchanged &= bits(pairs == load(contact.blurred, start))
        store(contact.blurred, start, pairs)
        upper = lower
    return unchanged != ALL_LANES


@inline
def _blur_down(rows: np.ndarray, first: int) -> Lanes:
    total = floats(0)
    for tap in range(len(BLUR)):
        total += load(rows, (first + tap) * TILE) * BLUR[tap]
    return ints(total)


@inline
def ambient_share(blurred: np.ndarray, x: Lanes, y: Lanes, height: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the ambient light that reaches points, and the column and row of the texel read for each.

    `x` and `y` are in the world, and `height` is above the work surface.
    """
    side = len(blurred)
    across = clamp(x * (1 / TEXEL) + (side / 2 - 0.5), 0, side - 2)
    down = clamp((side / 2 - 0.5) - y * (1 / TEXEL), 0, side - 2)
    column, row = ints(across), ints(down)
    left, right = gather_pairs(blurred, row * side + column)
    rightwards = across - floats(column)
    upper = blend(floats(left & HIGHEST), floats(right & HIGHEST), rightwards)
    lower = blend(floats(left >> 16 & HIGHEST), floats(right >> 16 & HIGHEST), rightwards)
    buried = blend(upper, lower, down - floats(row)) * (1 / HIGHEST) - maximum(height, 0) * (1 / CEILING)
    return where(height > -SUNK, 1 - clamp(buried * STRENGTH, 0, DARKEST), 1), column, row
