"""Checks a stated pose of the robot's base against the scan. A refusal gives the value that would fit."""

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_rpy, from_yaw, invert
from hypersim.scene.config import PlacementSettings
from hypersim.scene.site.candidates import MOST_OVERHANG
from hypersim.scene.site.site import ScanGeometry, Site
from hypersim.scene.site.space import ScanHeights, WorkcellSpace, bounds
from hypersim.scene.site.survey import Survey, fit_level
from hypersim.scene.site.tables import ScannedTable

_HEIGHT_RANGE = 0.35
"""A level this near to where the floor or the work surface should be, in metres, is taken for it."""
_FLOOR_RANGE = 0.6
"""How far around the workcell its floor is sought."""
_SETTING_DOWN_RANGE = 0.7
_SMALLEST_FLOOR = 0.1
_LEAST_TABLE_SHARE = 0.2
"""A level that covers this share of the work surface is taken for the table."""
_NO_TABLE_HINT = (
    "If the base's pose is right, then `robot.stand` and `robot.heading` put the work surface beside the table"
)
_OWN_TABLE_NOTE = "At this pose HyperSim's own table stands in the scan."
_SCANNED_TABLE_NOTE = "At this pose the work surface is on a scanned table."


def check_pose(
    scan_from_cell: np.ndarray, scan: ScanGeometry, space: WorkcellSpace, settings: PlacementSettings
) -> Site:
    """The site at a stated pose, set down exactly on a scanned table so that objects neither float nor sink.

    Its residual is the RMS distance of the scanned table top, or else the floor, from where the pose puts it.

    Raises:
        InputError: If the pose misses the scan, or the work surface would overhang the table.
    """
    survey, height = scan.survey_in(scan_from_cell), space.surface.height
    near_surface = space.over_surface(max(height - _HEIGHT_RANGE, height / 2), height + _HEIGHT_RANGE)
    table = _largest_level(survey.select(near_surface.contains(survey.points)), _least_table(space))
    near_cell = bounds(space.reserved(ScanHeights())).grown(_FLOOR_RANGE).contains(survey.points)
    floor = _largest_level(survey.select(near_cell & (np.abs(survey.points[:, 2]) < _HEIGHT_RANGE)), _SMALLEST_FLOOR)
    if table is None and settings.surface == "scanned":
        raise InputError(f"the scan has no table top within {_HEIGHT_RANGE} m of the work surface at the stated pose")
    files_from_cell = scan.files_from_scan @ scan_from_cell
    if floor is not None and (table is None or settings.surface == "own"):
        hint = f". {_NO_TABLE_HINT}" if table is None and space.is_table_mounted else ""
        try:
            residual = _checked_residual(floor, "floor", files_from_cell, space, settings)
        except InputError as error:
            raise InputError(f"{error}{hint}") from None
        return Site(scan_from_cell, ScanHeights(), residual=residual, note=_OWN_TABLE_NOTE)
    if table is None:
        raise InputError(
            f"at the stated pose the scan has neither a floor under the robot nor a table top {height} m above it. "
            "The pose is in metres and radians, with the base's z up. " + _NO_TABLE_HINT
        )
    residual = _checked_residual(table, "table top", files_from_cell, space, settings)
    if settings.surface == "own":
        return Site(scan_from_cell, ScanHeights(), residual=residual, note=_OWN_TABLE_NOTE)

    scan_from_top = scan_from_cell @ fit_level(table, np.zeros(2))
    found = ScannedTable.at(scan, scan_from_top, apply(scan_from_cell, table))
    _check_overhang(found, space)
    top_from_cell = from_yaw(0, (0, 0, -height))
    outline = found.outline(top_from_cell, space.over_surface(height, height))
    heights = ScanHeights(0 if floor is None else float(np.median(floor[:, 2])), height)
    return Site(scan_from_top @ top_from_cell, heights, outline, residual, _SCANNED_TABLE_NOTE)


def set_down(scan_from_cell: np.ndarray, scan: ScanGeometry, space: WorkcellSpace, surface: str) -> np.ndarray:
    """A roughly level pose, moved up or down and tilted onto the table under the work surface, or else the floor.

    `surface` is the setting `placement.surface`. With neither a table nor a floor, the pose stays as it is.
    """
    survey, height = scan.survey_in(scan_from_cell), space.surface.height
    column = space.over_surface(-_SETTING_DOWN_RANGE, height + _SETTING_DOWN_RANGE)
    around = survey.select(column.grown(_FLOOR_RANGE).contains(survey.points))
    lowest = min(around.levels(_SMALLEST_FLOOR), default=np.inf)
    floor = around.on_level(lowest) if lowest < height / 2 + _HEIGHT_RANGE / 2 else None
    is_above_floor = survey.points[:, 2] > (0 if floor is None else lowest + _HEIGHT_RANGE / 2)
    table = _largest_level(survey.select(column.contains(survey.points) & is_above_floor), _least_table(space))
    if table is not None and surface != "own":
        return scan_from_cell @ fit_level(table, np.zeros(2)) @ from_yaw(0, (0, 0, -height))
    return scan_from_cell if floor is None else scan_from_cell @ fit_level(floor, np.zeros(2))


