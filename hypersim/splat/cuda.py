"""Backgrounds drawn by gsplat."""

import math

import numpy as np
import torch

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.projection import NEAR


class CudaBackdrop:
    """Keeps Gaussians on a CUDA device."""

    def __init__(self, gaussians: Gaussians, device: str) -> None:
        g = {name: torch.tensor(values, device=device) for name, values in vars(gaussians).items()}
        self._tensors = g["means"], g["quats"], g["log_scales"].exp(), g["logit_opacities"].sigmoid(), g["sh"]
        self._degree, self._device = math.isqrt(gaussians.sh.shape[1]) - 1, device

    @torch.inference_mode()
    def draw(self, view: View, far: np.ndarray | None) -> np.ndarray:
        """The CPU rasteriser's planes.

        gsplat cannot stop at a pixel's own depth, so `far` keeps or drops all of a pixel, by its mean depth.
        """
        import gsplat

        camera = view.camera
        if far is not None and far.max() <= NEAR:
            return np.zeros((5, camera.height, camera.width), np.float32)
        matrices = (self._upload(matrix)[None] for matrix in (invert(view.world_from_camera), camera.matrix))
        image, alpha, _ = gsplat.rasterization(
            *self._tensors,
            *matrices,
            camera.width,
            camera.height,
            sh_degree=self._degree,
            render_mode="RGB+D",
            packed=False,
        )
        planes = torch.cat([image[0].permute(2, 0, 1), alpha[..., 0]])
        if far is not None:
            planes *= planes[3] < self._upload(far) * planes[4]
        return planes.cpu().numpy()

    def _upload(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
