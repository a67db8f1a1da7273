"""From Gaussians in space to splats on the image, sixteen at a time, with gsplat's conventions.

With W the camera's rotation, J the projection's Jacobian, and R, S a Gaussian's rotation and scales, the rows of
J W R S are u and v, and w is the last row of W R S. The splat's covariance is [[u·u, u·v], [u·v, v·v]] plus a blur.
Its depth is a plane: the regression of z on the pixel, which for a flat Gaussian is the surface that it lies in.
"""

import math
from typing import Any

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.simd.lanes import WIDTH, Lanes, Vector, bits, clamp, dot, floats, inline, kernel, maximum, times, where
from hypersim.simd.math import exp, largest, log2, read, sqrt, transposed, write
from hypersim.splat.gaussians import SH_CONSTANT
from hypersim.splat.raster.harmonics import harmonics
from hypersim.splat.raster.table import COLOR, MEAN, OPACITY, QUAT, SCALE, triple

NEAR = 0.01
BLUR = 0.3
"""Square pixels added to a splat's covariance."""
SLOPE_BLUR = 0.05
"""The same for the regression, which keeps the slope of a Gaussian seen edge-on finite."""
FAINTEST = math.log2(1 / 255)
TO_EXPONENT = -0.5 * math.log2(math.e)

X, Y, XX, XY, YY, PEAK, RED, GREEN, BLUE, Z, SLOPE_X, SLOPE_Y, FRONT, HALF_WIDTH, HALF_HEIGHT = range(15)
"""A splat's fields. At (dx, dy) from its centre, log2 alpha = PEAK + XX dx² + XY dx dy + YY dy²."""

EYE, FX, FY, CX, CY, COLUMNS, ROWS = 12, 15, 16, 17, 18, 19, 20
"""Places in a lens, after the twelve numbers of `camera_from_world`."""


def lens_of(view: View) -> np.ndarray:
    """A view as the kernels read it."""
    c, pose = view.camera, view.world_from_camera
    return np.array([*invert(pose)[:3].flat, *pose[:3, 3], c.fx, c.fy, c.cx, c.cy, c.width, c.height], np.float32)


@inline
def combine(a: Vector, s: Lanes, b: Vector, t: Lanes) -> Vector:
    """s a + t b."""
    return a[0] * s + b[0] * t, a[1] * s + b[1] * t, a[2] * s + b[2] * t


@inline
def to_camera(lens: np.ndarray, p: Vector) -> Vector:
    return (
        lens[0] * p[0] + lens[1] * p[1] + lens[2] * p[2] + lens[3],
        lens[4] * p[0] + lens[5] * p[1] + lens[6] * p[2] + lens[7],
        lens[8] * p[0] + lens[9] * p[1] + lens[10] * p[2] + lens[11],
    )


@inline
def unit_quaternion(table: np.ndarray, chunk: int) -> tuple[Lanes, Vector, Lanes]:
    """The scalar part, the vector part and the factor that normalised them."""
    scalar, vector = read(table, (chunk, QUAT)), triple(table, chunk, QUAT + 1)
    factor = 1 / sqrt(maximum(scalar * scalar + dot(vector, vector), 1e-24))
    return scalar * factor, times(vector, factor), factor


@inline
def _row(lens: np.ndarray, start: int, axes: tuple[Vector, Vector, Vector]) -> Vector:
    direction = floats(lens[start]), floats(lens[start + 1]), floats(lens[start + 2])
    return dot(direction, axes[0]), dot(direction, axes[1]), dot(direction, axes[2])


