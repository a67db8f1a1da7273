"""The stage that turns a capture into Gaussians."""

import functools
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hypersim.errors import InputError
from hypersim.scan.capture import Capture
from hypersim.splat.config import FitSettings
from hypersim.splat.device import choose_device
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians, write_gaussians
from hypersim.splat.fit.alignment import Alignment, align
from hypersim.splat.fit.corrections import Corrections
from hypersim.splat.fit.quality import compare, save_column
from hypersim.splat.fit.step import GaussianModel
from hypersim.splat.fit.targets import Target, spread_out
from hypersim.splat.fit.trainer import SplatTrainer
from hypersim.splat.frames import FrameCorrection, write_corrections
from hypersim.splat.raster.table import from_rows
from hypersim.splat.render import render_views
from hypersim.splat.threads import share, thread_count
from hypersim.stage import SCRATCH, Metrics, scratch, track

_ROUNDS = 12
_WITHHELD_FOR = 2 / 3
"""The share of the fit after which the withheld frames are scored, and then join the others."""
_MOST_WITHHELD = 12
_SAVE_SECONDS = 30


def fit_gaussians(capture: Capture, settings: FitSettings, out: Path, device: str = "auto") -> Metrics:
    """Writes `gaussians.ply` in the scan's frame, `frames.json` for `fitted_frames`, and `withheld.png`.

    `psnr` and `ssim` are of frames that the fit had not yet seen. Splats trained elsewhere are only scaled to metres.
    """
    out.mkdir(parents=True, exist_ok=True)
    if capture.splats_path is not None:
        return _import(capture.splats_path, capture.splats_scale, out)
    # The fit's matrices are small, so BLAS's threads would only spin, and their number could change its sums.
    with threadpool_limits(1, "blas"):
        return _fit(capture, settings, out, device)


def _fit(capture: Capture, settings: FitSettings, out: Path, device: str) -> Metrics:
    frames = spread_out(capture.frames, settings.max_frames)
    targets = share(lambda index: Target.of(frames[index], settings.image_size), len(frames), thread_count())
    if not any(target.has_depth() for target in targets):
        raise InputError("the scan has no depth to start the Gaussians from")
    device = choose_device(device)
    alignment = align(targets, settings.refine_poses)
    targets = alignment.targets
    withheld = _withheld(targets)
    trainer = SplatTrainer(targets, np.setdiff1d(np.arange(len(targets)), withheld), settings, device)
    total = min(settings.passes * len(targets), settings.max_steps)
    count = int(np.clip(total // len(targets), 2, _ROUNDS))
    ends = [total * index // count for index in range(count + 1)]

    done, scores = _resume(trainer, out)
    if not done:
        trainer.seed()
    progress = iter(track(range(ends[done], total), "Fitting Gaussians", total, ends[done]))
    saved = time.monotonic()
    for index in range(done, count):
        if index == min(round(count * _WITHHELD_FOR), count - 1) and len(withheld):
            scores = _score(trainer, [targets[frame] for frame in withheld], out)
            trainer.admit(withheld)
        if ends[index + 1] > ends[index]:
            trainer.run(range(ends[index], ends[index + 1]), total, functools.partial(next, progress))
        if time.monotonic() - saved > _SAVE_SECONDS:
            _save(trainer, index + 1, scores, out)
            saved = time.monotonic()
    next(progress, None)

    gaussians = from_rows(trainer.finished_rows())
    write_gaussians(out / GAUSSIANS_FILE, gaussians)
    _write_frames(out, [capture.frames.index(frame) for frame in frames], trainer.corrections, alignment)
    psnr, ssim = (round(float(score), 3) for score in scores) if len(scores) else (None, None)
    sizes = {"gaussians": len(gaussians), "frames": len(targets), "withheld_frames": len(withheld), "steps": total}
    rasteriser = "numba" if device == "cpu" else "gsplat"
    return {**sizes, "mended_poses": alignment.mended, "psnr": psnr, "ssim": ssim, "rasteriser": rasteriser}


def _write_frames(out: Path, indices: Sequence[int], corrections: Corrections, alignment: Alignment) -> None:
    entries = []
    for frame, (index, registration) in enumerate(zip(indices, alignment.registrations, strict=True)):
        gain, offset = corrections.exposure(frame)
        entries.append(FrameCorrection(index, corrections.world_from_camera(frame), gain, offset, registration))
    write_corrections(out, entries)


def _import(path: Path, scale: float, out: Path) -> Metrics:
    g = read_gaussians(path)
    write_gaussians(out / GAUSSIANS_FILE, replace(g, means=g.means * scale, log_scales=g.log_scales + np.log(scale)))
    return {"gaussians": len(g), "frames": 0, "withheld_frames": 0, "steps": 0, "psnr": None, "ssim": None}


def _withheld(targets: list[Target]) -> np.ndarray:
    """Every eighth frame, or fewer of a long capture; none if the others could not start the fit."""
    every = max(8, -(-len(targets) // _MOST_WITHHELD))
    frames = np.arange(min(every, len(targets)) // 2, len(targets), every)
    others_have_depth = any(target.has_depth() for index, target in enumerate(targets) if index not in frames)
    return frames if others_have_depth else frames[:0]


def _score(trainer: SplatTrainer, targets: list[Target], out: Path) -> np.ndarray:
    """Mean PSNR and SSIM, at poses that the fit has not refined."""
    renders = render_views(from_rows(trainer.seen_rows()), [target.view for target in targets])
    results = [compare(render.color, target.photo()) for render, target in zip(renders, targets, strict=True)]
    save_column(out / "withheld.png", [result.picture for result in results])
    return np.mean([(result.psnr, result.ssim) for result in results], axis=0)


def _save(trainer: SplatTrainer, done: int, scores: np.ndarray, out: Path) -> None:
    path, state = scratch(out) / "saving.npz", trainer.corrections.state
    np.savez(path, done=done, scores=scores, frames=trainer.frames, corrections=state, **vars(trainer.model))
    path.replace(path.with_name("fit.npz"))


def _resume(trainer: SplatTrainer, out: Path) -> tuple[int, np.ndarray]:
    """Puts the trainer where a killed fit last saved it; returns the rounds done and the scores so far."""
    path = out / SCRATCH / "fit.npz"
    if not path.exists():
        return 0, np.zeros(0)
    with np.load(path) as saved:
        trainer.model, trainer.frames = GaussianModel(saved["rows"], saved["memory"]), saved["frames"]
        trainer.corrections.state = saved["corrections"]
        return int(saved["done"]), saved["scores"]
