"""The stage that turns Gaussians into a mesh."""

from pathlib import Path

import cv2
import numpy as np
import open3d as o3d

from hypersim.errors import HyperSimError, InputError
from hypersim.geometry.camera import View
from hypersim.mesh.agreement import MeshQueries
from hypersim.mesh.config import MeshSettings
from hypersim.mesh.fusion import SurfaceRender, fuse
from hypersim.mesh.tidying import decimate, in_fixed_order, without_specks
from hypersim.mesh.viewpoints import find_views, without_sky
from hypersim.scan.capture import Capture, Frame
from hypersim.splat.fit.targets import shrunk, spread_out
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.render import render_surfaces, render_views
from hypersim.stage import Metrics, track

MESH_FILE, COLLISION_FILE = "mesh.ply", "collision.ply"

_GAP = 0.03
"""Gaps in the sensor's depth up to this share of the image's width are meshed. Wider ones hold only guesses."""


def build_mesh(gaussians: Gaussians, capture: Capture, settings: MeshSettings, out: Path) -> Metrics:
    """Fuses renders of the Gaussians into `mesh.ply` and the lighter `collision.ply`, both in the scan's frame.

    A capture that is itself a mesh keeps that mesh.
    """
    if capture.mesh_path:
        mesh, voxel = _read_given_mesh(capture.mesh_path), 0.0
        views = [frame.view for frame in capture.frames]
    else:
        renders = _surface_renders(gaussians, capture, settings)
        mesh, voxel = _fused_mesh(renders, settings)
        views = [each.view for each in renders]
    collision = decimate(mesh, voxel, settings.collision_faces)
    out.mkdir(parents=True, exist_ok=True)
    _write(out / MESH_FILE, mesh)
    _write(out / COLLISION_FILE, collision)

    surface = MeshQueries(mesh)
    shown = views[:: len(views) // 4 + 1]
    surface.save_picture(out / "mesh.png", shown, [render.picture() for render in render_views(gaussians, shown)])
    sensor_mm, coverage = surface.against_sensor(capture.frames)
    return {
        "faces": len(mesh.triangle.indices),
        "collision_faces": len(collision.triangle.indices),
        "voxel_mm": round(1000 * voxel, 2) if voxel else None,
        "splat_to_mesh_mm": surface.splat_distance_mm(gaussians),
        "mesh_to_sensor_mm": sensor_mm,
        "sensor_coverage": coverage,
        "mesh_to_collision_mm": MeshQueries(collision).distance_mm(mesh.vertex.positions.numpy()),
    }


def _fused_mesh(renders: list[SurfaceRender], settings: MeshSettings) -> tuple[o3d.t.geometry.TriangleMesh, float]:
    if not any(each.depth[::4, ::4].any() for each in renders):
        raise InputError("the splats show no opaque surface from any camera, so they have no mesh")
    mesh, voxel = fuse(renders, settings)
    if "indices" not in mesh.triangle or not len(mesh.triangle.indices):
        raise InputError("the splats' surfaces are too small or too scattered to give a mesh")
    return without_specks(in_fixed_order(mesh)), voxel


def _read_given_mesh(path: Path) -> o3d.t.geometry.TriangleMesh:
    given = o3d.io.read_triangle_mesh(path)
    return o3d.t.geometry.TriangleMesh.from_legacy(given, triangle_dtype=o3d.core.int32)


def _surface_renders(gaussians: Gaussians, capture: Capture, settings: MeshSettings) -> list[SurfaceRender]:
    frames = spread_out(capture.frames, settings.max_views)
    views = [View(shrunk(frame.view.camera, settings.image_size), frame.view.world_from_camera) for frame in frames]
    if not frames:
        gaussians = without_sky(gaussians)
        views = find_views(gaussians, capture.up, settings)
    drawn = track(render_surfaces(gaussians, views), "Rendering the splats", len(views))
    return [
        SurfaceRender.of(view, render, _near_measurements(frames[index], view) if frames else True)
        for index, (view, render) in enumerate(zip(views, drawn, strict=True))
    ]


def _near_measurements(frame: Frame, view: View) -> np.ndarray:
    """Where the sensor held the Gaussians to a surface. Its depth itself is not fused."""
    size = view.camera.width, view.camera.height
    measured = (cv2.resize(np.sign(frame.depth()), size, interpolation=cv2.INTER_AREA) > 0).astype(np.uint8)
    return cv2.dilate(measured, np.ones((round(_GAP * size[0]) | 1,) * 2, np.uint8)) > 0


def _write(path: Path, mesh: o3d.t.geometry.TriangleMesh) -> None:
    if not o3d.t.io.write_triangle_mesh(path, mesh):
        raise HyperSimError(f"{path}: the mesh could not be written")
