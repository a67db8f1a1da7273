"""Joins photographs of a table into one picture of its top.

Each photograph is laid on the table's plane, without the pixels that show something else. Slow changes of colour
are the mean of all photographs, so no seam shows. Detail comes from the closest and sharpest few, once aligned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.scene.scenery.relief import Relief
from hypersim.scene.scenery.texels import COARSENING, TexelGrid

MOST_PHOTOGRAPHS = 32
_POOR_RESOLUTION = 100.0
"""Pixels a metre. A part of the table that is seen at less counts as hardly seen when photographs are chosen."""
_DEPTH_TOLERANCE, _DEPTH_NOISE = 0.012, 0.008
"""A measurement is of the table if it is within the first of it, plus the second times the square of its depth."""
_MARGIN = 0.012
"""The margin around what hides the table, as a share of the image's width. Depth is never quite on its colour."""
_SPECKLE = 0.008
"""Holes in the depth that are narrower than this share of the image's width are noise."""
_FEATHER = 0.025
"""A photograph fades in over this many metres from the edge of what it shows."""
_GRAZING = 0.12
"""The sine of the least angle at which the table is seen usefully."""
_PREFERENCE = 6
"""The power of a photograph's resolution and sharpness that weights its detail."""
_SHADING_SIGMA, _DETAIL_SIGMA = 0.12, 0.02
"""In metres: vignetting and glare are matched at the first scale, and all that is finer than the second is detail."""
_LARGEST_SHIFT = 0.025
"""An alignment that moves a photograph by more metres than this has failed."""
_LEAST_OVERLAP = 500
"""Coarse texels that a photograph must share with the others to be aligned."""
_DARKEST = 0.03
"""Colours are matched by ratios after adding this, so that noise in the dark is not blown up."""
_OFFSET = (1 / COARSENING - 1) / 2
_COARSE_FROM_FINE = np.array([[1 / COARSENING, 0, _OFFSET], [0, 1 / COARSENING, _OFFSET], [0, 0, 1]])
"""Takes a texel of the fine grid to its place on the coarse one."""


@dataclass(frozen=True, eq=False)
class Photograph:
    """A view in the cell frame, and functions that load its (H, W, 3) float32 sRGB colour and (H, W) depth."""

    view: View
    color: Callable[[], np.ndarray]
    depth: Callable[[], np.ndarray]


@dataclass(eq=False)
class _Sighting:
    """What a photograph shows of the table, on the coarse grid."""

    photograph: Photograph
    log_color: np.ndarray
    resolution: np.ndarray
    """Pixels a metre."""
    presence: np.ndarray
    """From 0 where the table is not seen, to 1 well inside what is."""
    sharpness: float = 1.0

    @property
    def weight(self) -> np.ndarray:
        return self.presence * self.resolution

    @property
    def detail_weight(self) -> np.ndarray:
        return (self.presence * self.resolution * self.sharpness / _POOR_RESOLUTION) ** _PREFERENCE


