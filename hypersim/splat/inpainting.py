"""Smooth continuations of colour and depth into the pixels that lack them."""

import cv2
import numpy as np

_ENOUGH_WEIGHT = 0.25
"""A pixel of the pyramid with this share of known pixels under it needs nothing from a coarser level."""


def inpaint(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Continues an (H, W) or (H, W, C) image smoothly into the pixels that are not `known`, through a pyramid."""
    weight = known.astype(np.float32)
    if values.ndim == 3:
        weight = np.repeat(weight[..., None], values.shape[2], axis=2)
    return _push_pull((values * weight).astype(np.float32), weight)


def _push_pull(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    mean = weighted / np.maximum(weight, 1e-12)
    if max(weight.shape[:2]) == 1 or weight.min() > _ENOUGH_WEIGHT:
        return mean
    coarse = cv2.pyrUp(_push_pull(cv2.pyrDown(weighted), cv2.pyrDown(weight)), dstsize=weight.shape[1::-1])
    return coarse + np.minimum(weight / _ENOUGH_WEIGHT, 1) * (mean - coarse)


def completed_depth(depth: np.ndarray) -> np.ndarray:
    """An (H, W) depth with some measurements, continued into its holes as planes continue: by its inverse."""
    return 1 / inpaint(1 / np.where(depth > 0, depth, 1), depth > 0)
