"""Searches a scan for the workcell's pose: at a scanned table if one will do, and otherwise with HyperSim's own.

A searched pose is only a background. The scan is moved to the workcell, which never changes, so the datasets that are
made with and without the scan stay paired.
"""

from collections.abc import Sequence

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.scene.site import candidates
from hypersim.scene.site.candidates import LEAST_BARE, Candidate, NoFit
from hypersim.scene.site.ground import Ground
from hypersim.scene.site.rays import background_rays, moved_rays
from hypersim.scene.site.site import ScanGeometry, Site
from hypersim.scene.site.space import ScanHeights, WorkcellSpace
from hypersim.scene.site.survey import fit_level
from hypersim.scene.site.tables import ScannedTable, find_tables

_MOST_CANDIDATES, _BATCH = 4000, 250
_VIEWS = 16
_NEARNESS_MERIT = 0.4
"""What a work surface gains for lying close to the scanner's path, where the photographs are sharpest."""
_OWN_TOP_RISE = 0.02
"""In a scan without a floor, the own table's top lies this many metres above the scanned level, like a board on it."""
_FITTED_AROUND = 0.1
"""The table's plane is fitted under the work surface and this many metres around it."""


def search(scan: ScanGeometry, ground: Ground, space: WorkcellSpace, surface: str) -> Site:
    """The best pose for a workcell. `surface` is the setting `placement.surface`.

    Raises:
        InputError: Only if `surface` is `scanned` and no table of the scan can hold the work surface.
    """
    if surface == "own":
        return _with_own_table(scan, ground, space, "HyperSim's own table stands in the scan.")
    try:
        return _at_best_table(scan, ground, space)
    except NoFit as no_fit:
        if surface == "scanned":
            raise InputError(f"{no_fit} Reduce `surface.size`, or leave `placement.surface` out") from None
        return _with_own_table(scan, ground, space, f"{no_fit} HyperSim's own table stands in the scan instead.")


def _at_best_table(scan: ScanGeometry, ground: Ground, space: WorkcellSpace) -> Site:
    depth, width = space.surface.size
    rated, refusals = [], []
    for table in find_tables(scan, ground, LEAST_BARE * depth * width):
        table_height = float((invert(ground.scan_from_ground) @ table.scan_from_table)[2, 3])
        floor = space.surface.height - table_height if ground.has_floor else 0
        heights = ScanHeights(floor, space.surface.height)
        try:
            poses = candidates.at_table(table, scan.survey_in(table.scan_from_table), space, heights)
        except NoFit as no_fit:
            refusals.append(
                (table.top.sum(), f"The largest, of {table.size[0]:.2f} × {table.size[1]:.2f} m, {no_fit}.")
            )
        else:
            rated.append((*_best(poses, table.scan_from_table, scan, space, heights), table, heights))
    if not rated:
        reason = f" {max(refusals)[1]}" if refusals else ""
        raise NoFit(f"No scanned table can hold the {depth:.2f} × {width:.2f} m work surface.{reason}")
    _, table_from_cell, table, heights = max(rated, key=lambda entry: entry[0])
    note = "The work surface is on a scanned table."
    if ground.has_floor and abs(heights.floor) >= 0.005:
        direction = "raised" if heights.floor > 0 else "lowered"
        note += f" That table is {space.surface.height - heights.floor:.2f} m high, so the scan is {direction}"
        note += f" by {abs(heights.floor) * 100:.0f} cm."
    outline = table.outline(table_from_cell, space.over_surface(space.surface.height, space.surface.height))
    return Site(_settled(scan, table, table_from_cell, space), heights, outline, note=note)


def _settled(scan: ScanGeometry, table: ScannedTable, table_from_cell: np.ndarray, space: WorkcellSpace) -> np.ndarray:
    """`scan_from_cell`, with the work surface on the plane of the bare table under it. A scanned table may be bent."""
    height = space.surface.height
    points = scan.survey_in(table.scan_from_table).on_level(0)
    points = apply(invert(table_from_cell), points[table.grid.at(table.bare, points)])
    near = points[space.over_surface(0, height).grown(_FITTED_AROUND).contains(points)]
    return table.scan_from_table @ table_from_cell @ fit_level(near, np.zeros(2)) @ from_yaw(0, (0, 0, -height))


def _with_own_table(scan: ScanGeometry, ground: Ground, space: WorkcellSpace, note: str) -> Site:
    """The own table stands on the scan's floor. A scan that has none is lifted to the table's top."""
    frame, heights = ground.scan_from_ground, ScanHeights()
    if not ground.has_floor:
        level = space.surface.height - _OWN_TOP_RISE
        frame, heights = frame @ from_yaw(0, (0, 0, -level)), ScanHeights(table=level)
    poses = candidates.with_own_table(scan.survey_in(frame), space, heights)
    scan_from_cell = frame @ _best(poses, frame, scan, space, heights)[1]
    if ground.has_floor:
        floor = scan.survey_in(scan_from_cell).on_level(0)
        floor = floor[np.linalg.norm(floor[:, :2], axis=1) < 1]
        scan_from_cell = scan_from_cell @ from_yaw(0, (0, 0, np.median(floor[:, 2]) if len(floor) else 0))
    return Site(scan_from_cell, heights, note=note)


def _best(
    poses: Sequence[Candidate],
    scan_from_maps: np.ndarray,
    scan: ScanGeometry,
    space: WorkcellSpace,
    heights: ScanHeights,
) -> tuple[float, np.ndarray]:
    """The highest score among the candidates, and its pose. The score adds to the merit what the cameras would see."""
    eyes = np.array([view.world_from_camera[:3, 3] for view in scan.spread_views(_VIEWS)]).reshape(-1, 3)
    frames = scan_from_maps @ np.array([candidate.pose for candidate in poses])
    centres = frames[:, :3, 3] + space.surface.height * frames[:, :3, 2]
    to_scanner = np.linalg.norm(centres[:, None] - eyes, axis=2).min(axis=1, initial=np.inf)
    scores = np.array([candidate.merit for candidate in poses]) + _NEARNESS_MERIT * np.exp(-to_scanner)

    shortlist = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    rays = background_rays(space, space.carved(heights))
    for batch in np.array_split(shortlist, len(shortlist) // _BATCH + 1) if len(rays) else ():
        scores[batch] += _background_quality(scan, moved_rays(frames[batch], rays), eyes)
    best = shortlist[scores[shortlist].argmax()]
    return float(scores[best]), poses[best].pose


def _background_quality(scan: ScanGeometry, rays: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each pose's (poses, N, 6) rays: the share that meet the scan, from the side that was scanned.

    Splats look best from where they were photographed, so a ray counts half if it is at right angles to every sight of
    that point from the scanner's (M, 3) `eyes`.
    """
    distances = scan.caster.distances(rays)
    hits = np.isfinite(distances)
    quality = hits.astype(float)
    if len(eyes):
        origins, directions = rays[hits][:, :3], rays[hits][:, 3:]
        sights = (origins + distances[hits, None] * directions)[:, None] - eyes
        cosines = np.einsum("nmc,nc->nm", sights, directions) / np.linalg.norm(sights, axis=2)
        quality[hits] = (1 + cosines.max(axis=1).clip(0)) / 2
    return quality.mean(axis=1)
