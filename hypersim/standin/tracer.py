"""The stand-in's ray tracer. It shares no drawing code with the training renderer."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.standin.lamps import ROOM_LIGHTS
from hypersim.standin.movers import Movers
from hypersim.standin.shading import DEPTH, PATCH, Lights, fan, shade
from hypersim.standin.shadows import Shadows
from hypersim.standin.surfaces import RayCaster, flatten

_OFFSETS = np.array([(0, 0), (0.1, -0.38), (0.28, 0.28), (-0.38, 0.1)], np.float32)
"""Where rays cross a pixel: its centre, and three more places if it lies on an edge."""
_NO_POSES = np.eye(4, dtype=np.float32)[None]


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
        self._surfaces, self._lights = flatten([still]), lights
        self._still = RayCaster(self._surfaces.corners)
        self._movers = Movers(moving) if moving else None
        self._views: dict[int, View] = {}
        self._kept: dict[int, np.ndarray] = {}

    def trace(self, view: View, poses: np.ndarray = _NO_POSES, slot: int = 0) -> TracedImage:
        """The view with the moving bodies at `poses`. A camera that keeps its `slot` and pose costs less."""
        camera, poses = view.camera, np.ascontiguousarray(poses, np.float32)
        pixels, shape = camera.width * camera.height, (camera.height, camera.width)
        kept, indices = self._kept_for(view, slot), np.arange(pixels)
        centres = self._samples(view, poses, indices, kept)
        edges = _edges(centres.reshape(*shape, -1))
        more = (edges[:, None] + pixels * np.arange(1, len(_OFFSETS))).ravel()
        shadows = Shadows(centres.reshape(*shape, -1), functools.partial(self._visibility, poses))
        light, extra = (
            shadows.light(centres, indices),
            shadows.light(self._samples(view, poses, more, kept), more % pixels),
        )
        extra = np.einsum("nkc->nc", extra.reshape(len(edges), len(_OFFSETS) - 1, 3))
        light[edges] = (light.take(edges, axis=0) + extra) / len(_OFFSETS)
        return TracedImage(light.reshape(*shape, 3), centres[:, DEPTH].reshape(shape))

    def _kept_for(self, view: View, slot: int) -> np.ndarray | None:
        """What every ray sees of the still meshes, once the same view has come twice in a row."""
        last, self._views[slot] = self._views.get(slot), view
        if not (last and last.camera == view.camera and np.array_equal(last.world_from_camera, view.world_from_camera)):
            self._kept.pop(slot, None)
        elif slot not in self._kept:
            self._kept[slot] = self._still_samples(_rays(view, np.arange(len(_directions(view.camera)))), view.camera)
        return self._kept.get(slot)

    def _still_samples(self, rays: np.ndarray, camera: Camera) -> np.ndarray:
        return shade(self._surfaces, _NO_POSES, self._lights, rays, self._still.cast(rays), 1 / camera.fx)

    def _samples(self, view: View, poses: np.ndarray, indices: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
        rays = _rays(view, indices)
        samples = self._still_samples(rays, view.camera) if kept is None else kept.take(indices, axis=0)
        if self._movers:
            which, hits = self._movers.cast(poses, rays, samples[:, DEPTH].copy())
            nearer = shade(
                self._movers.surfaces, poses, self._lights, rays.take(which, axis=0), hits, 1 / view.camera.fx
            )
            nearer[:, PATCH] = -64 - nearer[:, PATCH]
            samples[which] = nearer
        return samples

    def _visibility(self, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(N, lamps): 1 where a lamp reaches a point, else 0."""
        visible, rays = (
            np.ones((len(points), len(self._lights.lamps)), np.float32),
            np.empty((len(points), 6), np.float32),
        )
        for lamp, position in enumerate(self._lights.lamps):
            rays[:, :3], rays[:, 3:] = position, points - position
            blocked = self._still.blocked(rays)
            visible[blocked, lamp] = 0
            if self._movers:
                rest = np.flatnonzero(~blocked)
                visible[rest[self._movers.blocked(poses, rays.take(rest, axis=0))], lamp] = 0
        return visible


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
