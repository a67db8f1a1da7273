"""The losses and their gradients, on images whose width is a multiple of sixteen.

Colour is L1 and SSIM, after the frame's exposure. Geometry is measured in pixels: the depth error e is the relative
error times the focal length. Its difference between neighbouring pixels is the difference in slope between the
rendered and the measured surface, which is the normal loss. Both go through k log(1 + |e| / k), so that a depth edge
which is slightly misplaced in the sensor does not outweigh the photograph.
"""

import math

import numpy as np

from hypersim.simd.lanes import WIDTH, Lanes, aligned, floats, inline, kernel, maximum, where
from hypersim.simd.math import absolute, log2, read, sign, sqrt, sums, write
from hypersim.splat.fit.step import Weights
from hypersim.splat.raster.tiles import ALPHA, DEPTH, ERROR

RADIUS = 5
WINDOW = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1, dtype=np.float32) / 1.5) ** 2)
WINDOW /= WINDOW.sum()
C1, C2 = 0.01**2, 0.03**2
DEPTH_KNEE, SLOPE_KNEE = 4.0, 1.0
LEAST_ALPHA = 0.05
"""The rendered depth of a fainter pixel is not compared."""

_TERMS = 4


def workspace(height: int, width: int) -> np.ndarray:
    """Planes with a border of zeros, for one call at a time of either loss."""
    return aligned(2 * _TERMS, height + 2 * RADIUS, width + 2 * WIDTH)


@inline
def _at(plane: int, y: int, x: int) -> tuple[int, int, int]:
    """Where a pixel is in the workspace."""
    return plane, y + RADIUS, x + WIDTH


@inline
def _blur_row(work: np.ndarray, planes: int, y: int, width: int) -> None:
    """Blurs a row of the first planes along x, into the planes after `_TERMS`."""
    for plane in range(planes):
        for x in range(0, width, WIDTH):
            total = WINDOW[RADIUS] * read(work, _at(plane, y, x))
            for k in range(RADIUS):
                total += WINDOW[k] * (
                    read(work, _at(plane, y, x + k - RADIUS)) + read(work, _at(plane, y, x + RADIUS - k))
                )
            write(work, _at(_TERMS + plane, y, x), total)


@inline
def _blurred(work: np.ndarray, plane: int, y: int, x: int) -> Lanes:
    """Finishes `_blur_row`'s work along y."""
    plane += _TERMS
    total = WINDOW[RADIUS] * read(work, _at(plane, y, x))
    for k in range(RADIUS):
        total += WINDOW[k] * (read(work, _at(plane, y + k - RADIUS, x)) + read(work, _at(plane, y + RADIUS - k, x)))
    return total


