"""Gaussians where the sensor gave no depth. These are guesses, which the photographs then correct."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.splat.discs import Discs, completed_depth, inpaint
from hypersim.splat.raster import Rasteriser
from hypersim.splat.render import Render
from hypersim.splat.table import COLOR, pack, spatial_order
from hypersim.splat.targets import Target, median_depth

_WITNESSES = 64
"""The most frames that are asked whether they saw through a guess."""
_RETREATS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
"""Factors on a guessed depth, tried in turn."""
_SHELL = 500


def fill_holes(rows: np.ndarray, targets: Sequence[Target], witnesses: Sequence[Target], spacing: float) -> np.ndarray:
    """New rows for what `targets` show and `rows` lack, at the measured depth or else one continued from around."""
    drawing, stride, typical = _Growing(rows), round(spacing), median_depth(witnesses)
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    for target in targets:
        render, measured = drawing.draw(target.view), target.depth > 0
        known = np.where(measured, target.depth, render.depth * (render.alpha > 0.9))
        depth = completed_depth(known) if known.any() else np.full_like(known, typical)
        lacking = (render.alpha < 0.6) | (measured & (render.depth > 1.15 * depth))
        discs = Discs.on_image(target.view, target.photo(), depth, stride).select(lacking[grid].ravel())
        guessed = ~measured[grid][lacking[grid]]
        drawing.add(discs.select(~guessed))
        drawing.add(_out_of_sight(discs.select(guessed), target.view, witnesses))
    return drawing.added


def fill_unseen(rows: np.ndarray, targets: Sequence[Target], spacing: float) -> np.ndarray:
    """New rows that continue the scene's surfaces and colours a little way into what no frame showed."""
    drawing, stride = _Growing(rows), max(1, round(spacing))
    grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    for target in targets:
        camera = target.view.camera
        view = View(replace(camera, fx=camera.fx / 2, fy=camera.fy / 2), target.view.world_from_camera)
        render = drawing.draw(view)
        known = render.alpha > 0.9
        if not known.any():
            continue
        color = inpaint(render.color / np.maximum(render.alpha, 0.9)[..., None], known)
        discs = Discs.on_image(view, color, completed_depth(render.depth * known), stride)
        discs = discs.select((render.alpha < 0.6)[grid].ravel())
        drawing.add(_out_of_sight(discs, view, targets))
    return drawing.added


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
        image = self._first.draw(view).image
        return Render.of(image + (1 - image[-1]) * Rasteriser(pack(self.added)).draw(view).image, view.camera)


def _out_of_sight(discs: Discs, view: View, witnesses: Sequence[Target]) -> Discs:
    """Moves guesses away from `view` until they are not where a sensor looked through; drops those that stay so."""
    eye, factors = view.world_from_camera[:3, 3], np.zeros(len(discs.points))
    for factor in _RETREATS:
        waiting = np.flatnonzero(factors == 0)
        if len(waiting):
            factors[waiting[~_seen_through(eye + (discs.points[waiting] - eye) * factor, witnesses)]] = factor
    moved = discs._replace(points=eye + (discs.points - eye) * factors[:, None], spacings=discs.spacings * factors)
    return moved.select(factors > 0)


def _seen_through(points: np.ndarray, witnesses: Sequence[Target]) -> np.ndarray:
    result = np.zeros(len(points), bool)
    for target in witnesses[:: len(witnesses) // _WITNESSES + 1]:
        local = apply(invert(target.view.world_from_camera), points)
        ahead = np.flatnonzero(local[:, 2] > 1e-3)
        pixels = target.view.camera.project(local[ahead])
        inside = ((pixels >= 0) & (pixels < target.depth.shape[::-1])).all(axis=1)
        (x, y), ahead = pixels[inside].astype(int).T, ahead[inside]
        result[ahead] |= local[ahead, 2] < 0.93 * target.depth[y, x]
    return result
