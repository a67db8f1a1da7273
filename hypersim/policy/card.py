"""What a checkpoint says about itself. Reading it does not import torch."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from hypersim.errors import InputError
from hypersim.policy.config import PolicySettings
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.settings import Settings

CARD = "policy.json"
WEIGHTS = "model.safetensors"


class ModelCard(Settings):
    """The file `policy.json`."""

    format: Literal[1] = 1
    declaration: EmbodimentSpec
    checksum: str
    """The SHA-256 of the weights, which trials name."""
    settings: PolicySettings | None = None
    """Absent for weights that were trained elsewhere, and that run behind their own server."""
    goals: int = 1
    demos_source: Literal["sim", "stand-in", "physical"] | None = None
    """What made the demonstrations that it was trained on, if there were any."""

    @property
    def kind(self) -> str:
        """`act`, `lerobot/NAME` or `outside`."""
        return self.settings.kind if self.settings else "outside"

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")


def read_card(folder: Path) -> ModelCard:
    """A checkpoint's card."""
    try:
        return ModelCard.model_validate_json((folder / CARD).read_bytes())
    except OSError as error:
        raise InputError(f"{folder} is not a checkpoint: {CARD}: {error.strerror}") from error
    except ValidationError as error:
        raise InputError(f"{folder / CARD} cannot be read: {error}") from error
