"""ACT (Zhao et al., 2023): a conditional VAE whose decoder is a transformer that predicts a chunk of actions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hypersim.data.sampler import Batch, Inputs
from hypersim.errors import InputError
from hypersim.policy.augmentation import network_input
from hypersim.policy.backbone import CompactBackbone
from hypersim.policy.encoding import Encoding
from hypersim.policy.heatmap_backbone import FINE_MAPS, HeatmapBackbone, ellipse_loss
from hypersim.policy.instruction import Vocabulary
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.muon import MuonWithAdamW
from hypersim.policy.pretrained import download
from hypersim.policy.resnet import ResNet18, ResNetBackbone
from hypersim.policy.transformer import Stack

_MIN_CROP = 8
_INSTRUCTION_STD = 0.5
_TWIST_WEIGHT = 0.3
"""The weight of the waypoint's twist beside its pose."""


class _Heatmaps(NamedTuple):
    camera: str
    logits: Tensor
    crop_corners: Tensor


class Act(Model):
    """The encoder sees one token for the robot's state, the goal, the instruction and the style, and each camera's.

    The layers' names are the keys of saved weights, in which `body` is that first token and `moves` are delta actions.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.settings = settings = config.settings.act
        declaration, chunk, width = config.declaration, config.settings.chunk, settings.width
        self.cameras = list(declaration.cameras)
        self.encoding = Encoding(declaration, chunk, settings.tool_frame)
        self.trunk = ResNet18() if settings.backbone == "resnet18" else None
        backbones = [self._backbone(camera.height, camera.width) for camera in declaration.cameras.values()]
        self.backbones = nn.ModuleList(backbones)
        self.embed_body = nn.Linear(self.encoding.proprio_size, width)
        self.embed_goal = nn.Embedding(config.goals, width)
        self.embed_style = nn.Linear(settings.latent, width, bias=False)
        self.encoder = Stack(settings, settings.encoder_layers, 1 + sum(backbone.tokens for backbone in backbones))
        self.decoder = Stack(settings, settings.decoder_layers, chunk)
        self.to_moves = nn.Linear(width, self.encoding.action_outputs)
        self.to_waypoint = nn.Linear(width, self.encoding.waypoint_outputs)
        if settings.tool_frame:
            self.to_twist = nn.Linear(width, self.encoding.twist_size)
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
            proprio, divergence = self._with_style(proprio, delta_actions, batch)
        seen, heatmaps = self._see(batch)
        context = self._context(proprio, seen)
        imitation = _masked_l1(self._predict_deltas(context, tool), delta_actions, valid)
        waypoint = self._waypoint_loss(context.mean(1), tool, batch)
        heatmap = sum((self._heatmap_loss(each, batch) for each in heatmaps), divergence.new_zeros(()))
        settings = self.settings
        auxiliary = (
            settings.kl_weight * divergence + settings.waypoint_weight * waypoint + settings.heatmap_weight * heatmap
        )
        return {
            "loss": imitation + auxiliary if self.training else imitation,
            "action_loss": imitation,
            "kl": divergence,
            "waypoint_loss": waypoint,
            "heatmap_loss": heatmap,
        }

    def predict(self, inputs: Inputs) -> np.ndarray:
        state, tool = self.tensor(inputs.state), self.tensor(inputs.tool)
        seen, _ = self._see(inputs)
        context = self._context(self._proprio_token(inputs, state, tool), seen)
        return self.encoding.decode(self._predict_deltas(context, tool), state, tool).cpu().numpy()

    def optimizer(self) -> torch.optim.Optimizer:
        settings = self.settings
        hidden = self._hidden_matrices() if settings.muon_learning_rate else []
        for_muon = set(hidden)
        others = [weight for weight in self.parameters() if weight not in for_muon]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in others if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in others if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        if not hidden:
            return torch.optim.AdamW(groups, settings.learning_rate, betas=(0.9, 0.95), fused=True)
        muon = {"muon": True, "lr": settings.muon_learning_rate, "weight_decay": settings.weight_decay}
        return MuonWithAdamW([*groups, {"params": hidden, **muon}], settings.learning_rate)

    def _hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains. Its large steps would undo a pretrained trunk."""
        pretrained = set(self.trunk.parameters()) if self.trunk is not None else set()
        weights = nn.ModuleList([self.backbones, self.encoder.layers, self.decoder.layers]).parameters()
        return [weight for weight in weights if weight.ndim > 1 and weight not in pretrained]

    def _backbone(self, height: int, width: int) -> CompactBackbone | HeatmapBackbone | ResNetBackbone:
        margin = 2 * self.settings.augmentation.shift
        if min(height, width) - margin < _MIN_CROP:
            raise InputError(f"a {width} × {height} image is too small for an augmentation.shift of {margin // 2}")
        if self.trunk is not None:
            return ResNetBackbone(self.trunk, height - margin, width - margin, self.settings.width)
        kind = HeatmapBackbone if self.settings.backbone == "heatmap" else CompactBackbone
        return kind(height - margin, width - margin, self.settings.channels, self.settings.width)

    def _proprio_token(self, inputs: Inputs, state: Tensor, tool: Tensor) -> Tensor:
        proprio = self.encoding.proprio(state, tool, self.settings.augmentation if self.training else None)
        token = self.embed_body(proprio) + self.embed_goal(self.tensor(inputs.goal))
        if self.vocabulary:
            token = token + self.embed_instruction(self.tensor(self.vocabulary.encode(inputs.instruction)))
        return token[:, None]

    def _with_style(self, proprio: Tensor, delta_actions: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The token with a style drawn from the CVAE's posterior, and that posterior's divergence from its prior."""
        styled = self.tensor(np.flatnonzero(~batch.labelled | self.settings.expert_style))
        if len(styled) == 0:
            return proprio, delta_actions.new_zeros(())
        summary = self.style_encoder(torch.cat([proprio[styled], self.embed_moves(delta_actions[styled])], 1))[:, :1]
        mean, log_variance = self.to_style(summary).float().chunk(2, -1)
        divergence = 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum() / len(proprio)
        style = self.embed_style(mean + (0.5 * log_variance).exp() * torch.randn_like(mean))
        return proprio.index_add(0, styled, style.to(proprio.dtype)), divergence

    def _see(self, inputs: Inputs) -> tuple[Tensor, list[_Heatmaps]]:
        """All the cameras' tokens, and their heatmaps if the backbone has any."""
        tokens, heatmaps = [], []
        for name, backbone in zip(self.cameras, self.backbones, strict=True):
            has_heatmaps = isinstance(backbone, HeatmapBackbone)
            images = self.tensor(inputs.images[name])
            crops, corners = network_input(images, self.settings.augmentation, self.training, has_heatmaps)
            if has_heatmaps:
                seen, logits = backbone(crops)
                heatmaps.append(_Heatmaps(name, logits, corners))
            else:
                seen = backbone(crops)
            tokens.append(seen)
        return torch.cat(tokens, 1), heatmaps

    def _context(self, proprio: Tensor, seen: Tensor) -> Tensor:
        """Every token is told the robot's state, so that the first perceptron can relate what it sees to the tool."""
        return self.encoder(torch.cat([proprio, seen + proprio], 1))

    def _predict_deltas(self, context: Tensor, tool: Tensor) -> Tensor:
        outputs = self.to_moves(self.decoder(context.mean(1, keepdim=True), context))
        return self.encoding.predicted_actions(outputs.float(), tool)

    def _waypoint_loss(self, summary: Tensor, tool: Tensor, batch: Batch) -> Tensor:
        waypoint, labelled = self.tensor(batch.waypoint), self.tensor(batch.labelled)
        predicted = self.encoding.predicted_waypoint(self.to_waypoint(summary).float(), tool)
        loss = _masked_l1(predicted, self.encoding.waypoint(waypoint, tool), labelled)
        if self.settings.tool_frame:
            twist_error = self.to_twist(summary).float() - self.encoding.twist(waypoint, tool)
            loss = loss + _TWIST_WEIGHT * (twist_error.square().mean(-1) * labelled).mean()
        return loss

    def _heatmap_loss(self, heatmaps: _Heatmaps, batch: Batch) -> Tensor:
        """Each subtask has one of the heatmaps, which should show its object. Later subtasks use them again."""
        _, height, width, _ = batch.images[heatmaps.camera].shape
        in_pixels = np.array([width, height, width * width, width * height, height * height], np.float32)
        ellipses = self.tensor(batch.target_ellipse[:, self.cameras.index(heatmaps.camera)] * in_pixels)
        ellipses[:, :2] -= heatmaps.crop_corners
        samples = torch.arange(len(ellipses), device=ellipses.device)
        return ellipse_loss(heatmaps.logits[samples, self.tensor(batch.subtask % FINE_MAPS)], ellipses).mean()


def _masked_l1(predicted: Tensor, target: Tensor, counts: Tensor) -> Tensor:
    return ((predicted.float() - target).abs().mean(-1) * counts).sum() / counts.sum().clamp_min(1)
