"""Depth from posed photographs, by plane-sweep stereo.

A pixel's depth is matched where a window around it correlates with other photographs. Plain surfaces have no such
pixels, so they are spanned by flat triangles between the matched ones. Either kind is kept only where the depth of
other photographs confirms it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert
from hypersim.scan.sparse import depth_between
from hypersim.stage import track

SIZE = 320
"""The most pixels along the longer side of a depth image."""

_PLANES = 64
_SOURCES, _CONFIRMING_VIEWS = 4, 8
_WINDOW = 7, 7
_BEST_ANGLE, _LEAST_ANGLE = np.radians(8), np.radians(1.5)
"""Between two cameras' rays to the points that both see."""
_DEPTH_MARGIN = 1.4
"""The sweep reaches this much nearer and farther than nearly all of a photograph's features."""
_NOISE_VARIANCE = 1.0
"""In squared grey levels. It keeps a window without texture from correlating with anything."""
_LEAST_CORRELATION = 0.5
_AGREEING = 0.015
"""Two depths agree if they differ by less than this share."""
_LEAST_CONFIRMATIONS = 2
_CORNER_STEP = 5
"""Pixels between the matched depths that become corners of triangles."""
_WIDEST_TRIANGLE = 1.6
"""The largest ratio between the depths of a triangle's corners."""


@dataclass(frozen=True, eq=False)
class StereoView:
    """A posed photograph at the size of its depth image, without distortion."""

    view: View
    grey: np.ndarray
    """(H, W) float32, centred on zero."""
    points: np.ndarray
    """(N, 3): the world points that structure from motion saw in it."""

    @classmethod
    def of(cls, view: View, color: np.ndarray, points: np.ndarray) -> "StereoView":
        """From an undistorted (H, W, 3) RGB photograph."""
        factor = min(1, SIZE / max(color.shape[:2]))
        size = round(view.camera.width * factor), round(view.camera.height * factor)
        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY) - np.float32(128)
        small = View(view.camera.resized(*size), view.world_from_camera)
        return cls(small, cv2.resize(grey, size, interpolation=cv2.INTER_AREA), points)


@dataclass(frozen=True, eq=False)
class StereoDepth:
    """The depth of some photographs, in the unit of their poses."""

    depths: list[np.ndarray]
    """(H, W) float32 for each view; zero where nothing was confirmed."""
    matched: float
    """The share of all pixels whose depth was matched and not interpolated."""


def stereo_depth(views: Sequence[StereoView]) -> StereoDepth:
    """The depth of each view."""
    partners = [_partners(index, views) for index in range(len(views))]
    swept = [
        _sweep(view, [views[other] for other in others[:_SOURCES]])
        for view, others in track(zip(views, partners, strict=True), "Matching photographs", len(views))
    ]
    matched = _confirmed(views, swept, partners)
    spanned = [_spanned(view.view.camera, depth) for view, depth in zip(views, matched, strict=True)]
    confirmed = _confirmed(views, spanned, partners)
    depths = [np.where(first > 0, first, second) for first, second in zip(matched, confirmed, strict=True)]
    return StereoDepth(depths, float(np.mean([np.mean(depth > 0) for depth in matched])))


def _partners(index: int, views: Sequence[StereoView]) -> list[int]:
    """The other views that see the most of a view's points from a useful angle, best first."""
    points = views[index].points[:: len(views[index].points) // 100 + 1]
    rays = _unit(points - views[index].view.world_from_camera[:3, 3])
    scores = np.zeros(len(views))
    for other, each in enumerate(views):
        pose, camera = each.view.world_from_camera, each.view.camera
        local = apply(invert(pose), points)
        pixels = camera.project(local)
        in_view = (local[:, 2] > 0) & ((pixels > 0) & (pixels < (camera.width, camera.height))).all(axis=1)
        angles = np.arccos(np.clip((rays * _unit(points - pose[:3, 3])).sum(axis=1), -1, 1))
        angles = angles[in_view & (angles > _LEAST_ANGLE)]
        scores[other] = np.exp(-(np.log(angles / _BEST_ANGLE) ** 2)).sum()
    return [int(other) for other in np.argsort(-scores, kind="stable")[:_CONFIRMING_VIEWS] if scores[other] > 0]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _sweep(reference: StereoView, sources: Sequence[StereoView]) -> np.ndarray:
    """Each pixel's best depth, or zero. Only the two best sources count, since the others may not see the pixel."""
    if len(sources) < 2:
        return np.zeros_like(reference.grey)
    near, far = np.quantile(apply(invert(reference.view.world_from_camera), reference.points)[:, 2], [0.01, 0.99])
    inverse_depths = np.linspace(1 / (far * _DEPTH_MARGIN), _DEPTH_MARGIN / near, _PLANES)
    best = np.zeros((_PLANES, *reference.grey.shape), np.float32)
    second = np.zeros_like(best)
    for source in sources:
        correlations = _correlations(reference, source, inverse_depths)
        np.maximum(second, np.minimum(best, correlations), out=second)
        np.maximum(best, correlations, out=best)
    scores = np.array([cv2.blur(plane, (3, 3)) for plane in (best + second) / 2])

    winner = scores.argmax(axis=0)
    inner = winner.clip(1, _PLANES - 2)
    before, peak, after = (np.take_along_axis(scores, inner[None] + step, axis=0)[0] for step in (-1, 0, 1))
    between_planes = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-6)
    inverse = np.interp(inner + between_planes, np.arange(_PLANES), inverse_depths)
    return np.where((winner == inner) & (peak > _LEAST_CORRELATION), 1 / inverse, 0).astype(np.float32)


