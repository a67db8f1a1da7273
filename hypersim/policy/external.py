"""Policies that were trained elsewhere and that the study names: a Python class, a LeRobot checkpoint or a server."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from hypersim.errors import InputError
from hypersim.policy.card import SOURCE, ModelCard
from hypersim.policy.config import ExternalPolicySettings
from hypersim.policy.interface import Policy
from hypersim.robot.declaration import EmbodimentSpec, Observation
from hypersim.store.checksums import file_checksum, files_under, listing, value_checksum

WEIGHTS_FOLDER = "weights"


def save_external(settings: ExternalPolicySettings, declaration: EmbodimentSpec, out: Path) -> ModelCard:
    """Writes a checkpoint that holds a copy of the policy's source and weights, and whose checksum covers both."""
    source = out / SOURCE
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    if settings.python:
        settings.python.save_source(source)
    for field in ("weights", "lerobot"):
        if given := getattr(settings, field):
            relative = Path(WEIGHTS_FOLDER, given.name)
            _copy(given, source / relative)
            settings = settings.model_copy(update={field: relative})
    settings = settings.model_copy(update={"server": None})
    described = settings.model_dump(mode="json", exclude_defaults=True)
    code = settings.python.checksum if settings.python else None
    checksum = value_checksum([described, code, listing(files_under(source), file_checksum)])
    card = ModelCard(declaration=declaration, checksum=checksum, external=None if settings.revision else settings)
    card.write(out)
    return card


def load_external(settings: ExternalPolicySettings, declaration: EmbodimentSpec, device: str) -> Policy:
    """The policy, ready to act."""
    if settings.python:
        weights = {"weights": settings.weights} if settings.weights else {}
        make = settings.python.load()
        try:
            actor = make(declaration, **weights, **settings.options)
        except TypeError as error:
            arguments = ", ".join(["declaration", *(f"{name}=..." for name in (*weights, *settings.options))])
            raise InputError(f"{settings.python}({arguments}) failed: {error}") from error
        return ExternalPolicy(actor, declaration, str(settings.python))
    from hypersim.policy.lerobot_checkpoint import LeRobotCheckpoint

    return ExternalPolicy(LeRobotCheckpoint(settings, declaration, device), declaration, "the LeRobot checkpoint")


class ExternalPolicy:
    """Any object with `act(observation)`, and perhaps `reset()`, as a `Policy`."""

    def __init__(self, actor: Any, declaration: EmbodimentSpec, name: str) -> None:
        if not callable(getattr(actor, "act", None)):
            raise InputError(f"{name} has no method `act(observation)`")
        self.declaration = declaration
        self._actor = actor
        self._name = name

    @property
    def wants_images(self) -> bool:
        return bool(getattr(self._actor, "wants_images", True))

    def reset(self) -> None:
        if hasattr(self._actor, "reset"):
            self._actor.reset()

    def act(self, observation: Observation) -> np.ndarray:
        action = np.array(self._actor.act(observation), np.float32)
        if action.shape != (self.declaration.action_size,):
            raise InputError(
                f"{self._name} gave an action of shape {action.shape}, but this robot's "
                f"`{self.declaration.action}` action has {self.declaration.action_size} numbers"
            )
        return action


def _copy(original: Path, copy: Path) -> None:
    files = files_under(original) if original.is_dir() else {"": original}
    for name, file in files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy / name)
