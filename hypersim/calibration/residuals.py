"""How a predicted image and depth differ from the measured ones, and how each unknown would change that.

The unknowns are a small turn and shift of the robot in the camera's frame, the latency, and the logarithms of the
depth's scale and of the focal length. The zeros of some joints may follow them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.calibration.least_squares import Residuals, rigid_jacobian
from hypersim.calibration.synthesis import GAMMA, RobotLayer, to_grey, to_light
from hypersim.geometry.camera import Camera

TURN, SHIFT, LATENCY, DEPTH_SCALE, FOCAL = slice(0, 3), slice(3, 6), 6, 7, 8
UNKNOWNS = 9
BAND = 3.0
"""Edges are the difference of two blurs, one this many times wider. Shadows and smooth shading errors drop out."""
LEAST_EDGE = 0.002
"""Pixels where the predicted image changes by less than this, for a pixel's motion, say nothing of the pose."""
LEAST_FACING = 0.4
"""Depth is not trusted where the cosine between the ray and the surface's normal is less."""
MOST_DEPTH_ERROR = 0.1
"""A depth that is off by more than this share belongs to something else."""
LEAST_DEPTH_SHARE = 0.7
"""A depth image is used only if this share of its depth on the robot belongs to the robot. Otherwise it is not on the
colour's pixels, or is in another unit."""


@dataclass(frozen=True, eq=False)
class FaceMotion:
    """How the V faces of a layer move in the camera's frame, with time and with each of J joints."""

    velocities: np.ndarray
    """(V, 3)."""
    is_moved: np.ndarray
    """(V, J)."""
    twists: np.ndarray
    """(J, 6): each joint's turn and shift."""

    def painted(self, layer: RobotLayer) -> np.ndarray:
        """(h, w, 3 + J)."""
        return layer.paint(np.column_stack([self.velocities, self.is_moved]))

    def jacobian(self, points: np.ndarray, per_metre: np.ndarray, painted: np.ndarray) -> np.ndarray:
        """(P, UNKNOWNS + J), for (P, 3) points whose motion changes a value by (P, 3) a metre."""
        rigid = rigid_jacobian(points, per_metre)
        jacobian = np.zeros((len(points), UNKNOWNS + len(self.twists)))
        jacobian[:, : SHIFT.stop] = rigid
        jacobian[:, LATENCY] = -np.sum(per_metre * painted[:, :3], axis=1)
        jacobian[:, UNKNOWNS:] = painted[:, 3:] * (rigid @ self.twists.T)
        return jacobian


def edge_residuals(
    layer: RobotLayer,
    light: np.ndarray,
    motion: FaceMotion,
    grey: np.ndarray,
    background: np.ndarray,
    camera: Camera,
    blur: float,
) -> Residuals:
    """Compares the edges in and around the robot, wherever the background is known.

    Args:
        layer: The robot in this image.
        light: (h, w) from `shade`.
        motion: How its faces move.
        grey: (H, W): the measured image.
        background: (H, W) from `background_of`.
        camera: The images' camera.
        blur: The narrower blur's standard deviation, in pixels.
    """
    measured = grey[layer.window]
    is_known = np.isfinite(background[layer.window])
    behind = np.where(is_known, background[layer.window], measured)
    light_behind = to_light(behind)
    predicted = to_grey(light + (1 - layer.coverage) * light_behind)
    slope = predicted ** np.float32(1 - GAMMA) / GAMMA
    per_pixel_moved = slope[..., None] * (light_behind[..., None] * _gradient(layer.coverage) - _gradient(light))
    images = np.dstack([measured - predicted, per_pixel_moved]) * is_known[..., None]
    edges = cv2.GaussianBlur(images, (0, 0), blur) - cv2.GaussianBlur(images, (0, 0), BAND * blur)

    nearby = cv2.GaussianBlur(layer.coverage, (0, 0), 2 * blur)
    used = is_known & (nearby > 0.02) & (np.hypot(edges[..., 1], edges[..., 2]) > LEAST_EDGE)
    painted = cv2.GaussianBlur(np.dstack([layer.inverse_depth, motion.painted(layer)]), (0, 0), 2 * blur)
    painted = painted[used] / nearby[used, None]
    inverse_depth = painted[:, :1]
    error, along_x, along_y = edges[used].T
    rays = _rays(layer, used, camera)
    along_x, along_y = along_x * camera.fx, along_y * camera.fy
    per_metre = np.column_stack([along_x, along_y, -along_x * rays[:, 0] - along_y * rays[:, 1]]) * inverse_depth
    jacobian = motion.jacobian(rays / inverse_depth, per_metre, painted[:, 1:])
    jacobian[:, FOCAL] = along_x * rays[:, 0] + along_y * rays[:, 1]
    return Residuals(error, jacobian)


def depth_residuals(
    layer: RobotLayer, motion: FaceMotion, depth: np.ndarray, scale: float, camera: Camera
) -> Residuals:
    """The distances, along the model's normals, to the points of an (H, W) depth image that is `scale` too large."""
    measured = depth[layer.window] / scale
    used = layer.is_full & (measured > 0)
    rays = _rays(layer, used, camera)
    normals = layer.paint(layer.normals)[used]
    facing = np.sum(normals * rays, axis=1)
    predicted = 1 / layer.inverse_depth[used]
    farther = measured[used] - predicted
    jacobian = motion.jacobian(rays * predicted[:, None], normals, motion.painted(layer)[used])
    jacobian[:, DEPTH_SCALE] = facing * predicted
    jacobian[:, FOCAL] = np.sum(normals[:, :2] * rays[:, :2], axis=1) * predicted
    is_facing = facing < -LEAST_FACING
    kept = is_facing & (np.abs(farther) < MOST_DEPTH_ERROR * predicted)
    if kept.sum() < LEAST_DEPTH_SHARE * is_facing.sum():
        kept[:] = False
    return Residuals((facing * farther)[kept], jacobian[kept])


def _rays(layer: RobotLayer, used: np.ndarray, camera: Camera) -> np.ndarray:
    rows, columns = np.nonzero(used)
    x = (columns + layer.window[1].start + 0.5 - camera.cx) / camera.fx
    y = (rows + layer.window[0].start + 0.5 - camera.cy) / camera.fy
    return np.column_stack([x, y, np.ones(len(x))])


def _gradient(image: np.ndarray) -> np.ndarray:
    return np.dstack(np.gradient(image)[::-1])
