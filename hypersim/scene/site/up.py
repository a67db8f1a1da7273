"""Finds which way is up in a scan whose scanner did not record gravity."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage, special

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.scene.site.clearing import wall_points
from hypersim.scene.site.grid import PlanGrid, convex_hull
from hypersim.scene.site.survey import FACING, Survey, common_directions, upright

_ROLL_SPREAD = 0.25
"""The sine of the angle by which a camera that is held level typically rolls."""
_SLIGHTLY_UP = 0.15
"""The sine of the angle up to which an axis that points upwards still counts as level."""
_INVERTED_ODDS, _PORTRAIT_ODDS, _ANY_ROLL_ODDS = 0.1, 0.1, 0.02
"""How likely each way of holding a camera is, beside holding it upright."""
_PITCH_SPREAD = 0.1
_STANDING_BAND = 0.01, 0.08
"""The sides of things that stand on a level are sought between these heights above it, in metres."""
_SOME_STANDING = 0.001
"""The share of a scan that is assumed to stand on every level, so that a bare floor is not ruled out."""


def find_up(survey: Survey, views: Sequence[View]) -> np.ndarray:
    """Of the directions that much of the scan faces, the (3,) unit vector that is likeliest to point up.

    The shape of the scan and the way in which its camera was held both count. Either is enough by itself.
    """
    survey = survey.thinned(20_000)
    rotations = np.array([view.world_from_camera[:3, :3] for view in views])

    def likelihood(up: np.ndarray) -> float:
        return _shape_likelihood(survey, up) * (_camera_likelihood(rotations, up) if len(views) else 1)

    return max(common_directions(survey.normals), key=likelihood)


def _shape_likelihood(survey: Survey, up: np.ndarray) -> float:
    """Much of a scan faces up, most of what it holds is in its lower half, and things stand on its levels."""
    survey = survey.moved(invert(upright(up, np.zeros(3))))
    heights = survey.points[:, 2]
    low, high = np.percentile(heights, [1, 99])
    lowness = (high - heights.mean() + 0.01) / (high - low + 0.01)
    facing_up = np.mean(survey.normals[:, 2] > FACING)
    return float(facing_up * lowness * (_standing_share(survey) + _SOME_STANDING))


def _standing_share(survey: Survey) -> float:
    """The share of a survey that is the foot of something on a level. Walls do not count."""
    sides = survey.points[(np.abs(survey.normals[:, 2]) < 0.5) & ~wall_points(survey)]
    is_standing = np.zeros(len(sides), bool)
    for height in survey.levels(0.02 * len(survey.points) * survey.area):
        level = survey.on_level(height)
        grid = PlanGrid.around(level, 0.1, 0.04)
        interior = ndimage.binary_erosion(convex_hull(grid.marked(level)), iterations=3)
        above = sides[:, 2] - height
        is_standing |= (above > _STANDING_BAND[0]) & (above < _STANDING_BAND[1]) & grid.at(interior, sides)
    return is_standing.sum() / len(survey.points)


def _camera_likelihood(rotations: np.ndarray, up: np.ndarray) -> float:
    """A scanner looks level or down, and usually keeps its image's rows or columns horizontal as it turns.

    A camera on a robot's wrist is often upside down, and may roll freely.
    """
    rightwards, downwards, forwards = (up @ rotations).T
    rows_level = np.exp(-np.mean(rightwards**2) / _ROLL_SPREAD**2)
    columns_level = np.exp(-np.mean(downwards**2) / _ROLL_SPREAD**2)
    always_upright = np.mean(downwards < _SLIGHTLY_UP) ** 8
    landscape = rows_level * max(always_upright, _INVERTED_ODDS)
    portrait = columns_level * _PORTRAIT_ODDS
    looks_down = special.expit(-forwards.mean() / _PITCH_SPREAD)
    return float((landscape + portrait + _ANY_ROLL_ODDS) * looks_down)
