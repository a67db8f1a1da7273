"""Images of a scene in motion. They are `Tracer`'s, found by scanning triangles, which costs far less than rays."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import invert
from hypersim.simd.cache import njit
from hypersim.simd.lanes import inline
from hypersim.standin.lamp_view import LampView, add_light
from hypersim.standin.shading import Lights, shade
from hypersim.standin.surfaces import Surfaces
from hypersim.standin.visibility import NOTHING, MeshBounds, VisibilityBuffer, scan

SHADOW_POINTS_A_PIXEL = 2
"""The side of a lamp's depth map, over the longer side of the image."""
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "arcp"}, error_model="numpy")


class _ShadedSamples(NamedTuple):
    samples: np.ndarray
    pixels: np.ndarray
    weights: np.ndarray


@dataclass(eq=False)
class _CameraMemory:
    """What a camera saw of the still bodies, which holds until it moves."""

    lamps: list[LampView]
    grid_from_room: np.ndarray | None = None
    still: VisibilityBuffer | None = None
    shaded: _ShadedSamples | None = None


class LiveScene:
    """Bodies under lamps. An image depends on the view and the poses alone, whatever was drawn before it.

    Args:
        surfaces: The bodies' meshes.
        moves: For each body, whether it may move between images.
        lights: The lamps.
        aim: The point at which their shadows are to be sharpest.
    """

    def __init__(self, surfaces: Surfaces, moves: Sequence[bool], lights: Lights, aim: np.ndarray) -> None:
        self._surfaces = surfaces
        self._bounds = MeshBounds.of(surfaces)
        self._lights = lights
        self._aim = aim
        is_moving = np.array(moves)
        self._still_bodies = np.flatnonzero(~is_moving)
        self._still = np.flatnonzero(~is_moving[surfaces.body])
        self._moving = np.flatnonzero(is_moving[surfaces.body])
        self._still_poses = np.empty(0)
        self._memories: dict[tuple[int, Camera], _CameraMemory] = {}

    def draw(self, view: View, poses: np.ndarray, slot: int = 0) -> np.ndarray:
        """(H, W, 3) float32 linear RGB, with each body at its pose. A camera that keeps its `slot` costs less."""
        camera = view.camera
        memory = self._memory(camera, poses, slot)
        grid_from_camera, camera_from_grid = _grid_projection(camera)
        grid_from_room = grid_from_camera @ invert(view.world_from_camera)
        room_from_grid = view.world_from_camera @ camera_from_grid
        projections = grid_from_room[:3] @ poses
        is_covered = np.ones(camera.height * camera.width, bool)
        if memory.still is None or not np.array_equal(memory.grid_from_room, grid_from_room):  # type: ignore[arg-type]
            memory.grid_from_room, memory.shaded = grid_from_room, None
            memory.still = VisibilityBuffer.empty(2 * camera.height, 2 * camera.width, len(self._bounds.corners))
            scan(self._bounds, self._still, projections, 0.0, memory.still)
        elif memory.shaded is None:
            memory.shaded = self._shade(memory.still, is_covered, room_from_grid, poses, camera)
        buffer = memory.still.copy()
        scan(self._bounds, self._moving, projections, 0.0, buffer)

        parts = []
        if kept := memory.shaded:
            is_covered = _differing_pixels(buffer.faces, memory.still.faces)
            parts.append(kept._replace(weights=kept.weights * ~is_covered[kept.pixels]))
        parts.append(self._shade(buffer, is_covered, room_from_grid, poses, camera))
        scene = self._bounds, self._still, self._moving, poses
        drawn = [lamp.draw(*scene, buffer.nearness, room_from_grid) for lamp in memory.lamps]
        lamp_projections, maps = (np.array(each) for each in zip(*drawn, strict=True))
        image = np.zeros((len(is_covered), 3), np.float32)
        for part in parts:
            add_light(image, *part, lamp_projections, maps)
        return image.reshape(camera.height, camera.width, 3)

    def _memory(self, camera: Camera, poses: np.ndarray, slot: int) -> _CameraMemory:
        if not np.array_equal(self._still_poses, poses[self._still_bodies]):
            self._still_poses = poses[self._still_bodies]
            self._memories.clear()
        if (slot, camera) not in self._memories:
            size = SHADOW_POINTS_A_PIXEL * max(camera.width, camera.height)
            lamps = [LampView(position, self._aim, size) for position in self._lights.lamps]
            self._memories[slot, camera] = _CameraMemory(lamps)
        return self._memories[slot, camera]

    def _shade(
        self,
        buffer: VisibilityBuffer,
        wanted: np.ndarray,
        room_from_grid: np.ndarray,
        poses: np.ndarray,
        camera: Camera,
    ) -> _ShadedSamples:
        pixels, weights, rays, hits = _samples(buffer, wanted, room_from_grid)
        samples = shade(self._surfaces, poses.astype(np.float32), self._lights, rays, hits, 1 / camera.fx)
        return _ShadedSamples(samples, pixels, weights)