def _correlations(reference: StereoView, source: StereoView, inverse_depths: np.ndarray) -> np.ndarray:
    """(planes, H, W): the normalised cross-correlation of each window, if it lay on each plane facing the camera."""
    camera = reference.view.camera
    source_from_reference = invert(source.view.world_from_camera) @ reference.view.world_from_camera
    # OpenCV puts the first pixel's centre at zero.
    recentre = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    to_pixels, to_rays = recentre @ source.view.camera.matrix, np.linalg.inv(recentre @ camera.matrix)
    mean = cv2.blur(reference.grey, _WINDOW)
    variance = cv2.sqrBoxFilter(reference.grey, cv2.CV_32F, _WINDOW) - mean * mean + _NOISE_VARIANCE
    correlations = np.empty((len(inverse_depths), camera.height, camera.width), np.float32)
    for plane, inverse_depth in zip(correlations, inverse_depths, strict=True):
        motion = source_from_reference[:3, :3] + np.outer(source_from_reference[:3, 3], (0, 0, inverse_depth))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(source.grey, to_pixels @ motion @ to_rays, plane.shape[::-1], flags=flags)
        warped_mean = cv2.blur(warped, _WINDOW)
        warped_variance = cv2.blur(warped * warped, _WINDOW) - warped_mean * warped_mean + _NOISE_VARIANCE
        covariance = cv2.blur(warped * reference.grey, _WINDOW) - warped_mean * mean
        np.divide(covariance, np.sqrt(variance * warped_variance), out=plane)
    return correlations


def _confirmed(
    views: Sequence[StereoView], depths: Sequence[np.ndarray], partners: Sequence[Sequence[int]]
) -> list[np.ndarray]:
    """The depths that enough other views agree with, each averaged with theirs."""
    results = []
    for each, depth, others in zip(views, depths, partners, strict=True):
        local = (each.view.camera.rays() * depth[..., None])[depth > 0]
        confirmations, ratios = np.zeros(len(local)), np.ones(len(local))
        for other in others:
            ratio = _depth_ratios(apply(each.view.world_from_camera, local), views[other].view, depths[other])
            agrees = np.abs(ratio - 1) < _AGREEING
            confirmations[agrees] += 1
            ratios[agrees] += ratio[agrees]
        result = np.zeros_like(depth)
        result[depth > 0] = np.where(
            confirmations >= _LEAST_CONFIRMATIONS, local[:, 2] * ratios / (confirmations + 1), 0
        )
        results.append(result)
    return results


def _depth_ratios(points: np.ndarray, view: View, depth: np.ndarray) -> np.ndarray:
    """A view's depth at each of (N, 3) world points, over that point's own; zero where it has none."""
    local = apply(invert(view.world_from_camera), points)
    local[:, 2] = np.maximum(local[:, 2], 1e-9)
    x, y = view.camera.project(local).T
    in_view = (x >= 0) & (x < view.camera.width) & (y >= 0) & (y < view.camera.height)
    ratios = np.zeros(len(points))
    ratios[in_view] = depth[y[in_view].astype(int), x[in_view].astype(int)] / local[in_view, 2]
    return ratios


def _spanned(camera: Camera, depth: np.ndarray) -> np.ndarray:
    """The depth with its holes spanned by triangles. Lone matches are often wrong, and make no corners."""
    is_corner = cv2.erode((depth > 0).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    rows, columns = (_CORNER_STEP * indices for indices in np.nonzero(is_corner[::_CORNER_STEP, ::_CORNER_STEP]))
    corners = np.column_stack([columns + 0.5, rows + 0.5, depth[rows, columns]])
    between = depth_between(camera, lambda: corners, camera.width, _WIDEST_TRIANGLE)
    return np.where(depth > 0, depth, between)
