"""Predicts the images from the robot's shape: the robot, shaded as the images show it, over their background."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse

from hypersim.calibration.drawing import NO_FACE, draw_faces
from hypersim.calibration.shape import RobotShape
from hypersim.geometry.camera import Camera

GAMMA = 2.2
DARKEST = 0.003
"""Less light than this is taken for this much, since gamma's slope has no bound at black."""
SHADING_TERMS = 9
SHADING_PIXELS = 30_000
SHADING_RIDGE = 0.02
SHADING_OUTLIER = 0.08
"""A pixel this far from the fitted shading, in grey from 0 to 1, counts half."""
BORDER = 8
"""Pixels kept around the robot, for the filters."""


@dataclass(frozen=True, eq=False)
class RobotLayer:
    """The robot in one image, within the smallest window that holds it. It shows V faces in P pixels."""

    window: tuple[slice, slice]
    shares: sparse.csr_array
    """(P, V): the share of each pixel that each face covers."""
    faces: np.ndarray
    """(V,) indices into the shape's faces."""
    normals: np.ndarray
    """(V, 3) in the camera's frame."""
    coverage: np.ndarray
    """(h, w): the share of each pixel that the robot covers."""
    inverse_depth: np.ndarray
    """(h, w), multiplied by the coverage."""

    @classmethod
    def draw(
        cls, shape: RobotShape, faces: np.ndarray, camera_from_links: np.ndarray, camera: Camera, samples: int
    ) -> "RobotLayer | None":
        """Draws with `samples` × `samples` rays a pixel. It is None if the robot is out of view."""
        fine = camera.resized(camera.width * samples, camera.height * samples)
        nearest, depth = draw_faces(shape, faces, camera_from_links, fine)
        hits = np.flatnonzero(nearest != NO_FACE)
        if not len(hits):
            return None
        rows, columns = np.array(np.divmod(hits, fine.width)) // samples
        top, bottom = max(rows.min() - BORDER, 0), min(rows.max() + BORDER + 1, camera.height)
        left, right = max(columns.min() - BORDER, 0), min(columns.max() + BORDER + 1, camera.width)
        size = (bottom - top, right - left)
        pixels = (rows - top) * size[1] + columns - left
        seen, face_of_hit = np.unique(nearest.ravel()[hits], return_inverse=True)
        weights = np.full(len(hits), 1 / samples**2, np.float32)
        shares = sparse.csr_array((weights, (pixels, face_of_hit)), shape=(size[0] * size[1], len(seen)))
        normals = np.einsum("fij,fj->fi", camera_from_links[shape.links[seen], :3, :3], shape.normals[seen])
        coverage, inverse_depth = (
            np.bincount(pixels, values, size[0] * size[1]).reshape(size).astype(np.float32)
            for values in (weights, weights / depth.ravel()[hits])
        )
        return cls((slice(top, bottom), slice(left, right)), shares, seen, normals, coverage, inverse_depth)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """(h, w, ...): the faces' (V, ...) values in the window, multiplied by the coverage."""
        return (self.shares @ values.astype(np.float32)).reshape(*self.coverage.shape, *values.shape[1:])

    @property
    def is_full(self) -> np.ndarray:
        """(h, w): whether the robot covers the whole pixel."""
        return self.coverage > 0.999


def to_light(grey: np.ndarray) -> np.ndarray:
    """Linear light, in which a pixel's parts add up, from grey levels between 0 and 1."""
    return grey ** np.float32(GAMMA)


def to_grey(light: np.ndarray) -> np.ndarray:
    """The inverse of `to_light`."""
    return np.maximum(light, np.float32(DARKEST)) ** np.float32(1 / GAMMA)


def background_of(greys: np.ndarray, covered: np.ndarray, margin: int) -> np.ndarray:
    """(H, W): each pixel's median over the images in which the robot is not within `margin` pixels; else NaN."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * margin + 1, 2 * margin + 1))
    is_hidden = np.stack([cv2.dilate(mask.astype(np.uint8), disc) for mask in covered]) > 0
    ordered = np.sort(np.where(is_hidden, np.float32(np.nan), greys), axis=0)
    count = (~is_hidden).sum(axis=0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, index, axis=0)[0] for index in ((count - 1) // 2, count // 2))
    return (lower + upper) / 2


def shade(
    shape: RobotShape, layers: list[RobotLayer], greys: list[np.ndarray], background: np.ndarray
) -> list[np.ndarray]:
    """Each layer's linear light, multiplied by its coverage.

    A material's brightness is a quadratic function of its normal, which describes any distant lighting of a matte
    surface. The functions are fitted to the (H, W) `greys`, so neither the model's colours nor the lamps need be known.
    """
    bases = [_shading_basis(shape, layer) for layer in layers]
    designs, lights, observed = [], [], []
    for layer, basis, grey in zip(layers, bases, greys, strict=True):
        behind = background[layer.window]
        pixels = np.flatnonzero((layer.coverage > 0.5) & np.isfinite(behind))
        pixels = pixels[:: 1 + len(pixels) * len(layers) // SHADING_PIXELS]
        seen = grey[layer.window].ravel()[pixels]
        designs.append(layer.shares[pixels] @ basis)
        lights.append(to_light(seen) - (1 - layer.coverage.ravel()[pixels]) * to_light(behind.ravel()[pixels]))
        observed.append(seen)
    design = sparse.vstack(designs, format="csr")
    light = np.concatenate(lights)
    grey_per_light = np.maximum(np.concatenate(observed), 0.25) ** (1 - GAMMA) / GAMMA
    weights = np.ones(len(light))
    for _ in range(3):
        weighted = design.T.multiply(weights).tocsr()
        normal_matrix = (weighted @ design).toarray() + SHADING_RIDGE * np.eye(design.shape[1])
        coefficients = np.linalg.solve(normal_matrix, weighted @ light)
        errors = (design @ coefficients - light) * grey_per_light
        weights = 1 / (1 + (errors / SHADING_OUTLIER) ** 2)
    return [layer.paint(np.clip(basis @ coefficients, 0, 2)) for layer, basis in zip(layers, bases, strict=True)]


def _shading_basis(shape: RobotShape, layer: RobotLayer) -> sparse.csr_array:
    """(V, materials × SHADING_TERMS): the spherical harmonics of each face's normal, in its material's columns."""
    x, y, z = layer.normals.T
    terms = np.column_stack([np.ones_like(x), x, y, z, x * y, x * z, y * z, x * x - y * y, z * z - 1 / 3])
    columns = shape.materials[layer.faces, None] * SHADING_TERMS + np.arange(SHADING_TERMS)
    starts = np.arange(len(terms) + 1) * SHADING_TERMS
    size = (len(terms), (shape.materials[-1] + 1) * SHADING_TERMS)
    return sparse.csr_array((terms.ravel(), columns.ravel(), starts), shape=size)
