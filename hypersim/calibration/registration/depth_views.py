"""A scan and a robot as small depth images, and the oriented points that such images hold."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hypersim.calibration.drawing import NO_FACE, draw_faces
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import shrunk_camera
from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert, look_at
from hypersim.mesh.config import MeshSettings
from hypersim.mesh.viewpoints import find_views, without_sky
from hypersim.scan.capture import Capture, Frame
from hypersim.scene.site.survey import Survey
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.fit.filling import sphere_points
from hypersim.splat.render import render_surfaces

SIDE = 320
OPAQUE = 0.5
STEEPEST = 4.0
"""A surface whose depth changes by more than this many pixels' widths from one pixel to the next is an edge."""
_INNER = np.s_[1:-1:2, 1:-1:2]
"""Every other pixel, but none on the border, where there is no slope."""
ORBIT_VIEWS = 20
ORBIT_CAMERA = Camera.from_fov(200, 200, 0.55)
ORBIT_DISTANCE = 2.0
"""Times the diagonal of the robot's box. From there the box fits in `ORBIT_CAMERA`."""


@dataclass(frozen=True, eq=False)
class DepthView:
    """One image of a scan."""

    view: View
    depth: np.ndarray
    """(H, W) metres along z; zero where nothing was measured."""
    color: Callable[[], np.ndarray]
    """RGB with the same field of view, at any size."""

    @classmethod
    def of(cls, frame: Frame) -> "DepthView":
        camera = shrunk_camera(frame.view.camera, SIDE)
        depth = cv2.resize(frame.depth(), (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(View(camera, frame.view.world_from_camera), depth, frame.color)


def views_of_splats(capture: Capture, gaussians_folder: Path) -> list[DepthView]:
    """Renders of splats that came without frames, from the places that their mesh is fused from."""
    gaussians = without_sky(read_gaussians(gaussians_folder / GAUSSIANS_FILE))
    views = find_views(gaussians, capture.up, MeshSettings())
    return [
        DepthView(view, render.depth * (render.alpha > OPAQUE), functools.partial(np.asarray, render.picture()))
        for view, render in zip(views, render_surfaces(gaussians, views), strict=True)
    ]


@dataclass(frozen=True, eq=False)
class PosedRobot:
    """Some of a robot's faces in one posture, in the frame of its base."""

    shape: RobotShape
    faces: np.ndarray
    base_from_links: np.ndarray
    """(links, 4, 4)."""

    def draw(self, view: View, scan_from_base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(H, W) images of the nearest face and of its depth, which is zero where there is none."""
        camera_from_links = invert(view.world_from_camera) @ scan_from_base @ self.base_from_links
        nearest, depth = draw_faces(self.shape, self.faces, camera_from_links, view.camera)
        return nearest, np.where(nearest == NO_FACE, np.float32(0), depth)

    def normals(self, faces: np.ndarray) -> np.ndarray:
        """(N, 3) for the indices of N faces."""
        rotations = self.base_from_links[self.shape.links[faces], :3, :3]
        return np.einsum("fij,fj->fi", rotations, self.shape.normals[faces])

    @functools.cached_property
    def box(self) -> Box:
        poses = self.base_from_links[self.shape.links[self.faces]]
        corners = np.einsum("fij,fcj->fci", poses[:, :3, :3], self.shape.triangles[self.faces]) + poses[:, None, :3, 3]
        return Box.around(corners.reshape(-1, 3))

    def outer_surface(self, spacing: float) -> Survey:
        """What can be seen of the robot from outside. Its meshes also hold faces that lie within its joints."""
        distance = ORBIT_DISTANCE * np.linalg.norm(self.box.size)
        points, normals = [], []
        for direction in sphere_points(ORBIT_VIEWS):
            view = View(ORBIT_CAMERA, look_at(self.box.centre + distance * direction, self.box.centre))
            nearest, depth = self.draw(view, np.eye(4))
            points.append(points_of(view, depth))
            normals.append(self.normals(nearest[depth > 0]))
        return averaged(np.concatenate(points), np.concatenate(normals), spacing)


def points_of(view: View, depth: np.ndarray) -> np.ndarray:
    """(N, 3) in the scan's frame: the pixels that have a depth, row by row."""
    return apply(view.world_from_camera, (view.camera.rays() * depth[..., None])[depth > 0])


def scanned_surface(views: Sequence[DepthView], spacing: float, farthest: float) -> Survey:
    """The surfaces that the views measure within `farthest` metres, with normals that face the cameras."""
    points, normals = [], []
    for each in views:
        camera, window = each.view.camera, np.ones((3, 3), np.uint8)
        nearest = cv2.erode(each.depth, window)
        is_smooth = cv2.dilate(each.depth, window) - nearest < 2 * STEEPEST * nearest / camera.fx
        grid = camera.rays() * each.depth[..., None]
        used = (is_smooth & (each.depth < farthest))[_INNER]
        rightwards, downwards = (cv2.Sobel(grid, cv2.CV_32F, *order)[_INNER][used] for order in ((1, 0), (0, 1)))
        points.append(apply(each.view.world_from_camera, grid[_INNER][used]))
        normals.append(_unit(np.cross(downwards, rightwards)) @ each.view.world_from_camera[:3, :3].T)
    return averaged(np.concatenate(points), np.concatenate(normals), spacing)


def averaged(points: np.ndarray, normals: np.ndarray, spacing: float) -> Survey:
    """The mean of the (N, 3) points in each voxel. Opposite sides of a thin part stay apart."""
    if not len(points):
        return Survey(points, normals, spacing**2)
    cells = ((points - points.min(axis=0)) / spacing).astype(np.int64)
    keys = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
    _, first, voxel = np.unique(keys, return_index=True, return_inverse=True)
    is_opposite = np.sum(normals * normals[first][voxel], axis=1) < 0
    side = 2 * voxel + is_opposite
    counts = np.bincount(side)
    sums = np.column_stack([np.bincount(side, column) for column in (*points.T, *normals.T)])
    means = sums[counts > 0] / counts[counts > 0, None]
    return Survey(means[:, :3], _unit(means[:, 3:]), spacing**2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
