"""The default backbone: a few convolutions whose heatmaps say where things are, how large, and how they are turned."""

import torch
from torch import Tensor, nn

PATCH = 4
"""The side of a cell of the fine heatmaps, in pixels."""
FINE_MAPS = 4
LEAST_SPREAD = 0.005
"""Is added to a heatmap's variance, so that the shape of one that peaks in a single cell stays finite."""
LEAST_CELL_VARIANCE = 0.2
"""Is added to a label's variance, in cells squared, so that an object smaller than a cell falls on its neighbours."""


class HeatmapBackbone(nn.Module):
    """One token holds the moments of the heatmaps, and the other sums up the whole image.

    The fine heatmaps have a cell for every 4 × 4 pixels, and can be trained to show each subtask's object. The coarse
    ones are the second layer's channels, at half that resolution.
    """

    tokens = 2

    def __init__(self, height: int, width: int, channels: int, token_width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, channels, PATCH, stride=PATCH)
        self.coarse = nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1)
        self.summary = nn.Conv2d(2 * channels, channels, 3, stride=2, padding=1)
        self.fine_from_patches = nn.Linear(channels, FINE_MAPS)
        self.fine_from_coarse = nn.Linear(2 * channels, 4 * FINE_MAPS)
        fine_size = (height // PATCH, width // PATCH)
        rows, columns = ((cells + 1) // 2 for cells in fine_size)
        self.fine_powers: Tensor
        self.coarse_powers: Tensor
        self.register_buffer("fine_powers", _coordinate_powers(*fine_size), persistent=False)
        self.register_buffer("coarse_powers", _coordinate_powers(rows, columns), persistent=False)
        self.where = nn.Linear(5 * 2 * channels + 6 * FINE_MAPS, token_width)
        self.what = nn.Linear(channels * ((rows + 1) // 2) * ((columns + 1) // 2), token_width)
        for layer in (self.patches, self.coarse, self.summary):
            nn.init.kaiming_normal_(layer.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 3, H, W) images to (B, 2, token width) tokens, and the (B, maps, H / 4, W / 4) fine heatmaps' logits."""
        patches = self.patches(images).relu_()
        coarse = self.coarse(patches)
        features = coarse.relu()
        fine = self._fine_logits(patches, features)
        summary = self.summary(features).relu_().permute(0, 2, 3, 1).flatten(1)
        # A variance is a small difference between large numbers, which bfloat16 cannot hold.
        with torch.autocast(images.device.type, enabled=False):
            fine_maps = fine.flatten(2).float().softmax(-1)
            # The channels stay last in memory, since moving them would take longer than the softmax.
            coarse_maps = coarse.permute(0, 2, 3, 1).flatten(1, 2).float().softmax(1)
            coarse_moments = _moments(self.coarse_powers.T @ coarse_maps)
            fine_moments = _moments((fine_maps @ self.fine_powers).permute(1, 2, 0))
            sharpness = 0.5 * fine_maps.square().sum(-1).T.log() + 2
        where = self.where(torch.cat([coarse_moments, fine_moments, sharpness], 1))
        return torch.stack([where, self.what(summary)], 1), fine.transpose(0, 1)

    def _fine_logits(self, patches: Tensor, features: Tensor) -> Tensor:
        """(maps, B, rows, columns). Each cell has a term of its own, and one from the coarse cell that holds it."""
        own = _for_each_cell(self.fine_from_patches, patches)
        context = _for_each_cell(self.fine_from_coarse, features).unflatten(0, (FINE_MAPS, 2, 2))
        context = context.permute(0, 3, 4, 1, 5, 2).flatten(4, 5).flatten(2, 3)
        return own + context[..., : own.shape[2], : own.shape[3]]


def _for_each_cell(layer: nn.Linear, features: Tensor) -> Tensor:
    """Applies a layer to (B, inputs, rows, columns), and gives (outputs, B, rows, columns)."""
    by_channel = features.transpose(0, 1)
    return torch.addmm(layer.bias[:, None], layer.weight, by_channel.flatten(1)).unflatten(1, by_channel.shape[1:])


def ellipse_loss(logits: Tensor, ellipses: Tensor) -> Tensor:
    """(B,) cross-entropies of (B, rows, columns) heatmaps against Gaussians. What lies outside a map adds nothing.

    `ellipses` are (B, 5): x, y, xx, xy and yy, in pixels of the image that the backbone was given.
    """
    _, rows, columns = logits.shape
    x, y, xx, xy, yy = ellipses[:, :, None, None].unbind(1)
    dx = torch.arange(columns, device=logits.device) + 0.5 - x / PATCH
    dy = torch.arange(rows, device=logits.device)[:, None] + 0.5 - y / PATCH
    xx = xx / PATCH**2 + LEAST_CELL_VARIANCE
    xy = xy / PATCH**2
    yy = yy / PATCH**2 + LEAST_CELL_VARIANCE
    determinant = xx * yy - xy * xy
    squared_distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
    # Denormal numbers are very slow, so the tails stop well above them.
    density = (-0.5 * squared_distance).clamp_min(-30).exp() / (2 * torch.pi * determinant.sqrt())
    return -(density.flatten(1) * logits.flatten(1).float().log_softmax(-1)).sum(-1)


def _coordinate_powers(rows: int, columns: int) -> Tensor:
    """(cells, 5): y, x, y², x² and xy of each cell, where the image spans -1 to 1."""
    y, x = torch.cartesian_prod(torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns)).T
    return torch.stack([y, x, y * y, x * x, x * y]).T


def _moments(mean_powers: Tensor) -> Tensor:
    """(B, 5 × maps): each heatmap's centre, elongation along an axis and along a diagonal, and log size.

    `mean_powers` is (B, 5, maps): the mean of `_coordinate_powers` under each heatmap. The factors give each result a
    spread of about one.
    """
    y, x, yy, xx, xy = mean_powers.unbind(1)
    yy, xx, xy = yy - y * y, xx - x * x, xy - x * y
    spread = xx + yy + LEAST_SPREAD
    return torch.cat([4 * y, 4 * x, 2 * (yy - xx) / spread, 4 * xy / spread, 0.5 * spread.log() + 1], 1)
