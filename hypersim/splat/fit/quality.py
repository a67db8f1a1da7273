"""How well renders match photographs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from hypersim.simd.lanes import WIDTH
from hypersim.splat.fit.losses import color_loss, workspace
from hypersim.splat.fit.step import Weights


class Comparison(NamedTuple):
    """A render beside its photograph, at the photograph's exposure."""

    psnr: float
    ssim: float
    picture: np.ndarray
    """(H, 2 W, 3) uint8 RGB."""


def compare(color: np.ndarray, photo: np.ndarray) -> Comparison:
    """Compares (H, W, 3) images from 0 to 1, with a width in whole tiles.

    Scanners expose automatically, so the render first gets the one gain (0.5 to 2) and offset that fit best.
    """
    color = np.clip(color, 0, 1)
    gain = np.clip(np.mean((color - color.mean()) * photo) / (color.var() + 1e-12), 0.5, 2)
    exposed = (gain * (color - color.mean()) + photo.mean()).astype(np.float32)
    totals, work = np.empty((3, WIDTH), np.float32), workspace(*photo.shape[:2])
    for mine, theirs, total in zip(cv2.split(exposed), cv2.split(photo * 255), totals, strict=True):
        color_loss(mine, theirs, 1.0, 0.0, Weights(1.0, 0.0, 0.0, 0.0, 1.0), work, np.empty_like(mine), total)
    psnr = -10 * np.log10(max(np.mean((exposed - photo) ** 2), 1e-10))
    picture = np.rint(np.hstack([photo, np.clip(exposed, 0, 1)]) * 255).astype(np.uint8)
    return Comparison(float(psnr), float(totals[:, 1].mean()), picture)


def save_column(path: Path, pictures: Sequence[np.ndarray], most: int = 4) -> None:
    """Writes a few of these RGB pictures, evenly chosen, one above another."""
    chosen = [pictures[i] for i in np.unique(np.linspace(0, len(pictures) - 1, most).astype(int))]
    column = np.vstack([cv2.resize(picture, chosen[0].shape[1::-1]) for picture in chosen])
    cv2.imencode(".png", cv2.cvtColor(column, cv2.COLOR_RGB2BGR))[1].tofile(path)
