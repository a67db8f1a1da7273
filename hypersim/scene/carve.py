"""Removes the foreground's volume from a scan's splats, and mends the surfaces that this lays bare."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, invert, to_xyzw
from hypersim.scene.scenery.tabletop import EDGE_THICKNESS, Tabletop
from hypersim.splat.gaussians import Gaussians

_SIGMAS = 2.5
"""A Gaussian reaches this many standard deviations."""
_BELOW, _ABOVE = 0.02, 0.05
"""Gaussians this near a patch's height belong to its surface."""
_TILE, _SUNK = 0.015, 0.004
"""The spacing of the Gaussians that mend a hole, and how far under the surface they lie, in metres."""
_OPAQUE = 6.0
_TOP_NOISE, _FLOATING = 0.008, 0.25
"""In metres above a table top: Gaussians up to the first are the top, and up to the second float if it is open."""
_OUTLINE_MARGIN = 0.01
_RIM_WIDTH = 0.06
"""A scanned table's rim may lie this many metres outside its outline."""
_STRAYS = 3
"""So many Gaussians near a place are no surface."""
_SKY_ANGLE, _SKY_PERCENTILE = 0.05, 95
"""Gaussians wider than this many radians, and farther than this share of the others, are no surface."""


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


def clear_tabletop(gaussians: Gaussians, scan_from_cell: np.ndarray, tabletop: Tabletop) -> Gaussians:
    """Without those that a textured table top replaces, that would show through it, or that float over it."""
    means, grid = apply(invert(scan_from_cell), gaussians.means), tabletop.grid.coarse()
    rise = means[:, 2] - grid.corner[2]
    reach = _SIGMAS * np.exp(gaussians.log_scales.max(axis=1))
    highest = np.where(grid.values_at(tabletop.is_open, means), _FLOATING, _TOP_NOISE)
    is_near = (rise < _FLOATING) & (rise > -np.maximum(reach, EDGE_THICKNESS))
    beyond_edge = np.full(len(means), np.inf)
    beyond_edge[is_near] = shapely.distance(shapely.Polygon(tabletop.outline), shapely.points(means[is_near, :2]))
    is_over_top = (beyond_edge == 0) & (rise < highest)
    overlaps_edge = (beyond_edge > 0) & (beyond_edge < np.maximum(reach / 2, _OUTLINE_MARGIN)) & (rise < EDGE_THICKNESS)
    return gaussians.select(~(is_over_top | overlaps_edge | _is_free_rim(means, rise, beyond_edge)))


def _is_free_rim(means: np.ndarray, rise: np.ndarray, beyond_edge: np.ndarray) -> np.ndarray:
    """Which Gaussians are the scanned table's ragged rim, just outside the straight edge that replaces it.

    Where a wall, a thing or more table adjoins the edge, they stay, since clearing them would open a slit.
    """
    is_level = rise < EDGE_THICKNESS
    is_beside = (beyond_edge > 0) & (beyond_edge < _RIM_WIDTH)
    adjoins = np.where(is_level, (beyond_edge > _RIM_WIDTH) & (beyond_edge < 2 * _RIM_WIDTH), is_beside)
    is_rim = is_level & is_beside
    neighbours = KDTree(means[adjoins, :2]).query_ball_point(means[is_rim, :2], _RIM_WIDTH, return_length=True)
    is_rim[is_rim] = neighbours <= _STRAYS
    return is_rim


def without_sky(gaussians: Gaussians, scan_from_cell: np.ndarray) -> Gaussians:
    """Without the huge, distant ones that fill directions which were never seen. A panorama does that for less."""
    distances = np.linalg.norm(gaussians.means - scan_from_cell[:3, 3], axis=1)
    is_huge = np.exp(gaussians.log_scales.max(axis=1)) > _SKY_ANGLE * distances
    if is_huge.all():
        return gaussians
    return gaussians.select(~is_huge | (distances < np.percentile(distances[~is_huge], _SKY_PERCENTILE)))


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
