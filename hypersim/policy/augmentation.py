"""Turning uint8 images into a network's input, with cheap random changes in training."""

import torch
from torch import Tensor

from hypersim.policy.config import AugmentationSettings

_MEAN, _STD = 0.45, 0.225


def network_input(images: Tensor, settings: AugmentationSettings, training: bool) -> Tensor:
    """(B, H, W, 3) uint8 to normalised (B, 3, H - 2 shift, W - 2 shift), with the channels last in memory."""
    count, shift = len(images), settings.shift
    height, width = images.shape[1] - 2 * shift, images.shape[2] - 2 * shift
    if not training:
        centre = images[:, shift : shift + height, shift : shift + width]
        return centre.float().mul_(1 / (255 * _STD)).sub_(_MEAN / _STD).permute(0, 3, 1, 2)
    corners = torch.randint(2 * shift + 1, (count, 2)).tolist()
    crops = torch.stack([image[y : y + height, x : x + width] for image, (y, x) in zip(images, corners, strict=True)])
    noise = torch.rand(count, 1, 5, device=images.device) * 2 - 1
    gain = (1 + settings.brightness * noise[..., :1]) * (1 + settings.tint * noise[..., 1:4]) / (255 * _STD)
    bias = (settings.offset * noise[..., 4:] - _MEAN) / _STD
    # Whole rows are scaled at once: broadcasting over three channels would not be vectorised.
    rows = crops.view(count, height, width * 3).float().mul_(gain.repeat(1, 1, width)).add_(bias)
    return rows.view(count, height, width, 3).permute(0, 3, 1, 2)
