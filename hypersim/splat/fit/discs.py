"""Flat Gaussians laid on a surface."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import logit

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply
from hypersim.splat.gaussians import SH_CONSTANT, Gaussians
from hypersim.splat.raster.table import to_rows

FLATNESS = 0.05
"""A Gaussian's deviation along its normal, which is its third axis, as a share of the smaller of the other two."""

_OVERLAP = 0.6
"""A disc's deviation as a share of the spacing."""
_OPACITY = 0.9


class Discs(NamedTuple):
    """(N, 3) arrays, and the (N,) distances between neighbours."""

    points: np.ndarray
    normals: np.ndarray
    colors: np.ndarray
    spacings: np.ndarray

    @classmethod
    def on_image(cls, view: View, color: np.ndarray, depth: np.ndarray, stride: int) -> "Discs":
        """A disc for every `stride` pixels each way, row by row, of a positive depth and an (H, W, 3) colour."""
        camera, pose, inverse = view.camera, view.world_from_camera, 1 / depth
        grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
        rays, smooth = camera.rays()[grid], cv2.medianBlur(inverse, 5)[grid]
        # A plane's inverse depth is linear in the ray, and the coefficients are its normal.
        across, down = _gentler_slope(smooth.T).T * (camera.fx / stride), _gentler_slope(smooth) * (camera.fy / stride)
        normals = -np.dstack([across, down, smooth - across * rays[..., 0] - down * rays[..., 1]]).reshape(-1, 3)
        length = np.linalg.norm(normals, axis=1)
        slant = np.sqrt(np.clip(length / smooth.ravel(), 1, 4))
        return cls(
            apply(pose, (rays * depth[grid][..., None]).reshape(-1, 3)),
            normals / length[:, None] @ pose[:3, :3].T,
            cv2.blur(color, (stride, stride))[grid].reshape(-1, 3),
            depth[grid].ravel() * slant * stride / camera.fx,
        )

    def select(self, which: np.ndarray) -> "Discs":
        return Discs(*(values[which] for values in self))

    def rows(self, sh_degree: int) -> np.ndarray:
        """The discs as rows of a table."""
        x, y, z = (self.normals * np.where(self.normals[:, 2:] < 0, -1, 1)).T
        quats = np.column_stack([1 + z, -y, x, np.zeros_like(x)]) / np.sqrt(2 + 2 * z)[:, None]
        sh = np.zeros((len(x), (sh_degree + 1) ** 2, 3), np.float32)
        sh[:, 0] = (self.colors - 0.5) / SH_CONSTANT
        scales = np.log(_OVERLAP * self.spacings[:, None] * (1, 1, FLATNESS))
        return to_rows(Gaussians(self.points, scales, quats, np.full(len(x), logit(_OPACITY)), sh))


def _gentler_slope(values: np.ndarray) -> np.ndarray:
    """The smaller of the differences to the rows above and below, so that an edge tilts neither of its sides."""
    if len(values) < 2:
        return np.zeros_like(values)
    steps = np.pad(np.diff(values, axis=0), ((1, 1), (0, 0)), "edge")
    return np.where(abs(steps[1:]) < abs(steps[:-1]), steps[1:], steps[:-1])
