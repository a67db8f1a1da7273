"""Fills the parts of a table's mosaic that no photograph shows with the table's own colour and grain.

Colours are logarithms, as `mosaic.to_log` gives them, and masks are on the coarse grid.
"""

import cv2
import numpy as np
from scipy import ndimage

from hypersim.scene.scenery.texels import COARSENING, TexelGrid

_SAME_COLOR = 0.12
"""Two colours within this distance count as one when the table's commonest colour is sought."""
_LEAST_TOLERANCE, _SPREADS = 0.12, 3.0
"""A texel is bare if it is within this distance of the table around it, or within this many of the usual distances."""
_TREND_SIGMA = 0.1
"""The table's own colour changes no faster than over this many metres."""
_GRAIN_SIGMA = 0.025
"""Changes over less than this many metres are grain, which is copied. Slower ones are continued smoothly."""
_PATCH_SIDES = (0.12, 0.08, 0.05, 0.03, 0.016)
"""In metres. The largest is used of which the bare table has enough."""
_FINE_SCALE, _FINE_SIGMA = 3, 1.5
"""Grain is shrunk by the first of these, and what is finer than the second, in texels, is the finest detail."""
_PIXELS_A_SHARP_TEXEL = 2.0
"""A photograph needs this many pixels across a texel to show all of its detail."""
_FEWEST_SOURCES = 150
_MOST_SHADING = 0.45
"""Shadow or glare changes the table's colour by no more than this."""
_FEATHER = 0.02
"""Metres over which the photographs fade into the filling."""
_DRIFT_SPAN = 0.15
"""Over this many metres from what was seen, the filling's colour tends to the table's usual one."""


def bare_table(colors: np.ndarray, seen: np.ndarray, coarse: TexelGrid) -> np.ndarray:
    """Which seen texels show the table itself, and not paper, tape, a cable or a shadow on it."""
    rng = np.random.default_rng(0)
    samples = rng.choice(colors[seen], 1000)
    neighbours = np.linalg.norm(samples[:, None] - samples, axis=2) < _SAME_COLOR
    trend = samples[neighbours[neighbours.sum(axis=1).argmax()]].mean(axis=0)
    bare = seen & (np.linalg.norm(colors - trend, axis=2) < 2 * _SAME_COLOR)
    for _ in range(4):
        distances = np.linalg.norm(colors - coarse.local_mean(colors, bare, _TREND_SIGMA), axis=2)
        bare = seen & (distances < max(_LEAST_TOLERANCE, _SPREADS * np.median(distances[bare])))
    return bare


def remnants(marks: np.ndarray, holes: np.ndarray, coarse: TexelGrid) -> np.ndarray:
    """The connected `marks` that touch `holes`: the shadows, rims and cables of the things that stood there."""
    labels, _ = ndimage.label(marks)
    touching = np.unique(labels[coarse.grown(holes, coarse.texel)])
    return np.isin(labels, touching[touching > 0])


def fill_in(
    mosaic: np.ndarray, kept: np.ndarray, bare: np.ndarray, resolution: np.ndarray, grid: TexelGrid
) -> np.ndarray:
    """The mosaic where it is `kept`, and elsewhere a table like its `bare` texels, of which there must be some."""
    coarse = grid.coarse()
    colors = cv2.resize(mosaic, coarse.size, interpolation=cv2.INTER_AREA)
    trend = coarse.local_mean(colors, bare, _TREND_SIGMA)
    # The filling meets shaded or glaring table in its own tone, but does not take on the colour of paper or tape.
    difference = colors - trend
    tone = difference.mean(axis=2)
    is_table = bare | (kept & (np.abs(tone) < _MOST_SHADING) & (np.ptp(difference, axis=2) < _MOST_SHADING))
    slow = coarse.local_mean(colors, is_table, _GRAIN_SIGMA)
    grain = _quilt(mosaic - cv2.resize(slow, grid.size), bare, resolution, grid)
    distances = coarse.distances(is_table)[..., None]
    slow += (trend - slow) * (1 - np.exp(-distances / (2 * _GRAIN_SIGMA)))
    slow += (np.median(colors[bare], axis=0) - slow) * (1 - np.exp(-distances / _DRIFT_SPAN))
    filling = cv2.resize(slow, grid.size) + grain
    pixels_a_texel = float(np.median(resolution[bare])) * grid.texel
    lacking = max(1 - pixels_a_texel / _PIXELS_A_SHARP_TEXEL, 0)
    share = np.clip((coarse.distances(~kept) - coarse.texel) / _FEATHER, 0, 1)
    return filling + (mosaic - filling) * cv2.resize(share, grid.size)[..., None] + _fine_grain(grain, lacking, grid)


