"""Pre-norm transformer layers. Self- and cross-attention are merged, since on few tokens overheads dominate."""

import torch
from torch import Tensor, nn

from hypersim.policy.config import ActSettings


class Layer(nn.Module):
    """Tokens attend to each other and to a context, if there is one, and then pass through a perceptron."""

    def __init__(self, settings: ActSettings) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.before_attention, self.before_perceptron = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, settings.feedforward), nn.Linear(settings.feedforward, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        """(B, N, width) tokens, and a normalised (B, M, width) context."""
        normal = self.before_attention(tokens)
        seen = normal if context is None else torch.cat([normal, context], 1)
        query = self.query(normal).unflatten(2, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(seen).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.dropout(self.merge(_attend(query, key, value).transpose(1, 2).flatten(2)))
        return tokens + self.dropout(self.contract(self.expand(self.before_perceptron(tokens)).relu()))


class Stack(nn.Module):
    """Layers over tokens with learnt positions."""

    def __init__(self, settings: ActSettings, layers: int, tokens: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.2 * torch.randn(tokens, settings.width))
        self.layers = nn.ModuleList(Layer(settings) for _ in range(layers))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        tokens = tokens + self.positions
        for layer in self.layers:
            tokens = layer(tokens, context)
        return self.norm(tokens)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.is_cuda:
        return nn.functional.scaled_dot_product_attention(query, key, value)
    return (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
