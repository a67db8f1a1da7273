"""From the splats' moments back to the Gaussians' parameters, and Adam's step: `projection` in reverse."""

import math

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, Vector, bits, dot, floats, inline, kernel, maximum, times, where
from hypersim.simd.math import allocating_kernel, exp, read, sqrt, sums, transposed, write
from hypersim.splat.fit.step import ACCUMULATED_ERROR, AGE, AREA, BETAS, EPSILON, TALLIES, VIEWS
from hypersim.splat.raster.projection import (
    BLUR,
    FX,
    FY,
    SLOPE_BLUR,
    apply,
    basis_of,
    color_of,
    combine,
    held_tangent,
    inverse,
    opacity_of,
    perspective,
    shape_in_camera,
    to_camera,
    unit_quaternion,
)
from hypersim.splat.raster.table import COLOR, MEAN, OPACITY, QUAT, SCALE, enclose, size_of, triple

_G_X, _G_Y, _G_XX, _G_XY, _G_YY, _G, _D_COLOR = range(7)
_H, _H_X, _H_Y, _ERROR, _WEIGHT = range(9, 14)
"""The moments, in `backward_strip`'s order."""


@kernel
def add_moments(members: np.ndarray, moments: np.ndarray, totals: np.ndarray) -> None:
    """Adds a strip's moments to those of the whole image."""
    for i in range(len(members)):
        write(totals, members[i], read(totals, members[i]) + read(moments, i))


@inline
def _four(rows: np.ndarray, first: int) -> tuple[Lanes, ...]:
    return read(rows, first), read(rows, first + 1), read(rows, first + 2), read(rows, first + 3)


@inline
def _take_moments(totals: np.ndarray, slot: int) -> tuple[Lanes, ...]:
    """A chunk's moments, a `Lanes` for each kind. Their place is left at zero for the next step."""
    at = slot * WIDTH
    rows = (*_four(totals, at), *_four(totals, at + 4), *_four(totals, at + 8), *_four(totals, at + 12))
    for lane in range(WIDTH):
        write(totals, at + lane, floats(0.0))
    return transposed(rows)


@inline
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _to_world(lens: np.ndarray, a: Vector) -> Vector:
    return (
        lens[0] * a[0] + lens[4] * a[1] + lens[8] * a[2],
        lens[1] * a[0] + lens[5] * a[1] + lens[9] * a[2],
        lens[2] * a[0] + lens[6] * a[1] + lens[10] * a[2],
    )


@inline
def _put(gradient: np.ndarray, field: int, values: Vector) -> None:
    for axis in range(3):
        write(gradient, field + axis, values[axis])


@inline
def _through_splat(
    u: Vector, v: Vector, w: Vector, moments: tuple[Lanes, ...]
) -> tuple[Vector, Vector, Vector, Vector]:
    """The gradients at u, v, w and at the splat's (x, y, z).

    With Q the conic and G the second moments, that at the covariance is Q G Q / 2.
    """
    a, b, c = dot(u, u), dot(u, v), dot(v, v)
    conic, regression = inverse(a, b, c, BLUR), inverse(a, b, c, SLOPE_BLUR)
    slope_x, slope_y = apply(regression, dot(u, w), dot(v, w))
    tilt_x, tilt_y = apply(regression, moments[_H_X], moments[_H_Y])
    first, second = apply(conic, moments[_G_XX], moments[_G_XY]), apply(conic, moments[_G_XY], moments[_G_YY])
    xx, xy = apply(conic, first[0], second[0])
    _, yy = apply(conic, first[1], second[1])
    xx, xy, yy = xx - 2 * tilt_x * slope_x, xy - tilt_x * slope_y - tilt_y * slope_x, yy - 2 * tilt_y * slope_y
    d_u, d_v = combine(combine(u, xx, v, xy), 1.0, w, tilt_x), combine(combine(u, xy, v, yy), 1.0, w, tilt_y)
    d_x, d_y = apply(conic, moments[_G_X], moments[_G_Y])
    d_centre = d_x - slope_x * moments[_H], d_y - slope_y * moments[_H], moments[_H]
    return d_u, d_v, combine(u, tilt_x, v, tilt_y), d_centre


