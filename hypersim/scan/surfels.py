"""A point cloud as small discs, which give a camera its depth image."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.scan.voxels import VoxelMeans
from hypersim.simd.cache import njit

NEIGHBOURS = 20
_CHUNK = 100_000
_COVERED = 0.7
"""The weight that a pixel needs. Discs overhang an object's outline, but there few of them overlap."""


@dataclass(frozen=True, eq=False)
class Surfels:
    """Each disc lies in the plane that fits its neighbours, which removes most of a LiDAR's range noise."""

    centres: np.ndarray
    normals: np.ndarray
    radii: np.ndarray

    @classmethod
    def fit(cls, cloud: np.ndarray) -> "Surfels":
        """From (N, 3) points, or (N, 4) with weights. Stray points get no disc."""
        if len(cloud) <= NEIGHBOURS:
            raise InputError(f"a cloud of {len(cloud)} distinct points is too small to give depth")
        points, weights = cloud[:, :3], cloud[:, 3] if cloud.shape[1] > 3 else np.ones(len(cloud))
        tree, parts = KDTree(points, balanced_tree=False), []
        for start in range(0, len(points), _CHUNK):
            own = points[start : start + _CHUNK]
            distances, near = tree.query(own, NEIGHBOURS)
            shares = weights[near] / weights[near].sum(axis=1, keepdims=True)
            offsets = points[near] - own[:, None]
            mean = np.einsum("nk,nkc->nc", shares, offsets)
            offsets -= mean[:, None]
            normals = np.linalg.eigh((offsets * shares[..., None]).transpose(0, 2, 1) @ offsets)[1][..., 0]
            parts.append((own + normals * (mean * normals).sum(axis=1, keepdims=True), normals, distances[:, 6]))
        centres, normals, radii = map(np.concatenate, zip(*parts, strict=True))
        keep = radii < 4 * np.median(radii)
        return cls(centres[keep], normals[keep], radii[keep])

    @classmethod
    def seen_from(cls, cloud: np.ndarray, eyes: np.ndarray) -> "Surfels":
        """Like `fit`. A cloud without weights is first thinned to what cameras at `eyes` can tell apart."""
        if cloud.shape[1] > 3:
            return cls.fit(cloud)
        sample = cloud[:: len(cloud) // 50_000 + 1]
        reach = min(np.median(KDTree(sample).query(eyes)[0]), np.linalg.norm(np.ptp(sample, axis=0)) / 4)
        voxels = VoxelMeans(max(reach / 50, 0.002))
        voxels.add(cloud)
        return cls.fit(voxels.means())

    def depth(self, view: View) -> np.ndarray:
        """(H, W) float32 metres along z; zero where there is no disc."""
        camera, pose = view.camera, invert(view.world_from_camera)
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
        front = np.full((camera.height, camera.width), np.inf)
        sums = np.zeros((*front.shape, 2))
        _draw(self.centres, self.normals, self.radii, pose, lens, front, sums)
        return np.where(sums[..., 1] > _COVERED, sums[..., 0] / np.maximum(sums[..., 1], 1e-9), 0).astype(np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _draw(
    centres: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    pose: np.ndarray,
    lens: np.ndarray,
    front: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Finds how far back the nearest surface reaches at each pixel, then sums the weighted depths within it."""
    (height, width), fx, fy, cx, cy = front.shape, lens[0], lens[1], lens[2], lens[3]
    for summing in (False, True):
        for i in range(len(centres)):
            (x, y, z), radius = _turned(pose, centres[i]), radii[i]
            x, y, z = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]
            if z < 2 * radius:
                continue
            (left, right), (top, bottom) = _span(x, z, radius, fx, cx, width), _span(y, z, radius, fy, cy, height)
            if left >= right:
                continue
            nx, ny, nz = _turned(pose, normals[i])
            for row in range(top, bottom):
                for column in range(left, right):
                    u, v = (column + 0.5 - cx) / fx, (row + 0.5 - cy) / fy
                    depth = (nx * x + ny * y + nz * z) / (nx * u + ny * v + nz)
                    weight = 1 - ((u * depth - x) ** 2 + (v * depth - y) ** 2 + (depth - z) ** 2) / radius**2
                    if not weight > 0:
                        continue
                    if not summing:
                        front[row, column] = min(front[row, column], depth + 2 * radius)
                    elif depth <= front[row, column]:
                        sums[row, column, 0] += weight * depth
                        sums[row, column, 1] += weight


@njit(inline="always")
def _turned(pose: np.ndarray, vector: np.ndarray) -> tuple[float, float, float]:
    x, y, z = vector[0], vector[1], vector[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@njit(inline="always")
def _span(side: float, z: float, radius: float, focal: float, centre: float, size: int) -> tuple[int, int]:
    """The pixels along one axis of the image that a ball covers."""
    middle, reach = focal * side / z + centre, focal * radius / z * math.sqrt(1 + (side / z) ** 2)
    return int(max(middle - reach + 0.5, 0)), int(min(middle + reach + 0.5, size))
