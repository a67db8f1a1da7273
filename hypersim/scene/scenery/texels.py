"""A grid of texels on a table top, seen from above."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.splat.inpainting import inpaint

COARSENING = 4
"""Masks, weights and slow changes of colour are worked out on a grid with texels this many times as wide."""
_SUBPIXEL_BITS = 4
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class TexelGrid:
    """Columns run along the cell's x and rows against its y."""

    corner: np.ndarray
    """(3,): the outer corner of the first texel, in the cell frame."""
    texel: float
    """Metres a side."""
    shape: tuple[int, int]

    @classmethod
    def covering(cls, outline: np.ndarray, height: float, finest: float, most_texels: int) -> "TexelGrid":
        """The grid around an (N, 2) outline with texels of `finest`, or wider if a side would pass `most_texels`."""
        size = np.ptp(outline, axis=0)
        texel = max(finest, float(size.max()) / (most_texels - COARSENING))
        columns, rows = (np.ceil(size / texel / COARSENING).astype(int) * COARSENING).tolist()
        return cls(np.array([outline[:, 0].min(), outline[:, 1].max(), height]), texel, (rows, columns))

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows, as OpenCV takes them."""
        return self.shape[1], self.shape[0]

    def coarse(self) -> "TexelGrid":
        """The same rectangle in wider texels."""
        rows, columns = (side // COARSENING for side in self.shape)
        return TexelGrid(self.corner, self.texel * COARSENING, (rows, columns))

    def centres(self) -> np.ndarray:
        """(rows, columns, 3) points in the cell frame."""
        row, column = np.indices(self.shape) + 0.5
        return self.corner + np.dstack([column, -row, np.zeros(self.shape)]) * self.texel

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The (N, 2) column and row of (N, 2 or 3) points, with the first texel's centre at (0.5, 0.5)."""
        return (points[:, :2] - self.corner[:2]) * (1, -1) / self.texel

    def values_at(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The (N,) texels of an image under points; zero or False off the grid."""
        texels = np.floor(self.locate(points)).astype(int)
        is_on_grid = ((texels >= 0) & (texels < self.size)).all(axis=1)
        values = np.zeros(len(points), image.dtype)
        values[is_on_grid] = image[texels[is_on_grid, 1], texels[is_on_grid, 0]]
        return values

    def within(self, polygons: Sequence[np.ndarray]) -> np.ndarray:
        """Which texels lie inside any of some (N, 2) polygons."""
        mask = np.zeros(self.shape, np.uint8)
        for polygon in polygons:
            corners = np.rint((self.locate(polygon) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillPoly(mask, [corners], 1, shift=_SUBPIXEL_BITS)
        return mask > 0

    def under(self, boxes: Sequence[Box]) -> np.ndarray:
        """Which texels lie under any of some boxes."""
        return self.within([box.corners()[[0, 4, 6, 2], :2] for box in boxes])

    def distances(self, mask: np.ndarray) -> np.ndarray:
        """The metres from each texel to the nearest one of a mask."""
        return np.minimum(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5), sum(self.shape)) * self.texel

    def grown(self, mask: np.ndarray, metres: float) -> np.ndarray:
        """A mask with a margin."""
        return self.distances(mask) <= metres

    def pixel_from_texel(self, view: View) -> np.ndarray:
        """The homography into a view of the cell, between OpenCV's coordinates, whose first centre is (0, 0)."""
        x, y, z = self.corner + np.array([0.5, -0.5, 0]) * self.texel
        cell_from_texel = np.array([[self.texel, 0, x], [0, -self.texel, y], [0, 0, z], [0, 0, 1]])
        intrinsics = view.camera.matrix - np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
        return intrinsics @ invert(view.world_from_camera)[:3] @ cell_from_texel

    def warp(
        self, image: np.ndarray, pixel_from_texel: np.ndarray, interpolation: int = cv2.INTER_LINEAR
    ) -> np.ndarray:
        """A camera's image laid on the grid. Its border continues beyond its edges."""
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, pixel_from_texel, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def local_mean(self, values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
        """The weighted mean of an (H, W) or (H, W, 3) image around each texel, under a Gaussian of `sigma` metres.

        Where nothing near has weight, it continues smoothly from where something has.
        """
        weights = weights.astype(np.float32)
        shrink = max(int(sigma / self.texel / 2), 1)
        small = tuple(max(side // shrink, 1) for side in self.size)
        stacked = cv2.resize(
            np.dstack([np.atleast_3d(values) * weights[..., None], weights]), small, interpolation=cv2.INTER_AREA
        )
        stacked = cv2.GaussianBlur(stacked, (0, 0), sigma / self.texel / shrink)
        total = stacked[..., -1]
        mean = stacked[..., :-1] / np.maximum(total, 1e-20)[..., None]
        mean = inpaint(mean if values.ndim == 3 else mean[..., 0], total > _NEGLIGIBLE * total.max())
        return cv2.resize(mean, self.size)
