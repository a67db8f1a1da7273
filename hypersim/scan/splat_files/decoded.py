"""What every decoder of splats returns, and the steps that several of them share."""

from typing import NamedTuple

import numpy as np

from hypersim.errors import InputError

SH_CONSTANT = 0.28209479177387814
"""The spherical harmonic of degree 0."""
MAX_BYTES = 8 * 2**30
MAX_GAUSSIANS = 36_000_000
"""About as many as fill `MAX_BYTES` with all their harmonics."""


class DecodedSplats(NamedTuple):
    """Gaussians in the parameters of the INRIA layout. The means may be float64, which survey coordinates need."""

    means: np.ndarray
    """(N, 3)."""
    log_scales: np.ndarray
    """(N, 3)."""
    quats: np.ndarray
    """(N, 4) wxyz, of any length."""
    logit_opacities: np.ndarray
    """(N,)."""
    sh: np.ndarray
    """(N, (degree + 1)², 3) spherical harmonics; the colour is max(SH + 0.5, 0)."""


def require_few_gaussians(count: int, name: object) -> None:
    """Refuses a file by its stated number of Gaussians, before anything is unpacked."""
    if count > MAX_GAUSSIANS:
        raise InputError(f"{name}: holds {count:,} Gaussians, and the limit is {MAX_GAUSSIANS:,}")


def sh_of_colors(colors: np.ndarray) -> np.ndarray:
    """(N, 1, 3) harmonics of (N, 3) colours whose white is 1."""
    return ((colors[:, None] - 0.5) / SH_CONSTANT).astype(np.float32)


def from_smallest_three(smallest: np.ndarray, largest_index: np.ndarray) -> np.ndarray:
    """(N, 4) unit quaternions from their (N, 3) smaller parts in order, and the place of the positive largest one."""
    is_largest = np.arange(4) == largest_index[:, None]
    quats = np.empty(is_largest.shape, np.float32)
    quats[~is_largest] = smallest.ravel()
    quats[is_largest] = np.sqrt(np.maximum(1 - (smallest**2).sum(axis=1), 0))
    return quats


def bit_fields(words: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
    """(N, len(widths)): the lowest bits of (N,) integers, cut into fields from the most significant one down."""
    shifts = np.cumsum(widths[::-1])[::-1] - widths
    return (words[:, None] >> shifts.astype(np.uint32)) & (2 ** np.array(widths, np.uint32) - 1)
