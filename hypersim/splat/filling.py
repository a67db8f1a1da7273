"""Gaussians where the sensor gave no depth. These are guesses, which the photographs then correct."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.splat.discs import Discs, completed_depth, inpaint
from hypersim.splat.raster import Rasteriser
from hypersim.splat.render import Render
from hypersim.splat.table import COLOR, pack, spatial_order
from hypersim.splat.targets import Target
from hypersim.splat.witnesses import Witnesses

_FACTORS = 1.12 ** np.arange(-2, 12)
"""The multiples of a continued depth that a guess chooses from."""
_STAY = 0.15
"""The cost of a guess for each e-fold of its factor."""
_PERSONAL = 0.3
"""No guess lies nearer to the scanner's path than this share of the typical depth."""
_FRONT = 0.2
"""Renders stop at this transmittance, so that their depth is that of the first surface."""
_SHELL = 500
_WIDEN = 2.0


def fill_holes(rows: np.ndarray, targets: Sequence[Target], witnesses: Witnesses, spacing: float) -> np.ndarray:
    """New rows for what `targets` show and `rows` lack, at the measured depth or else at a guessed one."""
    drawing, stride = _Growing(rows), round(spacing)
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    for target in targets:
        render, measured, photo = drawing.draw(target.view), target.depth > 0, target.photo()
        known = np.where(measured, target.depth, render.depth * (render.alpha > 0.5))
        depth = completed_depth(known) if known.any() else np.full_like(known, witnesses.distance)
        lacking = ((render.alpha < 0.5) | (measured & (render.depth > 1.15 * depth)))[grid]
        discs = Discs.on_image(target.view, photo, depth, stride)
        drawing.add(discs.select((lacking & measured[grid]).ravel()))
        drawing.add(_guess(discs, lacking & ~measured[grid], target.view, witnesses))
    return drawing.added


def fill_unseen(rows: np.ndarray, targets: Sequence[Target], witnesses: Witnesses) -> np.ndarray:
    """New rows that continue the scene's surfaces and colours a little way into what no frame showed."""
    drawing, stride = _Growing(rows), 4
    for target in targets[:: len(targets) // 100 + 1]:
        camera = target.view.camera.resized(128, 96)
        view = View(replace(camera, fx=camera.fx / _WIDEN, fy=camera.fy / _WIDEN), target.view.world_from_camera)
        render = drawing.draw(view)
        known = render.alpha > 0.5
        if known.any():
            color = inpaint(render.color / np.maximum(render.alpha, 0.5)[..., None], known)
            discs = Discs.on_image(view, color, completed_depth(render.depth * known), stride)
            drawing.add(_guess(discs, ~known[stride // 2 :: stride, stride // 2 :: stride], view, witnesses))
    return drawing.added


def _guess(discs: Discs, wanted: np.ndarray, view: View, witnesses: Witnesses) -> Discs:
    """The `wanted` of a grid of discs, each moved along its ray to where the other frames agree best.

    A place that a sensor looked through is refused: a guess that is too far is merely out of place, but one that is
    too near hides the scene from other views.
    """
    discs, eye = discs.select(wanted.ravel()), view.world_from_camera[:3, 3]
    count = len(discs.points)
    if not count:
        return discs
    places = eye + (discs.points - eye) * _FACTORS[:, None, None]
    testimony = witnesses.ask(places.reshape(-1, 3), np.tile(discs.colors, (len(_FACTORS), 1)))
    refused = (testimony.through > 0) | (witnesses.from_path(places.reshape(-1, 3)) < _PERSONAL * witnesses.distance)
    costs = np.zeros((*wanted.shape, len(_FACTORS)), np.float32)
    costs[wanted] = (testimony.mismatch + 0.5 * refused).reshape(-1, count).T + _STAY * np.abs(np.log(_FACTORS))
    refused = refused.reshape(-1, count).T
    best = (cv2.GaussianBlur(costs, (0, 0), 2)[wanted] + 1e3 * refused).argmin(axis=1)
    moved = discs._replace(points=places[best, np.arange(count)], spacings=discs.spacings * _FACTORS[best])
    return moved.select(~refused.all(axis=1))


def shell(rows: np.ndarray, targets: Sequence[Target]) -> np.ndarray:
    """A distant sphere of large Gaussians, so that no direction is black. Each has the mean colour seen towards it."""
    eyes = np.array([target.view.world_from_camera[:3, 3] for target in targets])
    centre = eyes.mean(axis=0)
    radius = 1.5 * np.linalg.norm(np.concatenate([rows[:, :3], eyes]) - centre, axis=1).max()
    directions = sphere_points(_SHELL)
    totals = np.zeros((_SHELL, 4))
    for target in targets:
        rays = target.view.camera.resized(8, 6).rays().reshape(-1, 3) @ target.view.world_from_camera[:3, :3].T
        colors = cv2.resize(target.photo(), (8, 6), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        cosines = directions @ (rays / np.linalg.norm(rays, axis=1, keepdims=True)).T
        totals += (1.02 - cosines) ** -3 @ np.column_stack([colors, np.ones(len(colors))])
    spacings = np.full(_SHELL, 1.3 * radius * np.sqrt(4 * np.pi / _SHELL))
    return Discs(centre + radius * directions, -directions, totals[:, :3] / totals[:, 3:], spacings).rows(_degree(rows))


def sphere_points(count: int) -> np.ndarray:
    """Unit vectors spread evenly, along a Fibonacci spiral."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])


def _degree(rows: np.ndarray) -> int:
    return round(np.sqrt((rows.shape[1] - COLOR) / 3)) - 1


class _Growing:
    """Draws some Gaussians, with those that were added since behind them."""

    def __init__(self, rows: np.ndarray) -> None:
        self._first, self.added = Rasteriser(pack(rows[spatial_order(rows)])), rows[:0]

    def add(self, discs: Discs) -> None:
        self.added = np.concatenate([self.added, discs.rows(_degree(self.added))])

    def draw(self, view: View) -> Render:
        image = self._first.draw(view, dark=_FRONT).image
        return Render.of(
            image + (1 - image[-1]) * Rasteriser(pack(self.added)).draw(view, dark=_FRONT).image, view.camera
        )
