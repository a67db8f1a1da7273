"""Turning uint8 images into a network's input, with cheap random changes in training."""

import functools
import math

import torch
from torch import Tensor

from hypersim.policy.config import AugmentationSettings

MEAN, STD = 0.45, 0.225
DARKEST = 10
"""Is added to an image's mean level before its exposure is evened out, so that a black image stays finite."""
GREY = (0.299, 0.587, 0.114)
OVERSATURATION = 0.3
"""Saturation may rise by this share of the most by which it may fall."""
PIXELS_A_ROW = 8
"""Colours are mixed for this many pixels at once, since a product with a 3 × 3 matrix is not vectorised."""


def network_input(
    images: Tensor, settings: AugmentationSettings, training: bool, even_exposure: bool
) -> tuple[Tensor, Tensor]:
    """Crops and normalises (B, H, W, 3) uint8 images. With `even_exposure`, each is scaled to one mean brightness.

    Returns:
        The (B, 3, H - 2 shift, W - 2 shift) input, with the channels last in memory, and each crop's (B, 2) x and y.
    """
    count, shift = len(images), settings.shift
    height, width = images.shape[1] - 2 * shift, images.shape[2] - 2 * shift
    if training:
        corners = torch.randint(2 * shift + 1, (count, 2))
        pairs = zip(images, corners.tolist(), strict=True)
        crops = torch.stack([image[y : y + height, x : x + width] for image, (x, y) in pairs])
    else:
        corners = torch.full((count, 2), shift)
        crops = images[:, shift : shift + height, shift : shift + width]
    levels = crops.float().contiguous()
    gain = levels.new_full((count, 1, 1), 1 / (255 * STD))
    if even_exposure:
        gain = MEAN / STD / (levels.view(count, 1, -1).mean(2, keepdim=True) + DARKEST)
    if training:
        _blur(levels, settings.blur)
        _add_noise(levels, settings.noise)
        levels = _recoloured(levels, gain, settings)
    else:
        levels.view(count, 1, -1).mul_(gain).sub_(MEAN / STD)
    return levels.permute(0, 3, 1, 2), corners.to(images.device)


def _blur(levels: Tensor, share: float) -> None:
    """Smears the first images over two pixels, half of them down and half across. A batch's order is random."""
    half = round(share * len(levels) / 2)
    down, across = levels[:half], levels[half : 2 * half]
    down[:, 1:] = torch.lerp(down[:, 1:], down[:, :-1], 0.5)
    across[:, :, 1:] = torch.lerp(across[:, :, 1:], across[:, :, :-1], 0.5)


def _add_noise(levels: Tensor, most: float) -> None:
    """Adds noise to the second half of the images. It is cut from a stored run, as drawing it would take longer."""
    if not most:
        return
    noisy = levels[len(levels) // 2 :].flatten(1)
    size = noisy.shape[1]
    starts = torch.randint(size, (len(noisy),)).tolist()
    deviations = (most * torch.rand(len(noisy))).tolist()
    stored = _stored_noise(2 * size, levels.device)
    for image, start, deviation in zip(noisy, starts, deviations, strict=True):
        image.add_(stored[start : start + size], alpha=deviation)


@functools.cache
def _stored_noise(size: int, device: torch.device) -> Tensor:
    return torch.randn(size, generator=torch.Generator().manual_seed(0)).to(device)


def _recoloured(levels: Tensor, gain: Tensor, settings: AugmentationSettings) -> Tensor:
    """The normalised images, each with its own tint, saturation, exposure and black level."""
    count, height, width, _ = levels.shape
    tint, exposure, black = (2 * torch.rand(count, 5, 1) - 1).split([3, 1, 1], 1)
    greyness = settings.saturation * torch.empty(count, 1, 1).uniform_(-OVERSATURATION, 1)
    mixing = torch.lerp(torch.eye(3), torch.tensor(GREY)[:, None], greyness)
    mixing = mixing * (1 + settings.tint * tint) * (1 + settings.brightness * exposure)
    pixels = math.gcd(height * width, PIXELS_A_ROW)
    blocks = torch.kron(torch.eye(pixels)[None], mixing).to(levels.device) * gain
    bias = ((settings.offset * black - MEAN) / STD).to(levels.device)
    mixed = torch.bmm(levels.view(count, -1, 3 * pixels), blocks)
    return mixed.add_(bias.to(mixed.dtype)).view(levels.shape)
