"""Saving and loading checkpoints: `model.safetensors`, with the normalisation in it, and `policy.json`."""

from pathlib import Path

import torch

from hypersim.data.config import Source
from hypersim.errors import InputError
from hypersim.policy.act import Act
from hypersim.policy.card import SOURCE, WEIGHTS, ModelCard, read_card, verified_weights
from hypersim.policy.chunked_policy import ChunkedPolicy
from hypersim.policy.config import PolicySettings
from hypersim.policy.device import pick_device
from hypersim.policy.external import load_external
from hypersim.policy.interface import Policy
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.weights import load_weights, save_weights
from hypersim.store.checksums import file_checksum


def build_model(config: ModelConfig) -> Model:
    """An untrained network of the kind that the settings name."""
    settings = config.settings
    if settings.model:
        model_class = settings.model.load()
        if not (isinstance(model_class, type) and issubclass(model_class, Model)):
            raise InputError(f"{settings.model} must be a subclass of `hypersim.Model`")
        if model_class.__abstractmethods__:
            raise InputError(f"{settings.model} lacks the methods {', '.join(sorted(model_class.__abstractmethods__))}")
        return model_class(config)
    if settings.lerobot:
        from hypersim.policy.lerobot import LeRobotModel

        return LeRobotModel(config)
    return Act(config)


def save_checkpoint(model: Model, config: ModelConfig, demos_source: Source | None, out: Path) -> ModelCard:
    """Writes the weights and their card, and the source of a network that is the user's own."""
    save_weights(model, out / WEIGHTS)
    if config.settings.model:
        config.settings.model.save_source(out / SOURCE)
    card = ModelCard(
        declaration=config.declaration,
        checksum=file_checksum(out / WEIGHTS),
        settings=_without_folders(config.settings),
        goals=config.goals,
        instructions=dict(config.instructions),
        demos_source=demos_source,
    )
    card.write(out)
    return card


def load_policy(folder: Path | str, device: str = "cpu") -> Policy:
    """The policy in a checkpoint's folder, ready to act on `device`.

    Weights that differ from the card's checksum are refused. A checkpoint of a user's own network or class holds
    Python source, which this runs.
    """
    card = read_card(Path(folder))
    if card.external:
        return load_external(card.external, card.declaration, device)
    return trained_policy(card, verified_weights(Path(folder), card), device)


def trained_policy(card: ModelCard, weights: Path | bytes, device: str) -> Policy:
    """The network that HyperSim trained and that the card describes, with these weights."""
    assert card.settings, "the weights were trained elsewhere"
    config = ModelConfig(card.declaration, card.settings, card.goals, card.instructions)
    with torch.random.fork_rng(devices=[]):
        model = build_model(config)
    load_weights(model, weights)
    return ChunkedPolicy(model.to(pick_device(device)), config)


def _without_folders(settings: PolicySettings) -> PolicySettings:
    """Only the names of the first weights' files are kept, since a checkpoint can be moved and shared."""
    act, lerobot = settings.act, settings.lerobot
    if act.pretrained_file:
        act = act.model_copy(update={"pretrained_file": Path(act.pretrained_file.name)})
    if lerobot and lerobot.pretrained_folder:
        lerobot = lerobot.model_copy(update={"pretrained_folder": Path(lerobot.pretrained_folder.name)})
    return settings.model_copy(update={"act": act, "lerobot": lerobot})
