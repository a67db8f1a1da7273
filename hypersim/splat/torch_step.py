"""A step of fitting in torch: with gsplat on CUDA, or with the plain rasteriser as the reference for the kernels."""

import numpy as np
import torch
from torch import Tensor

from hypersim.geometry.transforms import invert
from hypersim.splat.compositing import ALPHA, DEPTH
from hypersim.splat.losses import C1, C2, DEPTH_KNEE, LEAST_ALPHA, RADIUS, SLOPE_KNEE, WINDOW
from hypersim.splat.step import AGE, BETAS, EPSILON, TALLIES, Model, Outcome, Weights
from hypersim.splat.table import QUAT, SCALE
from hypersim.splat.targets import Target
from hypersim.splat.torch_raster import Blend, draw, project


class TorchStepper:
    """A `Stepper`."""

    def __init__(self, model: Model, weights: Weights, blend: Blend, device: str = "cpu") -> None:
        self._weights, self._blend, self._device = weights, blend, device
        self._rows, self._memory = self._upload(model.rows).requires_grad_(), self._upload(model.memory)
        self._window = self._upload(WINDOW)

    def step(self, target: Target, exposure: np.ndarray, rates: np.ndarray) -> Outcome:
        camera = target.view.camera
        pose, gains = (
            self._upload(values).requires_grad_() for values in (invert(target.view.world_from_camera), exposure)
        )
        photo, depth, field_rates = self._upload(target.color) / 255, self._upload(target.depth), self._upload(rates)
        splats = project(self._rows, pose, camera)
        # Two features that are zero: their gradients are each Gaussian's weighted sums of any two images.
        probes = torch.zeros(len(self._rows), 2, device=self._device, requires_grad=True)
        image = draw(splats._replace(features=torch.cat([splats.features, probes], dim=1)), camera, self._blend)
        color = gains[0, :, None, None] * image[:3] + gains[1, :, None, None]
        error = (color - photo).abs().mean(0)
        loss = (1 - self._weights.ssim) * error.mean() + self._weights.ssim * (1 - self._ssim(color, photo))
        loss = loss + self._geometry_loss(image, depth, camera.fx)
        probed = loss + (image[-2] * error.detach() + image[-1]).sum()
        d_rows, d_gains, d_pose, tallies = torch.autograd.grad(probed, [self._rows, gains, pose, probes])
        with torch.no_grad():
            self._adam(d_rows, tallies, field_rates)
            twist = torch.linalg.cross(pose[:3], d_pose[:3], dim=0).sum(1), d_pose[:3, 3]
            results = torch.cat([loss[None], d_gains.flatten(), *twist]).cpu().numpy()
        return Outcome(float(results[0]), results[1:7].reshape(2, 3), results[7:])

    def model(self) -> Model:
        return Model(self._rows.detach().cpu().numpy(), self._memory.cpu().numpy())

    def _upload(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self._device).float()

    def _ssim(self, x: Tensor, y: Tensor) -> Tensor:
        terms = torch.cat([x, y, x * x + y * y, x * y])[None]
        taps = self._window.expand(12, 1, 1, -1)
        terms = torch.conv2d(terms, taps, padding=(0, RADIUS), groups=12)
        mine, theirs, squares, product = torch.conv2d(terms, taps.mT, padding=(RADIUS, 0), groups=12)[0].split(3)
        both, each = mine * theirs, mine * mine + theirs * theirs
        return ((2 * both + C1) * (2 * (product - both) + C2) / ((each + C1) * (squares - each + C2))).mean()

    def _geometry_loss(self, image: Tensor, depth: Tensor, focal: float) -> Tensor:
        alpha, weights = image[ALPHA], self._weights
        valid = (alpha > LEAST_ALPHA) & (depth > 0)
        error = focal * (image[DEPTH] / torch.where(valid, alpha * depth, 1) - 1) * valid
        across = _robust(error.diff(dim=1) * (valid[:, 1:] & valid[:, :-1]), SLOPE_KNEE)
        down = _robust(error.diff(dim=0) * (valid[1:] & valid[:-1]), SLOPE_KNEE)
        total = weights.depth * _robust(error, DEPTH_KNEE) + weights.normal * (across + down)
        return total / depth.numel() + weights.cover * (1 - alpha.mean())

    def _adam(self, gradient: Tensor, tallies: Tensor, rates: Tensor) -> None:
        seen = (tallies[:, 1:] > 0).float()
        counts, first, second = self._memory.split([TALLIES, len(rates), len(rates)], dim=1)
        counts += torch.cat([seen, seen, tallies], dim=1)
        first.lerp_(gradient, seen * (1 - BETAS[0]))
        second.lerp_(gradient.square(), seen * (1 - BETAS[1]))
        age = counts[:, AGE, None].clamp(min=1)
        change = (
            rates * (seen * (1 - BETAS[1] ** age).sqrt() / (1 - BETAS[0] ** age)) * first / (second.sqrt() + EPSILON)
        )
        change[:, :SCALE] *= self._rows[:, SCALE:QUAT].amax(1, keepdim=True).exp()
        self._rows -= change


def _robust(error: Tensor, knee: float) -> Tensor:
    return knee * (error.abs() / knee).log1p().sum()
