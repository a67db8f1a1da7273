"""Gaussians where the sensor gave no depth. These are guesses, which the photographs then correct."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.fit.discs import Discs
from hypersim.splat.fit.targets import Target
from hypersim.splat.inpainting import completed_depth, inpaint
from hypersim.splat.raster.culling import TILE
from hypersim.splat.raster.rasteriser import Rasteriser
from hypersim.splat.raster.table import COLOR, pack, spatial_order
from hypersim.splat.render import Render

SHELL = 500
"""The Gaussians in the shell."""

_FACTORS = 1.08 ** np.arange(-6, 16)
"""The multiples of a continued depth that a guess chooses from."""
_MOVE_COST, _REFUSED_COST, _SECOND_SURFACE_COST = 0.15, 0.3, 0.05
"""Costs, in the units of a mismatch: of each e-fold of the factor, of a refused place, and of a second surface."""
_SMOOTH = 1.5
"""The deviation, in discs, of the window over which neighbours share their costs."""
_PATH_CLEARANCE = 0.3
"""No guess lies nearer to the scanner's path than this share of the typical depth."""
_APART = 1.1
"""The ratio between the depths of two distinct surfaces."""
_FRONT = 0.2
"""Renders stop at this transmittance, so that their depth is that of the first surface."""
_WIDEN = 2.0
"""How many times the frames' width and height the scene is continued to."""


def fill_holes(
    rows: np.ndarray, targets: Sequence[Target], consistency: MultiViewConsistency, spacing: float
) -> np.ndarray:
    """New rows for what `targets` show and `rows` lack, at the measured depth or else at a guessed one."""
    drawing, stride = _GrowingScene(rows), int(np.clip(round(spacing), 2, TILE))
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    for target in targets:
        shown, measured = drawing.surface(target.view)[1][grid], target.depth[grid] > 0
        depth = completed_depth(target.depth) if measured.any() else np.full_like(target.depth, consistency.distance)
        discs = Discs.on_image(target.view, target.balanced_photo(), depth, stride)
        drawing.add(discs.select((measured & (shown > _APART * depth[grid])).ravel()))
        wanted = ~measured if target.mask is None else ~measured & target.mask[grid]
        drawing.add(_guess(discs, wanted, shown / depth[grid], target.view, consistency))
    return drawing.added


