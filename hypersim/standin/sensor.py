"""What cameras make of the light and the depth that reach them."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.geometry.camera import Camera
from hypersim.geometry.mesh import Color

MID_GREY = 0.22
"""The mean linear level that automatic exposure aims for."""


@dataclass(frozen=True)
class ColorSensor:
    """A lens, an automatic exposure and a noisy 8-bit sensor."""

    balance: Color
    """The error of the white balance, as gains."""
    vignette: float
    """The share of light lost in the corners."""
    adaptation: float
    """The share, in stops, of a scene's distance from mid grey that the exposure makes up."""
    noise: float
    """The spread of a pixel, in levels of 255. Shot noise is nearly even after gamma."""

    def wanted_gain(self, light: np.ndarray) -> float:
        return min(max(MID_GREY / max(sum(cv2.mean(light)) / 3, 1e-3), 0.25), 4) ** self.adaptation

    def develop(self, light: np.ndarray, gain: float, rng: np.random.Generator) -> np.ndarray:
        """(H, W, 3) uint8 RGB from linear light."""
        exposed = light * _transmission(self, *light.shape[:2]) * np.float32(gain)
        levels = 255 * cv2.pow(exposed, 1 / 2.2)
        if self.noise:
            levels += self.noise * rng.standard_normal(light.shape, np.float32)
        return cv2.convertScaleAbs(np.maximum(levels, 0, out=levels))


SCANNER = ColorSensor(balance=(1.0, 1.0, 1.0), vignette=0.04, adaptation=0.25, noise=1.5)
ROBOT = ColorSensor(balance=(1.05, 1.0, 0.93), vignette=0.2, adaptation=0.5, noise=2.5)
"""The robot's cameras, before the `light` and `sensor` shifts replace their white balance and their noise."""


def measure_depth(depth: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """A depth camera's reading: noise that grows with range, and nothing at edges, grazing angles and some spots."""
    depth = np.where(np.isfinite(depth), depth, np.float32(0))
    window = np.ones((2, 2), np.uint8)
    slope = (cv2.dilate(depth, window) - cv2.erode(depth, window)) * camera.fx / np.maximum(depth, 0.1)
    ripple = 0.7 * rng.standard_normal(depth.shape, np.float32) + 0.8 * _blotches(depth.shape, 8, rng)
    measured = depth + ripple * (0.0012 + 0.0008 * depth**2)
    return np.where((depth > 0.25) & (slope < 7) & (_blotches(depth.shape, 10, rng) < 2.1), measured, 0)


def _blotches(shape: tuple[int, ...], size: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((shape[0] // size + 1, shape[1] // size + 1), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


@functools.lru_cache(maxsize=8)
def _transmission(sensor: ColorSensor, height: int, width: int) -> np.ndarray:
    y, x = np.ogrid[:height, :width]
    radius = ((2 * x + 1 - width) ** 2 + (2 * y + 1 - height) ** 2) / (width**2 + height**2)
    return ((1 - sensor.vignette * radius)[..., None] * sensor.balance).astype(np.float32)
