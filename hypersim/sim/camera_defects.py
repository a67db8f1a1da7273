"""What a cheap camera and its video link do to a picture."""

import functools
import zlib
from dataclasses import dataclass

import cv2
import numpy as np

BLUR_SAMPLES = 5
BLUR_DIRECTIONS = 16
NOISE_PATTERNS = 2**18
"""An image's noise is one of so many stretches of a long table, which costs far less than drawing it anew."""


@dataclass(frozen=True)
class CameraDefects:
    """Washed-out colour, motion blur, noise and compression, applied in that order."""

    saturation: float
    """The share of each pixel's difference from its grey that is kept."""
    blur: float
    """The length of a streak, as a share of the image's width. Its direction changes from frame to frame."""
    noise: float
    """The standard deviation of each channel, in levels of 255."""
    jpeg_quality: int

    def apply(self, images: list[np.ndarray], snapshot: np.ndarray) -> list[np.ndarray]:
        """Degrades one frame's (H, W, 3) uint8 RGB images.

        The poses in `snapshot` seed the noise, so that a picture does not depend on which others were drawn.
        """
        rng = np.random.default_rng(zlib.crc32(snapshot.tobytes()))
        return [self.degrade(image, rng) for image in images]

    def degrade(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Degrades one image."""
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        levels = cv2.addWeighted(image, self.saturation, grey, 1 - self.saturation, 0, dtype=cv2.CV_32F)
        levels = cv2.filter2D(
            levels, -1, _streak(self.blur * image.shape[1], np.pi * rng.integers(BLUR_DIRECTIONS) / BLUR_DIRECTIONS)
        )
        noise = _noise_table(image.size)[rng.integers(NOISE_PATTERNS) :][: image.size].reshape(image.shape)
        bgr = cv2.cvtColor(cv2.addWeighted(levels, 1, noise, self.noise, 0, dtype=cv2.CV_8U), cv2.COLOR_RGB2BGR)
        _, jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality))
        return cv2.cvtColor(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


WORST = CameraDefects(saturation=0.4, blur=0.03, noise=8, jpeg_quality=60)
"""The far end of each range at a `randomisation.sensor` of 1."""


def defects_at(saturation: float, blur: float, noise: float, compression: float) -> CameraDefects:
    """The defects that lie these shares of the way from none to the `WORST`."""
    quality = round(100 - compression * (100 - WORST.jpeg_quality))
    return CameraDefects(1 - saturation * (1 - WORST.saturation), blur * WORST.blur, noise * WORST.noise, quality)


@functools.lru_cache(maxsize=4)
def _noise_table(values: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(values + NOISE_PATTERNS, np.float32)


@functools.lru_cache(maxsize=4 * BLUR_DIRECTIONS)
def _streak(length: float, angle: float) -> np.ndarray:
    """A kernel that averages along a line of this many pixels."""
    reach = int(length / 2) + 1
    steps = np.linspace(-length / 2, length / 2, BLUR_SAMPLES * reach)[:, None]
    pixels = np.arange(-reach, reach + 1)
    across = np.maximum(1 - np.abs(pixels - steps * np.cos(angle)), 0)
    down = np.maximum(1 - np.abs(pixels - steps * np.sin(angle)), 0)
    return (down.T @ across / len(steps)).astype(np.float32)
