"""A step of fitting with the numba kernels. Its result does not depend on the number of threads."""

import functools

import numpy as np

from hypersim.simd.lanes import WIDTH, aligned
from hypersim.splat.fit.gradients import add_moments, descend
from hypersim.splat.fit.losses import color_loss, geometry_loss, workspace
from hypersim.splat.fit.rasterize_backward import backward_strip
from hypersim.splat.fit.step import GaussianModel, StepResult, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.raster.rasteriser import Drawing, Rasteriser
from hypersim.splat.raster.table import pack, unpack
from hypersim.splat.raster.tiles import OPAQUE
from hypersim.splat.threads import parts, share

_CHUNKS_AT_ONCE = 512


class CpuStepper:
    """A `Stepper`. It is quickest for a model in `spatial_order`.

    A pixel takes no more Gaussians once its transmittance is down to `dark`, and a block of pixels skips those whose
    weight in it is `negligible`. The defaults are gsplat's.
    """

    def __init__(
        self, model: GaussianModel, weights: Weights, threads: int = 1, dark: float = OPAQUE, negligible: float = 0.0
    ) -> None:
        self._count, self._weights, self._threads = len(model.rows), weights, threads
        self._rasteriser, self._memory = Rasteriser(pack(model.rows), threads), pack(model.memory)
        self._dark, self._negligible = dark, negligible
        self._moments = aligned(*self._rasteriser.splats.shape)
        self._buffers = functools.lru_cache(maxsize=2)(_loss_buffers)

    def step(self, target: Target, exposure: np.ndarray, rates: np.ndarray) -> StepResult:
        drawing = self._rasteriser.draw(target.view, dark=self._dark, negligible=self._negligible)
        loss, d_image, d_exposure = self._compare(drawing.image, target, exposure)
        return StepResult(loss, d_exposure, self._descend(drawing, d_image, rates))

    def model(self) -> GaussianModel:
        return GaussianModel(unpack(self._rasteriser.table)[: self._count], unpack(self._memory)[: self._count])

    def _compare(self, image: np.ndarray, target: Target, exposure: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        d_image, photo, works = self._buffers(*target.depth.shape)
        totals, weights = np.empty((4, WIDTH), np.float32), self._weights
        photo[:] = target.color
        if target.mask is not None:
            # A masked pixel is compared with itself.
            exposed = exposure[0, :, None, None] * image[:3] + exposure[1, :, None, None]
            np.copyto(photo, 255 * exposed, where=~target.mask)

        def compare(part: int) -> None:
            work = works[part if self._threads > 1 else 0]
            if part < 3:
                color_loss(image[part], photo[part], *exposure[:, part], weights, work, d_image[part], totals[part])
            else:
                geometry_loss(
                    image, photo, target.depth, target.view.camera.fx, exposure, weights, work, d_image, totals[3]
                )

        share(compare, 4, self._threads)
        l1, ssim = totals[:3, :2].mean(axis=0)
        return float((1 - weights.ssim) * l1 + weights.ssim * (1 - ssim) + totals[3, 0]), d_image, totals[:3, 2:4].T

    def _descend(self, drawing: Drawing, d_image: np.ndarray, rates: np.ndarray) -> np.ndarray:
        raster, lists, pieces = self._rasteriser, drawing.lists, parts(len(drawing.chunks), _CHUNKS_AT_ONCE)

        def backward(strip: int) -> np.ndarray:
            return backward_strip(
                raster.splats, lists[strip], strip, drawing.image, d_image, self._dark, self._negligible
            )

        def update(index: int) -> np.ndarray:
            chunks, moments = drawing.chunks[pieces[index]], self._moments[pieces[index].start * WIDTH :]
            return descend(raster.table, self._memory, raster.spheres, chunks, drawing.lens, moments, rates)

        for (members, _, _), moments in zip(lists, share(backward, len(lists), self._threads), strict=True):
            add_moments(members, moments, self._moments)
        return sum(share(update, len(pieces), self._threads), np.zeros(6))


def _loss_buffers(height: int, width: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    return aligned(6, height, width), aligned(3, height, width), [workspace(height, width) for _ in range(4)]
