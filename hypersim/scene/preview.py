"""Layouts drawn from above, as the robot stands: its side of the table is at the bottom."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from hypersim.geometry.transforms import apply
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.layout import Layout
from hypersim.scene.model import ObjectModel

_ROWS, _COLUMNS, _SIDE = 4, 3, 420
_FINE = 2
_LIGHT = np.array([-0.4, 0.3, 0.87])


def preview_layouts(
    layouts: Sequence[Layout], catalog: Mapping[str, ObjectModel], surface: SurfaceSettings, path: Path
) -> None:
    """Saves a sheet of the first layouts."""
    pictures = [plan_view(layout, catalog, surface) for layout in layouts[: _ROWS * _COLUMNS]]
    starts = range(0, len(pictures), _COLUMNS)
    labels = [f"layouts from {start}" for start in starts]
    save_png(path, contact_sheet([pictures[start : start + _COLUMNS] for start in starts], labels))


def plan_view(layout: Layout, catalog: Mapping[str, ObjectModel], surface: SurfaceSettings) -> np.ndarray:
    """(H, W, 3) uint8: the upward triangles painted from the lowest to the highest, darker the lower they are."""
    per_metre = _SIDE * _FINE / max(surface.size)
    height, width = (max(round(side * per_metre / _FINE), 1) for side in surface.size)
    image = np.full((height * _FINE, width * _FINE, 3), np.multiply(surface.color, 255), np.uint8)
    for placement in sorted(layout.placements, key=lambda p: _bottom(catalog[p.model], p.cell_from_object, p.scale)):
        painted: list[tuple[float, np.ndarray, list[float]]] = []
        for mesh in placement.whole_model(catalog).meshes:
            moved = mesh.coarsest_within(1 / per_metre * _FINE).moved(placement.cell_from_object)
            triangles, normals = moved.vertices[moved.faces], moved.normals[moved.faces].mean(axis=1)
            colors = np.tile(np.multiply(mesh.color, 255), (len(triangles), 1))
            if mesh.texture is not None:
                colors *= mesh.texture.mean(axis=(0, 1)) / 255
            heights = triangles[..., 2].mean(axis=1)
            shade = (0.5 + 0.5 * normals @ _LIGHT) * np.clip(0.9 + 2 * (heights - surface.height), 0.9, 1.15)
            pixels = np.rint((np.divide(surface.size, 2) - triangles[..., :2])[..., ::-1] * per_metre).astype(np.int32)
            seen = normals[:, 2] > 1e-3
            painted += zip(heights[seen], pixels[seen], (colors * shade[:, None])[seen].tolist(), strict=True)
        for _, corners, color in sorted(painted, key=lambda triangle: triangle[0]):
            cv2.fillConvexPoly(image, np.ascontiguousarray(corners), color)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _bottom(model: ObjectModel, pose: np.ndarray, scale: float) -> float:
    return float(apply(pose, model.solid.points * scale)[:, 2].min())
