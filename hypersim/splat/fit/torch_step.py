"""A step of fitting in torch: with gsplat on CUDA, and elsewhere the plain reference for the numba kernels."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hypersim.geometry.transforms import invert
from hypersim.splat.fit.losses import C1, C2, DEPTH_KNEE, LEAST_ALPHA, RADIUS, SLOPE_KNEE, WINDOW
from hypersim.splat.fit.step import AGE, BETAS, EPSILON, TALLIES, GaussianModel, StepResult, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.raster.table import QUAT, SCALE
from hypersim.splat.raster.tiles import ALPHA, DEPTH
from hypersim.splat.raster.torch_raster import blend_plainly, blend_with_gsplat, intrinsics_of, project, to_planes


class TorchStepper:
    """A `Stepper`."""

    def __init__(self, model: GaussianModel, weights: Weights, device: str) -> None:
        self._device = device
        self._rows, self._memory = self._upload(model.rows).requires_grad_(), self._upload(model.memory)
        self._weights, self._window = self._upload(np.array(weights)), self._upload(WINDOW)
        # Two features that are zero: their gradients are each Gaussian's weighted sums of any two images.
        self._probes = torch.zeros(len(model.rows), 2, device=device, requires_grad=True)
        self._blend = blend_plainly if device == "cpu" else blend_with_gsplat
        parts: tuple[Callable[..., Any], ...] = (project, _loss, _adam) if device == "cpu" else _fused()
        self._project, self._loss, self._adam = parts
        for tensor in (self._rows, self._memory):
            torch._dynamo.maybe_mark_dynamic(tensor, 0)

    def step(self, target: Target, exposure: np.ndarray, rates: np.ndarray) -> StepResult:
        camera = target.view.camera
        pose, gains = (
            self._upload(values).requires_grad_() for values in (invert(target.view.world_from_camera), exposure)
        )
        photo, depth, field_rates = self._upload(target.color), self._upload(target.depth), self._upload(rates)
        intrinsics = self._upload(np.array(intrinsics_of(camera)))
        splats = self._project(self._rows, pose, intrinsics)
        image, alpha = self._blend(splats._replace(features=torch.cat([splats.features, self._probes], dim=1)), camera)
        if target.mask is not None:
            # A masked pixel is compared with itself.
            exposed = (gains[0] * image[..., :3] + gains[1]).detach().permute(2, 0, 1)
            photo = torch.where(self._upload(target.mask) > 0, photo, 255 * exposed).contiguous()
        loss = self._loss(image, alpha, photo, depth, intrinsics, gains, self._weights, self._window)
        d_rows, d_gains, d_pose, tallies = torch.autograd.grad(loss, [self._rows, gains, pose, self._probes])
        with torch.no_grad():
            self._adam(self._rows, self._memory, d_rows, tallies, field_rates)
            twist = torch.linalg.cross(pose[:3], d_pose[:3], dim=0).sum(1), d_pose[:3, 3]
            results = torch.cat([loss[None], d_gains.flatten(), *twist]).cpu().numpy()
        return StepResult(float(results[0]), results[1:7].reshape(2, 3), results[7:])

    def model(self) -> GaussianModel:
        return GaussianModel(self._rows.detach().cpu().numpy(), self._memory.cpu().numpy())

    def _upload(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self._device).float()


@functools.cache
def _fused() -> tuple[Callable[..., Any], ...]:
    """Left as they are, these launch hundreds of tiny kernels a step."""
    return tuple(torch.compile(function) for function in (project, _loss, _adam))


def _loss(
    features: Tensor,
    alpha: Tensor,
    photo: Tensor,
    depth: Tensor,
    intrinsics: Tensor,
    exposure: Tensor,
    weights: Tensor,
    window: Tensor,
) -> Tensor:
    """The loss of `losses`, plus the probes times the colour error and times one, which add zero to it."""
    image, photo = to_planes(features, alpha), photo / 255
    ssim_weight, depth_weight, normal_weight, cover_weight, soft = weights.unbind()
    color = exposure[0, :, None, None] * image[:3] + exposure[1, :, None, None]
    l1 = ((color - photo).square() + soft * soft).sqrt().mean()
    valid = (image[ALPHA] > LEAST_ALPHA) & (depth > 0)
    error = intrinsics[0, 0] * (image[DEPTH] / torch.where(valid, image[ALPHA] * depth, 1) - 1) * valid
    across = _robust(error.diff(dim=1) * (valid[:, 1:] & valid[:, :-1]), SLOPE_KNEE)
    down = _robust(error.diff(dim=0) * (valid[1:] & valid[:-1]), SLOPE_KNEE)
    return (
        (1 - ssim_weight) * l1
        + ssim_weight * (1 - ssim(color, photo, window))
        + (depth_weight * _robust(error, DEPTH_KNEE) + normal_weight * (across + down)) / depth.numel()
        + cover_weight * (1 - alpha.mean())
        + (image[-2] * (color - photo).detach().abs().mean(0) + image[-1]).sum()
    )


def _robust(error: Tensor, knee: float) -> Tensor:
    return knee * (error.abs() / knee).log1p().sum()


def ssim(x: Tensor, y: Tensor, window: Tensor) -> Tensor:
    """The mean SSIM of two (3, H, W) images."""
    terms, taps = torch.cat([x, y, x * x + y * y, x * y])[None], window.expand(12, 1, 1, -1)
    terms = torch.conv2d(terms, taps, padding=(0, RADIUS), groups=12)
    mine, theirs, squares, product = torch.conv2d(terms, taps.mT, padding=(RADIUS, 0), groups=12)[0].split(3)
    both, each = mine * theirs, mine * mine + theirs * theirs
    return ((2 * both + C1) * (2 * (product - both) + C2) / ((each + C1) * (squares - each + C2))).mean()


def _adam(rows: Tensor, memory: Tensor, gradient: Tensor, tallies: Tensor, rates: Tensor) -> None:
    seen, fields = (tallies[:, 1:] > 0).float(), rows.shape[1]
    counts, first, second = memory.split([TALLIES, fields, fields], dim=1)
    counts = counts + torch.cat([seen, seen, tallies], dim=1)
    first, second = first.lerp(gradient, seen * (1 - BETAS[0])), second.lerp(gradient.square(), seen * (1 - BETAS[1]))
    age = counts[:, AGE, None].clamp(min=1)
    correction = seen * (1 - BETAS[1] ** age).sqrt() / (1 - BETAS[0] ** age)
    is_mean = torch.arange(fields, device=rows.device) < SCALE
    size = torch.where(is_mean, rows[:, SCALE:QUAT].amax(1, keepdim=True).exp(), 1)
    rows -= rates * size * correction * first / (second.sqrt() + EPSILON)
    memory.copy_(torch.cat([counts, first, second], dim=1))
