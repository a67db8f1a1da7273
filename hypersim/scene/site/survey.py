"""A scan's surfaces as evenly spread points, and the level ones among them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import open3d as o3d
from scipy import ndimage, signal, sparse

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, rigid

FACING = np.cos(np.radians(20))
"""A normal faces a direction when their product exceeds this."""
LEVEL_BAND = 0.025
"""Points this near a level's height belong to it."""
_DENSITY, _FEWEST, _MOST = 3000, 50_000, 2_000_000
_SPECK = 0.02
"""Square metres. A smaller piece that touches nothing is an error of the reconstruction."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Points on a mesh, each standing for the same area."""

    points: np.ndarray
    normals: np.ndarray
    area: float
    """Of one point, in square metres."""

    @classmethod
    def of_mesh(cls, vertices: np.ndarray, faces: np.ndarray) -> "Survey":
        triangles = vertices[faces]
        areas, normals = areas_and_normals(triangles)
        count = int(np.clip(areas.sum() * _DENSITY, _FEWEST, _MOST))
        which = np.searchsorted(np.cumsum(areas), (np.arange(count) + 0.5) / count * areas.sum())
        weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
        return cls(np.einsum("nk,nkc->nc", weights, triangles[which]), normals[which], float(areas.sum() / count))

    def moved(self, transform: np.ndarray) -> "Survey":
        return Survey(apply(transform, self.points), self.normals @ transform[:3, :3].T, self.area)

    def select(self, which: np.ndarray) -> "Survey":
        return Survey(self.points[which], self.normals[which], self.area)

    def on_level(self, height: float) -> np.ndarray:
        """The (N, 3) points that face up at about this z."""
        return self.points[(self.normals[:, 2] > FACING) & (np.abs(self.points[:, 2] - height) < LEVEL_BAND)]

    def levels(self, least_area: float) -> dict[float, float]:
        """The area that faces up at each z where there is at least `least_area`, from the lowest."""
        heights = self.points[self.normals[:, 2] > FACING, 2]
        if not len(heights):
            return {}
        bins, counts = np.unique(np.floor(heights / 0.01).astype(int), return_counts=True)
        histogram = np.bincount(bins - bins[0] + 5, counts, bins[-1] - bins[0] + 11)
        peaks = signal.find_peaks(ndimage.gaussian_filter1d(histogram, 1.5), distance=6)[0]
        found = [heights[np.abs(heights - z) < LEVEL_BAND] for z in (peaks + bins[0] - 4.5) * 0.01]
        return {float(np.median(near)): len(near) * self.area for near in found if len(near) * self.area >= least_area}


def read_surface(path: Path) -> o3d.geometry.TriangleMesh:
    """A mesh of the scan."""
    mesh = o3d.io.read_triangle_mesh(path)
    if not len(mesh.triangles):
        raise InputError(f"{path.name}: the scan's mesh is empty, so there is nowhere to stand")
    return mesh


def areas_and_normals(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (F, 3, 3) triangles."""
    cross = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(cross, axis=1)
    return lengths / 2, cross / np.maximum(lengths, 1e-30)[:, None]


def without_specks(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces of all but the tiny loose pieces."""
    edges = sparse.coo_array((np.ones(faces.size), (faces.ravel(), faces[:, [1, 2, 0]].ravel())), (len(vertices),) * 2)
    piece = sparse.csgraph.connected_components(edges, directed=False)[1][faces[:, 0]]
    areas = np.bincount(piece, areas_and_normals(vertices[faces])[0])
    return faces[areas[piece] >= min(_SPECK, areas.max())]


def upright(up: np.ndarray, position: np.ndarray) -> np.ndarray:
    """`outer_from_inner` of the frame at `position` whose z is `up`, and whose x is as near the outer x as may be."""
    z = up / np.linalg.norm(up)
    y = np.cross(z, (1, 0, 0) if abs(z[0]) < 0.9 else (0, 1, 0))
    y /= np.linalg.norm(y)
    return rigid(np.column_stack([np.cross(y, z), y, z]), position)


def fit_level(points: np.ndarray, about: np.ndarray) -> np.ndarray:
    """`outer_from_level` of the plane through nearly level points, with its origin over the (x, y) `about`."""
    design = np.column_stack([points[:, :2] - about, np.ones(len(points))])
    kept = np.ones(len(points), bool)
    for _ in range(4):
        a, b, c = plane = np.linalg.lstsq(design[kept], points[kept, 2])[0]
        misses = np.abs(design @ plane - points[:, 2])
        kept = misses <= 3 * np.median(misses) + 1e-9
    return upright(np.array([-a, -b, 1]), np.array([*about, c]))
