"""Checks a fitted pose by a measure that the fit does not optimise."""

from collections.abc import Sequence

import cv2
import numpy as np

from hypersim.calibration.drawing import silhouettes
from hypersim.calibration.refine import PoseEstimate
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots

SIDE = 384
SAMPLES = 2
LEAST_CONTRAST = 2.0
"""Levels of 255 for each pixel across an edge."""
LEAST_ALIGNMENT = 0.92
"""The cosine between the outline's normal and an edge's."""
ACROSS = np.arange(-4, 5)
"""Where an image is sampled, in pixels from the outline."""
TOLERANCE = 1
"""The strongest edge among those samples must be within this many pixels of the outline."""
MOST_COVERED = 0.7
"""A place that the robot covers in a larger share of the images is left out: it may be hidden, as under a table."""


def outline_support(
    shape: RobotShape, scenes: Sequence[Shots], estimate: PoseEstimate, only_hand: bool = False
) -> float:
    """The share of the model's moving outline at which the image's strongest nearby edge lies on it and along it.

    With `only_hand`, it is the share of that part of the outline which the hand adds.
    """
    supported: list[np.ndarray] = []
    for shots in (each.shrunk(SIDE) for each in scenes):
        camera = estimate.lens(shots.camera)
        size = (camera.width, camera.height)
        fine = camera.resized(SAMPLES * size[0], SAMPLES * size[1])
        links = estimate.camera_from_links(shape, shots)
        masks = silhouettes(shape, shape.faces(estimate.with_hand), links, fine)
        coverages = np.stack(
            [cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) for mask in masks]
        )
        wanted = np.broadcast_to((coverages > 0).mean(axis=0) <= MOST_COVERED, coverages.shape)
        if only_hand:
            arms = silhouettes(shape, shape.faces(with_hand=False), links, camera).astype(np.uint8)
            wanted = wanted & np.stack([cv2.dilate(arm, np.ones((3, 3), np.uint8)) == 0 for arm in arms])
        supported += map(_supported, shots.images, coverages, wanted)
    outline = np.concatenate(supported)
    return float(outline.mean()) if len(outline) else 0.0


def _supported(image: np.ndarray, coverage: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Whether an edge supports each of the `wanted` pixels on one image's outline."""
    normals = _gradient(cv2.GaussianBlur(coverage, (0, 0), 0.7))
    lengths = np.linalg.norm(normals, axis=-1)
    rows, columns = np.nonzero(wanted & (coverage > 0.2) & (coverage < 0.8) & (lengths > 0.2))
    normals = normals[rows, columns] / lengths[rows, columns, None]
    across_rows = np.clip(np.rint(rows[:, None] + ACROSS * normals[:, 1:]), 0, image.shape[0] - 1).astype(int)
    across_columns = np.clip(np.rint(columns[:, None] + ACROSS * normals[:, :1]), 0, image.shape[1] - 1).astype(int)
    gradients = _gradient(image.astype(np.float32))[across_rows, across_columns]
    along_normal = np.linalg.norm(np.einsum("pscx,px->psc", gradients, normals), axis=-1) / np.sqrt(3)
    strength = np.sqrt(np.square(gradients).sum(axis=(2, 3)) / 3)
    contrast = np.where(along_normal > LEAST_ALIGNMENT * strength, along_normal, 0)
    return (np.abs(ACROSS[contrast.argmax(axis=1)]) <= TOLERANCE) & (contrast.max(axis=1) > LEAST_CONTRAST)


def _gradient(image: np.ndarray) -> np.ndarray:
    return np.stack([cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))], axis=-1)
