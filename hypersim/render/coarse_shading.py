"""Shades a face that fills much of a tile at only 4 × 4 points, and interpolates between them.

Away from the edges of shadows, light changes slowly across a face. Most of an image is like that, so this saves
most of the shading. A texture is still read at every pixel.
"""

import numpy as np

from hypersim.render.attributes import FACING, ON_MAP, POSITION, Corners, interpolate, interpolate_vector
from hypersim.render.blocks import grid, plane
from hypersim.render.canvas import TILE
from hypersim.render.packing import MATERIAL, NO_TEXTURE, ROUGHNESS, Materials
from hypersim.render.reads import note_reads
from hypersim.render.shading import (
    LIT,
    PARTLY_LIT,
    SHADOW_MAP,
    SHADOWED,
    Shading,
    ambient_share_at,
    clipped,
    corner_weights,
    corners_of,
    has_contact_shadows,
    has_sharp_shadows,
    reflected,
    soft_share_at,
    textured,
)
from hypersim.simd.lanes import (
    ALL_LANES,
    WIDTH,
    Lanes,
    Vector,
    add,
    bits,
    floats,
    inline,
    ints,
    lane_numbers,
    load,
    maximum,
    store,
    times,
)
from hypersim.simd.math import largest

SPACING = 5
"""Pixels between the points, of which the outer ones are at the centres of the tile's corner pixels."""
MOST_FORESHORTENING = 1.5
"""The face's plane may be this many times as far at one point as at another."""
CONTACT_LIMITS = (0.14, 0.3, 0.001)
SOFT_LIMITS = (0.3, 1.0, 0.005)
"""For a blurred shadow: the metres that the points may span without its falling between them, how much it may change
across them, and the most that change may be when multiplied by the square of the span."""
WIDEST_SHADOW = 128
"""The points may span this many texels of the shadow map, all of which are compared with the face."""


def _interpolation_weights() -> np.ndarray:
    """(block, point, pixel) float32: the bicubic weight of each point at each pixel of each block of a tile."""
    nodes, pixels = SPACING * np.arange(4), np.arange(TILE)
    cubic = (np.vander(pixels, 4) @ np.linalg.inv(np.vander(nodes, 4))).reshape(4, 4, 4)
    return np.einsum("aiy,bjx->abyxij", cubic, cubic).reshape(WIDTH, WIDTH, WIDTH).astype(np.float32, order="C")


INTERPOLATION = _interpolation_weights()


@inline
def shade_points(
    points: np.ndarray, shading: Shading, materials: Materials, triangle: np.ndarray, face: int, tile: tuple[int, int]
) -> tuple[bool, int]:
    """Tries to fill the (3, 16) `points` of a tile, at its row and column, with a face's light before its texture.

    Returns:
        Whether the light is smooth enough for that, and whether the face is `LIT`, `SHADOWED` or `PARTLY_LIT` there,
        which also saves work if it is shaded pixel by pixel.
    """
    corners, material = corners_of(shading, face), shading.faces[face, MATERIAL]
    x, y = grid(tile[1] * TILE + 0.5, tile[0] * TILE + 0.5, SPACING)
    edges = plane(triangle, 0, x, y), plane(triangle, 3, x, y), plane(triangle, 6, x, y)
    nearness = edges[0] + edges[1] + edges[2]
    if bits(nearness * MOST_FORESHORTENING > largest(nearness)) != ALL_LANES:
        return False, PARTLY_LIT
    weights = times(edges, 1 / nearness)
    every_lane = nearness > 0
    direct = maximum(interpolate(corners, FACING, weights), 0)
    if bits(direct > 0) not in (0, ALL_LANES):
        return False, PARTLY_LIT
    shadow = LIT if bits(direct > 0) else SHADOWED
    if shadow == LIT and has_sharp_shadows(shading, materials, material):
        shadow = _shadow_on(shading, corners, weights, every_lane)
    is_glossy_texture = materials.textures[material, 0] != NO_TEXTURE and materials.finishes[material, ROUGHNESS] < 1
    if shadow == PARTLY_LIT or is_glossy_texture:
        return False, shadow
    world_x, world_y, _ = interpolate_vector(corners, POSITION, weights)
    span = max(_spread(world_x), _spread(world_y))
    ambient = ambient_share_at(shading, corners, weights, every_lane)
    if has_contact_shadows(shading, corners) and not _is_smooth(ambient, span, CONTACT_LIMITS):
        return False, shadow
    soft = soft_share_at(shading, corners, weights, every_lane) if shadow == LIT else floats(0)
    if len(shading.soft_map) and not _is_smooth(soft, span, SOFT_LIMITS):
        return False, shadow
    direct *= soft
    light, mirrored = reflected(shading, corners, weights, materials.finishes[material], direct, ambient)
    light = add(light, mirrored)
    store(points, 0, light[0])
    store(points, WIDTH, light[1])
    store(points, 2 * WIDTH, light[2])
    return True, shadow


