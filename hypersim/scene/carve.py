"""Removes the foreground's volume from a scan's splats, and mends the surfaces that this lays bare."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, invert, to_xyzw
from hypersim.splat.gaussians import Gaussians

_SIGMAS = 2
_BELOW, _ABOVE = 0.02, 0.05
"""Gaussians this near a patch's height belong to its surface."""
_TILE, _SUNK = 0.015, 0.004
_OPAQUE = 6.0


def carve(gaussians: Gaussians, scan_from_cell: np.ndarray, boxes: Sequence[Box]) -> Gaussians:
    """Without those that reach into a box from its sides or above. What a box stands on is spared."""
    means = apply(invert(scan_from_cell), gaussians.means)
    longest = _SIGMAS * np.exp(gaussians.log_scales.max(axis=1, keepdims=True))
    kept = np.ones(len(gaussians), bool)
    for box in boxes:
        beyond = np.abs(means - box.centre) - box.size / 2
        near = np.flatnonzero((beyond < longest).all(axis=1) & (means[:, 2] > box.low[2]) & kept)
        if len(near):
            axes = Rotation.from_quat(gaussians.quats[near], scalar_first=True).as_matrix()
            axes = scan_from_cell[:3, :3].T @ axes * np.exp(gaussians.log_scales[near])[:, None]
            kept[near] = (beyond[near] > _SIGMAS * np.linalg.norm(axes, axis=2)).any(axis=1)
    return gaussians.select(kept)


def pave(gaussians: Gaussians, scan_from_cell: np.ndarray, patch: Box) -> Gaussians:
    """Presses a flat rectangle's Gaussians down to it, and tiles its holes in the colour of their surroundings."""
    means, height = apply(invert(scan_from_cell), gaussians.means), patch.low[2]
    level = np.flatnonzero(
        (means[:, 2] > height - _BELOW) & (means[:, 2] < height + _ABOVE) & patch.grown(0.3).contains(means)
    )
    if not len(level):
        return gaussians
    raised = level[patch.grown(_ABOVE).contains(means[level]) & (means[level, 2] > height)]
    moved = gaussians.means.copy()
    moved[raised] -= np.outer(means[raised, 2] - height, scan_from_cell[:3, 2]).astype(np.float32)

    axes = (np.arange(low, high + _TILE / 2, _TILE) for low, high in zip(patch.low[:2], patch.high[:2], strict=True))
    tiles = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    distances, nearest = KDTree(means[level, :2]).query(tiles, range(1, min(len(level), 200) + 1))
    bare = distances[:, 0] > _TILE
    count = int(bare.sum())
    sh = np.zeros((count, *gaussians.sh.shape[1:]))
    sh[:, 0] = np.median(gaussians.sh[level[nearest[bare]], 0], axis=1)
    added = {
        "means": apply(scan_from_cell, np.column_stack([tiles[bare], np.full(count, height - _SUNK)])),
        "log_scales": np.tile(np.log([_TILE, _TILE, _TILE / 20]), (count, 1)),
        "quats": np.tile(np.roll(to_xyzw(scan_from_cell), 1), (count, 1)),
        "logit_opacities": np.full(count, _OPAQUE),
        "sh": sh,
    }
    old = vars(replace(gaussians, means=moved))
    return Gaussians(**{name: np.concatenate([old[name], added[name]], dtype=np.float32) for name in old})