@inline
def _shape_gradient(
    table: np.ndarray, chunk: int, lens: np.ndarray, moments: tuple[Lanes, ...], gradient: np.ndarray
) -> Lanes:
    """Fills in the gradient at the mean, scales and quaternion, and returns the chunk's part of the pose's."""
    point = to_camera(lens, triple(table, chunk, MEAN))
    across, down, w = shape_in_camera(table, chunk, lens)
    closeness, tx, ty, u, v = perspective(point, across, down, w, lens)
    d_u, d_v, d_w, (d_x, d_y, d_z) = _through_splat(u, v, w, moments)

    held_x, held_y = held_tangent(tx, lens, 0), held_tangent(ty, lens, 1)
    d_across, d_down = times(d_u, lens[FX] * closeness), times(d_v, lens[FY] * closeness)
    d_w = combine(d_w, 1.0, combine(d_across, held_x, d_down, held_y), -1.0)
    d_tx = lens[FX] * d_x - where(held_x == tx, dot(d_across, w), 0.0)
    d_ty = lens[FY] * d_y - where(held_y == ty, dot(d_down, w), 0.0)
    d_z -= (d_tx * tx + d_ty * ty + dot(d_u, u) + dot(d_v, v)) * closeness
    force = d_tx * closeness, d_ty * closeness, d_z
    torque = (
        dot(down, d_w) - dot(w, d_down),
        dot(w, d_across) - dot(across, d_w),
        dot(across, d_down) - dot(down, d_across),
    )

    _put(gradient, MEAN, _to_world(lens, force))
    for axis in range(3):
        write(gradient, SCALE + axis, across[axis] * d_across[axis] + down[axis] * d_down[axis] + w[axis] * d_w[axis])
    scalar, vector, factor = unit_quaternion(table, chunk)
    turn = times(_to_world(lens, torque), 2 * factor)
    write(gradient, QUAT, 0 - dot(turn, vector))
    _put(gradient, QUAT + 1, combine(turn, scalar, _cross(turn, vector), 1.0))
    return sums((*combine(_cross(point, force), 1.0, torque, 1.0), *force))


@inline
def _appearance_gradient(
    table: np.ndarray, chunk: int, lens: np.ndarray, moments: tuple[Lanes, ...], gradient: np.ndarray
) -> None:
    """Fills in the gradient at the opacity and the harmonics."""
    write(gradient, OPACITY, moments[_G] * (1 - opacity_of(table, chunk)))
    color, basis = color_of(table, chunk, lens), basis_of(table, chunk, lens)
    for term in range((table.shape[1] - COLOR) // 3):
        for channel in range(3):
            d_color = where(color[channel] > 0, moments[_D_COLOR + channel], 0.0)
            write(gradient, COLOR + 3 * term + channel, d_color * basis[term])


@inline
def _adam(
    table: np.ndarray, memory: np.ndarray, chunk: int, seen: Lanes, gradient: np.ndarray, rates: np.ndarray
) -> None:
    """A step for the lanes that are `seen`, each corrected for bias by its own age."""
    fields, age, size = table.shape[1], maximum(read(memory, (chunk, AGE)), 1.0), size_of(table, chunk)
    correction = sqrt(1 - exp(age * math.log(BETAS[1]))) / (1 - exp(age * math.log(BETAS[0])))
    for field in range(fields):
        g = read(gradient, field)
        first, second = read(memory, (chunk, TALLIES + field)), read(memory, (chunk, TALLIES + fields + field))
        first = where(seen, first + (1 - BETAS[0]) * (g - first), first)
        second = where(seen, second + (1 - BETAS[1]) * (g * g - second), second)
        write(memory, (chunk, TALLIES + field), first)
        write(memory, (chunk, TALLIES + fields + field), second)
        change = rates[field] * correction * first / (sqrt(second) + EPSILON)
        if field < SCALE:
            change *= size
        write(table, (chunk, field), read(table, (chunk, field)) - where(seen, change, 0.0))


@allocating_kernel
def descend(
    table: np.ndarray,
    memory: np.ndarray,
    spheres: np.ndarray,
    chunks: np.ndarray,
    lens: np.ndarray,
    totals: np.ndarray,
    rates: np.ndarray,
) -> np.ndarray:
    """Moves the Gaussians of `chunks` that showed, and returns the gradient at the pose."""
    gradient, pose = np.empty((table.shape[1], WIDTH), np.float32), np.zeros(WIDTH, np.float32)
    for slot, chunk in enumerate(chunks):
        moments = _take_moments(totals, slot)
        seen = moments[_WEIGHT] > 0
        if bits(seen):
            write(pose, 0, read(pose, 0) + _shape_gradient(table, chunk, lens, moments, gradient))
            _appearance_gradient(table, chunk, lens, moments, gradient)
            once = where(seen, 1.0, 0.0)
            for tally, amount in (
                (AGE, once),
                (VIEWS, once),
                (ACCUMULATED_ERROR, moments[_ERROR]),
                (AREA, moments[_WEIGHT]),
            ):
                write(memory, (chunk, tally), read(memory, (chunk, tally)) + amount)
            _adam(table, memory, chunk, seen, gradient, rates)
            enclose(table, chunk, spheres)
    return pose[:6]
