"""Searches a scan for a free pose that it covers well from the robot's cameras.

The scan becomes plan-view maps of what supports and what obstructs. For each heading, sliding the workcell's boxes
over the maps gives every free position at once. A spread of those is then ranked by casting the cameras' rays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.scene.config import PlacementSettings
from hypersim.scene.site.footprint import CLUTTER, TOP_NOISE, Caster, Footprint, Site
from hypersim.scene.site.ground import Ground
from hypersim.scene.site.survey import fit_level

_CELL, _MOST_CELLS = 0.025, 1200
_HEADINGS = np.radians(np.arange(0, 360, 15))
_SPREAD, _MOST_CANDIDATES = 0.25, 2000
_FLOOR_SEEN, _TOP_SEEN = 0.6, 0.93
"""The least share of the floor under the workcell, and of the top under the work surface, that was scanned."""
_STRAYS = 8
"""A table's edge is reconstructed raggedly, so this many cells may be in the way there. They are carved."""
_HEIGHT_SLACK = 0.03
"""How far a scanned table's height may be from the study's."""


class _NoFit(Exception):
    """One way of standing does not fit; the message says why."""


@dataclass(frozen=True, eq=False)
class _Grid:
    """Square cells over the ground's x (columns) and y (rows)."""

    origin: np.ndarray
    cell: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, points: np.ndarray, margin: float) -> "_Grid":
        low, high = np.percentile(points[:, :2], [0.1, 99.9], axis=0) + np.array([[-margin], [margin]])
        cell = max(_CELL, (high - low).max() / _MOST_CELLS)
        columns, rows = np.ceil((high - low) / cell).astype(int).tolist()
        return cls(low, cell, (rows, columns))

    def indices(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns; points beyond the grid land on its border."""
        columns, rows = np.rint((points[:, :2] - self.origin) / self.cell).astype(int).T
        return rows.clip(0, self.shape[0] - 1), columns.clip(0, self.shape[1] - 1)

    def marked(self, points: np.ndarray) -> np.ndarray:
        marks = np.zeros(self.shape, bool)
        marks[self.indices(points)] = True
        return marks

    def under(self, marks: np.ndarray, boxes: Sequence[Box], heading: float) -> tuple[np.ndarray, int]:
        """For a workcell at each cell, how many marks its boxes cover; and how many cells they cover."""
        outlines = [apply(from_yaw(heading), box.corners()[[0, 2, 6, 4]])[:, :2] / self.cell for box in boxes]
        reach = int(np.abs(outlines).max()) + 2
        kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
        for outline in outlines:
            cv2.fillConvexPoly(kernel, np.rint((outline + reach) * 16).astype(np.int32), 1, shift=4)
        counts = cv2.filter2D(marks.astype(np.float32), -1, kernel, borderType=cv2.BORDER_CONSTANT)
        return np.rint(counts), int(kernel.sum())


def search(
    ground: Ground, caster: Caster, views: Sequence[View], needs: Footprint, settings: PlacementSettings
) -> Site:
    """The best pose with our own table or, failing that, at a scanned one."""
    reasons = []
    for has_table in {"auto": (False, True), "own": (False,), "scanned": (True,)}[settings.surface]:
        try:
            poses = _at_tables(ground, needs) if has_table else _on_floor(ground, needs)
            return _best(poses, has_table, ground, caster, views, needs, settings.min_coverage)
        except _NoFit as no_fit:
            reasons.append(f"\n  {'at a scanned table' if has_table else 'with its own table'}: {no_fit}")
    advice = "Scan more of the room, reduce `surface.size`, or state the pose with `placement.base` or `.board`."
    raise InputError(f"the workcell fits nowhere in the scan.{''.join(reasons)}\n{advice}")


def _on_floor(ground: Ground, needs: Footprint) -> list[tuple[np.ndarray, float]]:
    if not ground.has_floor:
        raise _NoFit("no floor was scanned; the lowest level is small and close to the cameras, like a table")
    return list(_free_poses(ground, needs, 0.0, has_table=False))


def _at_tables(ground: Ground, needs: Footprint) -> list[tuple[np.ndarray, float]]:
    (depth, width), height = needs.surface.size, needs.surface.height
    tops = [z for z, area in ground.tops.items() if area >= depth * width / 3]
    if not tops:
        raise _NoFit(f"no table top near the work surface's {depth:.2f} × {width:.2f} m was scanned")
    matching = [z for z in tops if not ground.has_floor or abs(z - height) <= _HEIGHT_SLACK]
    if not matching:
        found = ", ".join(f"{z:.2f}" for z in tops)
        raise _NoFit(f"the scan's table tops are {found} m high, and `surface.height` is {height:.2f}")
    poses: list[tuple[np.ndarray, float]] = []
    for z in sorted(matching, key=ground.tops.__getitem__):
        try:
            poses += _free_poses(ground, needs, z, has_table=True)
        except _NoFit as no_fit:
            largest = no_fit
    if not poses:
        raise largest
    return poses


def _free_poses(ground: Ground, needs: Footprint, level: float, has_table: bool) -> Iterator[tuple[np.ndarray, float]]:
    """`ground_from_cell` of free poses on a level, about `_SPREAD` apart, each with a merit of at most 1."""
    space, base = needs.space(has_table), level - needs.surface.height * has_table
    points, top = ground.survey.points - (0, 0, base), needs.over_surface(0, 1)
    grid = _Grid.around(on_level := ground.survey.on_level(level), 1.5 * np.abs([b.corners() for b in space]).max())
    support = ndimage.binary_closing(grid.marked(on_level), iterations=2)
    clutter = np.zeros(len(points), bool)
    if has_table:
        low = (points[:, 2] > needs.surface.height + TOP_NOISE) & (points[:, 2] < needs.surface.height + CLUTTER)
        support = _with_shadows(support, grid.marked(points[low]))
        clutter = low & ndimage.binary_dilation(support, iterations=3)[grid.indices(points)]
    obstacles = [grid.marked(points[(points[:, 2] > b.low[2]) & (points[:, 2] < b.high[2]) & ~clutter]) for b in space]
    feet, least, strays = ([top], _TOP_SEEN, _STRAYS) if has_table else ([top, *needs.standing()], _FLOOR_SEEN, 0)
    cleared = grid.marked(points[clutter])
    most_seen, least_blocked = 0.0, np.inf
    for heading in _HEADINGS:
        seen = np.divide(*grid.under(support, feet, heading))
        most_seen = max(most_seen, seen.max())
        if seen.max() < least:
            continue
        blocked = sum(grid.under(marks, [box], heading)[0] for marks, box in zip(obstacles, space, strict=True))
        least_blocked = min(least_blocked, np.min(blocked, where=seen >= least, initial=np.inf))
        free = (seen >= least) & (blocked <= strays)
        merit = (seen + np.minimum(ndimage.distance_transform_edt(free) * grid.cell / _SPREAD, 1)) / 2
        if has_table:
            merit -= 4 * np.divide(*grid.under(cleared, feet, heading)) + blocked / strays
        for row, column in _spread(merit, free, round(_SPREAD / grid.cell)):
            position = (*(grid.origin + np.multiply((column, row), grid.cell)), base)
            yield from_yaw(heading, position), float(merit[row, column])
    x, y, _ = Box.around(np.concatenate([box.corners() for box in (feet if most_seen < least else space)])).size
    if most_seen < least:
        what = "table top" if has_table else "floor"
        raise _NoFit(f"of the {x:.2f} × {y:.2f} m of {what} that it needs, at best {most_seen:.0%} was scanned")
    if least_blocked > strays:
        raise _NoFit(f"it needs {x:.2f} × {y:.2f} m, and something is in the way wherever it could stand")


def _with_shadows(top: np.ndarray, things: np.ndarray) -> np.ndarray:
    """A table top with the holes that are left where things stand on it."""
    return ndimage.binary_fill_holes(top | (things & ndimage.binary_dilation(top, iterations=2)))


def _spread(merit: np.ndarray, free: np.ndarray, block: int) -> np.ndarray:
    """The rows and columns of the best free cell in each square block."""
    cells = np.argwhere(free)[np.argsort(-merit[free], kind="stable")]
    return cells[np.unique(cells // max(block, 1) @ (free.shape[1], 1), return_index=True)[1]]


def _best(
    poses: list[tuple[np.ndarray, float]],
    has_table: bool,
    ground: Ground,
    caster: Caster,
    views: Sequence[View],
    needs: Footprint,
    min_coverage: float,
) -> Site:
    """Coverage decides; free space, and looking where the scanner looked, part poses that it cannot."""
    poses = sorted(poses, key=lambda pose: -pose[1])[:_MOST_CANDIDATES]
    rays = needs.background_rays(has_table)
    scanner = np.array([view.world_from_camera for view in views]).reshape(-1, 4, 4)
    frames = [ground.scan_from_ground @ pose for pose, _ in poses]
    coverage = np.array([caster.coverage(rays, frame) for frame in frames])
    if coverage.max() < min_coverage:
        raise _NoFit(f"at best {coverage.max():.0%} of its cameras' background was scanned (`placement.min_coverage`)")
    familiar = [_familiarity(scanner, frame, needs.envelope.views) for frame in frames]
    scores = coverage + 0.1 * np.array([merit for _, merit in poses]) + 0.2 * np.array(familiar)
    ground_from_cell = poses[np.where(coverage >= min_coverage, scores, -np.inf).argmax()][0]

    height = needs.surface.height * has_table
    level = ground.survey.moved(invert(ground_from_cell)).on_level(height)
    near = level[needs.over_surface(0, height).grown(0.03 if has_table else 0.7).contains(level)]
    settled = fit_level(near, np.zeros(2)) @ from_yaw(0, (0, 0, -height))
    if not has_table:
        settled = from_yaw(0, settled[:3, 3])
    return Site(ground.scan_from_ground @ ground_from_cell @ settled, has_table)


def _familiarity(scanner: np.ndarray, scan_from_cell: np.ndarray, views: Sequence[View]) -> float:
    """From 0 to 1: how near the first camera is to a view of the scanner's, where splats look their best."""
    if not len(scanner) or not views:
        return 0.0
    camera = scan_from_cell @ views[0].world_from_camera
    distances = np.linalg.norm(scanner[:, :3, 3] - camera[:3, 3], axis=1)
    return float((np.exp(-distances) * (scanner[:, :3, 2] @ camera[:3, 2]).clip(0)).max())
