"""The first Gaussians: the frames' depth, fused in voxels as fine as the nearest frame resolves."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from hypersim.splat.fit.discs import Discs
from hypersim.splat.fit.targets import Target, median_depth
from hypersim.splat.inpainting import completed_depth
from hypersim.splat.raster.culling import TILE

_LEVELS = 16
_BITS = 19
"""A voxel's key is its level, then this many bits for each axis."""
_WAITING = 1_000_000


def fuse_depth(targets: Sequence[Target], spacing: float) -> Discs:
    """Discs about `spacing` pixels apart. Voxels come in sizes that double, and a fine one replaces a coarse one."""
    stride = int(np.clip(round(spacing / 2), 1, TILE))
    unit = median_depth(targets) * spacing / np.median([target.view.camera.fx for target in targets])
    finest, origin = unit / 2 ** (_LEVELS // 2 - 3), targets[0].view.world_from_camera[:3, 3]
    batches: list[tuple[np.ndarray, np.ndarray]] = []
    for target in (target for target in targets if target.has_depth()):
        discs = Discs.on_image(target.view, target.balanced_photo(), completed_depth(target.depth), stride)
        discs = discs.select(target.depth[stride // 2 :: stride, stride // 2 :: stride].ravel() > 0)
        levels = np.clip(np.rint(np.log2(discs.spacings * (spacing / stride) / finest)), 0, _LEVELS - 1)
        cells = np.floor((discs.points - origin) / (finest * 2 ** levels[:, None])).astype(np.int64) % 2**_BITS
        keys = levels.astype(np.int64) << 3 * _BITS | cells[:, 0] << 2 * _BITS | cells[:, 1] << _BITS | cells[:, 2]
        batches.append((keys, np.column_stack([discs.points, discs.normals, discs.colors, np.ones(len(keys))])))
        if sum(len(keys) for keys, _ in batches[1:]) > max(_WAITING, len(batches[0][0])):
            batches = [_merged(batches)]
    keys, totals = _merged(batches)
    points, normals, colors = np.split(totals[:, :9] / totals[:, 9:], 3, axis=1)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    return _without_covered(Discs(points, normals, colors, finest * 2.0 ** (keys >> 3 * _BITS)))


def _merged(batches: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Sums the values that share a key."""
    keys, groups = np.unique(np.concatenate([keys for keys, _ in batches]), return_inverse=True)
    values = np.concatenate([values for _, values in batches])
    return keys, np.column_stack([np.bincount(groups, column, len(keys)) for column in values.T])


def _without_covered(discs: Discs) -> Discs:
    keep = np.zeros(len(discs.points), bool)
    for spacing in np.unique(discs.spacings):
        level = discs.spacings == spacing
        distances, _ = KDTree(discs.points[keep]).query(discs.points[level], distance_upper_bound=0.6 * spacing)
        keep[level] = np.isinf(distances)
    return discs.select(keep)
