"""Saving and loading checkpoints: `model.safetensors`, with the normalisation in it, and `policy.json`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from hypersim.data.config import Source
from hypersim.errors import InputError
from hypersim.policy.act import Act
from hypersim.policy.card import SOURCE, WEIGHTS, ModelCard, read_card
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
    return _chunked_policy(*_verified(Path(folder), card), device)


def pack_policy(folder: Path, device: str = "cpu") -> Callable[[], Policy]:
    """`load_policy` as a function that can be pickled.

    Pickled, it holds the weights that HyperSim trained, for a worker that cannot see `folder`; an external policy needs
    that folder. In this process it holds none, so a large checkpoint is in memory only once, as the network.
    """
    card = read_card(folder)
    if card.external:
        return functools.partial(load_policy, folder, device)
    return _PolicyLoader(*_verified(folder, card), device)


@dataclass(frozen=True)
class _PolicyLoader:
    config: ModelConfig
    weights: Path | bytes
    device: str

    def __call__(self) -> Policy:
        return _chunked_policy(self.config, self.weights, self.device)

    def __reduce__(self) -> tuple[type, tuple[ModelConfig, bytes, str]]:
        weights = self.weights if isinstance(self.weights, bytes) else self.weights.read_bytes()
        return _PolicyLoader, (self.config, weights, self.device)


def _verified(folder: Path, card: ModelCard) -> tuple[ModelConfig, Path]:
    weights = folder / WEIGHTS
    if card.settings is None:
        raise InputError(f"{folder} registers weights that were trained elsewhere: reach them through their server")
    if not weights.is_file() or file_checksum(weights) != card.checksum:
        raise InputError(f"{weights} is absent, or is not the file that was trained (SHA-256 {card.checksum})")
    return ModelConfig(card.declaration, card.settings, card.goals, card.instructions), weights


def _chunked_policy(config: ModelConfig, weights: Path | bytes, device: str) -> Policy:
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