@functools.lru_cache(maxsize=8)
def _grid_projection(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The (4, 4) projection onto a grid of four points a pixel, and its inverse."""
    projection = np.eye(4)
    projection[:3, :3] = [[2, 0, -0.5], [0, 2, -0.5], [0, 0, 1]] @ camera.matrix
    return projection, np.linalg.inv(projection)


@_kernel
def _differing_pixels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    height, width = first.shape[0] // 2, first.shape[1] // 2
    differs = np.zeros((height, width), np.bool_)
    for y in range(2 * height):
        for x in range(width):
            differs[y // 2, x] |= (first[y, 2 * x] != second[y, 2 * x]) | (first[y, 2 * x + 1] != second[y, 2 * x + 1])
    return differs.ravel()


@_kernel
def _samples(buffer: VisibilityBuffer, wanted: np.ndarray, room_from_grid: np.ndarray) -> tuple:
    """One sample for each triangle in each wanted pixel: its pixel, its share of that, its ray and its hit.

    The ray passes through the middle of the grid's points that the triangle covers in the pixel.
    """
    _, grid, planes = buffer
    width, most = grid.shape[1] // 2, 4 * np.count_nonzero(wanted)
    pixels, faces = np.empty(most, np.uint32), np.empty(most, np.uint32)
    weights, depths = np.empty(most, np.float32), np.empty(most, np.float32)
    rays, barycentric = np.empty((most, 6), np.float32), np.empty((most, 2), np.float32)
    count = 0
    for row in range(grid.shape[0] // 2):
        for column in range(width):
            if not wanted[row * width + column]:
                continue
            left, top = 2 * column, 2 * row
            points = grid[top, left], grid[top, left + 1], grid[top + 1, left], grid[top + 1, left + 1]
            is_plain = points[0] == points[1] and points[0] == points[2] and points[0] == points[3]
            for point in range(1 if is_plain else 4):
                face = points[point]
                covered, x, y = (4, 0.5, 0.5) if is_plain else _coverage(points, point)
                if face == NOTHING or not covered:
                    continue
                x, y = left + x, top + y
                depth = 1 / (planes[face, 2, 0] * x + planes[face, 2, 1] * y + planes[face, 2, 2])
                pixels[count], faces[count] = row * width + column, face
                weights[count], depths[count] = covered / 4, depth
                for i in range(2):
                    barycentric[count, i] = depth * (
                        planes[face, i, 0] * x + planes[face, i, 1] * y + planes[face, i, 2]
                    )
                for i in range(3):
                    rays[count, i] = room_from_grid[i, 3]
                    rays[count, 3 + i] = room_from_grid[i, 0] * x + room_from_grid[i, 1] * y + room_from_grid[i, 2]
                count += 1
    return pixels[:count], weights[:count], rays[:count], (depths[:count], faces[:count], barycentric[:count])


@inline
def _coverage(points: tuple[int, int, int, int], point: int) -> tuple[int, float, float]:
    """How many of a pixel's four points show the same triangle as this one, and their middle. 0 if an earlier does."""
    covered, x, y = 0, 0, 0
    for other in range(4):
        if points[other] == points[point]:
            if other < point:
                return 0, 0.0, 0.0
            covered, x, y = covered + 1, x + other % 2, y + other // 2
    return covered, x / covered, y / covered
