"""The ray tracer that scans the example room, and the plain reference for the stand-in's `LiveScene`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.standin.lamps import ROOM_LIGHTS
from hypersim.standin.shading import DEPTH, PATCH, Lights, fan, shade
from hypersim.standin.shadows import Shadows
from hypersim.standin.surfaces import RayCaster, flatten, joined

_OFFSETS = np.array([(0, 0), (0.1, -0.38), (0.28, 0.28), (-0.38, 0.1)], np.float32)
"""Where rays cross a pixel: its centre, and three more places if it lies on an edge."""
_IDENTITY = np.eye(4, dtype=np.float32)[None]


@dataclass(frozen=True, eq=False)
class TracedImage:
    """What reaches a camera."""

    light: np.ndarray
    """(H, W, 3) float32 linear RGB."""
    depth: np.ndarray
    """(H, W) float32 metres along z at the pixels' centres; infinite where there is nothing."""


class Tracer:
    """Meshes that stand still and bodies that move, under lamps that cast shadows."""

    def __init__(self, still: Sequence[Mesh], moving: Sequence[Sequence[Mesh]] = (), lights: Lights = ROOM_LIGHTS):
        self._surfaces = flatten([still])
        self._moving = flatten(moving) if moving else None
        self._lights = lights
        self._caster = RayCaster(self._surfaces.corners)
        self._poses = _IDENTITY
        if self._moving:
            self._surfaces = joined(self._surfaces, self._moving, bodies=1)

    def trace(self, view: View, poses: np.ndarray = _IDENTITY) -> TracedImage:
        """The view, with the moving bodies at `poses`."""
        if self._moving:
            self._place(poses)
        height, width = view.camera.height, view.camera.width
        pixels = np.arange(height * width)
        centres = self._samples(view, pixels)
        edges = _edges(centres.reshape(height, width, -1))
        further = (edges[:, None] + len(pixels) * np.arange(1, len(_OFFSETS))).ravel()
        shadows = Shadows(centres.reshape(height, width, -1), self._visibility)
        light = shadows.light(centres, pixels)
        further_light = shadows.light(self._samples(view, further), further % len(pixels))
        further_light = np.einsum("nkc->nc", further_light.reshape(len(edges), len(_OFFSETS) - 1, 3))
        light[edges] = (light.take(edges, axis=0) + further_light) / len(_OFFSETS)
        return TracedImage(light.reshape(height, width, 3), centres[:, DEPTH].reshape(height, width))

    def _place(self, poses: np.ndarray) -> None:
        """Open3D cannot move geometry, so its structure is built again."""
        surfaces = self._surfaces
        self._poses = np.concatenate([_IDENTITY, poses], dtype=np.float32)
        by_face = self._poses[surfaces.body[surfaces.mesh]]
        self._caster = RayCaster(surfaces.corners @ by_face[:, :3, :3].transpose(0, 2, 1) + by_face[:, None, :3, 3])

    def _samples(self, view: View, indices: np.ndarray) -> np.ndarray:
        """A row for each of these of the `_directions`."""
        rays = fan(view.world_from_camera.astype(np.float32), _directions(view.camera), indices)
        samples = shade(self._surfaces, self._poses, self._lights, rays, self._caster.cast(rays), 1 / view.camera.fx)
        return np.ascontiguousarray(samples.T)

    def _visibility(self, points: np.ndarray) -> np.ndarray:
        """(N, lamps): 1 where a lamp reaches a point, else 0."""
        visible = np.ones((len(points), len(self._lights.lamps)), np.float32)
        rays = np.empty((len(points), 6), np.float32)
        for lamp, position in enumerate(self._lights.lamps):
            rays[:, :3], rays[:, 3:] = position, points - position
            visible[self._caster.blocked(rays), lamp] = 0
        return visible


@functools.lru_cache(maxsize=8)
def _directions(camera: Camera) -> np.ndarray:
    """Every pixel's direction at the first offset, then at the second, and so on."""
    shifts = np.c_[_OFFSETS / (camera.fx, camera.fy), np.zeros(len(_OFFSETS))]
    return (camera.rays().reshape(1, -1, 3) + shifts[:, None]).reshape(-1, 3).astype(np.float32)


def _edges(samples: np.ndarray) -> np.ndarray:
    """The indices of the pixels whose neighbour shows another surface."""
    patch = np.ascontiguousarray(samples[..., PATCH])
    across, down = np.abs(patch[:, 1:] - patch[:, :-1]) > 1.5, np.abs(patch[1:] - patch[:-1]) > 1.5
    edge = np.zeros(patch.shape, bool)
    edge[:, 1:] |= across
    edge[:, :-1] |= across
    edge[1:] |= down
    edge[:-1] |= down
    return np.flatnonzero(edge)