def pose_values(transform: np.ndarray) -> tuple[list[float], list[float]]:
    """A (4, 4) transform's position and its roll, pitch and yaw, rounded as a person would write them."""
    rpy = Rotation.from_matrix(transform[:3, :3]).as_euler("xyz", suppress_warnings=True)
    # Adding zero turns -0.0 into 0.0.
    return (transform[:3, 3].round(4) + 0.0).tolist(), (rpy.round(4) + 0.0).tolist()


def pose_text(transform: np.ndarray) -> str:
    """A (4, 4) transform as a study states it: `{xyz: [...], rpy: [...]}`."""
    xyz, rpy = pose_values(transform)
    return f"{{xyz: {xyz}, rpy: {rpy}}}"


def _least_table(space: WorkcellSpace) -> float:
    return _LEAST_TABLE_SHARE * float(np.prod(space.surface.size))


def _largest_level(survey: Survey, least_area: float) -> np.ndarray | None:
    """The (N, 3) points of the level with the most area, if any has `least_area`."""
    levels = survey.levels(least_area)
    return survey.on_level(max(levels, key=levels.__getitem__)) if levels else None


def _checked_residual(
    points: np.ndarray, name: str, files_from_cell: np.ndarray, space: WorkcellSpace, settings: PlacementSettings
) -> float:
    """The RMS distance of the plane through a level's (N, 3) points from where that level should be."""
    expected = 0.0 if name == "floor" else space.surface.height
    cell_from_level = fit_level(points, np.zeros(2))
    on_plane = apply(cell_from_level, apply(invert(cell_from_level), points) * (1, 1, 0))[:, 2]
    residual = float(np.sqrt(np.mean((on_plane - expected) ** 2)))
    if residual <= settings.max_residual:
        return residual
    found = cell_from_level[2, 3]
    tilt = np.degrees(np.arccos(min(cell_from_level[2, 2], 1)))
    cell_from_base = space.envelope.cell_from_base
    base_from_fitting = invert(cell_from_base) @ cell_from_level @ from_yaw(0, (0, 0, -expected)) @ cell_from_base
    if settings.board:
        base_from_board = from_rpy(settings.board.pose.rpy, settings.board.pose.xyz)
        fits = f"`placement.board.pose: {pose_text(invert(base_from_fitting) @ base_from_board)}`"
    else:
        fits = f"`placement.base: {pose_text(files_from_cell @ cell_from_base @ base_from_fitting)}`"
    # The base of a robot that is mounted on the table moves with `surface.height`, so that setting cannot mend it.
    is_level = np.sqrt(np.mean((on_plane - found) ** 2)) <= settings.max_residual
    if expected and is_level and not space.is_table_mounted:
        fits = f"`surface.height: {found:.3f}` or, if that height is right, {fits}"
    raise InputError(
        f"the stated pose misses the scanned {name} by {residual * 1000:.0f} mm (`placement.max_residual`): it is at a "
        f"height of {found:.3f} m instead of {expected:.3f} m, and tilted by {tilt:.1f}°. What would fit is {fits}"
    )


def _check_overhang(table: ScannedTable, space: WorkcellSpace) -> None:
    """Refuses a work surface that reaches past the edge of a table, whose frame is centred under it."""
    centres = table.grid.centres()
    under_surface = space.over_surface(-1, 1).contains(centres)
    overhang = table.empty[under_surface].mean() if under_surface.any() else 0
    if overhang <= MOST_OVERHANG:
        return
    # Each half depth allows the half width that reaches to the nearest empty cell within that depth.
    x, y = (np.abs(centres[table.empty][:, :2]) - table.grid.cell).T
    half_depth, half_width = np.divide(space.surface.size, 2)
    sizes = [(2 * half, 2 * y[x < half].min(initial=half_width)) for half in np.arange(half_depth, 0, -0.005)]
    depth, width = max(sizes, key=np.prod)
    fits = f"`surface.size: [{depth:.2f}, {width:.2f}]` would fit; or check" if width > 0 else "Check"
    raise InputError(
        f"at the stated pose, {overhang:.0%} of the work surface would overhang the scanned table. "
        f"{fits} the pose and `robot.stand`"
    )
