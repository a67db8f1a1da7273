"""ResNet-18 as the original ACT uses it: frozen batch statistics, and a token for each cell of its last map.

The layers have timm's and torchvision's names, so their weights load without either library.
"""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

from hypersim.policy.weights import load_weights

STRIDE = 32
"""How many pixels lie between two cells of the last feature map."""


class _FrozenNorm(nn.BatchNorm2d):
    """Batch normalisation by stored statistics. A batch's own would let a sample depend on the mix of domains."""

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias)


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), _FrozenNorm(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), _FrozenNorm(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), _FrozenNorm(after)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """ResNet-18 without its classifier. It maps (B, 3, H, W) images to (B, 512, H / 32, W / 32) features."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), _FrozenNorm(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(before, after), _Block(after, after))
            for before, after in ((64, 64), (64, 128), (128, 256), (256, 512))
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def load_pretrained(self, file: Path) -> None:
        load_weights(self, file, unused=("fc.",))

    def forward(self, images: Tensor) -> Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(images)).relu(), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x))))


class ResNetBackbone(nn.Module):
    """One camera's tokens, from a trunk that all cameras share."""

    def __init__(self, trunk: ResNet18, height: int, width: int, token_width: int) -> None:
        super().__init__()
        self.trunk = trunk
        self.tokens = math.ceil(height / STRIDE) * math.ceil(width / STRIDE)
        self.project = nn.Linear(512, token_width)

    def forward(self, images: Tensor) -> Tensor:
        return self.project(self.trunk(images).flatten(2).transpose(1, 2))
