"""The triangles that one camera or the light sees, sorted into square tiles of its picture.

A vertex is (x, y, w, d): it falls on pixel (x / w, y / w), and its nearness is d / w, which is linear across the
picture. For a camera w is depth and d is 1; for the light w is 1 and d is height. A triangle is three edge functions
and its nearness, each a x + b y + c. They come from the vertices before division by w (Olano and Greer, 1997), so a
triangle that reaches behind the camera needs no cutting: its samples are tested against the near plane.

Triangles of bodies that have not moved are kept, and only tiles that a moved body left or entered become stale.
"""

import math
from typing import NamedTuple

import numpy as np

from hypersim.render.detail import choose_level
from hypersim.render.packing import WORD, Bodies
from hypersim.simd.lanes import aligned, inline, kernel

TILE = 16
"""Pixels a side. A tile is 4 × 4 blocks, and a block is 4 × 4 pixels: one to a lane."""
NEARNESS, BOX = 9, 12
"""Where a triangle's nearness and its left, top, right and bottom follow its edges."""
SAMPLES = ((0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875))
"""Where coverage and depth are tested within a pixel: a rotated grid."""
MARGIN = 0.12
"""No sample is nearer than this to its pixel's border."""
NOT_SHOWN = -1
END = -1


class Canvas(NamedTuple):
    """A tile's triangles are those in both its row's set and its column's."""

    points: np.ndarray
    """(V, 6): x, y, w, d, x / w and y / w."""
    triangles: np.ndarray
    """(F, 16) float32, for the faces that can be seen."""
    rows: np.ndarray
    """(tiles down, F / 64) int64: a bit for each face whose box reaches the row."""
    columns: np.ndarray
    stale: np.ndarray
    """(tiles down, tiles across): whether the tile must be drawn again."""
    shown: np.ndarray
    """(N,) int32: the span that stands for each body, or `NOT_SHOWN` if the body is out of view."""
    words: np.ndarray
    """int32: the words of the sets that belong to those spans, followed by `END`."""
    screen_from_body: np.ndarray
    """(4, 4): room for the matrix of the body that is being added."""


