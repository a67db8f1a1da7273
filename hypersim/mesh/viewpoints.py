"""Cameras for splats that came without any: inside them if they are a room, else around them."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at
from hypersim.mesh.config import MeshSettings
from hypersim.splat.fit.filling import sphere_points
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.render import render_surfaces

_CANDIDATES = 96
_CLEARANCE = 0.3
"""Metres that someone with a camera needs around it."""
_ENCLOSED = 0.4
"""The share of all directions that show something from inside a room."""
_SKY_WIDTH, _SKY_DISTANCE = 20, 1.5
"""A background splat is this many times the median width, and this many times as far out as nine in ten splats."""
_FACES = np.concatenate([np.eye(3), -np.eye(3)])


def without_sky(gaussians: Gaussians) -> Gaussians:
    """The splats without the huge, distant ones with which a fit paints its background. Those are no surface."""
    widths = np.exp(np.median(gaussians.log_scales, axis=1))
    distances = np.linalg.norm(gaussians.means - np.median(gaussians.means, axis=0), axis=1)
    is_huge = widths > _SKY_WIDTH * np.median(widths)
    is_distant = distances > _SKY_DISTANCE * np.percentile(distances, 90)
    return gaussians.select(~(is_huge & is_distant))


def find_views(gaussians: Gaussians, up: np.ndarray | None, settings: MeshSettings) -> list[View]:
    """At most `max_views` views, or the six from one place."""
    solid = gaussians.means[gaussians.logit_opacities >= np.median(gaussians.logit_opacities)]
    solid = solid[:: len(solid) // 200_000 + 1]
    box = Box(*np.quantile(solid, [0.01, 0.99], axis=0))
    eyes = _indoor_places(gaussians, solid, box, max(1, settings.max_views // 6))
    if len(eyes):
        return [view for eye in eyes for view in _cube(eye, settings.image_size * 2 // 3)]
    directions = sphere_points(min(settings.max_views, 64))
    if up is not None and (directions @ up > 0.1).any():
        directions = directions[directions @ up > 0.1]
    radius = np.linalg.norm(box.size) / 2 + 2 * np.exp(np.median(gaussians.log_scales.max(axis=1)))
    camera = Camera.from_fov(settings.image_size, settings.image_size, np.radians(65))
    return [_facing(camera, box.centre + 2 * radius * direction, -direction) for direction in directions]


def _facing(camera: Camera, eye: np.ndarray, direction: np.ndarray) -> View:
    return View(camera, look_at(eye, eye + direction, np.eye(3)[np.abs(direction).argmin()]))


def _cube(eye: np.ndarray, size: int) -> list[View]:
    return [_facing(Camera.from_fov(size, size, np.pi / 2), eye, face) for face in _FACES]


def _indoor_places(gaussians: Gaussians, solid: np.ndarray, box: Box, most: int) -> np.ndarray:
    """Free places that are linked by lines of sight to the most enclosed one, so that no wall is seen from behind."""
    places = box.low + box.size * qmc.Halton(3, scramble=False).random(_CANDIDATES)
    places = places[KDTree(solid).query(places)[0] > _CLEARANCE]
    if not len(places):
        return places
    size = 32
    views = [view for place in places for view in _cube(place, size)]
    renders = render_surfaces(gaussians, views)
    depths = np.reshape([np.where(r.alpha > 0.5, r.depth, np.inf) for r in renders], (len(places), 6, size, size))
    enclosure = np.isfinite(depths).mean(axis=(1, 2, 3))
    if enclosure.max() < _ENCLOSED:
        return places[:0]
    chosen, waiting = [int(enclosure.argmax())], set(np.flatnonzero(enclosure > 0.7 * enclosure.max()).tolist())
    for index in chosen:
        waiting -= set(chosen)
        for other in sorted(waiting):
            offset = places[other] - places[index]
            face = int((_FACES @ offset).argmax())
            view = views[6 * index + face]
            local = offset @ view.world_from_camera[:3, :3]
            x, y = np.clip(view.camera.project(local).astype(int), 0, size - 1)
            if local[2] < depths[index, face, y, x]:
                chosen.append(other)
    return places[sorted(chosen)[:most]]
