"""On a CUDA machine: our CPU rasteriser against gsplat, and our use of gsplat against calling it directly.

    python benchmarks/gpu_splats.py CAPTURE [--gaussians gaussians.ply]

CAPTURE is an ingested scan. Without --gaussians it is first fitted with the default settings. Prints JSON.
"""

import argparse
import itertools
import json
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gsplat
import numpy as np
import torch

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.scan.stored import open_capture
from hypersim.splat.config import FitSettings
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.fit.losses import WINDOW
from hypersim.splat.fit.stage import fit_gaussians
from hypersim.splat.fit.step import GaussianModel, Weights
from hypersim.splat.fit.targets import Target
from hypersim.splat.fit.torch_step import TorchStepper, ssim
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.table import to_rows
from hypersim.splat.render import render_views
from hypersim.splat.viewer import SplatViewer

BATCH = 32


class Direct:
    """gsplat as its own examples use it."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.values = {name: upload(values).requires_grad_() for name, values in vars(gaussians).items()}
        self.optimiser = torch.optim.Adam(self.values.values(), lr=0.0, fused=True)
        self.window = upload(WINDOW)

    def render(self, views: list[View], mode: str = "RGB") -> torch.Tensor:
        g, camera = self.values, views[0].camera
        shape = g["means"], g["quats"], g["log_scales"].exp(), g["logit_opacities"].sigmoid(), g["sh"]
        poses = upload(np.array([invert(view.world_from_camera) for view in views]))
        matrices = upload(np.array([view.camera.matrix for view in views]))
        options = {"sh_degree": math.isqrt(g["sh"].shape[1]) - 1, "render_mode": mode, "packed": False}
        return gsplat.rasterization(*shape, poses, matrices, camera.width, camera.height, **options)[0]

    @torch.no_grad()
    def pictures(self, views: list[View]) -> np.ndarray:
        return self.render(views).cpu().numpy()

    def step(self, target: Target) -> None:
        """L1, SSIM and depth, without our normal loss, exposure, pose gradient and tallies."""
        image = self.render([target.view], "RGB+ED")[0].permute(2, 0, 1)
        photo, depth = upload(target.color) / 255, upload(target.depth)
        color_loss = 0.8 * (image[:3] - photo).abs().mean() + 0.2 * (1 - ssim(image[:3], photo, self.window))
        (color_loss + ((image[3] - depth) * (depth > 0)).abs().mean()).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()


def upload(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, device="cuda").float()


def milliseconds(work: Callable[[], object], calls: int) -> float:
    """A call's time: the median of five runs, after one to warm up."""
    times = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return round(1000 * float(np.median(times[1:])), 3)


def pictures(gaussians: Gaussians, targets: list[Target]) -> dict[str, float]:
    direct, viewer, views = Direct(gaussians), SplatViewer(gaussians, "cuda"), [target.view for target in targets]
    errors = np.abs(np.array([render.color for render in render_views(gaussians, views)]) - direct.pictures(views))
    each = itertools.cycle(views)

    def batched() -> None:
        viewer.expect(views)
        for view in views:
            viewer.draw(view)

    return {
        "gaussians": len(gaussians),
        "cpu_against_gsplat_db": round(float(-10 * np.log10(np.mean(errors**2))), 1),
        "values_within_1e-3": round(float(np.mean(errors < 1e-3)), 5),
        "background_ms": milliseconds(lambda: viewer.draw(next(each)), len(views)),
        "batched_background_ms": round(milliseconds(batched, 3) / len(views), 3),
        "direct_background_ms": milliseconds(lambda: direct.pictures([next(each)]), len(views)),
        "direct_batched_background_ms": round(milliseconds(lambda: direct.pictures(views), 3) / len(views), 3),
    }


def steps(gaussians: Gaussians, targets: list[Target]) -> dict[str, float]:
    direct, model, each = Direct(gaussians), GaussianModel.new(to_rows(gaussians)), itertools.cycle(targets)
    stepper = TorchStepper(model, Weights._make([0.1] * len(Weights._fields)), "cuda")
    exposure, rates = np.array([[1.0] * 3, [0.0] * 3]), np.zeros(model.rows.shape[1])
    return {
        "step_ms": milliseconds(lambda: stepper.step(next(each), exposure, rates), len(targets)),
        "direct_step_ms": milliseconds(lambda: direct.step(next(each)), len(targets)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--gaussians", type=Path)
    args = parser.parse_args()
    capture, settings = open_capture(args.capture), FitSettings()
    results: dict[str, object] = {"gpu": torch.cuda.get_device_name(), "gsplat": gsplat.__version__}
    with tempfile.TemporaryDirectory() as folder:
        if args.gaussians is None:
            start = time.perf_counter()
            results["fit"] = fit_gaussians(capture, settings, Path(folder), "cuda")
            results["fit_seconds"] = round(time.perf_counter() - start, 1)
        gaussians = read_gaussians(args.gaussians or Path(folder) / GAUSSIANS_FILE)
    frames = capture.frames[:: len(capture.frames) // BATCH + 1]
    targets = [Target.of(frame, settings.image_size) for frame in frames]
    print(json.dumps(results | pictures(gaussians, targets) | steps(gaussians, targets)))


if __name__ == "__main__":
    main()
