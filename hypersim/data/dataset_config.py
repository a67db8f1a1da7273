"""The kinds of dataset that a study can name. A new kind is a class here and a node in `pipeline/graph.py`."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from hypersim.data.recordings.config import DemoSettings
from hypersim.settings import InputPath, Settings


class GeneratedDataset(Settings):
    """The expert's episodes in simulation. Every task has it, as `TASK/dataset/NAME`."""

    adversary: bool = True
    """Whether the adversary moves the target, so that the episodes show recovery."""
    background: Literal["plain", "scan"] = "scan"
    """With `scan` the cameras see the scanned room, and there is one dataset for each scan."""
    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """Successful episodes to keep, if not `dataset.episodes`."""


class FolderDataset(Settings):
    """Episodes from outside HyperSim. They are converted to the robot's units, rate and cameras."""

    folder: InputPath
    """A LeRobot dataset, or any recordings that `hypersim demos add` reads."""
    task: str | None = None
    """The task that the episodes show, whose instruction they then take. Left out, they keep their own prompts."""
    mapping: DemoSettings = DemoSettings()
    """How its columns, units and cameras map to the robot."""


class RecordedDataset(Settings):
    """A task's demonstrations: those that `hypersim demos add` registered, or else the stand-in's."""

    recorded: Literal[True]


def _kind(entry: Any) -> str:
    """An entry's kind follows from its settings. The tags have brackets, which keep them out of error messages."""
    names = entry.keys() if isinstance(entry, dict) else getattr(type(entry), "model_fields", ())
    return "[folder]" if FolderDataset.model_fields.keys() & set(names) else "[generated]"


OwnDataset = Annotated[
    Annotated[GeneratedDataset, Tag("[generated]")] | Annotated[FolderDataset, Tag("[folder]")], Discriminator(_kind)
]
"""An entry of the study's `datasets`."""

AnyDataset = GeneratedDataset | FolderDataset | RecordedDataset
