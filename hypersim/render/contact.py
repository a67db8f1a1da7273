"""Contact shadows: the ambient light that things on or just above the work surface keep from what is around them.

The things are drawn from above into a height map, which is then blurred. A point that lies below the blurred height
has taller things beside it, and loses ambient light in proportion. A thing's heights shrink as it is lifted away.
"""

import numpy as np

from hypersim.render.blurred_map import OFFSETS, read_blurred
from hypersim.render.canvas import NOT_SHOWN, TILE, Canvas, add_body, list_words, remove_body, transformed
from hypersim.render.packing import Bodies
from hypersim.render.shadows import HIGHEST
from hypersim.simd.lanes import (
    Lanes,
    clamp,
    inline,
    kernel,
    maximum,
    where,
)

TEXEL = 0.004
"""Metres a side. The map is centred on the world's z axis, and its greatest height stands for `CEILING`."""
CEILING = 0.03
"""What is taller than this, in metres above the work surface, casts no darker a contact shadow."""
FADE_FROM, FADE_TO = 0.015, 0.06
"""A contact shadow fades as the lowest point of its body rises between these heights."""
SUNK = 0.01
"""What reaches further than this below the work surface, such as the table, casts no contact shadow."""
STRENGTH = 1.7
"""The share of the ambient light lost for each `CEILING` by which a point lies below the blurred height."""
DARKEST = 0.7
"""The largest share that is lost."""
BLUR = np.exp(-np.abs(OFFSETS) / 2.8)
"""Sharp at its centre and long in its tails, as a contact shadow is."""
BLUR /= BLUR.sum()


@inline
def fade(lowest: float) -> float:
    """What is left of the contact shadow of a body whose lowest point is this far above the work surface."""
    if lowest < -SUNK:
        return 0.0
    return min(max((FADE_TO - lowest) / (FADE_TO - FADE_FROM), 0.0), 1.0)


@kernel
def project_from_above(canvas: Canvas, bodies: Bodies, poses: np.ndarray, moved: np.ndarray, surface: float) -> bool:
    """Replaces the triangles of the bodies that have moved, and returns whether any of them is or was near enough.

    `surface` is the work surface's z.
    """
    has_changed = False
    middle = len(canvas.rows) * TILE / 2
    for body in range(len(moved)):
        if moved[body]:
            has_changed |= canvas.shown[body] != NOT_SHOWN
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
                has_changed = True
    list_words(canvas, bodies)
    return has_changed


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


@inline
def ambient_share(blurred: np.ndarray, x: Lanes, y: Lanes, height: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the ambient light that reaches points, and the column and row of the texel read for each.

    `x` and `y` are in the world, and `height` is above the work surface.
    """
    around, column, row = read_blurred(blurred, x * (1 / TEXEL), y * (-1 / TEXEL))
    buried = around - maximum(height, 0) * (1 / CEILING)
    return where(height > -SUNK, 1 - clamp(buried * STRENGTH, 0, DARKEST), 1), column, row
