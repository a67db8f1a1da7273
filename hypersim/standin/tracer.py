"""The stand-in's ray tracer. It shares no drawing code with the training renderer."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.standin.movers import Hits, Movers
from hypersim.standin.room import AMBIENT, LAMP_COLORS, LAMPS
from hypersim.standin.shading import DEPTH, LIGHT, PATCH, Lights, fan, rays_to, shade, total_light
from hypersim.standin.surfaces import Surfaces, Triangles, flatten

ROOM_LIGHTS = Lights(LAMPS, LAMP_COLORS, AMBIENT)
_OFFSETS = np.array([(0, 0), (0.1, -0.38), (0.28, 0.28), (-0.38, 0.1)], np.float32)
"""Where rays cross a pixel: its centre, and three more places if it lies on an edge."""
_NO_POSES = np.eye(4, dtype=np.float32)[None]


@dataclass(frozen=True, eq=False)
class Picture:
    """What reaches a camera."""

    light: np.ndarray
    """(H, W, 3) float32 linear RGB."""
    depth: np.ndarray
    """(H, W) float32 metres along z at the pixels' centres; infinite where there is nothing."""


class Tracer:
    """Meshes that stand still and bodies that move, under lamps that cast shadows."""

    def __init__(self, still: Sequence[Mesh], moving: Sequence[Sequence[Mesh]] = (), lights: Lights = ROOM_LIGHTS):
        self._surfaces, self._lights = flatten([still]), lights
        self._still = Triangles(self._surfaces.corners)
        self._movers = Movers(moving) if moving else None
        self._views: dict[int, View] = {}
        self._kept: dict[int, np.ndarray] = {}

    def trace(self, view: View, poses: np.ndarray = _NO_POSES, slot: int = 0) -> Picture:
        """The view with the moving bodies at `poses`. A camera that keeps its `slot` and pose costs less."""
        camera, poses = view.camera, np.ascontiguousarray(poses, np.float32)
        pixels, shape = camera.width * camera.height, (camera.height, camera.width)
        still = self._still_samples(view, slot)
        centres = self._samples(view, poses, np.arange(pixels), still)
        light, edges = total_light(centres), _edges(centres.reshape(*shape, -1))
        if len(edges):
            more = self._samples(view, poses, (edges[:, None] + pixels * np.arange(1, len(_OFFSETS))).ravel(), still)
            extra = total_light(more).reshape(len(edges), -1, 3)
            light[edges] = (light.take(edges, axis=0) + np.einsum("nkc->nc", extra)) / len(_OFFSETS)
        return Picture(light.reshape(*shape, 3), centres[:, DEPTH].reshape(shape))

    def _still_samples(self, view: View, slot: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """What given rays, by index and value, see of the still meshes. It is kept once a view comes twice."""
        last, self._views[slot] = self._views.get(slot), view

        def cast(rays: np.ndarray) -> np.ndarray:
            return self._lit(self._surfaces, _NO_POSES, rays, self._still.cast(rays), view.camera)

        if not (last and last.camera == view.camera and np.array_equal(last.world_from_camera, view.world_from_camera)):
            self._kept.pop(slot, None)
            return lambda _, rays: cast(rays)
        if slot not in self._kept:
            self._kept[slot] = cast(_rays(view, np.arange(len(_directions(view.camera)))))
        return lambda indices, _: self._kept[slot].take(indices, axis=0)

    def _samples(
        self, view: View, poses: np.ndarray, indices: np.ndarray, still: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        rays = _rays(view, indices)
        samples = still(indices, rays)
        if self._movers:
            which, hits = self._movers.cast(poses, rays, samples[:, DEPTH].copy())
            nearer = self._lit(self._movers.surfaces, poses, rays.take(which, axis=0), hits, view.camera)
            nearer[:, PATCH] = -64 - nearer[:, PATCH]
            samples[which] = nearer
            self._darken(samples, functools.partial(self._movers.blocked, poses))
        return samples

    def _lit(self, surfaces: Surfaces, poses: np.ndarray, rays: np.ndarray, hits: Hits, camera: Camera) -> np.ndarray:
        """Samples in the shadows of the still meshes."""
        samples = shade(surfaces, poses, self._lights, rays, hits, 1 / camera.fx)
        self._darken(samples, lambda shadow_rays: np.flatnonzero(self._still.blocked(shadow_rays)))
        return samples

    def _darken(self, samples: np.ndarray, blocked: Callable[[np.ndarray], np.ndarray]) -> None:
        for lamp, position in enumerate(self._lights.lamps, 1):
            samples[blocked(rays_to(position, samples)), LIGHT + 3 * lamp : LIGHT + 3 * lamp + 3] = 0


@functools.lru_cache(maxsize=8)
def _directions(camera: Camera) -> np.ndarray:
    """Every pixel's direction at the first offset, then at the second, and so on."""
    shifts = np.c_[_OFFSETS / (camera.fx, camera.fy), np.zeros(len(_OFFSETS))]
    return (camera.rays().reshape(1, -1, 3) + shifts[:, None]).reshape(-1, 3).astype(np.float32)


def _rays(view: View, indices: np.ndarray) -> np.ndarray:
    return fan(view.world_from_camera.astype(np.float32), _directions(view.camera), indices)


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
