"""The reference renderer's shadows: sharp, soft and contact, each from a map that is drawn afresh in numpy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hypersim.geometry.transforms import apply
from hypersim.render import contact, soft_shadows
from hypersim.render.blurred_map import side_for
from hypersim.render.config import RenderSettings
from hypersim.render.scene import Lighting
from hypersim.render.shadows import HIGHEST, LIFT, map_from_world, map_side

_MAP_ROWS = [0, 1, 3]
"""Of a map's matrix, the rows that give the texel across, the texel down and the height."""


class Caster(NamedTuple):
    """One body."""

    triangles: np.ndarray
    """(F, 3, 3) in the world."""
    is_soft: bool


class ReferenceShadows:
    """The shadows of one frame, from its bodies at the level of detail for sharp shadows and at their coarsest."""

    def __init__(
        self, lighting: Lighting, settings: RenderSettings, detailed: Sequence[Caster], coarsest: Sequence[Caster]
    ) -> None:
        self._lift = LIFT * settings.shadow_texel
        self._surface = lighting.surface_height or 0
        has_soft = soft_shadows.has_soft_shadows(lighting, settings)
        self._sharp_from_world = map_from_world(lighting, settings)[_MAP_ROWS]
        sharp = [apply(self._sharp_from_world, body.triangles) for body in detailed if not (has_soft and body.is_soft)]
        self._sharp = _height_map(sharp, map_side(settings))

        self._soft = self._contact = None
        if has_soft:
            side = side_for(settings.shadow_span, soft_shadows.TEXEL)
            self._soft_from_world = soft_shadows.soft_map_from_world(lighting, side)[_MAP_ROWS]
            soft = [apply(self._soft_from_world, body.triangles) for body in coarsest if body.is_soft]
            self._soft = _blurred(np.minimum(_height_map(soft, side) / HIGHEST, 1), soft_shadows.BLUR)
        if settings.shadows and lighting.surface_height is not None:
            self._contact_side = side_for(settings.shadow_span, contact.TEXEL)
            bodies = [self._on_contact_map(body.triangles) for body in coarsest]
            faded = [body * (1, 1, contact.fade(body[..., 2].min(initial=np.inf))) for body in bodies]
            self._contact = _blurred(np.minimum(_height_map(faded, self._contact_side), contact.CEILING), contact.BLUR)

    def direct_share(self, points: np.ndarray, normals: np.ndarray, is_soft: bool) -> np.ndarray:
        """The (N,) share of the main light that reaches (N, 3) points of a body."""
        sharp = _lit_share(self._sharp, apply(self._sharp_from_world, points + self._lift * normals))
        if self._soft is None:
            return sharp
        fading = np.interp(points[:, 2] - self._surface, (soft_shadows.FADE_FROM, soft_shadows.FADE_TO), (1, 0))
        soft = 1 - fading * _interpolated(self._soft, apply(self._soft_from_world, points))
        return soft if is_soft else soft * sharp

    def ambient_share(self, points: np.ndarray) -> np.ndarray:
        """The (N,) share of the ambient light that reaches (N, 3) points."""
        if self._contact is None:
            return np.ones(len(points))
        on_map = self._on_contact_map(points)
        buried = _interpolated(self._contact, on_map) - np.maximum(on_map[:, 2], 0)
        lost = np.clip(contact.STRENGTH * buried / contact.CEILING, 0, contact.DARKEST)
        return np.where(on_map[:, 2] > -contact.SUNK, 1 - lost, 1)

    def _on_contact_map(self, points: np.ndarray) -> np.ndarray:
        """Texel across, texel down, and metres above the work surface."""
        origin = self._contact_side / 2, self._contact_side / 2, -self._surface
        return points * (1 / contact.TEXEL, -1 / contact.TEXEL, 1) + origin


def _blurred(heights: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ndimage.convolve1d(ndimage.convolve1d(heights, weights, axis=0), weights, axis=1)


def _interpolated(heights: np.ndarray, on_map: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(heights, [on_map[:, 1] - 0.5, on_map[:, 0] - 0.5], order=1)


def _height_map(bodies: list[np.ndarray], side: int) -> np.ndarray:
    """The greatest height over each texel, of the upward faces among (F, 3, 3) triangles of (across, down, height)."""
    heights = np.zeros((side, side))
    for corners in np.concatenate([np.zeros((0, 3, 3)), *bodies]):
        flat = np.c_[corners[:, :2], np.ones(3)]
        if np.linalg.det(flat) < -1e-9:
            left, top = np.clip(corners[:, :2].min(axis=0), 0, side).astype(int)
            right, bottom = np.clip(corners[:, :2].max(axis=0) + 1, 0, side).astype(int)
            y, x = np.mgrid[top:bottom, left:right]
            weights = np.dstack([x + 0.5, y + 0.5, np.ones_like(x)]) @ np.linalg.inv(flat)
            covering = np.where((weights >= 0).all(axis=2), weights @ corners[:, 2], 0)
            heights[y, x] = np.maximum(heights[y, x], covering)
    return heights


def _lit_share(heights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The share of the shadow map around each point that is not above it, under a quadratic B-spline."""
    share = np.ones(len(points))
    on_map = ((points[:, :2] >= 1) & (points[:, :2] < len(heights) - 2)).all(axis=1)
    position, height = points[on_map, :2], points[on_map, 2]
    for offset in np.ndindex(3, 3):
        texel = np.floor(position).astype(int) + offset - 1
        distance = np.abs(texel + 0.5 - position)
        weight = np.where(distance < 0.5, 0.75 - distance**2, (1.5 - distance) ** 2 / 2).prod(axis=1)
        share[on_map] -= weight * (heights[texel[:, 1], texel[:, 0]] > height)
    return share
