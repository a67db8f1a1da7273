"""The table tops of a scan: their planes, their edges, and where they are bare.

A scan seldom shows a whole table. Each cell of a table's plane is therefore known to be table, known to be empty, or
unknown because it was hidden or out of view. A work surface may lie over unknown cells, but never over empty ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.scene.site.grid import PlanGrid, convex_hull
from hypersim.scene.site.ground import SMALLEST_LEVEL, Ground
from hypersim.scene.site.rays import moved_rays, rays_from
from hypersim.scene.site.site import ScanGeometry
from hypersim.scene.site.space import OBJECT_HEIGHT, SLAB_THICKNESS, TOP_NOISE
from hypersim.scene.site.survey import Survey, fit_level

CELL = 0.025
_MARGIN = 1.5
"""How far a table's maps reach beyond it, in metres: past a robot that stands at its edge."""
_NEAR_TABLE = 0.6
"""Cells are tested for being empty up to this many metres from the table."""
_NARROWEST_CELLS = 5
_VIEWS = 24
_SURE_RANGE = 2.0
"""Within this many metres, a scanner that measured nothing was looking at nothing."""
_EMPTY_IN_RECTANGLE = 0.08
"""A table is taken to be rectangular unless a greater share of its rectangle is known to be empty."""
_SPUR_PERCENT = 1
"""So much of a top may lie beyond each side of its rectangle."""
_NOTCH_CELLS = 4
"""A narrower gap between a top and its rectangle is a ragged edge, and no notch."""
_TOP_IN_NOTCH = 0.15
"""A gap is not square if the top fills a greater share of the box around it, as at a round table."""


