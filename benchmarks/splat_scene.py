"""Gaussians and views in a file that both sides of the splat rows read. It needs only numpy."""

from typing import NamedTuple

import numpy as np


class SplatScene(NamedTuple):
    """float32 arrays. Colour is of degree 0, which is all that gausscam draws."""

    means: np.ndarray
    scales: np.ndarray
    """Metres."""
    quats: np.ndarray
    """Unit, wxyz."""
    opacities: np.ndarray
    sh: np.ndarray
    """(N, 3)."""
    world_from_cameras: np.ndarray
    """(views, 4, 4), with OpenCV's axes."""
    vertical_fov: np.ndarray
    """Degrees."""

    def save(self, path: str) -> None:
        np.savez(path, *(np.ascontiguousarray(values, np.float32) for values in self))

    @classmethod
    def load(cls, path: str) -> "SplatScene":
        return cls(*np.load(path).values())
