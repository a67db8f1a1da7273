"""The workcell stage: where the robot and its work surface stand in a scan."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d as o3d

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_rpy, invert
from hypersim.mesh.build import COLLISION_FILE, MESH_FILE
from hypersim.scan.capture import Capture
from hypersim.scene.config import BoardSettings, PlacementSettings, SurfaceSettings
from hypersim.scene.room import Envelope
from hypersim.scene.site import cut
from hypersim.scene.site.board import locate_board
from hypersim.scene.site.clearing import things_in_the_way
from hypersim.scene.site.ground import Ground, find_ground
from hypersim.scene.site.plan import PLAN_FILE, PlanView
from hypersim.scene.site.rays import MeshCaster, background_rays
from hypersim.scene.site.search import search
from hypersim.scene.site.site import ScanGeometry, Site
from hypersim.scene.site.space import FLOOR_NOISE, ScanHeights, WorkcellSpace, flattened
from hypersim.scene.site.stated import check_pose, pose_text
from hypersim.scene.site.survey import areas_and_normals, read_surface, without_specks
from hypersim.scene.workcell import Workcell
from hypersim.stage import Metrics

logger = logging.getLogger(__name__)

_WORTH_TELLING = 0.01
"""Square metres. Less than this that is carved away is noise."""
_ASTRAY = 5.0
"""A refused pose that is farther from the scan than this many metres is left out of the plan view."""


def place_workcell(
    mesh_folder: Path,
    capture: Capture,
    envelope: Envelope,
    surface: SurfaceSettings,
    settings: PlacementSettings,
    out: Path,
) -> Metrics:
    """Stands a robot and its work surface in a scan.

    Args:
        mesh_folder: The scan's meshes, as the mesh stage writes them.
        capture: The scan's frames and its up, where it has them.
        envelope: The space that the robot needs, and its cameras.
        surface: The work surface.
        settings: What the study says of this scan's placement.
        out: The folder for the `Workcell` and its plan view.

    Raises:
        InputError: If the settings ask for what the scan cannot give. The plan view is written even then.
    """
    mesh = read_surface(mesh_folder / MESH_FILE)
    collision_mesh = read_surface(mesh_folder / COLLISION_FILE)
    vertices = np.asarray(collision_mesh.vertices)
    faces = without_specks(vertices, np.asarray(collision_mesh.triangles))
    scan = ScanGeometry.of_mesh(vertices, faces, capture)
    space = WorkcellSpace(envelope, surface, settings.clearance)
    ground = find_ground(scan, capture.up if settings.up is None else np.array(settings.up, float))
    plan = PlanView(mesh, scan, space)

    site = None
    try:
        if settings.base or settings.board:
            site = _stated_site(mesh, capture, space, settings)
            checked = check_pose(site.scan_from_cell, scan, space, settings)
            site = replace(checked, residual=max(site.residual or 0, checked.residual or 0))
        else:
            site = search(scan, ground, space, settings.surface)
        workcell, metrics = _clear_site(site, scan, vertices[faces], space, settings)
    except InputError as error:
        shown = site if site and _is_near(site, scan) else None
        plan.save(
            out / PLAN_FILE, ground.scan_from_ground, shown, [], f"Refused: {error}. {_levels_text(ground, scan)}"
        )
        raise InputError(f"{error}. The plan view is {out / PLAN_FILE}") from None

    workcell.write(out)
    base = pose_text(scan.files_from_scan @ site.scan_from_cell @ envelope.cell_from_base)
    caption = f"{metrics['note']} The robot's base is at {base} in the scan."
    plan.save(out / PLAN_FILE, site.scan_from_cell, site, workcell.cleared, caption)
    logger.info("  %s", metrics["note"])
    return metrics


def _stated_site(
    mesh: o3d.geometry.TriangleMesh, capture: Capture, space: WorkcellSpace, settings: PlacementSettings
) -> Site:
    """The pose as the study states it, not yet checked against the scan."""
    base_from_cell = invert(space.envelope.cell_from_base)
    if settings.board:
        scan_from_base, residual = _base_by_board(mesh, capture, settings.board, settings.max_residual)
        return Site(scan_from_base @ base_from_cell, ScanHeights(), residual=residual)
    assert settings.base
    scan_from_base = from_rpy(settings.base.rpy, settings.base.xyz - capture.origin)
    return Site(scan_from_base @ base_from_cell, ScanHeights())


def _base_by_board(
    mesh: o3d.geometry.TriangleMesh, capture: Capture, board: BoardSettings, max_residual: float
) -> tuple[np.ndarray, float]:
    """`scan_from_base`, and the RMS error of the board's corners in metres."""
    if not capture.frames:
        raise InputError("`placement.board` needs photographs, and this scan has none; use `placement.base`")
    caster = MeshCaster(np.asarray(mesh.vertices), np.asarray(mesh.triangles))
    scan_from_board, residual = locate_board(capture.frames, caster, board)
    if residual > max_residual:
        raise InputError(
            f"the photographs disagree on where the board is by {residual * 1000:.0f} mm (`placement.max_residual`). "
            "It may have moved during the scan, or there may be two"
        )
    return scan_from_board @ invert(from_rpy(board.pose.rpy, board.pose.xyz)), residual


