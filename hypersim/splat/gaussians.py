"""A set of 3D Gaussians."""

from dataclasses import dataclass

import numpy as np

from hypersim.scan.splat_files.decoded import SH_CONSTANT

__all__ = ["SH_CONSTANT", "Gaussians", "Layer"]

Layer = tuple[np.ndarray, np.ndarray]
"""Drawn splats: premultiplied colour (H, W, 3) and transmittance (H, W), float32."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """float32 arrays, in the parameters of the INRIA layout."""

    means: np.ndarray
    """(N, 3)."""
    log_scales: np.ndarray
    """(N, 3)."""
    quats: np.ndarray
    """(N, 4) wxyz, of any length."""
    logit_opacities: np.ndarray
    """(N,)."""
    sh: np.ndarray
    """(N, (degree + 1)², 3) spherical harmonics; the colour is max(SH + 0.5, 0)."""

    def __len__(self) -> int:
        return len(self.means)

    def select(self, which: np.ndarray) -> "Gaussians":
        """The Gaussians at a mask or at indices."""
        return Gaussians(**{name: values[which] for name, values in vars(self).items()})
