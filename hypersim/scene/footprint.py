"""Objects seen from above: their outlines, and the regions that they offer others to stand in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from hypersim.geometry.transforms import apply
from hypersim.scene.model import ObjectModel

FLAT = 0.002
"""Points this near an object's highest one belong to its top."""
_OCTAGON = np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.radians(range(0, 360, 45))]) / np.sqrt(2)


@dataclass(frozen=True, eq=False)
class Region:
    """A level, convex area."""

    outline: shapely.Polygon
    height: float

    @cached_property
    def corners(self) -> np.ndarray:
        """(N, 2), anticlockwise."""
        return shapely.get_coordinates(shapely.orient_polygons(self.outline))[:-1]

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Outward unit normals (N, 2) and offsets (N,): p is inside where `normals @ p <= offsets`."""
        along = np.roll(self.corners, -1, axis=0) - self.corners
        normals = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
        return normals, (normals * self.corners).sum(axis=1)

    def holds(self, outline: shapely.Polygon, margin: float = 0.0) -> bool:
        """Whether all of `outline` is at least `margin` inside."""
        normals, offsets = self.edges
        return bool((shapely.get_coordinates(outline) @ normals.T <= offsets - margin).all())


def hull(points: np.ndarray) -> shapely.Polygon:
    """The convex hull of points' x and y."""
    return shapely.convex_hull(shapely.linestrings(points[:, :2]))


def footprint(model: ObjectModel, cell_from_object: np.ndarray) -> shapely.Polygon:
    """The convex outline of an object at a pose."""
    return hull(apply(cell_from_object, model.solid.points))


def support_region(model: ObjectModel, cell_from_object: np.ndarray) -> Region:
    """Where others can stand: an upright container's floor, otherwise the object's top."""
    if model.interior is not None and cell_from_object[2, 2] > 0.99:
        corners = model.interior.corners()[::2]
        if model.is_round:
            corners = corners.mean(axis=0) + _OCTAGON * model.interior.size
        floor = apply(cell_from_object, corners)
        return Region(hull(floor), float(floor[:, 2].max()))
    return top_of(apply(cell_from_object, model.solid.points))


def top_of(points: np.ndarray) -> Region:
    """The outline of the highest points."""
    height = float(points[:, 2].max())
    top = shapely.convex_hull(shapely.multipoints(points[points[:, 2] > height - FLAT, :2]))
    return Region(top if top.area > 1e-8 else top.buffer(1e-4, quad_segs=1), height)


def is_free(
    outline: shapely.Polygon,
    region: Region,
    others: Sequence[shapely.Polygon],
    margin: float = 0.0,
    clearance: float = 0.0,
) -> bool:
    """Whether a footprint is `margin` inside a region and more than `clearance` from the other footprints."""
    return region.holds(outline, margin) and not shapely.dwithin(outline, others, clearance).any()
