"""Plan-view maps: square cells over a frame's x (columns) and y (rows)."""

from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, from_yaw

_MOST_CELLS_ACROSS = 1000


@dataclass(frozen=True, eq=False)
class PlanGrid:
    """The cells of a plan-view map."""

    origin: np.ndarray
    """The x and y of the first cell's centre."""
    cell: float
    """A cell's side in metres."""
    shape: tuple[int, int]

    @classmethod
    def around(cls, points: np.ndarray, margin: float, cell: float) -> "PlanGrid":
        """A grid that reaches `margin` beyond (N, 3) points. Its cells are larger than `cell` in a very large scan."""
        low, high = np.percentile(points[:, :2], [0.1, 99.9], axis=0)
        size = high - low + 2 * margin
        cell = max(cell, size.max() / _MOST_CELLS_ACROSS)
        columns, rows = np.ceil(size / cell).astype(int).tolist()
        return cls(low - margin, cell, (rows + 1, columns + 1))

    def centres(self) -> np.ndarray:
        """(rows, columns, 3): each cell's centre, at z = 0."""
        rows, columns = np.indices(self.shape)
        return np.dstack([self.origin + np.dstack([columns, rows]) * self.cell, np.zeros(self.shape)])

    def counted(self, points: np.ndarray) -> np.ndarray:
        """The map of how many of (N, 3) points lie over each cell. Points beyond the grid are left out."""
        columns, rows = np.rint((points[:, :2] - self.origin) / self.cell).astype(int).T
        within = (rows >= 0) & (rows < self.shape[0]) & (columns >= 0) & (columns < self.shape[1])
        cells = np.ravel_multi_index((rows[within], columns[within]), self.shape)
        return np.bincount(cells, minlength=self.shape[0] * self.shape[1]).reshape(self.shape)

    def marked(self, points: np.ndarray) -> np.ndarray:
        """The map of the cells over which any of (N, 3) points lies."""
        return self.counted(points) > 0

    def at(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """A map's values under (N, 3) points. Points beyond the grid get those of its border."""
        columns, rows = np.rint((points[:, :2] - self.origin) / self.cell).astype(int).T
        return values[rows.clip(0, self.shape[0] - 1), columns.clip(0, self.shape[1] - 1)]

    def sum_under(self, values: np.ndarray, box: Box, heading: float) -> np.ndarray:
        """For a workcell at each cell, turned by `heading`, the sum of a map's values under one of its boxes."""
        return _correlated(values, self._kernel(box, heading))

    def mean_under(self, values: np.ndarray, box: Box, heading: float) -> np.ndarray:
        """Like `sum_under`, but the mean."""
        kernel = self._kernel(box, heading)
        return _correlated(values, kernel / max(kernel.sum(), 1))

    def outline(self, marks: np.ndarray) -> np.ndarray:
        """(N, 2): the x and y of the cells along the border of a map's largest marked region."""
        contours, _ = cv2.findContours(marks.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        return self.origin + max(contours, key=cv2.contourArea)[:, 0] * self.cell

    def _kernel(self, box: Box, heading: float) -> np.ndarray:
        reach = int(np.linalg.norm(box.corners()[:, :2], axis=1).max() / self.cell) + 1
        window = PlanGrid(np.full(2, -reach * self.cell), self.cell, (2 * reach + 1, 2 * reach + 1))
        centres = apply(from_yaw(-heading, (0, 0, box.centre[2])), window.centres())
        return box.grown(1e-6).contains(centres).astype(np.float32)


def convex_hull(marks: np.ndarray) -> np.ndarray:
    """The map of the cells within the convex hull of the marked ones."""
    hull = np.zeros(marks.shape, np.uint8)
    if marks.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(marks.astype(np.uint8))), 1)
    return hull > 0


def _correlated(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Large kernels go through a Fourier transform, whose rounding errors are removed so that equal sums tie."""
    sums = cv2.filter2D(values.astype(np.float64), -1, kernel, borderType=cv2.BORDER_CONSTANT)
    return np.maximum(sums.round(6), 0)
