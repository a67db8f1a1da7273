"""Where each image differs from the others, which is mostly where the arm is."""

import cv2
import numpy as np

from hypersim.calibration.shots import Shots

MATCHING_SHARE = 0.35
"""A colour is background if this share of the images have it too. A room may change between photographs."""
LEAST_CHANGE = 8.0
"""A colour that is this many levels from theirs is as likely foreground as not, if the noise is lower."""
NOISE_MULTIPLE = 3
NEARER = 0.06
"""A depth is foreground if it is nearer than the pixel's far depth by this share."""
FAR_PERCENTILE = 85


def equalised(images: np.ndarray) -> np.ndarray:
    """(N, H, W, 3) float32: the images with the differences of exposure and white balance between them removed."""
    sparse = images[:, ::4, ::4] + np.float32(1)
    gains = np.median(np.median(sparse, axis=0) / sparse, axis=(1, 2), keepdims=True)
    return images * gains


def foreground_evidence(shots: Shots) -> np.ndarray:
    """(N, H, W) from -1 to 1: how much more a pixel looks like foreground in one image than in all of them.

    It sums to zero over the images, so a model gains nothing by covering a flickering screen in every image.
    """
    images = np.stack([cv2.GaussianBlur(image, (0, 0), 0.6) for image in equalised(shots.images)])
    differences = np.stack([np.linalg.norm(images - image, axis=-1) for image in images])
    change = np.sort(differences, axis=1)[:, max(1, int(MATCHING_SHARE * len(images)))]
    threshold = max(LEAST_CHANGE, NOISE_MULTIPLE * float(np.median(change)))
    foreground = change**2 / (change**2 + threshold**2)
    if shots.depths is not None:
        far = np.percentile(shots.depths, FAR_PERCENTILE, axis=0, method="higher")
        is_nearer = (shots.depths < (1 - NEARER) * far).astype(np.float32)
        foreground = np.where(shots.depths > 0, (foreground + is_nearer) / 2, foreground)
    return (foreground - foreground.mean(axis=0)).astype(np.float32)
