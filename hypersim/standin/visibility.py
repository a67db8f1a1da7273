"""Which triangle is nearest at each point of a grid, for all the rays from one camera or lamp at once.

A projection takes a point to (x·z, y·z, z), where z is its depth and whole x and y are the grid's points. Triangles are
scanned in these homogeneous coordinates, so one that reaches behind the camera needs no clipping.
"""

import math
from typing import NamedTuple

import numpy as np

from hypersim.simd.cache import njit
from hypersim.simd.lanes import Vector, inline
from hypersim.standin.surfaces import Surfaces

NOTHING = -1
_NEAR = 1e-4
_kernel = njit(cache=True, nogil=True, error_model="numpy")


class MeshBounds(NamedTuple):
    """What the scan needs of `Surfaces`, with a sphere around each of its M meshes."""

    corners: np.ndarray
    starts: np.ndarray
    """(M + 1,) the index of each mesh's first triangle."""
    body: np.ndarray
    spheres: np.ndarray
    """(M, 4) centres and radii."""

    @classmethod
    def of(cls, surfaces: Surfaces) -> "MeshBounds":
        starts = np.searchsorted(surfaces.mesh, np.arange(len(surfaces.body) + 1))
        points = surfaces.corners.reshape(-1, 3)
        firsts = np.minimum(3 * starts[:-1], len(points) - 1)
        low, high = np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)
        spheres = np.c_[(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2]
        return cls(surfaces.corners, starts, surfaces.body, spheres.astype(float))


class VisibilityBuffer(NamedTuple):
    """The nearest of F triangles at each of (H, W) points."""

    nearness: np.ndarray
    """(H, W) float32: one over the depth, and 0 where there is nothing."""
    faces: np.ndarray
    """(H, W) int32."""
    planes: np.ndarray
    """(F, 3, 3): for a triangle that was drawn, what takes (x, y, 1) to its barycentric u and v, and 1, over depth."""

    @classmethod
    def empty(cls, height: int, width: int, triangles: int) -> "VisibilityBuffer":
        shape = height, width
        return cls(np.zeros(shape, np.float32), np.full(shape, NOTHING, np.int32), np.empty((triangles, 3, 3)))

    def copy(self) -> "VisibilityBuffer":
        """A buffer for drawing further triangles over these. It shares the planes."""
        return VisibilityBuffer(self.nearness.copy(), self.faces.copy(), self.planes)


@_kernel
def scan(bounds: MeshBounds, meshes: np.ndarray, projections: np.ndarray, slack: float, into: VisibilityBuffer) -> None:
    """Draws some meshes, with a (3, 4) projection for each body.

    Each triangle is pushed back by as much as its depth changes over `slack` steps of the grid, which keeps a surface
    from shadowing itself.
    """
    corners, starts, bodies, spheres = bounds
    nearness, faces, planes = into
    height, width = nearness.shape
    for mesh in meshes:
        projection = projections[bodies[mesh]]
        if _is_out_of_view(projection, spheres[mesh], width, height):
            continue
        for face in range(starts[mesh], starts[mesh + 1]):
            a = _projected(projection, corners[face, 0, 0], corners[face, 0, 1], corners[face, 0, 2])
            b = _projected(projection, corners[face, 1, 0], corners[face, 1, 1], corners[face, 1, 2])
            c = _projected(projection, corners[face, 2, 0], corners[face, 2, 1], corners[face, 2, 2])
            left, right = _extent(a[0], b[0], c[0], a[2], b[2], c[2], width)
            top, bottom = _extent(a[1], b[1], c[1], a[2], b[2], c[2], height)
            if left > right or top > bottom:
                continue
            first, second, third = _cross(b, c), _cross(c, a), _cross(a, b)
            volume = a[0] * first[0] + a[1] * first[1] + a[2] * first[2]
            if volume == 0:
                continue
            scale = 1 / volume
            for axis in range(3):
                planes[face, 0, axis] = second[axis] * scale
                planes[face, 1, axis] = third[axis] * scale
                planes[face, 2, axis] = (first[axis] + second[axis] + third[axis]) * scale
            across, down = planes[face, 2, 0], planes[face, 2, 1]
            origin = planes[face, 2, 2] - slack * (abs(across) + abs(down))
            edges = _edge(first, scale), _edge(second, scale), _edge(third, scale)
            for y in range(top, bottom + 1):
                low, high = _narrowed(edges[0], y, float(left), float(right))
                low, high = _narrowed(edges[1], y, low, high)
                low, high = _narrowed(edges[2], y, low, high)
                if low <= high:
                    start = math.ceil(low)
                    at_start = origin + down * y + across * start
                    _fill(nearness, faces, y, start, math.floor(high) + 1, at_start, across, face)


@inline
def _projected(projection: np.ndarray, x: float, y: float, z: float) -> Vector:
    return (
        projection[0, 0] * x + projection[0, 1] * y + projection[0, 2] * z + projection[0, 3],
        projection[1, 0] * x + projection[1, 1] * y + projection[1, 2] * z + projection[1, 3],
        projection[2, 0] * x + projection[2, 1] * y + projection[2, 2] * z + projection[2, 3],
    )


@inline
def _is_out_of_view(projection: np.ndarray, sphere: np.ndarray, width: int, height: int) -> bool:
    """Whether a sphere lies wholly beyond one of the four planes around the grid."""
    centre = _projected(projection, sphere[0], sphere[1], sphere[2])
    is_out = False
    for axis, size in ((0, width), (1, height)):
        for sign, border in ((1, -1), (-1, size)):
            squared = 0.0
            for column in range(3):
                squared += (projection[axis, column] - border * projection[2, column]) ** 2
            is_out |= sign * (centre[axis] - border * centre[2]) < -sphere[3] * math.sqrt(squared)
    return is_out


@inline
def _extent(a: float, b: float, c: float, depth_a: float, depth_b: float, depth_c: float, size: int) -> tuple[int, int]:
    """The first and the last of the grid's lines along one axis that a triangle may cover."""
    last = size - 1
    is_before = a < 0 and b < 0 and c < 0
    is_beyond = a > last * depth_a and b > last * depth_b and c > last * depth_c
    if is_before or is_beyond or max(depth_a, depth_b, depth_c) < _NEAR:
        return 1, 0
    if min(depth_a, depth_b, depth_c) < _NEAR:
        return 0, last
    a, b, c = a / depth_a, b / depth_b, c / depth_c
    return math.ceil(max(min(a, b, c), 0.0)), math.floor(min(max(a, b, c), last))


@inline
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _edge(line: Vector, scale: float) -> tuple[bool, float, float]:
    """Whether the inside lies to an edge's right, and the edge as x = slope · y + offset.

    Two triangles get the same numbers for the edge that they share, so no point falls between them.
    """
    across = line[0] if line[0] != 0 else math.copysign(1e-30, line[1])
    return across * scale > 0, -line[1] / across, -line[2] / across


@inline
def _narrowed(edge: tuple[bool, float, float], y: int, low: float, high: float) -> tuple[float, float]:
    is_left_edge, slope, offset = edge
    x = slope * y + offset
    return (max(low, x), high) if is_left_edge else (low, min(high, x))


@inline
def _fill(
    nearness: np.ndarray, faces: np.ndarray, y: int, start: int, stop: int, at_start: float, step: float, face: int
) -> None:
    """Draws a run of one row. Unsigned indices and the lack of a branch let the compiler use vector instructions."""
    row, first = np.uint64(y), np.uint64(start)
    for i in range(np.uint64(stop - start)):
        here = np.float32(at_start) + np.float32(step) * np.float32(np.int32(i))
        is_nearer = here > nearness[row, first + i]
        nearness[row, first + i] = here if is_nearer else nearness[row, first + i]
        faces[row, first + i] = np.int32(face) if is_nearer else faces[row, first + i]