def blank_canvas(bodies: Bodies, width: int, height: int) -> Canvas:
    """A canvas with nothing on it yet, and every tile stale."""
    down, across, words = -(-height // TILE), -(-width // TILE), len(bodies.faces) // WORD
    return Canvas(
        np.empty((len(bodies.vertices), 6)),
        aligned(len(bodies.faces), 16),
        np.zeros((down, words), np.int64),
        np.zeros((across, words), np.int64),
        np.ones((down, across), bool),
        np.full(len(bodies.levels), NOT_SHOWN, np.int32),
        np.full(words + 1, END, np.int32),
        np.zeros((4, 4)),
    )


@kernel
def project(
    canvas: Canvas,
    bodies: Bodies,
    screen_from_world: np.ndarray,
    poses: np.ndarray,
    moved: np.ndarray,
    lens: np.ndarray,
) -> None:
    """Replaces the triangles of the bodies that have moved, and marks their old and new tiles as stale.

    `lens` holds the least w that is seen, then a pixel's width in metres where w is 1.
    """
    for body in range(len(moved)):
        if moved[body]:
            remove_body(canvas, bodies, body)
            _multiply(canvas.screen_from_body, screen_from_world, poses[body])
            add_body(canvas, bodies, body, lens[0], lens[1])
    list_words(canvas, bodies)


@inline
def _multiply(product: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    for row in range(4):
        for column in range(4):
            total = 0.0
            for inner in range(4):
                total += a[row, inner] * b[inner, column]
            product[row, column] = total


@inline
def remove_body(canvas: Canvas, bodies: Bodies, body: int) -> None:
    """Takes a body's triangles off the canvas."""
    if canvas.shown[body] != NOT_SHOWN:
        first_word, last_word = _words_of(bodies.spans[canvas.shown[body]])
        _spoil_tiles(canvas, first_word, last_word)
        _empty(canvas.rows, first_word, last_word)
        _empty(canvas.columns, first_word, last_word)
        canvas.shown[body] = NOT_SHOWN


@inline
def add_body(canvas: Canvas, bodies: Bodies, body: int, near: float, pixel_width: float) -> None:
    """Puts a body's triangles on the canvas, under `canvas.screen_from_body`, at the level of detail that it needs."""
    if _is_out_of_view(canvas, bodies.spheres[body], near):
        return
    canvas.shown[body] = bodies.levels[body, choose_level(canvas.screen_from_body, bodies.spheres[body], pixel_width)]
    span = bodies.spans[canvas.shown[body]]
    _project_points(canvas, bodies.vertices, span[0], span[1])
    for face in range(span[2], span[3]):
        _add_triangle(canvas, bodies.faces, face, near)
    first_word, last_word = _words_of(span)
    _spoil_tiles(canvas, first_word, last_word)


@inline
def list_words(canvas: Canvas, bodies: Bodies) -> None:
    """Brings `canvas.words` up to date with `canvas.shown`."""
    count = 0
    for body in range(len(canvas.shown)):
        if canvas.shown[body] != NOT_SHOWN:
            first_word, last_word = _words_of(bodies.spans[canvas.shown[body]])
            for word in range(first_word, last_word):
                canvas.words[count] = word
                count += 1
    canvas.words[count] = END


@inline
def _words_of(span: np.ndarray) -> tuple[int, int]:
    return span[2] // WORD, (span[3] + WORD - 1) // WORD


@inline
def _is_out_of_view(canvas: Canvas, sphere: np.ndarray, near: float) -> bool:
    """Whether a sphere lies wholly beyond one side of the frustum."""
    matrix = canvas.screen_from_body
    width, height = len(canvas.columns) * TILE, len(canvas.rows) * TILE
    return (
        _greatest(matrix, sphere, 0, 0, 1) < near
        or _greatest(matrix, sphere, 1, 0, 0) < 0
        or _greatest(matrix, sphere, 0, 1, 0) < 0
        or _greatest(matrix, sphere, -1, 0, width) < 0
        or _greatest(matrix, sphere, 0, -1, height) < 0
    )


@inline
def _greatest(matrix: np.ndarray, sphere: np.ndarray, a: int, b: int, c: int) -> float:
    """The most that a x + b y + c w reaches in a sphere."""
    at_centre = a * matrix[0, 3] + b * matrix[1, 3] + c * matrix[2, 3]
    squared_slope = 0.0
    for axis in range(3):
        slope = a * matrix[0, axis] + b * matrix[1, axis] + c * matrix[2, axis]
        at_centre += slope * sphere[axis]
        squared_slope += slope * slope
    return at_centre + sphere[3] * math.sqrt(squared_slope)


@inline
def _spoil_tiles(canvas: Canvas, first_word: int, last_word: int) -> None:
    for row in range(len(canvas.rows)):
        for word in range(first_word, last_word):
            faces = canvas.rows[row, word]
            if faces:
                for column in range(len(canvas.columns)):
                    canvas.stale[row, column] |= (faces & canvas.columns[column, word]) != 0


@inline
def _empty(sets: np.ndarray, first_word: int, last_word: int) -> None:
    for line in range(len(sets)):
        for word in range(first_word, last_word):
            sets[line, word] = 0


@inline
def transformed(matrix: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    """One coordinate of a point under a 4 × 4 matrix."""
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@inline
def _project_points(canvas: Canvas, vertices: np.ndarray, start: int, stop: int) -> None:
    matrix, points = canvas.screen_from_body, canvas.points
    for vertex in range(start, stop):
        p, q, r = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        x, y, w = transformed(matrix, 0, p, q, r), transformed(matrix, 1, p, q, r), transformed(matrix, 2, p, q, r)
        points[vertex, 3] = transformed(matrix, 3, p, q, r)
        points[vertex, 0], points[vertex, 1], points[vertex, 2] = x, y, w
        points[vertex, 4], points[vertex, 5] = x / w, y / w


@inline
def _add_triangle(canvas: Canvas, faces: np.ndarray, face: int, near: float) -> None:
    a, b, c = canvas.points[faces[face, 0]], canvas.points[faces[face, 1]], canvas.points[faces[face, 2]]
    e0 = _edge(c, b)
    volume = e0[0] * a[0] + e0[1] * a[1] + e0[2] * a[2]
    if not volume > 0:  # seen from behind
        return
    left, right = _pixel_range(a, b, c, 0, near, len(canvas.columns) * TILE)
    top, bottom = _pixel_range(a, b, c, 1, near, len(canvas.rows) * TILE)
    if left > right or top > bottom:
        return
    e1, e2, triangle, scale = _edge(a, c), _edge(b, a), canvas.triangles[face], 1 / volume
    for term in range(3):
        triangle[term], triangle[3 + term], triangle[6 + term] = e0[term], e1[term], e2[term]
        triangle[NEARNESS + term] = (a[3] * e0[term] + b[3] * e1[term] + c[3] * e2[term]) * scale
    triangle[BOX], triangle[BOX + 1], triangle[BOX + 2], triangle[BOX + 3] = left, top, right, bottom
    _enter(canvas.columns, face, left, right)
    _enter(canvas.rows, face, top, bottom)


@inline
def _edge(p: np.ndarray, q: np.ndarray) -> tuple[float, float, float]:
    """p × q. Two triangles get exactly opposite functions for the edge they share, so no crack opens."""
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@inline
def _pixel_range(a: np.ndarray, b: np.ndarray, c: np.ndarray, axis: int, near: float, size: int) -> tuple[int, int]:
    """The first and last pixel along an axis in which the triangle can cover a sample."""
    if min(a[2], b[2], c[2]) >= near:
        low, high = min(a[4 + axis], b[4 + axis], c[4 + axis]), max(a[4 + axis], b[4 + axis], c[4 + axis])
    else:
        low, high = np.inf, -np.inf
        for p, q in ((a, b), (b, c), (c, a)):
            if p[2] >= near:
                low, high = min(low, p[4 + axis]), max(high, p[4 + axis])
            if (p[2] < near) != (q[2] < near):
                crossing = (p[axis] + (q[axis] - p[axis]) * (near - p[2]) / (q[2] - p[2])) / near
                low, high = min(low, crossing), max(high, crossing)
    return int(min(max(0.0, low + MARGIN), size)), int(min(max(0.0, high - MARGIN + 1), size)) - 1


@inline
def _enter(sets: np.ndarray, face: int, first_pixel: int, last_pixel: int) -> None:
    for line in range(first_pixel // TILE, last_pixel // TILE + 1):
        sets[line, face // WORD] |= 1 << (face % WORD)
