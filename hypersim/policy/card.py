"""What a checkpoint says about itself. Reading it does not import torch."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from hypersim.errors import InputError
from hypersim.policy.config import ExternalPolicySettings, PolicySettings
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.settings import Settings
from hypersim.store.checksums import file_checksum

CARD = "policy.json"
WEIGHTS = "model.safetensors"
SOURCE = "source"
"""The folder with the user's own code, and with an external policy's files."""
_ACT_BEFORE_0_4 = {"tool_frame": False, "heatmap_weight": 0, "expert_style": True, "muon_learning_rate": None}
_AUGMENTATION_BEFORE_0_4 = {"saturation": 0, "blur": 0, "noise": 0, "state": 0, "opening": 0}
"""How the earlier releases trained, whose cards lack these settings."""


class ModelCard(Settings):
    """The file `policy.json`."""

    format: Literal[1] = 1
    declaration: EmbodimentSpec
    checksum: str
    """The SHA-256 of the weights, which trials name."""
    settings: PolicySettings | None = None
    """How HyperSim trained the weights. It is absent for those that were trained elsewhere."""
    external: ExternalPolicySettings | None = None
    """How to run a policy that was trained elsewhere, unless it runs behind a server."""
    goals: int = 1
    instructions: dict[str, int | None] = Field(default_factory=dict)
    """Each instruction that it was trained on, with its goal, or None if several goals share it."""
    demos_source: Literal["sim", "stand-in", "physical"] | None = None
    """What made the demonstrations that it was trained on, if there were any."""

    @field_validator("settings", mode="before")
    @classmethod
    def _migrate(cls, settings: Any) -> Any:
        """A card lists every setting of its release, so one that it lacks did not exist yet."""
        act = settings.get("act") if isinstance(settings, dict) else None
        if not isinstance(act, dict) or not isinstance(act.get("augmentation"), dict):
            return settings
        augmentation = _AUGMENTATION_BEFORE_0_4 | act["augmentation"]
        return settings | {"act": _ACT_BEFORE_0_4 | act | {"augmentation": augmentation}}

    @property
    def kind(self) -> str:
        """`act`, `lerobot/NAME`, the `module:name` of a user's network, or `outside`."""
        return self.settings.kind if self.settings else "outside"

    @property
    def needs_server(self) -> bool:
        """Whether the checkpoint only names weights, which a server runs."""
        return self.settings is None and self.external is None

    @property
    def runs_in_workers(self) -> bool:
        """Whether each worker may load a copy. LeRobot's policies are too large, and external ones may be."""
        return self.settings is not None and self.settings.lerobot is None

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")


def read_card(folder: Path) -> ModelCard:
    """A checkpoint's card."""
    try:
        return ModelCard.model_validate_json((folder / CARD).read_bytes(), context={"root": folder / SOURCE})
    except OSError as error:
        raise InputError(f"{folder} is not a checkpoint: {CARD}: {error.strerror}") from error
    except ValidationError as error:
        raise InputError(f"{folder / CARD} cannot be read: {error}") from error


def verified_weights(folder: Path, card: ModelCard) -> Path:
    """The file of weights that HyperSim trained, if it has the card's checksum."""
    weights = folder / WEIGHTS
    if card.settings is None:
        raise InputError(f"{folder} registers weights that were trained elsewhere: reach them through their server")
    if not weights.is_file() or file_checksum(weights) != card.checksum:
        raise InputError(f"{weights} is absent, or is not the file that was trained (SHA-256 {card.checksum})")
    return weights
