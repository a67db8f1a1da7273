"""Candidate poses for a workcell, each with the merit that plan-view maps of the scan give it.

For each heading, sliding the workcell's boxes over the maps rates every position at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import from_yaw
from hypersim.scene.site.clearing import wall_points
from hypersim.scene.site.grid import PlanGrid, convex_hull
from hypersim.scene.site.space import OBJECT_HEIGHT, ScanHeights, WorkcellSpace
from hypersim.scene.site.survey import Survey
from hypersim.scene.site.tables import ScannedTable

MOST_OVERHANG = 0.02
"""The share of the work surface that may lie beyond a scanned table's edge, which is reconstructed raggedly."""
LEAST_BARE = 0.25
"""The share of the work surface where the bare table must have been scanned, to give its texture."""
_MOST_WALL = 0.15
"""A scanned table is not worked at where more square metres of wall than this would be cut away above it."""
_WALL_COST, _CARVED_COST, _RESERVED_COST = 1.0, 0.4, 0.15
"""The merit that is lost for the square root of the area in the way, in metres: of walls, of anything that is carved
from the pictures, and of anything within the arm's reach. The root makes even a grazed object count."""
_PAST_EDGE_COST = 5.0
"""The merit that a work surface loses for its share beyond the scanned part of a table."""
_EDGE_ROOM, _NEAR_EDGE_COST = 0.05, 2.0
"""The same for the work surface grown by this many metres, which keeps it off a ragged edge."""
_SCANNED_FLOOR_MERIT = 0.3
_MOST_OWN_TABLE_COST = 0.5
"""However much is in the way, standing in a small room is better than standing outside it and seeing nothing."""
_TABLE_SPACING, _FLOOR_SPACING = 0.1, 0.25
"""Only the best position in each square of this many metres is a candidate."""
_OWN_TABLE_HEADINGS = np.radians(np.arange(0, 360, 15))
_OWN_TABLE_CELL = 0.05


class NoFit(Exception):
    """The work surface does not fit on a table. The message says why."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pose of the cell frame in the frame of the maps."""

    pose: np.ndarray
    merit: float


class _Obstructions:
    """Maps of the scanned area that is in the way of each of the workcell's boxes."""

    def __init__(self, survey: Survey, grid: PlanGrid, space: WorkcellSpace, heights: ScanHeights) -> None:
        """The survey's z is the cell frame's."""
        self._grid = grid
        walls = survey.select(wall_points(survey))
        in_view = [box for box in space.occupied(heights) if box.high[2] > space.surface.height + OBJECT_HEIGHT]
        self._walls = self._maps(walls, in_view)
        self._carved = self._maps(survey, space.carved(heights))
        self._reserved = self._maps(survey, space.reserved(heights))

    def wall_area(self, heading: float) -> np.ndarray:
        """For a workcell at each cell, the square metres of wall that it would cut."""
        return self._area(self._walls, heading)

    def cost(self, heading: float) -> np.ndarray:
        """For a workcell at each cell, the merit that it loses for what is in its way."""
        return (
            _WALL_COST * np.sqrt(self.wall_area(heading))
            + _CARVED_COST * np.sqrt(self._area(self._carved, heading))
            + _RESERVED_COST * np.sqrt(self._area(self._reserved, heading))
        )

    def _maps(self, survey: Survey, boxes: list[Box]) -> list[tuple[Box, np.ndarray]]:
        z = survey.points[:, 2]
        layers = (survey.points[(z > box.low[2]) & (z < box.high[2])] for box in boxes)
        return [(box, self._grid.counted(layer) * survey.area) for box, layer in zip(boxes, layers, strict=True)]

    def _area(self, maps: list[tuple[Box, np.ndarray]], heading: float) -> np.ndarray:
        """The boxes overlap, so this is the area in the one that holds most."""
        return np.max([self._grid.sum_under(areas, box, heading) for box, areas in maps], axis=0)


def at_table(table: ScannedTable, survey: Survey, space: WorkcellSpace, heights: ScanHeights) -> list[Candidate]:
    """Poses in the table's frame that are square to its edges. `survey` is in that frame too.

    Raises:
        NoFit: If the work surface would overhang, lie where little was scanned, or need a wall cut away.
    """
    grid, height = table.grid, space.surface.height
    obstructions = _Obstructions(survey.moved(from_yaw(0, (0, 0, height))), grid, space, heights)
    work_surface = space.over_surface(0, 1)
    beyond_table = table.empty | ~convex_hull(table.top)
    candidates: list[Candidate] = []
    lies_on_table = False
    for heading in np.radians([0, 90, 180, 270]):
        bare = grid.mean_under(table.bare, work_surface, heading)
        fits = (bare >= LEAST_BARE) & (grid.mean_under(table.empty, work_surface, heading) <= MOST_OVERHANG)
        if not fits.any():
            continue
        lies_on_table = True
        fits &= obstructions.wall_area(heading) <= _MOST_WALL
        near_edge = grid.mean_under(beyond_table, work_surface.grown(_EDGE_ROOM), heading)
        past_edge = grid.mean_under(beyond_table, work_surface, heading)
        merit = bare - _NEAR_EDGE_COST * near_edge - _PAST_EDGE_COST * past_edge - obstructions.cost(heading)
        candidates += _spread(grid, merit, fits, heading, -height, _TABLE_SPACING)
    if not candidates:
        raise NoFit("leaves no room between the walls" if lies_on_table else "is too small, or too little is bare")
    return candidates


def with_own_table(survey: Survey, space: WorkcellSpace, heights: ScanHeights) -> list[Candidate]:
    """Poses in and around a scan, of which there always are some. The survey's z is the cell frame's."""
    grid = PlanGrid.around(survey.points, 1.0, _OWN_TABLE_CELL)
    obstructions = _Obstructions(survey, grid, space, heights)
    floor = ndimage.binary_closing(grid.marked(survey.on_level(heights.floor)))
    is_near_scan = ndimage.distance_transform_edt(~grid.marked(survey.points)) * grid.cell < 1.0
    # A close-up has no floor, and shows well only from a few places, so more of them are tried.
    spacing = _FLOOR_SPACING if heights.table is None else _TABLE_SPACING
    feet = [space.over_surface(0, 1), *space.standing()]
    candidates: list[Candidate] = []
    for heading in _OWN_TABLE_HEADINGS:
        on_floor = np.mean([grid.mean_under(floor, box, heading) for box in feet], axis=0)
        cost = _MOST_OWN_TABLE_COST * np.tanh(obstructions.cost(heading) / _MOST_OWN_TABLE_COST)
        merit = _SCANNED_FLOOR_MERIT * on_floor - cost
        candidates += _spread(grid, merit, is_near_scan, heading, 0, spacing)
    return candidates


def _spread(
    grid: PlanGrid, merit: np.ndarray, allowed: np.ndarray, heading: float, z: float, spacing: float
) -> Iterator[Candidate]:
    """The best allowed position in each square block of cells."""
    cells = np.argwhere(allowed)[np.argsort(-merit[allowed], kind="stable")]
    blocks = cells // max(round(spacing / grid.cell), 1)
    for row, column in cells[np.unique(blocks @ (grid.shape[1], 1), return_index=True)[1]]:
        x, y = grid.origin + np.array([column, row]) * grid.cell
        yield Candidate(from_yaw(heading, (x, y, z)), float(merit[row, column]))