def fill_unseen(rows: np.ndarray, targets: Sequence[Target], consistency: MultiViewConsistency) -> np.ndarray:
    """New rows that continue the scene's surfaces and colours a little way into what no frame showed."""
    drawing, stride = _GrowingScene(rows), 4
    for target in targets[:: len(targets) // 100 + 1]:
        camera = target.view.camera.resized(128, 96)
        view = View(replace(camera, fx=camera.fx / _WIDEN, fy=camera.fy / _WIDEN), target.view.world_from_camera)
        color, depth = drawing.surface(view)
        known = np.isfinite(depth)
        if known.any():
            discs = Discs.on_image(view, inpaint(color, known), completed_depth(np.where(known, depth, 0)), stride)
            empty = ~known[stride // 2 :: stride, stride // 2 :: stride]
            drawing.add(_guess(discs, empty, np.full(empty.shape, np.inf), view, consistency))
    return drawing.added


def _guess(
    discs: Discs, wanted: np.ndarray, present: np.ndarray, view: View, consistency: MultiViewConsistency
) -> Discs:
    """The `wanted` of a grid of discs, each moved along its ray to where the other frames agree best.

    A place that a sensor looked through is refused: a guess that is too far is merely out of place, but one that is
    too near hides the scene from other views. Where the ray already meets a surface, at `present` times the disc's
    depth, a guess must be in front of it and clearly better.
    """
    discs, present, eye = discs.select(wanted.ravel()), present[wanted], view.world_from_camera[:3, 3]
    if not len(present):
        return discs
    factors = np.column_stack([np.tile(_FACTORS, (len(present), 1)), np.minimum(present, 1e3)])
    places = eye + (discs.points - eye)[:, None] * factors[..., None]
    votes = consistency.vote(places.reshape(-1, 3), np.repeat(discs.colors, factors.shape[1], axis=0))
    refused = (votes.through > 0).reshape(factors.shape)
    costs = np.zeros((*wanted.shape, factors.shape[1]), np.float32)
    costs[wanted] = votes.mismatch.reshape(factors.shape) + np.where(refused, _REFUSED_COST, 0)
    costs[wanted] += _MOVE_COST * np.abs(np.log(factors))
    share = cv2.GaussianBlur(wanted.astype(np.float32), (0, 0), _SMOOTH)[wanted]
    smoothed = cv2.GaussianBlur(costs, (0, 0), _SMOOTH)[wanted] / share[:, None]
    allowed = ~refused[:, :-1]
    allowed[allowed] = ~consistency.is_near_path(places[:, :-1][allowed], _PATH_CLEARANCE * consistency.distance)
    options = np.where(allowed, smoothed[:, :-1], np.inf)
    best, rival = options.argmin(axis=1), np.where(np.isinf(present), np.inf, smoothed[:, -1] - _SECOND_SURFACE_COST)
    moved = discs._replace(points=places[np.arange(len(best)), best], spacings=discs.spacings * _FACTORS[best])
    return moved.select((options.min(axis=1) < rival) & (_APART * _FACTORS[best] < present))


def shell(rows: np.ndarray, targets: Sequence[Target]) -> np.ndarray:
    """A distant sphere of large Gaussians, so that no direction is black. Each has the mean colour seen towards it."""
    eyes = np.array([target.view.world_from_camera[:3, 3] for target in targets])
    centre = eyes.mean(axis=0)
    radius = 1.5 * np.linalg.norm(np.concatenate([rows[:, :3], eyes]) - centre, axis=1).max()
    directions = sphere_points(SHELL)
    totals = np.zeros((SHELL, 4))
    for target in targets:
        rays = target.view.camera.resized(8, 6).rays().reshape(-1, 3) @ target.view.world_from_camera[:3, :3].T
        colors = cv2.resize(target.balanced_photo(), (8, 6), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        cosines = directions @ (rays / np.linalg.norm(rays, axis=1, keepdims=True)).T
        totals += (1.02 - cosines) ** -3 @ np.column_stack([colors, np.ones(len(colors))])
    spacings = np.full(SHELL, 1.3 * radius * np.sqrt(4 * np.pi / SHELL))
    return Discs(centre + radius * directions, -directions, totals[:, :3] / totals[:, 3:], spacings).rows(_degree(rows))


def sphere_points(count: int) -> np.ndarray:
    """Unit vectors spread evenly, along a Fibonacci spiral."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])


def _degree(rows: np.ndarray) -> int:
    return round(np.sqrt((rows.shape[1] - COLOR) / 3)) - 1


class _GrowingScene:
    """Some Gaussians, and a few more that are added one frame at a time."""

    def __init__(self, rows: np.ndarray) -> None:
        self._first, self.added = Rasteriser(pack(rows[spatial_order(rows), : COLOR + 3])), rows[:0]

    def add(self, discs: Discs) -> None:
        self.added = np.concatenate([self.added, discs.rows(_degree(self.added))])

    def surface(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The colour and depth of the first surface; the depth is infinite where there is none."""
        old, new = (
            Render.of(each.draw(view, dark=_FRONT).image, view.camera)
            for each in (self._first, Rasteriser(pack(self.added[:, : COLOR + 3])))
        )
        depths = [np.where((render.alpha > 0.5) & (render.depth > 0), render.depth, np.inf) for render in (old, new)]
        colors = [render.color / np.maximum(render.alpha, 0.5)[..., None] for render in (old, new)]
        return np.where((depths[1] < depths[0])[..., None], colors[1], colors[0]), np.minimum(*depths)
