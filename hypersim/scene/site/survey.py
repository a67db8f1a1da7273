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
_POINTS_PER_SQUARE_METRE = 4000
_FEWEST_POINTS, _MOST_POINTS = 20_000, 2_000_000
_HEIGHT_BIN = 0.01
_MOST_DIRECTIONS = 8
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
        """Samples a mesh of (V, 3) vertices and (F, 3) faces, always at the same points."""
        triangles = vertices[faces]
        areas, normals = areas_and_normals(triangles)
        count = int(np.clip(areas.sum() * _POINTS_PER_SQUARE_METRE, _FEWEST_POINTS, _MOST_POINTS))
        which = np.searchsorted(np.cumsum(areas), (np.arange(count) + 0.5) / count * areas.sum())
        weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
        return cls(np.einsum("nk,nkc->nc", weights, triangles[which]), normals[which], float(areas.sum() / count))

    def moved(self, transform: np.ndarray) -> "Survey":
        """The same points under a (4, 4) rigid transform."""
        return Survey(apply(transform, self.points), self.normals @ transform[:3, :3].T, self.area)

    def select(self, which: np.ndarray) -> "Survey":
        """The points that a mask or an array of indices picks."""
        return Survey(self.points[which], self.normals[which], self.area)

    def thinned(self, most: int) -> "Survey":
        """At most `most` of the points, which stand for the same surfaces."""
        step = len(self.points) // most + 1
        return Survey(self.points[::step], self.normals[::step], self.area * step)

    def on_level(self, height: float) -> np.ndarray:
        """The (N, 3) points that face up at about this z."""
        return self.points[(self.normals[:, 2] > FACING) & (np.abs(self.points[:, 2] - height) < LEVEL_BAND)]

    def levels(self, least_area: float) -> dict[float, float]:
        """The area that faces up at each z where there is at least `least_area`, from the lowest."""
        heights = self.points[self.normals[:, 2] > FACING, 2]
        if not len(heights):
            return {}
        # Empty bins at both ends let the lowest and the highest level be peaks.
        bottom = heights.min() - 5 * _HEIGHT_BIN
        histogram = np.append(np.bincount(np.rint((heights - bottom) / _HEIGHT_BIN).astype(int)), np.zeros(5))
        peaks = signal.find_peaks(ndimage.gaussian_filter1d(histogram, 1.5), distance=6)[0]
        found = [heights[np.abs(heights - z) < LEVEL_BAND] for z in bottom + peaks * _HEIGHT_BIN]
        return {float(np.median(near)): len(near) * self.area for near in found if len(near) * self.area >= least_area}


def read_surface(path: Path) -> o3d.geometry.TriangleMesh:
    """Reads one of the mesh stage's `.ply` files, and refuses an empty one."""
    mesh = o3d.io.read_triangle_mesh(path)
    if not len(mesh.triangles):
        raise InputError(f"{path.name}: the scan's mesh is empty, so there is nowhere to stand")
    return mesh


def areas_and_normals(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (F,) areas and (F, 3) unit normals of (F, 3, 3) triangles."""
    cross = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(cross, axis=1)
    return lengths / 2, cross / np.maximum(lengths, 1e-30)[:, None]


def without_specks(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces of all but the tiny loose pieces."""
    edges = sparse.coo_array((np.ones(faces.size), (faces.ravel(), faces[:, [1, 2, 0]].ravel())), (len(vertices),) * 2)
    piece = sparse.csgraph.connected_components(edges, directed=False)[1][faces[:, 0]]
    areas = np.bincount(piece, areas_and_normals(vertices[faces])[0])
    return faces[areas[piece] >= min(_SPECK, areas.max())]


def common_directions(normals: np.ndarray) -> list[np.ndarray]:
    """The unit vectors around which the most of (N, 3) normals cluster, found by mean shift."""
    modes: list[np.ndarray] = []
    while len(normals) and len(modes) < _MOST_DIRECTIONS:
        seeds = normals[:: len(normals) // 200 + 1]
        mode = seeds[(seeds @ normals.T > FACING).sum(axis=1).argmax()]
        for angle in np.radians([20, 20, 10, 10, 5]):
            if (near := normals @ mode > np.cos(angle)).any():
                total = normals[near].sum(axis=0)
                mode = total / np.linalg.norm(total)
        modes.append(mode)
        normals = normals[normals @ mode < np.cos(np.radians(30))]
    return modes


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
