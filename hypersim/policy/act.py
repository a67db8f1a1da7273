"""ACT (Zhao et al., 2023): a conditional VAE whose decoder is a transformer that predicts a chunk of actions."""

import numpy as np
import torch
from torch import Tensor, nn

from hypersim.data.sampler import Batch, Inputs
from hypersim.errors import InputError
from hypersim.policy.augmentation import network_input
from hypersim.policy.backbone import CompactBackbone
from hypersim.policy.encoding import Encoding
from hypersim.policy.instruction import Vocabulary
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.pretrained import download
from hypersim.policy.resnet import ResNet18, ResNetBackbone
from hypersim.policy.transformer import Stack

_MIN_CROP = 8
_INSTRUCTION_STD = 0.5


class Act(Model):
    """The encoder sees one token for the robot's state, the goal, the instruction and the style, and each camera's.

    The layers' names are the keys of saved weights, in which `body` is that first token and `moves` are delta actions.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.settings = settings = config.settings.act
        declaration, chunk, width = config.declaration, config.settings.chunk, settings.width
        self.cameras = list(declaration.cameras)
        self.encoding = Encoding(declaration, chunk)
        self.trunk = ResNet18() if settings.backbone == "resnet18" else None
        backbones = [self._backbone(camera.height, camera.width) for camera in declaration.cameras.values()]
        self.backbones = nn.ModuleList(backbones)
        self.embed_body = nn.Linear(self.encoding.proprio_size, width)
        self.embed_goal = nn.Embedding(config.goals, width)
        self.embed_style = nn.Linear(settings.latent, width, bias=False)
        self.encoder = Stack(settings, settings.encoder_layers, 1 + sum(backbone.tokens for backbone in backbones))
        self.decoder = Stack(settings, settings.decoder_layers, chunk)
        self.to_moves = nn.Linear(width, declaration.action_size)
        self.to_waypoint = nn.Linear(width, declaration.groups.tool_size)
        self.embed_moves = nn.Linear(declaration.action_size, width)
        self.style_encoder = Stack(settings, settings.style_layers, 1 + chunk)
        self.to_style = nn.Linear(width, 2 * settings.latent)
        nn.init.normal_(self.embed_goal.weight, std=0.2)
        nn.init.zeros_(self.embed_style.weight)
        self.vocabulary = Vocabulary(config.instructions)
        if self.vocabulary:
            self.embed_instruction = nn.Linear(len(self.vocabulary), width, bias=False)
            nn.init.normal_(self.embed_instruction.weight, std=_INSTRUCTION_STD)

    def prepare(self, sample: Batch) -> None:
        self.encoding.fit(*map(self.tensor, (sample.state, sample.tool, sample.actions, sample.waypoint)))
        if self.trunk is not None and self.settings.pretrained_file:
            self.trunk.load_pretrained(self.settings.pretrained_file)
        elif self.trunk is not None and self.settings.pretrained:
            self.trunk.load_pretrained(download(self.settings.pretrained, self.settings.pretrained_sha256))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Outside training the style is zero, as when acting, so the loss is that of the policy as it is run."""
        state, tool, valid = map(self.tensor, (batch.state, batch.tool, batch.valid))
        delta_actions = self.encoding.encode(self.tensor(batch.actions), state, tool) * valid[..., None]
        proprio = self._proprio_token(batch, state, tool)
        divergence = delta_actions.new_zeros(())
        if self.training:
            summary = self.style_encoder(torch.cat([proprio, self.embed_moves(delta_actions)], 1))[:, :1]
            mean, log_variance = self.to_style(summary).float().chunk(2, -1)
            divergence = 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(-1).mean()
            proprio = proprio + self.embed_style(mean + (0.5 * log_variance).exp() * torch.randn_like(mean))
        context = self._context(batch, proprio)
        imitation = _masked_l1(self._predict_deltas(context), delta_actions, valid)
        target = self.encoding.waypoint(self.tensor(batch.waypoint), tool)
        waypoint = _masked_l1(self.to_waypoint(context.mean(1)), target, self.tensor(batch.labelled))
        auxiliary = self.settings.kl_weight * divergence + self.settings.waypoint_weight * waypoint
        loss = imitation + auxiliary if self.training else imitation
        return {"loss": loss, "action_loss": imitation, "kl": divergence, "waypoint_loss": waypoint}

    def predict(self, inputs: Inputs) -> np.ndarray:
        state, tool = self.tensor(inputs.state), self.tensor(inputs.tool)
        delta_actions = self._predict_deltas(self._context(inputs, self._proprio_token(inputs, state, tool)))
        return self.encoding.decode(delta_actions, state, tool).cpu().numpy()

    def optimizer(self) -> torch.optim.Optimizer:
        groups = [
            {"params": [p for p in self.parameters() if p.ndim > 1], "weight_decay": self.settings.weight_decay},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, self.settings.learning_rate, betas=(0.9, 0.95), fused=True)

    def _backbone(self, height: int, width: int) -> CompactBackbone | ResNetBackbone:
        margin = 2 * self.settings.augmentation.shift
        if min(height, width) - margin < _MIN_CROP:
            raise InputError(f"a {width} × {height} image is too small for an augmentation.shift of {margin // 2}")
        if self.trunk is not None:
            return ResNetBackbone(self.trunk, height - margin, width - margin, self.settings.width)
        return CompactBackbone(height - margin, width - margin, self.settings.channels, self.settings.width)

    def _proprio_token(self, inputs: Inputs, state: Tensor, tool: Tensor) -> Tensor:
        token = self.embed_body(self.encoding.proprio(state, tool)) + self.embed_goal(self.tensor(inputs.goal))
        if self.vocabulary:
            token = token + self.embed_instruction(self.tensor(self.vocabulary.encode(inputs.instruction)))
        return token[:, None]

    def _context(self, inputs: Inputs, proprio: Tensor) -> Tensor:
        """Every token is told the robot's state, so that the first perceptron can relate what it sees to the tool."""
        seen = [
            backbone(network_input(self.tensor(inputs.images[name]), self.settings.augmentation, self.training))
            for name, backbone in zip(self.cameras, self.backbones, strict=True)
        ]
        return self.encoder(torch.cat([proprio, torch.cat(seen, 1) + proprio], 1))

    def _predict_deltas(self, context: Tensor) -> Tensor:
        return self.to_moves(self.decoder(context.mean(1, keepdim=True), context))


def _masked_l1(predicted: Tensor, target: Tensor, counts: Tensor) -> Tensor:
    return ((predicted.float() - target).abs().mean(-1) * counts).sum() / counts.sum().clamp_min(1)