@inline
def _similarity(mine: Lanes, theirs: Lanes, squares: Lanes, product: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """SSIM from the local means of x, y, x² + y² and x y, then its derivatives by the first, third and fourth."""
    both, each = mine * theirs, mine * mine + theirs * theirs
    a, b = 2 * both + C1, 2 * (product - both) + C2
    c, d = each + C1, squares - each + C2
    scale = 1 / (c * d)
    ssim = a * b * scale
    return ssim, 2 * scale * (theirs * (b - a) - mine * ssim * (d - c)), 0 - ssim * c * scale, 2 * a * scale


@kernel
def color_loss(
    image: np.ndarray,
    photo: np.ndarray,
    gain: float,
    offset: float,
    weights: Weights,
    work: np.ndarray,
    gradient: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For one (H, W) colour of three: fills `gradient`, and `totals` with the mean L1 error, the mean SSIM and the
    loss's gradient at the gain and the offset. The photo's white is 255."""
    height, width = image.shape
    share = 1 / (3 * height * width)
    errors = similarities = d_gain = d_offset = floats(0.0)
    for y in range(height):
        for x in range(0, width, WIDTH):
            mine, theirs = gain * read(image, (y, x)) + offset, read(photo, (y, x)) * (1 / 255)
            terms = mine, theirs, mine * mine + theirs * theirs, mine * theirs
            for plane in range(_TERMS):
                write(work, _at(plane, y, x), terms[plane])
        _blur_row(work, _TERMS, y, width)
    for y in range(height):
        for x in range(0, width, WIDTH):
            terms = _similarity(
                _blurred(work, 0, y, x), _blurred(work, 1, y, x), _blurred(work, 2, y, x), _blurred(work, 3, y, x)
            )
            similarities += terms[0]
            for plane in range(3):
                write(work, _at(plane, y, x), terms[plane + 1])
    for y in range(height):
        _blur_row(work, 3, y, width)
    for y in range(height):
        for x in range(0, width, WIDTH):
            value, theirs = read(image, (y, x)), read(photo, (y, x)) * (1 / 255)
            mine = gain * value + offset
            d_ssim = _blurred(work, 0, y, x) + 2 * mine * _blurred(work, 1, y, x) + theirs * _blurred(work, 2, y, x)
            error = sqrt((mine - theirs) * (mine - theirs) + weights.soft**2)
            d_mine = ((1 - weights.ssim) * (mine - theirs) / error - weights.ssim * d_ssim) * share
            write(gradient, (y, x), gain * d_mine)
            errors += error
            d_gain += d_mine * value
            d_offset += d_mine
    write(totals, 0, sums((errors * (3 * share), similarities * (3 * share), d_gain, d_offset)))


@inline
def _robust(error: Lanes, knee: float) -> tuple[Lanes, Lanes]:
    """k log(1 + |e| / k) and its derivative."""
    inside = 1 + absolute(error) * (1 / knee)
    return log2(inside) * (knee * math.log(2)), sign(error) / inside


@inline
def _slope_loss(work: np.ndarray, y: int, x: int, down: int, right: int) -> Lanes:
    """The loss between pixels and their neighbours. Its derivative is left in plane 2 or 3."""
    loss, derivative = _robust(read(work, _at(0, y, x)) - read(work, _at(0, y + down, x + right)), SLOPE_KNEE)
    both = read(work, _at(1, y, x)) * read(work, _at(1, y + down, x + right))
    write(work, _at(2 + down, y, x), both * derivative)
    return both * loss


@kernel
def geometry_loss(
    image: np.ndarray,
    photo: np.ndarray,
    depth: np.ndarray,
    focal: float,
    exposure: np.ndarray,
    weights: Weights,
    work: np.ndarray,
    gradient: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fills the depth, alpha and error planes of `gradient`, and puts the loss in `totals[0]`.

    The cover term asks for every pixel to be opaque.
    """
    height, width = depth.shape
    share, loss = 1 / (height * width), floats(0.0)
    for y in range(height):
        for x in range(0, width, WIDTH):
            alpha, measured = read(image, (ALPHA, y, x)), read(depth, (y, x))
            valid = (alpha > LEAST_ALPHA) & (measured > 0)
            write(work, _at(0, y, x), where(valid, focal * (read(image, (DEPTH, y, x)) / (alpha * measured) - 1), 0.0))
            write(work, _at(1, y, x), where(valid, 1.0, 0.0))
    for y in range(height):
        for x in range(0, width, WIDTH):
            loss += weights.normal * (_slope_loss(work, y, x, 0, 1) + _slope_loss(work, y, x, 1, 0))
        for x in range(0, width, WIDTH):
            alpha, error = read(image, (ALPHA, y, x)), read(work, _at(0, y, x))
            depth_loss, d_error = _robust(error, DEPTH_KNEE)
            loss += weights.depth * depth_loss + weights.cover * (1 - alpha)
            across = read(work, _at(2, y, x)) - read(work, _at(2, y, x - 1))
            down = read(work, _at(3, y, x)) - read(work, _at(3, y - 1, x))
            d_error = (weights.depth * d_error + weights.normal * (across + down)) * share
            d_error = where(read(work, _at(1, y, x)) > 0, d_error / alpha, 0.0)
            write(gradient, (DEPTH, y, x), d_error * focal / maximum(read(depth, (y, x)), 1e-6))
            write(gradient, (ALPHA, y, x), -weights.cover * share - d_error * (error + focal))
            miss = floats(0.0)
            for color in range(3):
                shown = exposure[0, color] * read(image, (color, y, x)) + exposure[1, color]
                miss += absolute(shown - read(photo, (color, y, x)) * (1 / 255))
            write(gradient, (ERROR, y, x), miss * (1 / 3))
    write(totals, 0, sums((loss * share,)))