def _fine_grain(grain: np.ndarray, lacking: float, grid: TexelGrid) -> np.ndarray:
    """(H, W, 1): the table's grain at a smaller scale, for the share of the finest detail that photographs lack.

    A wrist camera comes closer than the scanner did, and would otherwise see a table that is out of focus.
    """
    small = cv2.resize(grain.mean(axis=2), None, fx=1 / _FINE_SCALE, fy=1 / _FINE_SCALE, interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (0, 0), _FINE_SIGMA)
    rows, columns = grid.shape
    tiled = np.pad(detail, ((0, rows - detail.shape[0]), (0, columns - detail.shape[1])), "symmetric")
    return lacking * tiled[..., None]


def _quilt(grain: np.ndarray, bare: np.ndarray, resolution: np.ndarray, grid: TexelGrid) -> np.ndarray:
    """Grain over the whole grid, from overlapping patches of bare table. None is turned, so wood keeps its way."""
    side, corners = _sources(grain, bare, resolution, grid.coarse())
    if not len(corners):
        return np.zeros_like(grain)
    # The squares of this window sum to 1 where patches overlap by half, so the grain keeps its contrast.
    window = np.sin(np.pi * (np.arange(side, dtype=np.float32) + 0.5) / side)
    window = np.outer(window, window)[..., None]
    rng, step = np.random.default_rng(0), side // 2
    quilt = np.zeros((grid.shape[0] + 2 * side, grid.shape[1] + 2 * side, 3), np.float32)
    for top in range(0, grid.shape[0] + step, step):
        for left in range(0, grid.shape[1] + step, step):
            row, column = corners[rng.integers(len(corners))]
            patch = grain[row : row + side, column : column + side]
            quilt[top : top + side, left : left + side] += window * (patch - patch.mean(axis=(0, 1)))
    return quilt[step : step + grid.shape[0], step : step + grid.shape[1]]


def _sources(grain: np.ndarray, bare: np.ndarray, resolution: np.ndarray, coarse: TexelGrid) -> tuple[int, np.ndarray]:
    """A patch's side in fine texels, and the (N, 2) top rows and left columns of those worth copying.

    They are well resolved and have no more contrast than most, since a stain that is repeated draws the eye.
    """
    is_usable = coarse.distances(~np.pad(bare[1:-1, 1:-1], 1)) > coarse.texel * 1.5
    contrast = cv2.resize(np.square(grain).sum(axis=2), coarse.size, interpolation=cv2.INTER_AREA)
    for metres in _PATCH_SIDES:
        side = max(round(metres / coarse.texel), 2)
        fits = cv2.erode(is_usable.astype(np.uint8), np.ones((side, side), np.uint8), anchor=(0, 0)) > 0
        if fits.sum() >= _FEWEST_SOURCES * side / 2:
            break
    if fits.any():
        fits &= resolution >= np.median(resolution[fits])
        contrast = cv2.blur(contrast, (side, side), anchor=(0, 0))
        fits &= contrast <= np.percentile(contrast[fits], 60)
    return side * COARSENING, np.argwhere(fits) * COARSENING
