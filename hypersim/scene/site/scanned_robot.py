"""Boxes that take a scanned robot out of the scan, and spare the table and the floor that it stands on."""

import numpy as np
from scipy import ndimage

from hypersim.geometry.box import Box
from hypersim.scene.site.space import FLOOR_NOISE, TOP_NOISE, ScanHeights, inside_any

_CUBE = 0.15
"""The robot's points within a cube of this many metres share a box."""
_MARGIN = 0.03
"""Metres around the robot's model that hold its cables and the scan's errors."""


def boxes_around_robot(points: np.ndarray, heights: ScanHeights, carved: list[Box]) -> list[Box]:
    """Boxes around those of the robot's (N, 3) points that are not deep within a `carved` box, in the cell frame."""
    points = points[~inside_any([box.grown(-_MARGIN) for box in carved], points)]
    floor = heights.floor + FLOOR_NOISE
    if heights.table is None:
        return _boxes_above(points, floor)
    is_under_top = points[:, 2] < heights.table - TOP_NOISE
    return _boxes_above(points[~is_under_top], heights.table + TOP_NOISE) + _boxes_above(points[is_under_top], floor)


def _boxes_above(points: np.ndarray, lowest: float) -> list[Box]:
    points = points[points[:, 2] > lowest]
    if not len(points):
        return []
    cube_of_point = np.unique(np.floor(points / _CUBE), axis=0, return_inverse=True)[1].ravel()
    boxes = [Box.around(points[members]).grown(_MARGIN) for members in ndimage.value_indices(cube_of_point).values()]
    return [Box(np.maximum(box.low, (-np.inf, -np.inf, lowest)), box.high) for box in boxes]
