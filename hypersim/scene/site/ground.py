"""A level frame for a scan, and the heights of its floor and table tops."""

from dataclasses import dataclass

import numpy as np

from hypersim.geometry.transforms import apply, from_yaw, invert, rigid
from hypersim.scene.site.site import ScanGeometry
from hypersim.scene.site.survey import fit_level, upright
from hypersim.scene.site.up import find_up

SMALLEST_LEVEL = 0.04
"""The least area of a floor or table top, in square metres."""
_LARGE_LEVEL_SHARE = 0.15
"""A level is large if it has this share of the largest one's area."""
_FLOOR_AREA = 2.0
_CAMERAS_OVER_TABLE, _CAMERAS_OVER_FLOOR = 0.7, 1.1
"""Cameras lower than the first were scanning a table, and cameras higher than the second were carried over a floor."""
_LOWEST_TABLE, _HIGHEST_TABLE = 0.25, 1.4
_DESK_HEIGHT, _DESK_AREA = 0.6, 0.4
"""A level that is higher and larger than this is a desk on a floor, and not a shelf over a table."""


@dataclass(frozen=True, eq=False)
class Ground:
    """A frame whose z is up and zero on the lowest large level, and whose x and y run along the walls."""

    scan_from_ground: np.ndarray
    has_floor: bool
    """Whether that level is a floor. Otherwise it is a table top, or the scan has no level at all."""
    table_heights: list[float]
    """The z of each level that may hold a table top, from the lowest."""


def find_ground(scan: ScanGeometry, up: np.ndarray | None) -> Ground:
    """Levels a scan. `up` need only be within a few degrees, since the lowest level's own plane refines it."""
    if up is None:
        up = find_up(scan.survey, scan.views)
    frame = _on_lowest_level(scan, upright(up, scan.survey.points.mean(axis=0)))
    frame = _on_lowest_level(scan, frame)
    normals = scan.survey.normals @ frame[:3, :3]
    # Four times the azimuth is the same for all the walls of a rectangular room.
    wall_azimuth = np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4
    frame = frame @ from_yaw(wall_azimuth)

    levels = scan.survey_in(frame).levels(SMALLEST_LEVEL)
    camera_heights = [apply(invert(frame), view.world_from_camera[:3, 3])[2] for view in scan.views]
    if _is_floor(levels, camera_heights):
        return Ground(frame, True, [z for z in levels if _LOWEST_TABLE < z < _HIGHEST_TABLE])
    return Ground(frame, False, [z for z in levels if -0.05 < z < _HIGHEST_TABLE])


def _on_lowest_level(scan: ScanGeometry, frame: np.ndarray) -> np.ndarray:
    """`frame`, set on the plane of the lowest large level, or at the scan's bottom if it has no level."""
    survey = scan.survey_in(frame)
    levels = survey.levels(SMALLEST_LEVEL)
    if not levels:
        return frame @ rigid(position=(0, 0, np.percentile(survey.points[:, 2], 1)))
    lowest = min(z for z, area in levels.items() if area >= _LARGE_LEVEL_SHARE * max(levels.values()))
    points = survey.on_level(lowest)
    return frame @ fit_level(points, points[:, :2].mean(axis=0))


def _is_floor(levels: dict[float, float], camera_heights: list[float]) -> bool:
    """Whether the level at z = 0 is a floor, given each level's area by its z."""
    if not levels:
        return False
    area = levels[min(levels, key=abs)]
    has_larger_above = any(z > _LOWEST_TABLE and other > area for z, other in levels.items())
    has_desk_above = any(z > _DESK_HEIGHT and other > _DESK_AREA for z, other in levels.items())
    if has_larger_above or has_desk_above:
        return True
    if not camera_heights:
        return area >= _FLOOR_AREA
    height = np.median(camera_heights)
    return bool(height >= _CAMERAS_OVER_FLOOR or (area >= _FLOOR_AREA and height >= _CAMERAS_OVER_TABLE))
