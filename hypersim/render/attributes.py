"""The values at each vertex that shading interpolates across a triangle. All are linear in the vertex."""

import numpy as np

from hypersim.render.canvas import NOT_SHOWN
from hypersim.render.config import RenderSettings
from hypersim.render.packing import Bodies
from hypersim.render.scene import Lighting
from hypersim.render.shadows import LIFT, map_from_world
from hypersim.simd.lanes import WIDTH, Lanes, Vector, aligned, dot, inline, kernel, load, store

POSITION, NORMAL, ON_MAP, AMBIENT = 0, 3, 6, 9
"""Where a vertex's position and normal in the world, its place in the shadow map and its ambient light start."""
FACING, U, V = 12, 13, 14
"""Where its cosine to the main light and its texture coordinates are."""

Corners = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The attributes of a triangle's three vertices."""


def attribute_matrix(lighting: Lighting, settings: RenderSettings) -> np.ndarray:
    """The (9, 16) float32 matrix from a vertex's position, 1, normal, u and v in the world to its attributes."""
    position, one, normal, uv = slice(0, 3), 3, slice(4, 7), slice(7, 9)
    on_map = map_from_world(lighting, settings)[[0, 1, 3]].T
    matrix = aligned(9, WIDTH)
    matrix[position, POSITION : POSITION + 3] = np.eye(3)
    matrix[normal, NORMAL : NORMAL + 3] = np.eye(3)
    matrix[: one + 1, ON_MAP : ON_MAP + 3] = on_map
    matrix[normal, ON_MAP : ON_MAP + 3] = on_map[:3] * LIFT * settings.shadow_texel
    matrix[one, AMBIENT : AMBIENT + 3] = lighting.ambient
    matrix[normal, AMBIENT : AMBIENT + 3] = np.multiply(lighting.ambient_gradient, lighting.ambient)
    matrix[normal, FACING] = lighting.unit_direction
    matrix[uv, U : V + 1] = np.eye(2)
    return matrix


@kernel
def light_vertices(
    attributes: np.ndarray, bodies: Bodies, poses: np.ndarray, matrix: np.ndarray, shown: np.ndarray, lit: np.ndarray
) -> None:
    """Fills in the attributes of the spans that a camera shows. `lit` holds each body's spans that are up to date."""
    for body in range(len(shown)):
        span = shown[body]
        if span != NOT_SHOWN and not lit[body, span - bodies.levels[body, 0]]:
            lit[body, span - bodies.levels[body, 0]] = True
            _light_span(attributes, bodies.vertices, bodies.spans[span], poses[body], matrix)


@inline
def _light_span(
    attributes: np.ndarray, vertices: np.ndarray, span: np.ndarray, pose: np.ndarray, matrix: np.ndarray
) -> None:
    origin = _turned(matrix, 0, pose, 3) + load(matrix, 3 * WIDTH)
    by_position = _turned(matrix, 0, pose, 0), _turned(matrix, 0, pose, 1), _turned(matrix, 0, pose, 2)
    by_normal = _turned(matrix, 4, pose, 0), _turned(matrix, 4, pose, 1), _turned(matrix, 4, pose, 2)
    by_u, by_v = load(matrix, 7 * WIDTH), load(matrix, 8 * WIDTH)
    for index in range(span[0], span[1]):
        vertex = vertices[index]
        placed = origin + dot(by_position, vector_at(vertex, 0)) + dot(by_normal, vector_at(vertex, 3))
        store(attributes, index * WIDTH, placed + by_u * vertex[6] + by_v * vertex[7])


@inline
def _turned(matrix: np.ndarray, first_row: int, pose: np.ndarray, column: int) -> Lanes:
    """Three rows of the matrix, weighted by a column of a pose."""
    start = first_row * WIDTH
    rows = load(matrix, start), load(matrix, start + WIDTH), load(matrix, start + 2 * WIDTH)
    return dot(rows, (pose[0, column], pose[1, column], pose[2, column]))


@inline
def vector_at(values: np.ndarray, first: int) -> Vector:
    """Three numbers of an array."""
    return values[first], values[first + 1], values[first + 2]


@inline
def interpolate(corners: Corners, field: int, weights: Vector) -> Lanes:
    """One attribute at points given by their corners' weights."""
    return weights[0] * corners[0][field] + weights[1] * corners[1][field] + weights[2] * corners[2][field]


@inline
def interpolate_vector(corners: Corners, first: int, weights: Vector) -> Vector:
    """Three attributes in a row."""
    x = interpolate(corners, first, weights)
    y = interpolate(corners, first + 1, weights)
    return x, y, interpolate(corners, first + 2, weights)
