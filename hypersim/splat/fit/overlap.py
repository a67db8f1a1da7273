"""Which frames of a scan see the same surfaces."""

from collections.abc import Sequence

import numpy as np

from hypersim.splat.fit.residuals import FrameMaps

_PARTNERS = 8
"""How many other frames each frame is paired with."""
_LEAST_OVERLAP = 0.25
"""The share of a frame's points that a partner must see."""
_OVERLAP_POINTS = 64
_OVERLAP_TOLERANCE = 0.2
"""Before alignment, depths within this share of each other may be one surface."""


def overlapping_pairs(maps: Sequence[FrameMaps], poses: np.ndarray) -> np.ndarray:
    """(pairs, 2) indices of a source and another frame, from the most alike to the far ones that close a loop."""
    points = np.full((len(maps), _OVERLAP_POINTS, 3), np.nan)
    for index, (each, pose) in enumerate(zip(maps, poses, strict=True)):
        if len(each.points):
            sample = each.points[np.linspace(0, len(each.points) - 1, _OVERLAP_POINTS).astype(int)]
            points[index] = sample @ pose[:3, :3].T + pose[:3, 3]
    overlaps = np.column_stack([_share_seen(points, each, pose) for each, pose in zip(maps, poses, strict=True)])
    np.fill_diagonal(overlaps, 0)
    pairs = []
    for source, shares in enumerate(overlaps):
        ranked = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _LEAST_OVERLAP)]
        if len(ranked) > _PARTNERS:
            skipped = np.linspace(0, 1, _PARTNERS) ** 2 * (len(ranked) - _PARTNERS)
            ranked = ranked[np.arange(_PARTNERS) + skipped.astype(int)]
        pairs += [(source, other) for other in ranked]
    return np.array(pairs, int).reshape(-1, 2)


def _share_seen(points: np.ndarray, maps: FrameMaps, world_from_camera: np.ndarray) -> np.ndarray:
    """Of each row of (frames, N, 3) world points, the share that lies on the surfaces that one frame measured."""
    local = (points - world_from_camera[:3, 3]) @ world_from_camera[:3, :3]
    pixels = local[..., :2] / np.maximum(local[..., 2:], 1e-6) * maps.lens[:2] + maps.lens[2:]
    seen = ((pixels >= 0) & (pixels < maps.planes.shape[1::-1])).all(axis=2) & (local[..., 2] > 0)
    columns, rows = pixels[seen].astype(int).T
    seen[seen] = np.abs((maps.planes[rows, columns] * local[seen]).sum(axis=1) - 1) < _OVERLAP_TOLERANCE
    return seen.mean(axis=1)
