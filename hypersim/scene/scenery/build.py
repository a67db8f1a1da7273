"""The second half of the workcell stage: the scenery of a workcell that has been placed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.mesh.build import MESH_FILE
from hypersim.render.scene import UP
from hypersim.render.srgb import LUMINANCE
from hypersim.scan.capture import Capture
from hypersim.scene.carve import without_sky
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.scenery.light import PROBE_HEIGHT, LightProbe, estimate_lighting, make_panorama
from hypersim.scene.scenery.mosaic import Photograph
from hypersim.scene.scenery.stored import Scenery
from hypersim.scene.scenery.tabletop import Tabletop
from hypersim.scene.scenery.texturing import make_tabletop, photograph_splats
from hypersim.scene.site.survey import read_surface
from hypersim.scene.workcell import Workcell, cleared_splats
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.frames import fitted_frames
from hypersim.splat.gaussians import Gaussians
from hypersim.stage import Metrics


def write_scenery(
    capture: Capture, gaussians_folder: Path, mesh_folder: Path, surface: SurfaceSettings, folder: Path
) -> Metrics:
    """Adds the table top, the light and the panorama to a workcell's folder.

    Args:
        capture: The scan's frames, if it has any.
        gaussians_folder: The scan's splats, and its frames' corrected poses.
        mesh_folder: The scan's meshes.
        surface: The work surface.
        folder: Holds the `Workcell`, and receives the `Scenery`.

    Returns:
        `exposure`, the linear light on the work surface, and `photographed`, the share of a scanned work surface that
        is drawn as it was seen and not filled in.
    """
    cell = Workcell.read(folder)
    gaussians = without_sky(read_gaussians(gaussians_folder / GAUSSIANS_FILE), cell.scan_from_cell)
    tabletop, photographed = _tabletop(cell, capture, gaussians, gaussians_folder, mesh_folder)
    point = UP * (surface.height + PROBE_HEIGHT)
    room = LightProbe.among(cleared_splats(cell, gaussians, tabletop), cell.scan_from_cell, point)
    table_color = np.median(tabletop.texture[::8, ::8], axis=(0, 1)) / 255 if tabletop else np.array(surface.color)
    whole_scan = LightProbe.among(gaussians, cell.scan_from_cell, point)
    lighting = estimate_lighting(_over_table(room, surface, table_color), whole_scan)
    Scenery(lighting, make_panorama(room), tabletop).write(folder)
    return {"exposure": float(lighting.irradiance(UP) @ LUMINANCE), "photographed": photographed}


def _tabletop(
    cell: Workcell, capture: Capture, gaussians: Gaussians, gaussians_folder: Path, mesh_folder: Path
) -> tuple[Tabletop | None, float | None]:
    """The scanned table's top, if there is one, and the share of the work surface that was photographed."""
    if cell.top is None or cell.table_outline is None:
        return None, None
    height, cell_from_scan = float(cell.top.low[2]), invert(cell.scan_from_cell)
    scanned = read_surface(mesh_folder / MESH_FILE)
    mesh = apply(cell_from_scan, np.asarray(scanned.vertices)), np.asarray(scanned.triangles)
    photographs = [
        Photograph(
            View(each.view.camera, cell_from_scan @ each.view.world_from_camera), each.balanced_color, each.depth
        )
        for each in fitted_frames(capture, gaussians_folder)
    ]
    overhead = photograph_splats(gaussians, cell.scan_from_cell, cell.table_outline, height)
    made = make_tabletop(cell.table_outline, height, cell.carved, mesh, photographs, overhead)
    if made is None:
        return None, 0.0
    tabletop, photographed = made
    return tabletop, float(photographed[tabletop.grid.coarse().under([cell.top])].mean())


def _over_table(probe: LightProbe, surface: SurfaceSettings, color: np.ndarray) -> LightProbe:
    """The probe with the work surface under it, which lights the robot from below."""
    reach = np.abs(probe.directions[:, :2]) * PROBE_HEIGHT
    is_table = (reach < np.outer(-probe.directions[:, 2], surface.size) / 2).all(axis=1)
    colors = np.where(is_table[:, None], color, probe.colors)
    return replace(probe, colors=colors, is_scanned=probe.is_scanned | is_table)
