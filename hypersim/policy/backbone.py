"""The compact backbone: three strided convolutions, summed up in two tokens."""

import torch
from torch import Tensor, nn


class CompactBackbone(nn.Module):
    """One token says where each of the second layer's channels peaks; the other sums up the third layer's map."""

    tokens = 2

    def __init__(self, height: int, width: int, channels: int, token_width: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(3, channels, 4, stride=4),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
        )
        self.coarse = nn.Conv2d(2 * channels, channels, 3, stride=2, padding=1)
        rows, columns = (height // 4 + 1) // 2, (width // 4 + 1) // 2
        grid = torch.cartesian_prod(torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns))
        self.grid: Tensor
        self.register_buffer("grid", grid, persistent=False)
        self.where = nn.Linear(4 * channels, token_width)
        self.what = nn.Linear(channels * ((rows + 1) // 2) * ((columns + 1) // 2), token_width)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) to (B, 2, token width)."""
        fine = self.fine(images)
        peaks = self.grid.T @ fine.permute(0, 2, 3, 1).flatten(1, 2).softmax(1)
        coarse = self.coarse(fine.relu()).relu_().permute(0, 2, 3, 1)
        return torch.stack([self.where(4 * peaks.flatten(1)), self.what(coarse.flatten(1))], 1)
