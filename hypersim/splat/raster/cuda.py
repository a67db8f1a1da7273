"""Backgrounds drawn by gsplat, many views at a time."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
import torch

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.processes import usable_cores
from hypersim.splat.gaussians import Gaussians, Layer

MOST_VIEWS, MOST_SPLATS, MOST_PIXELS = 32, 6_000_000, 2_500_000
"""Of one batch."""
SPLAT_BYTES = 270
"""What gsplat needs for each Gaussian of degree 3 in each view."""


class CudaBackdrop:
    """Keeps Gaussians on a CUDA device, and draws a view together with its camera's next ones."""

    def __init__(self, gaussians: Gaussians, device: str) -> None:
        g = {name: torch.tensor(values, device=device) for name, values in vars(gaussians).items()}
        self._tensors = g["means"], g["quats"], g["log_scales"].exp(), g["logit_opacities"].sigmoid(), g["sh"]
        self._degree, self._device = math.isqrt(gaussians.sh.shape[1]) - 1, device
        # With a worker on every core, their batches together take at most half of the device's memory.
        share = torch.cuda.get_device_properties(device).total_memory // (2 * usable_cores())
        self._most = min(MOST_VIEWS, min(MOST_SPLATS, share // SPLAT_BYTES) // len(gaussians))
        self._expected: dict[tuple, View] = {}
        self._drawn: dict[tuple, Layer] = {}

    def expect(self, views: Iterable[View]) -> None:
        self._expected, self._drawn = {_key(view): view for view in views}, {}

    def draw(self, view: View) -> Layer:
        """Premultiplied colour and transmittance, of all the splats."""
        if (key := _key(view)) not in self._drawn:
            count = min(self._most, MOST_PIXELS // (view.camera.width * view.camera.height))
            later = itertools.dropwhile(lambda pair: pair[0] != key, self._expected.items())
            alike = (pair for pair in later if pair[1].camera == view.camera)
            batch = dict(itertools.islice(alike, count)) | {key: view}
            self._drawn = dict(zip(batch, self._rasterise(list(batch.values())), strict=True))
        color, transmittance = self._drawn[key]
        return color.copy(), transmittance.copy()

    @torch.inference_mode()
    def _rasterise(self, views: list[View]) -> Iterable[Layer]:
        import gsplat

        poses, lenses = [invert(view.world_from_camera) for view in views], [view.camera.matrix for view in views]
        matrices = (torch.tensor(np.array(each), dtype=torch.float32, device=self._device) for each in (poses, lenses))
        camera = views[0].camera
        colors, alphas, _ = gsplat.rasterization(
            *self._tensors, *matrices, camera.width, camera.height, sh_degree=self._degree, packed=False
        )
        return zip(_download(colors), _download(1 - alphas[..., 0]), strict=True)


def _download(values: torch.Tensor) -> np.ndarray:
    """Through pinned memory, which torch reuses and the device writes directly."""
    return torch.empty(values.shape, pin_memory=True).copy_(values).numpy()


def _key(view: View) -> tuple:
    return view.camera, view.world_from_camera.tobytes()