@inline
def shape_in_camera(table: np.ndarray, chunk: int, lens: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """The rows of W R S."""
    w, (x, y, z), _ = unit_quaternion(table, chunk)
    scales = triple(table, chunk, SCALE)
    axes = (
        times((0.5 - y * y - z * z, x * y + w * z, x * z - w * y), 2 * exp(scales[0])),
        times((x * y - w * z, 0.5 - x * x - z * z, y * z + w * x), 2 * exp(scales[1])),
        times((x * z + w * y, y * z - w * x, 0.5 - x * x - y * y), 2 * exp(scales[2])),
    )
    return _row(lens, 0, axes), _row(lens, 4, axes), _row(lens, 8, axes)


@inline
def held_tangent(tangent: Lanes, lens: np.ndarray, axis: int) -> Lanes:
    """x / z or y / z for the Jacobian, which stops changing a little way outside the image."""
    focal, centre, size = lens[FX + axis], lens[CX + axis], lens[COLUMNS + axis]
    return clamp(tangent, (-0.15 * size - centre) / focal, (1.15 * size - centre) / focal)


@inline
def perspective(
    point: Vector, across: Vector, down: Vector, w: Vector, lens: np.ndarray
) -> tuple[Lanes, Lanes, Lanes, Vector, Vector]:
    """1 / z, x / z, y / z, u and v."""
    closeness = 1 / maximum(point[2], NEAR)
    tx, ty, zoom_x, zoom_y = point[0] * closeness, point[1] * closeness, lens[FX] * closeness, lens[FY] * closeness
    u = combine(across, zoom_x, w, 0 - zoom_x * held_tangent(tx, lens, 0))
    v = combine(down, zoom_y, w, 0 - zoom_y * held_tangent(ty, lens, 1))
    return closeness, tx, ty, u, v


@inline
def inverse(a: Lanes, b: Lanes, c: Lanes, blur: float) -> Vector:
    """The inverse of [[a + blur, b], [b, c + blur]], in the same form."""
    factor = 1 / (maximum(a * c - b * b, 0.0) + blur * (a + c + blur))
    return (c + blur) * factor, 0 - b * factor, (a + blur) * factor


@inline
def apply(matrix: Vector, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """A symmetric 2 × 2 matrix times (x, y)."""
    return matrix[0] * x + matrix[1] * y, matrix[1] * x + matrix[2] * y


@inline
def opacity_of(table: np.ndarray, chunk: int) -> Lanes:
    return 1 / (1 + exp(0 - read(table, (chunk, OPACITY))))


@inline
def basis_of(table: np.ndarray, chunk: int, lens: np.ndarray) -> Any:
    """The harmonics of the direction in which the camera sees each Gaussian."""
    mean = triple(table, chunk, MEAN)
    ray = mean[0] - lens[EYE], mean[1] - lens[EYE + 1], mean[2] - lens[EYE + 2]
    x, y, z = times(ray, 1 / sqrt(maximum(dot(ray, ray), 1e-12)))
    return harmonics(x, y, z)


@inline
def color_of(table: np.ndarray, chunk: int, lens: np.ndarray) -> Vector:
    """Before negative values are cut off."""
    half = floats(0.5)
    color = combine((half, half, half), 1.0, triple(table, chunk, COLOR), SH_CONSTANT)
    terms = (table.shape[1] - COLOR) // 3
    if terms > 1:
        basis = basis_of(table, chunk, lens)
        for term in range(1, 16):
            if term < terms:
                color = combine(color, 1.0, triple(table, chunk, COLOR + 3 * term), basis[term])
    return color


@kernel
def project(
    table: np.ndarray, chunks: np.ndarray, lens: np.ndarray, far: float, splats: np.ndarray, spans: np.ndarray
) -> None:
    """Fills sixteen rows of `splats` for each chunk, and a row of `spans` with the top and bottom of them all.

    Splats that are out of view, or wholly beyond `far`, get no height.
    """
    for slot, chunk in enumerate(chunks):
        point = to_camera(lens, triple(table, chunk, MEAN))
        across, down, w = shape_in_camera(table, chunk, lens)
        _, tx, ty, u, v = perspective(point, across, down, w, lens)
        z, a, b, c = point[2], dot(u, u), dot(u, v), dot(v, v)

        x, y, peak = lens[FX] * tx + lens[CX], lens[FY] * ty + lens[CY], log2(opacity_of(table, chunk))
        reach = maximum((FAINTEST - peak) * (1 / TO_EXPONENT), 0.0)
        half_width, half_height = sqrt(reach * (a + BLUR)), sqrt(reach * (c + BLUR))
        slope_x, slope_y = apply(inverse(a, b, c, SLOPE_BLUR), dot(u, w), dot(v, w))
        along_x, along_y = apply((a + BLUR, b, c + BLUR), slope_x, slope_y)
        front = z - sqrt(reach * maximum(slope_x * along_x + slope_y * along_y, 0.0))
        seen = (z >= NEAR) & (front < far) & (reach > 0) & (x + half_width > 0) & (x - half_width < lens[COLUMNS])
        half_height = where(seen & (y + half_height > 0) & (y - half_height < lens[ROWS]), half_height, -np.inf)
        if not bits(half_height > 0):
            spans[slot, 0], spans[slot, 1] = np.inf, -np.inf
            continue
        spans[slot, 0], spans[slot, 1] = -largest(half_height - y), largest(half_height + y)

        xx, xy, yy = times(inverse(a, b, c, BLUR), TO_EXPONENT)
        red, green, blue = color_of(table, chunk, lens)
        red, green, blue = maximum(red, 0.0), maximum(green, 0.0), maximum(blue, 0.0)
        rows = transposed(
            (x, y, xx, 2 * xy, yy, peak, red, green, blue, z, slope_x, slope_y, front, half_width, half_height)
        )
        for lane in range(WIDTH):
            write(splats, slot * WIDTH + lane, rows[lane])