def _clear_site(
    site: Site, scan: ScanGeometry, triangles: np.ndarray, space: WorkcellSpace, settings: PlacementSettings
) -> tuple[Workcell, Metrics]:
    """Clears the scan's (F, 3, 3) triangles out of the way of a workcell at a site, and measures what is left."""
    is_registered = site.residual is not None
    is_on_scanned_table = site.table_outline is not None
    needed = space.carved(site.heights)
    cleared = things_in_the_way(scan.survey_in(site.scan_from_cell), needed, site.heights)
    carved = [*needed, *cleared, *(Box(np.array(box.low), np.array(box.high)) for box in settings.carve)]
    triangles = apply(invert(site.scan_from_cell), triangles)
    remaining = cut.outside(triangles, carved)
    carved_area = max(float(areas_and_normals(triangles)[0].sum() - areas_and_normals(remaining)[0].sum()), 0)
    coverage = MeshCaster(*cut.indexed(remaining)).coverage(background_rays(space, [])) if len(remaining) else 0.0
    if not is_registered and coverage < settings.min_coverage:
        raise InputError(f"only {coverage:.0%} of the cameras' background was scanned (`placement.min_coverage`)")

    on_floor = [box for box in cleared if box.low[2] < site.heights.floor + 2 * FLOOR_NOISE]
    hid_floor = [*space.standing(), *on_floor] if is_registered else on_floor
    vertices, faces = cut.obstacles(remaining, space, site.heights, carved)
    workcell = Workcell(
        scan_from_cell=site.scan_from_cell,
        carved=carved,
        top=space.over_surface(space.surface.height, space.surface.height) if is_on_scanned_table else None,
        floor=[flattened(box, site.heights.floor) for box in hid_floor],
        vertices=vertices,
        faces=faces,
        registered=is_registered,
        table_outline=site.table_outline,
        cleared=cleared,
    )
    return workcell, {
        "method": "base" if settings.base else "board" if settings.board else "search",
        "surface": "scanned" if is_on_scanned_table else "own",
        "coverage": coverage,
        "residual_mm": None if site.residual is None else site.residual * 1000,
        "cleared": len(cleared),
        "carved_m2": carved_area,
        "obstacle_faces": len(faces),
        "note": _note(site, cleared, carved_area),
    }


def _note(site: Site, cleared: Sequence[Box], carved_area: float) -> str:
    """What was decided and what was cleared, for the user to read."""
    if carved_area < _WORTH_TELLING:
        return site.note
    whole = f" Things cleared whole: {len(cleared)}." if cleared else ""
    return f"{site.note} {carved_area:.2f} m² of the scan was in the way and is cleared.{whole}"


def _is_near(site: Site, scan: ScanGeometry) -> bool:
    return bool(np.linalg.norm(scan.survey.points - site.scan_from_cell[:3, 3], axis=1).min() < _ASTRAY)


def _levels_text(ground: Ground, scan: ScanGeometry) -> str:
    """Where the scan's floor and table tops are, measured along its up from its origin."""
    offset = (ground.scan_from_ground[:3, 3] + scan.origin) @ ground.scan_from_ground[:3, 2]
    tops = ", ".join(f"{offset + z:.3f}" for z in ground.table_heights) or "none"
    floor = f"{offset:.3f}" if ground.has_floor else "none"
    return f"Heights above the scan's origin, in metres: floor {floor}; level surfaces {tops}."
