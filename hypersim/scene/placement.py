"""The workcell stage: where the robot and its work surface stand in a scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d as o3d

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_rpy, invert
from hypersim.mesh.build import COLLISION_FILE, MESH_FILE
from hypersim.render.sheet import save_png
from hypersim.scan.capture import Capture
from hypersim.scene.config import PlacementSettings, SurfaceSettings
from hypersim.scene.room import Envelope
from hypersim.scene.site import cut
from hypersim.scene.site.board import locate_board
from hypersim.scene.site.footprint import Caster, Footprint, Site
from hypersim.scene.site.ground import find_ground
from hypersim.scene.site.plan import plan_view
from hypersim.scene.site.search import search
from hypersim.scene.site.stated import check_pose
from hypersim.scene.site.survey import Survey, areas_and_normals, read_surface, without_specks
from hypersim.scene.workcell import Workcell
from hypersim.stage import Metrics


def place_workcell(
    mesh_folder: Path,
    capture: Capture,
    envelope: Envelope,
    surface: SurfaceSettings,
    settings: PlacementSettings,
    out: Path,
) -> Metrics:
    """Writes the pose, what to carve, the obstacles around the cell, and `plan.png`."""
    fine, light = read_surface(mesh_folder / MESH_FILE), read_surface(mesh_folder / COLLISION_FILE)
    vertices = np.asarray(light.vertices)
    faces = without_specks(vertices, np.asarray(light.triangles))
    needs, views = Footprint(envelope, surface, settings.clearance), [frame.view for frame in capture.frames]
    survey = Survey.of_mesh(vertices, faces)
    if settings.base:
        site = check_pose(from_rpy(settings.base.rpy, settings.base.xyz), survey, needs, settings)
    elif settings.board:
        site = _at_board(fine, capture, survey, needs, settings)
    else:
        ground = find_ground(survey, views, capture.up if settings.up is None else np.array(settings.up, float))
        site = search(ground, Caster(vertices, faces), views, needs, settings)

    carved = [*needs.space(site.has_table), *(Box(np.array(box.low), np.array(box.high)) for box in settings.carve)]
    triangles = apply(invert(site.scan_from_cell), vertices)[faces]
    left = cut.outside(triangles, carved)
    near = cut.obstacles(left, needs, site.has_table, carved)
    top = needs.over_surface(surface.height, surface.height)
    floor = [Box(box.low * (1, 1, 0), box.high * (1, 1, 0)) for box in needs.standing() if site.residual is not None]
    outline = top.corners()[[0, 4, 6, 2], :2] if site.has_table else None
    registered = site.residual is not None
    Workcell(site.scan_from_cell, carved, top if site.has_table else None, floor, *near, registered, outline).write(out)
    save_png(out / "plan.png", plan_view(fine, views, needs, site))
    return {
        "method": "base" if settings.base else "board" if settings.board else "search",
        "surface": "scanned" if site.has_table else "own",
        "coverage": Caster(*cut.indexed(left)).coverage(needs.background_rays(site.has_table), np.eye(4)),
        "residual_mm": None if site.residual is None else site.residual * 1000,
        "carved_m2": max(float(areas_and_normals(triangles)[0].sum() - areas_and_normals(left)[0].sum()), 0),
        "obstacle_faces": len(near[1]),
    }


def _at_board(
    mesh: o3d.geometry.TriangleMesh, capture: Capture, survey: Survey, needs: Footprint, settings: PlacementSettings
) -> Site:
    """The residual is the greater of the board's own and that of the pose it gives."""
    assert settings.board
    if not capture.frames:
        raise InputError("`placement.board` needs photographs, and this scan is only splats; use `placement.base`")
    caster = Caster(np.asarray(mesh.vertices), np.asarray(mesh.triangles))
    scan_from_board, residual = locate_board(capture.frames, caster, settings.board)
    if residual > settings.max_residual:
        raise InputError(
            f"the photographs disagree on where the board is by {residual * 1000:.0f} mm (`placement.max_residual`). "
            "It may have moved during the scan, or there may be two"
        )
    base_from_board = from_rpy(settings.board.pose.rpy, settings.board.pose.xyz)
    site = check_pose(scan_from_board @ invert(base_from_board), survey, needs, settings)
    return replace(site, residual=max(residual, site.residual or 0))