@dataclass(frozen=True, eq=False)
class ScannedTable:
    """A table top, with plan-view maps in a frame whose z is zero on the top."""

    scan_from_table: np.ndarray
    grid: PlanGrid
    bare: np.ndarray
    """The cells where the top was scanned and nothing stands on it."""
    top: np.ndarray
    """The cells that are known to be table, bare or not."""
    empty: np.ndarray
    """The cells that are known to lie beyond the table's edge."""

    @classmethod
    def at(cls, scan: ScanGeometry, scan_from_table: np.ndarray, seeds: np.ndarray) -> "ScannedTable":
        """The table in a frame's plane z = 0 that holds most of `seeds`, which are (N, 3) points in the scan."""
        survey = scan.survey_in(scan_from_table)
        seeds = apply(invert(scan_from_table), seeds)
        grid = PlanGrid.around(seeds, _MARGIN, CELL)
        level, covered = _level_and_covered(survey, grid, 0)
        regions = _regions(level, covered)
        top = regions == np.bincount(grid.at(regions, seeds), minlength=2)[1:].argmax() + 1
        top = ndimage.binary_fill_holes(top | (covered & convex_hull(_without_spurs(top))))
        top = _without_spurs(top)
        empty = _empty_cells(scan, survey, scan_from_table, grid, top)
        return cls(scan_from_table, grid, top & level & ~covered, top, empty)

    @property
    def size(self) -> np.ndarray:
        """The top's scanned extent along x and y, in metres."""
        return np.ptp(self.grid.centres()[self.top][:, :2], axis=0)

    def edge_heading(self) -> float:
        """The angle about z of the table's straight edges, modulo a right angle.

        It is the one along which the most cells of the border line up. A border that has empty cells beside it is a
        true edge and counts for more than one where the scan merely ends.
        """
        border = self.top & ~ndimage.binary_erosion(self.top)
        weights = np.where(ndimage.binary_dilation(self.empty, iterations=2)[border], 1.0, 0.5)
        points = self.grid.centres()[border]

        def alignment(heading: float) -> float:
            offsets = apply(from_yaw(-heading), points)[:, :2]
            bins = np.rint((offsets - offsets.min(axis=0)) / (self.grid.cell / 5)).astype(int) + 20
            profiles = (np.bincount(column, weights, bins.max() + 20) for column in bins.T)
            return sum(float(np.sum(ndimage.gaussian_filter1d(profile, 3) ** 2)) for profile in profiles)

        return max(np.radians(np.arange(-45, 45, 0.5)), key=alignment)

    def outline(self, table_from_cell: np.ndarray, work_surface: Box) -> np.ndarray:
        """(N, 2) corners of the top in the cell frame, anticlockwise, widened to hold the work surface's box."""
        cell_from_table = invert(table_from_cell)
        centres = apply(cell_from_table, self.grid.centres())
        ends = np.percentile(centres[self.top], [_SPUR_PERCENT, 100 - _SPUR_PERCENT], axis=0, method="nearest")
        extent = Box.around(ends).grown(self.grid.cell / 2)
        scanned = self._squared(centres, Box.around(np.concatenate([extent.corners(), work_surface.corners()])))
        if scanned is None:
            border = apply(cell_from_table, np.pad(self.grid.outline(self.top), ((0, 0), (0, 1))))
            scanned = shapely.Polygon(border[:, :2]).simplify(self.grid.cell).buffer(0)
        pieces = shapely.get_parts((scanned | _rectangle(work_surface)).simplify(0))
        polygon = min(pieces, key=shapely.Point(work_surface.centre[:2]).distance)
        return shapely.get_coordinates(shapely.orient_polygons(polygon).exterior)[:-1]

    def _squared(self, centres: np.ndarray, extent: Box) -> shapely.Geometry | None:
        """The top as a rectangle, less square notches where desks meet; or None if it has another shape.

        What was hidden or out of view within the rectangle counts as table. `centres` are the cells' in its frame.
        """
        within = extent.grown(1e-3).contains(centres)
        shape, empty = _rectangle(extent), self.empty & within
        if empty.sum() <= _EMPTY_IN_RECTANGLE * within.sum():
            return shape
        gaps, _ = ndimage.label(ndimage.binary_opening(empty, np.ones((_NOTCH_CELLS, _NOTCH_CELLS))))
        beside_top = ndimage.binary_dilation(self.top, iterations=_NOTCH_CELLS)
        reach = _NOTCH_CELLS * self.grid.cell
        for gap in np.unique(gaps[beside_top & (gaps > 0)]):
            seen = Box.around(centres[gaps == gap]).grown(self.grid.cell / 2)
            low = np.where(seen.low < extent.low + reach, extent.low - reach, seen.low)
            high = np.where(seen.high > extent.high - reach, extent.high + reach, seen.high)
            notch = Box(low, high)
            in_notch = notch.contains(centres) & within
            if self.top[in_notch].mean() > _TOP_IN_NOTCH:
                return None
            shape -= _rectangle(notch)
            empty &= ~in_notch
        return shape if empty.sum() <= _EMPTY_IN_RECTANGLE * within.sum() else None


def find_tables(scan: ScanGeometry, ground: Ground, least_area: float) -> Iterator[ScannedTable]:
    """Each table top with at least `least_area` square metres scanned, in a frame whose x runs along an edge."""
    survey = scan.survey_in(ground.scan_from_ground)
    for height in ground.table_heights:
        points = survey.on_level(height)
        grid = PlanGrid.around(points, 0.2, CELL)
        region_of_point = grid.at(_regions(*_level_and_covered(survey, grid, height)), points)
        areas = np.bincount(region_of_point) * survey.area
        for region in np.flatnonzero(areas[1:] >= max(least_area, SMALLEST_LEVEL)) + 1:
            on_top = points[region_of_point == region]
            seeds = apply(ground.scan_from_ground, on_top)
            plane = ground.scan_from_ground @ fit_level(on_top, on_top[:, :2].mean(axis=0))
            heading = ScannedTable.at(scan, plane, seeds).edge_heading()
            yield ScannedTable.at(scan, plane @ from_yaw(heading), seeds)