def make_mosaic(
    photographs: Sequence[Photograph], grid: TexelGrid, relief: Relief, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The table's top as the photographs show it.

    Args:
        photographs: Any number; those that show the most of the table are used.
        grid: The texels to fill.
        relief: What stands on the table.
        wanted: The texels of `grid.coarse()` that may be taken from photographs.

    Returns:
        The logarithm of the sRGB colour, as `from_log` reads it, and on the coarse grid the best resolution in pixels a
        metre, which is 0 where the table was never seen.
    """
    coarse = grid.coarse()
    sightings = [_sight(each, coarse, relief, wanted) for each in _choose(photographs, coarse, wanted)]
    sightings = [each for each in sightings if each.presence.any()]
    if not sightings:
        return np.zeros((*grid.shape, 3), np.float32), np.zeros(coarse.shape, np.float32)
    base = _match_colors(sightings, coarse)
    _rate_sharpness(sightings)
    best = np.max([np.where(each.presence > 0, each.resolution, 0) for each in sightings], axis=0)
    return _blend_detail(sightings, base, grid), best


def to_log(srgb: np.ndarray) -> np.ndarray:
    """sRGB from 0 to 1 in a form in which a change of exposure is a sum."""
    return np.log(np.maximum(srgb, 0) + np.float32(_DARKEST))


def from_log(log_color: np.ndarray) -> np.ndarray:
    """The inverse of `to_log`."""
    return np.exp(log_color) - np.float32(_DARKEST)


def _resolution(view: View, points: np.ndarray) -> np.ndarray:
    """Pixels a metre at points of the table, along the foreshortened direction; 0 where a point is not in view."""
    camera, eye = view.camera, view.world_from_camera[:3, 3]
    in_camera = apply(invert(view.world_from_camera), points)
    depth = np.maximum(in_camera[..., 2], 1e-6)
    pixels = camera.project(np.concatenate([in_camera[..., :2], depth[..., None]], axis=-1))
    sine = (eye[2] - points[..., 2]) / np.linalg.norm(points - eye, axis=-1)
    is_seen = ((pixels > 1) & (pixels < (camera.width - 1, camera.height - 1))).all(axis=-1) & (sine > _GRAZING)
    return np.where(is_seen, camera.fx / depth * sine, 0).astype(np.float32)


def _choose(photographs: Sequence[Photograph], coarse: TexelGrid, wanted: np.ndarray) -> list[Photograph]:
    """Greedily, those that add the most resolution. A part that chosen ones show already counts for less."""
    points = coarse.centres()[::8, ::8][wanted[::8, ::8]]
    offers = np.array([_resolution(each.view, points) for each in photographs]).reshape(len(photographs), len(points))
    have = np.full(len(points), _POOR_RESOLUTION)
    chosen: list[Photograph] = []
    while len(chosen) < MOST_PHOTOGRAPHS and offers.any():
        best = int(np.log1p(offers / have).sum(axis=1).argmax())
        chosen.append(photographs[best])
        have += offers[best]
        offers[best] = 0
    return chosen


def _shows_table(photograph: Photograph, relief: Relief) -> np.ndarray:
    """(H, W): the pixels whose depth lies on the table, away from anything in front of it."""
    view, depth = photograph.view, photograph.depth()
    points = apply(view.world_from_camera, view.camera.rays() * depth[..., None])
    heights = relief.heights_of(points.reshape(-1, 3)).reshape(depth.shape)
    is_off_table = (depth > 0) & (np.abs(heights) > _DEPTH_TOLERANCE + _DEPTH_NOISE * depth**2)
    unmeasured = cv2.morphologyEx((depth == 0).astype(np.uint8), cv2.MORPH_OPEN, _disc(_SPECKLE * view.camera.width))
    hidden = is_off_table | (unmeasured > 0) | relief.hides(view)
    return cv2.dilate(hidden.astype(np.uint8), _disc(2 * _MARGIN * view.camera.width)) == 0


def _disc(diameter: float) -> np.ndarray:
    side = 2 * round(diameter / 2) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _sight(photograph: Photograph, coarse: TexelGrid, relief: Relief, wanted: np.ndarray) -> _Sighting:
    pixel_from_texel = coarse.pixel_from_texel(photograph.view)
    resolution = _resolution(photograph.view, coarse.centres())
    shows_table = coarse.warp(_shows_table(photograph, relief).astype(np.uint8), pixel_from_texel, cv2.INTER_NEAREST)
    is_seen = wanted & (resolution > 0) & (shows_table > 0)
    presence = np.minimum(coarse.distances(~is_seen) / _FEATHER, 1)
    pixels_a_texel = np.median(resolution[is_seen]) * coarse.texel if is_seen.any() else 1
    color = cv2.GaussianBlur(photograph.color(), (0, 0), max(pixels_a_texel / 2, 0.3))
    return _Sighting(photograph, to_log(coarse.warp(color, pixel_from_texel)), resolution, presence)


def _mean_color(sightings: Sequence[_Sighting]) -> np.ndarray:
    total = sum(each.weight for each in sightings) + np.float32(1e-12)
    return np.sum([each.log_color * (each.weight / total)[..., None] for each in sightings], axis=0)


def _match_colors(sightings: Sequence[_Sighting], coarse: TexelGrid) -> np.ndarray:
    """Brings each sighting to the others' exposure, white balance and shading, and returns their mean."""
    for _ in range(4):
        mean = _mean_color(sightings)
        shifts = np.array([np.median((mean - each.log_color)[each.presence > 0], axis=0) for each in sightings])
        shifts -= np.average(shifts, axis=0, weights=[each.presence.sum() for each in sightings])
        for each, shift in zip(sightings, shifts, strict=True):
            each.log_color += shift
    for _ in range(2):
        mean = _mean_color(sightings)
        for each in sightings:
            each.log_color += coarse.local_mean(mean - each.log_color, each.presence, _SHADING_SIGMA)
    return _mean_color(sightings)


def _rate_sharpness(sightings: Sequence[_Sighting]) -> None:
    """Sets each one's sharpness: how much fine contrast it has, against the others where they show the same."""
    contrasts = [np.abs(cv2.Laplacian(each.log_color[..., 1], cv2.CV_32F)) for each in sightings]
    total = sum(each.presence for each in sightings) + np.float32(1e-12)
    usual = sum(contrast * each.presence for contrast, each in zip(contrasts, sightings, strict=True)) / total
    for contrast, each in zip(contrasts, sightings, strict=True):
        ratio = (np.vdot(contrast, each.presence) + 1e-6) / (np.vdot(usual, each.presence) + 1e-6)
        each.sharpness = float(np.clip(ratio, 0.5, 1.3))


def _blend_detail(sightings: Sequence[_Sighting], base: np.ndarray, grid: TexelGrid) -> np.ndarray:
    """The full-size mosaic: each photograph's detail on the coarse `base`. The best goes first, and the rest align."""
    coarse = grid.coarse()
    every_weight = np.sum([each.detail_weight for each in sightings], axis=0) + np.float32(1e-35)
    mosaic = np.zeros((*grid.shape, 3), np.float32)
    grey_sum, weight_sum = np.zeros((2, *coarse.shape), np.float32)
    for each in sorted(sightings, key=lambda each: -each.detail_weight.sum()):
        share = each.detail_weight / every_weight
        correction = coarse.local_mean(base - each.log_color, each.presence, _DETAIL_SIGMA)
        grey = (each.log_color + correction).mean(axis=2)
        so_far = grey_sum / np.maximum(weight_sum, 1e-35)
        own_from_mosaic = _alignment(so_far, grey, (weight_sum > 0) & (each.presence > 0.5), coarse)
        grey_sum += each.detail_weight * coarse.warp(grey, own_from_mosaic)
        weight_sum += each.detail_weight

        view, color = each.photograph.view, each.photograph.color()
        pixel_from_coarse = coarse.pixel_from_texel(view) @ own_from_mosaic
        detail = to_log(grid.warp(color, pixel_from_coarse @ _COARSE_FROM_FINE, cv2.INTER_CUBIC))
        slow = cv2.resize(detail, coarse.size, interpolation=cv2.INTER_AREA)
        correction = coarse.local_mean(base - slow, each.presence, _DETAIL_SIGMA)
        mosaic += (detail + cv2.resize(correction, grid.size)) * cv2.resize(share, grid.size)[..., None]
    covered = cv2.resize((every_weight > 1e-34).astype(np.float32), grid.size)
    return mosaic / np.maximum(covered, 1e-6)[..., None]


def _alignment(mosaic: np.ndarray, own: np.ndarray, shared: np.ndarray, coarse: TexelGrid) -> np.ndarray:
    """The 3 × 3 affine map from the mosaic's texels to a photograph's that fits best, or else the identity."""
    if shared.sum() < _LEAST_OVERLAP:
        return np.eye(3)
    mosaic, own = (
        np.where(shared, image - coarse.local_mean(image, shared, _DETAIL_SIGMA), np.float32(0))
        for image in (mosaic, own)
    )
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3
    try:
        _, affine = cv2.findTransformECC(
            mosaic, own, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, criteria, shared.astype(np.uint8), 3
        )
    except cv2.error:  # A plain table has nothing to align by.
        return np.eye(3)
    rows, columns = np.nonzero(shared)
    shifts = (affine - np.eye(2, 3)) @ np.array([columns, rows, np.ones(len(rows))])
    return np.vstack([affine, (0, 0, 1)]) if np.abs(shifts).max() * coarse.texel < _LARGEST_SHIFT else np.eye(3)
