"""The picture by which a person checks a calibration."""

from collections.abc import Sequence

import cv2
import numpy as np

from hypersim.calibration.drawing import silhouettes
from hypersim.calibration.refine import PoseEstimate
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots
from hypersim.render.sheet import contact_sheet

IMAGES, COLUMNS = 12, 3
WIDTH = 640
OUTLINE = (0, 255, 0)


def draw_overlay(shape: RobotShape, scenes: Sequence[Shots], estimate: PoseEstimate) -> np.ndarray:
    """An RGB sheet of some of the images, each with the outline of the robot's model."""
    pictures = []
    for shots in (each.at_most(IMAGES // len(scenes)) for each in scenes):
        camera = estimate.lens(shots.camera).resized(WIDTH, round(WIDTH * shots.camera.height / shots.camera.width))
        links = estimate.camera_from_links(shape, shots)
        covered = silhouettes(shape, shape.faces(estimate.with_hand), links, camera)
        for image, mask in zip(shots.images, covered, strict=True):
            pictures.append(outlined(image, mask))
    return sheet_of(pictures)


def outlined(image: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """An RGB image at the size of the (H, W) mask `covered`, with that mask's outline."""
    mask = covered.astype(np.uint8)
    picture = cv2.resize(image, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
    picture[mask > cv2.erode(mask, np.ones((3, 3), np.uint8))] = OUTLINE
    return picture


def sheet_of(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """RGB pictures in rows of `COLUMNS`."""
    return contact_sheet([pictures[start : start + COLUMNS] for start in range(0, len(pictures), COLUMNS)])
