"""Saving and loading checkpoints: `model.safetensors`, with the normalisation in it, and `policy.json`."""

import functools
from collections.abc import Callable
from pathlib import Path

import torch

from hypersim.data.config import Source
from hypersim.errors import InputError
from hypersim.policy.act import Act
from hypersim.policy.card import WEIGHTS, ModelCard, read_card
from hypersim.policy.chunked_policy import ChunkedPolicy
from hypersim.policy.config import PolicySettings
from hypersim.policy.device import pick_device
from hypersim.policy.interface import Policy
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.weights import load_weights, save_weights
from hypersim.store.checksums import file_checksum


def build_model(blueprint: ModelConfig) -> Model:
    """An untrained network."""
    if blueprint.settings.lerobot is None:
        return Act(blueprint)
    from hypersim.policy.lerobot import LeRobotModel

    return LeRobotModel(blueprint)


def save_checkpoint(model: Model, blueprint: ModelConfig, demos_source: Source | None, out: Path) -> ModelCard:
    """Writes the weights and their card."""
    save_weights(model, out / WEIGHTS)
    card = ModelCard(
        declaration=blueprint.declaration,
        checksum=file_checksum(out / WEIGHTS),
        settings=_without_folders(blueprint.settings),
        goals=blueprint.goals,
        demos_source=demos_source,
    )
    card.write(out)
    return card


def load_policy(folder: Path | str, device: str = "cpu") -> Policy:
    """A checkpoint, ready to act. Weights that differ from the card's checksum are refused."""
    return _actor(*_verified(Path(folder)), device)


def pack_policy(folder: Path, device: str = "cpu") -> Callable[[], Policy]:
    """`load_policy` for a worker that cannot see `folder`: the result can be pickled, and holds the weights."""
    blueprint, weights = _verified(folder)
    return functools.partial(_actor, blueprint, weights.read_bytes(), device)


def _verified(folder: Path) -> tuple[ModelConfig, Path]:
    card, weights = read_card(folder), folder / WEIGHTS
    if card.settings is None:
        raise InputError(f"{folder} registers weights that were trained elsewhere: reach them through their server")
    if not weights.is_file() or file_checksum(weights) != card.checksum:
        raise InputError(f"{weights} is absent, or is not the file that was trained (SHA-256 {card.checksum})")
    return ModelConfig(card.declaration, card.settings, card.goals), weights


def _actor(blueprint: ModelConfig, weights: Path | bytes, device: str) -> Policy:
    with torch.random.fork_rng(devices=[]):
        model = build_model(blueprint)
    load_weights(model, weights)
    return ChunkedPolicy(model.to(pick_device(device)), blueprint)


def _without_folders(settings: PolicySettings) -> PolicySettings:
    """Only the names of the first weights' files are kept, since a checkpoint can be moved and shared."""
    act, lerobot = settings.act, settings.lerobot
    if act.pretrained_file:
        act = act.model_copy(update={"pretrained_file": Path(act.pretrained_file.name)})
    if lerobot and lerobot.pretrained_folder:
        lerobot = lerobot.model_copy(update={"pretrained_folder": Path(lerobot.pretrained_folder.name)})
    return settings.model_copy(update={"act": act, "lerobot": lerobot})