@inline
def _spread(values: Lanes) -> float:
    return largest(values) + largest(0 - values)


@inline
def _is_smooth(share: Lanes, span: float, limits: tuple[float, float, float]) -> bool:
    widest, most_change, most_curvature = limits
    change = _spread(share)
    return span < widest and change < most_change and change * span * span < most_curvature


@inline
def _shadow_on(shading: Shading, corners: Corners, weights: Vector, every_lane: Lanes) -> int:
    """Compares the face's plane with every texel of the shadow map that the filter would read around the points."""
    x, y, _ = interpolate_vector(corners, ON_MAP, weights)
    left, right, top, bottom = -largest(0 - x) - 1, largest(x) + 1, -largest(0 - y) - 1, largest(y) + 1
    side = len(shading.shadow_map)
    if right < 1 or bottom < 1 or left > side - 2 or top > side - 2:
        return LIT
    is_on_map = left >= 0 and top >= 0 and right < side - WIDTH and bottom < side - 1
    if not (is_on_map and right - left < WIDEST_SHADOW and bottom - top < WIDEST_SHADOW):
        return PARTLY_LIT
    note_reads(shading.reads[SHADOW_MAP], ints(x - 1), ints(y - 1), every_lane)
    at_origin, across, down = _plane_on_map(corners)
    above = below = 0
    for first in range(int(left), int(right) + 1, WIDTH):
        wanted = bits(lane_numbers() + first <= int(right))
        heights = (floats(lane_numbers()) + (first + 0.5)) * across + (at_origin + down * (int(top) + 0.5))
        for row in range(int(top), int(bottom) + 1):
            blocked = bits(floats(load(shading.shadow_map, row * side + first)) > heights)
            above |= blocked & wanted
            below |= ~blocked & wanted
            heights += down
    if not above:
        return LIT
    return PARTLY_LIT if below else SHADOWED


@inline
def _plane_on_map(corners: Corners) -> tuple[float, float, float]:
    """A face's height at the shadow map's origin, and its slopes across and down."""
    x, y, height = float(corners[0][ON_MAP]), float(corners[0][ON_MAP + 1]), float(corners[0][ON_MAP + 2])
    x1, y1, rise1 = corners[1][ON_MAP] - x, corners[1][ON_MAP + 1] - y, corners[1][ON_MAP + 2] - height
    x2, y2, rise2 = corners[2][ON_MAP] - x, corners[2][ON_MAP + 1] - y, corners[2][ON_MAP + 2] - height
    scale = 1 / (x1 * y2 - x2 * y1)
    across, down = (rise1 * y2 - rise2 * y1) * scale, (rise2 * x1 - rise1 * x2) * scale
    return height - across * x - down * y, across, down


@inline
def interpolated_light(
    points: np.ndarray,
    shading: Shading,
    materials: Materials,
    triangle: np.ndarray,
    face: int,
    block: int,
    centres: tuple[Lanes, Lanes],
) -> Vector:
    """What `shading.shade` gives at the pixel centres of a block, from the `points` of `shade_points`."""
    red = green = blue = floats(0)
    for point in range(WIDTH):
        weight = load(INTERPOLATION, (block * WIDTH + point) * WIDTH)
        red += weight * points[0, point]
        green += weight * points[1, point]
        blue += weight * points[2, point]
    material = shading.faces[face, MATERIAL]
    if materials.textures[material, 0] == NO_TEXTURE:
        return clipped((red, green, blue))
    weights, scale = corner_weights(triangle, centres[0], centres[1])
    light = textured((red, green, blue), materials, material, triangle, corners_of(shading, face), weights, scale)
    return clipped(light)
