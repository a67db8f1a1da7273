"""Tells a scan's walls from the loose things that can be cleared out of a workcell's way."""

import numpy as np
from scipy import ndimage

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import invert
from hypersim.scene.site.space import FLOOR_NOISE, SLAB_THICKNESS, TOP_NOISE, ScanHeights, bounds, inside_any
from hypersim.scene.site.survey import Survey, common_directions, upright

_SMALLEST_WALL = 0.5
"""Square metres in one vertical plane."""
_WALL_THICKNESS = 0.04
_VOXEL = 0.025
"""Surfaces in neighbouring voxels of this size belong to one thing."""
_LARGEST_THING = 1.2
"""Anything wider, in metres, is part of the room. It is cut where it is in the way, and not cleared whole."""
_SMALLEST_THING = 0.003
"""Square metres. Less is noise."""
_GRAZED = 0.1
"""A thing with less than this share of its surface in the way only loses that part."""
_WALL_IN_BOX = 0.02
"""A thing is not cleared whole if its box would take more square metres of wall than this with it."""
_BOX_MARGIN = 0.015


def wall_points(survey: Survey) -> np.ndarray:
    """Which points of a survey whose z is up lie on large vertical planes."""
    is_wall = np.zeros(len(survey.points), bool)
    normals = survey.thinned(20_000).normals
    for direction in common_directions(normals[np.abs(normals[:, 2]) < 0.3]):
        facing = survey.moved(invert(upright(direction, np.zeros(3))))
        for offset in facing.levels(_SMALLEST_WALL):
            is_wall |= (np.abs(facing.points[:, 2] - offset) < _WALL_THICKNESS) & (facing.normals[:, 2] > 0.5)
    return is_wall


def things_in_the_way(survey: Survey, carved: list[Box], heights: ScanHeights) -> list[Box]:
    """A box around each loose thing that reaches into the `carved` boxes, so that no half of one is left behind.

    The survey and the boxes are in the cell frame. The floor, the table and the walls are never among the things.
    """
    survey = survey.select(bounds(carved).grown(_LARGEST_THING).contains(survey.points))
    is_wall = wall_points(survey)
    z = survey.points[:, 2]
    is_loose = ~is_wall & (z > heights.floor + FLOOR_NOISE)
    if heights.table is not None:
        is_loose &= (z > heights.table + TOP_NOISE) | (z < heights.table - SLAB_THICKNESS)
    points = survey.points[is_loose]
    if not len(points):
        return []
    thing_of_point = _connected(points)
    is_in_the_way = inside_any(carved, points)
    boxes = []
    for thing in np.unique(thing_of_point[is_in_the_way]):
        members = thing_of_point == thing
        box = Box.around(points[members])
        if members.sum() * survey.area < _SMALLEST_THING or box.size[:2].max() > _LARGEST_THING:
            continue
        if is_in_the_way[members].mean() < _GRAZED:
            continue
        box = _with_margin(box, heights)
        if box.contains(survey.points[is_wall]).sum() * survey.area <= _WALL_IN_BOX:
            boxes.append(box)
    return boxes


def _connected(points: np.ndarray) -> np.ndarray:
    """For each of (N, 3) points, the number of its connected component."""
    voxels = tuple(((points - points.min(axis=0)) / _VOXEL).astype(int).T)
    occupied = np.zeros([axis.max() + 1 for axis in voxels], bool)
    occupied[voxels] = True
    return ndimage.label(occupied, np.ones((3, 3, 3)))[0][voxels]


def _with_margin(box: Box, heights: ScanHeights) -> Box:
    """A thing's box, a little larger but without the floor or the table top next to it."""
    low, high = box.low - _BOX_MARGIN, box.high + _BOX_MARGIN
    low[2] = max(low[2], heights.floor + FLOOR_NOISE)
    if heights.table is not None and box.low[2] > heights.table:
        low[2] = max(low[2], heights.table + TOP_NOISE)
    elif heights.table is not None:
        high[2] = min(high[2], heights.table - SLAB_THICKNESS)
    return Box(low, high)
