"""Gaussians as the kernels read them: neighbours in chunks of sixteen, one `Lanes` for each field.

A table is a float32 array (chunks, fields, 16). A chunk that a camera cannot see is skipped as a whole.
"""

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, aligned, inline, kernel, maximum
from hypersim.simd.math import exp, largest, read, sqrt
from hypersim.splat.gaussians import Gaussians

MEAN, SCALE, QUAT, OPACITY, COLOR = 0, 3, 6, 10, 11
"""The first field of each parameter."""

UNSEEN = -30.0
"""The opacity's logit in the lanes that pad the last chunk."""

_REACH = 3.33 * 1.3
"""How many deviations away a Gaussian can show: alpha is 1/255 at 3.33, and projection stretches it by up to 1.3."""


def to_rows(gaussians: Gaussians) -> np.ndarray:
    """(N, fields)."""
    g = gaussians
    colors = g.sh.reshape(len(g), 3 * g.sh.shape[1])
    return np.column_stack([g.means, g.log_scales, g.quats, g.logit_opacities, colors]).astype(np.float32, copy=False)


def from_rows(rows: np.ndarray) -> Gaussians:
    """The inverse of `to_rows`."""
    means, scales, quats, opacities, colors = (part.copy() for part in np.split(rows, [SCALE, QUAT, OPACITY, COLOR], 1))
    return Gaussians(means, scales, quats, opacities[:, 0], colors.reshape(len(rows), colors.shape[1] // 3, 3))


def pack(rows: np.ndarray) -> np.ndarray:
    """The table of (N, fields) rows, in their order."""
    whole, rest = divmod(len(rows), WIDTH)
    table = aligned(whole + bool(rest), rows.shape[1], WIDTH)
    table[:whole] = rows[: whole * WIDTH].reshape(whole, WIDTH, rows.shape[1]).transpose(0, 2, 1)
    if rest:
        table[-1] = np.pad(rows[-rest:], ((0, WIDTH - rest), (0, 0)), "edge").T
        table[-1, OPACITY, rest:] = UNSEEN
    return table


def unpack(table: np.ndarray) -> np.ndarray:
    """The rows of a table, with its padding."""
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


def spatial_order(rows: np.ndarray) -> np.ndarray:
    """Indices along a Morton curve. The few very large Gaussians go last, where they swell no other's chunk."""
    if not len(rows):
        return np.zeros(0, np.intp)
    means, sizes = rows[:, :SCALE], rows[:, SCALE:QUAT].max(axis=1)
    low, high = np.quantile(means[:: len(rows) // 4096 + 1], [0.001, 0.999], axis=0)
    cells = (np.clip((means - low) / max((high - low).max(), 1e-9), 0, 1) * 0xFFFF).astype(np.int64)
    for shift, keep in ((16, 0xFF0000FF), (8, 0xF00F00F00F), (4, 0xC30C30C30C3), (2, 0x249249249249)):
        cells = (cells | cells << shift) & keep
    large = sizes > np.median(sizes) + np.log(16)
    return np.argsort(cells[:, 0] | cells[:, 1] << 1 | cells[:, 2] << 2 | large.astype(np.int64) << 48, kind="stable")


def bounding_spheres(table: np.ndarray) -> np.ndarray:
    """(4, chunks and padding): x, y, z and radius of a sphere around all that each chunk draws."""
    spheres = aligned(4, len(table) + -len(table) % WIDTH)
    spheres[3] = -np.inf
    _enclose_all(table, spheres)
    return spheres


@inline
def triple(table: np.ndarray, chunk: int, field: int) -> tuple[Lanes, Lanes, Lanes]:
    """Three fields that follow each other."""
    return read(table, (chunk, field)), read(table, (chunk, field + 1)), read(table, (chunk, field + 2))


@inline
def size_of(table: np.ndarray, chunk: int) -> Lanes:
    """The largest standard deviation."""
    x, y, z = triple(table, chunk, SCALE)
    return exp(maximum(x, maximum(y, z)))


@inline
def enclose(table: np.ndarray, chunk: int, spheres: np.ndarray) -> None:
    """Brings one chunk's sphere up to date."""
    squared = 0 * read(table, (chunk, MEAN))
    for axis in range(3):
        position = read(table, (chunk, MEAN + axis))
        centre = (largest(position) - largest(0 - position)) / 2
        squared += (position - centre) * (position - centre)
        spheres[axis, chunk] = centre
    spheres[3, chunk] = largest(sqrt(squared) + _REACH * size_of(table, chunk))


@kernel
def _enclose_all(table: np.ndarray, spheres: np.ndarray) -> None:
    for chunk in range(len(table)):
        enclose(table, chunk, spheres)
