"""Where a box appears in an image, as the mean and covariance of its pixels."""

import numpy as np

from hypersim.geometry.camera import Camera

ELLIPSE_FIELDS = ("x", "y", "xx", "xy", "yy")
"""An ellipse's centre and covariance, in shares of the image's width and height."""
UNSEEN = (-1.0, -1.0, 0.0, 0.0, 0.0)
"""The ellipse of what lies behind the camera or far outside its image."""
NEAREST = 0.01
FARTHEST_OUTSIDE = 1.0
"""A centre that lies farther outside the image than this share of its size is unseen."""


def box_ellipses(camera: Camera, camera_from_box: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(T, 5) ellipses of solid boxes, by the projection's Jacobian at their centres. Nothing hides a box.

    Args:
        camera: The camera that sees them.
        camera_from_box: (T, 4, 4) poses of the boxes' centres.
        sizes: (T, 3) lengths of their sides.
    """
    image_size = np.array([camera.width, camera.height])
    centres = camera_from_box[:, :3, 3].copy()
    in_front = centres[:, 2] > NEAREST
    centres[~in_front, 2] = NEAREST
    means = camera.project(centres) / image_size
    depths = centres[:, 2, None, None]
    # A solid box's standard deviation along a side is that side's length over the root of twelve.
    axes = camera_from_box[:, :3, :3] * sizes[:, None] / np.sqrt(12)
    focal = (np.array([camera.fx, camera.fy]) / image_size)[:, None]
    image_axes = focal * (axes[:, :2] - centres[:, :2, None] / depths * axes[:, 2:]) / depths
    covariances = image_axes @ image_axes.transpose(0, 2, 1)
    ellipses = np.column_stack([means, covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]])
    is_near_image = np.abs(means - 0.5).max(axis=1) < 0.5 + FARTHEST_OUTSIDE
    ellipses[~(in_front & is_near_image)] = UNSEEN
    return ellipses