def _level_and_covered(survey: Survey, grid: PlanGrid, height: float) -> tuple[np.ndarray, np.ndarray]:
    """Maps of where the scan faces up at a height, and of where something rises just above that height."""
    level = ndimage.binary_closing(grid.marked(survey.on_level(height)), iterations=2)
    above = survey.points[:, 2] - height
    return level, grid.marked(survey.points[(above > TOP_NOISE) & (above < OBJECT_HEIGHT)])


def _regions(level: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """A map that numbers the connected parts of a level from 1. What stands on a table does not divide it."""
    between_parts = covered & ndimage.binary_closing(level, iterations=6)
    return ndimage.label(level | between_parts)[0]


def _without_spurs(top: np.ndarray) -> np.ndarray:
    """A table's map without the narrow strips that chair backs and noise add to its edges."""
    solid = ndimage.binary_opening(top, np.ones((_NARROWEST_CELLS, _NARROWEST_CELLS)))
    return top & convex_hull(solid) if solid.any() else top


def _empty_cells(
    scan: ScanGeometry, survey: Survey, scan_from_table: np.ndarray, grid: PlanGrid, top: np.ndarray
) -> np.ndarray:
    """The cells that the scanner looked through, that lie in front of the table's rim, or that lie over the floor."""
    is_near = ~top & (ndimage.distance_transform_edt(~top) * grid.cell < _NEAR_TABLE)
    is_outside = ~convex_hull(top)
    saw_below = np.zeros(grid.shape, bool)
    saw_nothing = np.zeros(grid.shape, bool)
    saw_below[is_near], saw_nothing[is_near] = _looked_through(scan, scan_from_table, grid.centres()[is_near])

    heights = survey.points[:, 2]
    over_lower = ndimage.binary_closing(grid.marked(survey.points[heights < -SLAB_THICKNESS]))
    rim = survey.select((heights < -0.01) & (heights > -SLAB_THICKNESS) & (np.abs(survey.normals[:, 2]) < 0.5))
    rim = rim.select(grid.at(ndimage.binary_dilation(top), rim.points))
    before_rim = grid.marked(np.concatenate([rim.points + step * rim.normals for step in np.arange(1, 9) * CELL]))
    # A gap within the table's hull may be a dark patch that gave no depth, so only a sight through it counts there.
    empty = (
        saw_below | (is_outside & (saw_nothing | before_rim | over_lower)) if scan.views else over_lower | before_rim
    )
    return ndimage.binary_opening(empty & ~top, np.ones((2, 2)))


def _looked_through(scan: ScanGeometry, scan_from_table: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """For (N, 3) points of the table's plane: whether a view saw a lower surface there, and whether two saw nothing."""
    saw_below = np.zeros(len(points), bool)
    saw_nothing = np.zeros(len(points), int)
    for view in scan.spread_views(_VIEWS):
        table_from_camera = invert(scan_from_table) @ view.world_from_camera
        eye = table_from_camera[:3, 3]
        in_camera = apply(invert(table_from_camera), points)
        shown = np.flatnonzero(in_camera[:, 2] > 0.1)
        in_image = view.camera.project(in_camera[shown]) / (view.camera.width, view.camera.height)
        shown = shown[(np.abs(in_image - 0.5) < 0.42).all(axis=1)]
        if eye[2] <= 0 or not len(shown):
            continue
        # Each ray reaches the plane at 1 of its own lengths.
        lengths = scan.caster.distances(moved_rays(scan_from_table, rays_from(eye, points[shown] - eye)))
        saw_below[shown] |= np.isfinite(lengths) & ((lengths - 1) * eye[2] > SLAB_THICKNESS)
        saw_nothing[shown] += np.isinf(lengths) & (in_camera[shown, 2] < _SURE_RANGE)
    return saw_below, saw_nothing >= 2


def _rectangle(box: Box) -> shapely.Polygon:
    return shapely.box(*box.low[:2], *box.high[:2])
