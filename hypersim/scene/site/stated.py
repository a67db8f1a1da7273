"""Checks a stated pose of the robot's base against the scan."""

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.scene.config import PlacementSettings
from hypersim.scene.site.footprint import Footprint, Site
from hypersim.scene.site.survey import Survey, fit_level

_SOUGHT = 0.2
"""A level this near to where the floor or the work surface should be is taken for it."""
_AROUND = 0.6
"""How far around the workcell its floor is sought."""


def check_pose(scan_from_base: np.ndarray, survey: Survey, needs: Footprint, settings: PlacementSettings) -> Site:
    """The residual is the RMS distance of the scanned table top, or else the floor, from where the pose puts it.

    The cell is then set down exactly on a scanned table, so that objects neither float over it nor sink into it.
    """
    scan_from_cell = scan_from_base @ invert(needs.envelope.cell_from_base)
    local, height = survey.moved(invert(scan_from_cell)), needs.surface.height
    top, area = needs.over_surface(height - _SOUGHT, height + _SOUGHT), float(np.prod(needs.surface.size))
    table = _largest_level(local.select(top.contains(local.points)), area / 5)
    if table is None and settings.surface == "scanned":
        raise InputError(f"the scan has no table top within {_SOUGHT} m of the work surface at the stated pose")
    has_table = table is not None and settings.surface != "own"
    near = np.any([box.grown(_AROUND).contains(local.points) for box in needs.space(False)], axis=0)
    floor = _largest_level(local.select(near & (np.abs(local.points[:, 2]) < _SOUGHT)), 0.1)
    points, expected, name = (table, height, "table top") if has_table or floor is None else (floor, 0.0, "floor")
    if points is None:
        raise InputError(
            f"at the stated pose the scan has neither a floor under the robot nor a table top {height} m above it. "
            "The pose is in metres and radians, with the base's z up"
        )
    cell_from_level = fit_level(points, np.zeros(2))
    on_plane = apply(cell_from_level, apply(invert(cell_from_level), points) * (1, 1, 0))
    residual = float(np.sqrt(np.mean((on_plane[:, 2] - expected) ** 2)))
    if residual > settings.max_residual:
        raise InputError(
            f"the stated pose misses the scanned {name} by {residual * 1000:.0f} mm (`placement.max_residual`): it is "
            f"at a height of {cell_from_level[2, 3]:.3f} m instead of {expected:.3f} m, and tilted by "
            f"{np.degrees(np.arccos(min(cell_from_level[2, 2], 1))):.1f}°. Check the pose and `surface.height`"
        )
    if has_table:
        scan_from_cell = scan_from_cell @ cell_from_level @ from_yaw(0, (0, 0, -height))
    return Site(scan_from_cell, has_table, residual)


def _largest_level(survey: Survey, least_area: float) -> np.ndarray | None:
    levels = survey.levels(least_area)
    return survey.on_level(max(levels, key=levels.__getitem__)) if levels else None
