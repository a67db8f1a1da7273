"""The numbering and metadata that LeRobot's formats v2.1 and v3.0 have in common."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hypersim.data.encode import EncodedEpisode
from hypersim.data.schema import DESCRIPTION, FILES_A_CHUNK, INFO, Columns, Description, bookkeeping, features
from hypersim.data.statistics import Moments


@dataclass(frozen=True, eq=False)
class EpisodeEntry:
    """An episode at its place in a dataset."""

    index: int
    first_frame: int
    episode: EncodedEpisode
    columns: Columns
    """The episode's own, and LeRobot's."""
    statistics: dict[str, Moments]

    def summary(self) -> dict[str, Any]:
        """What both formats say of each episode."""
        return {"episode_index": self.index, "tasks": [self.episode.instruction], "length": len(self.episode)}


class MetadataWriter:
    """Numbers episodes, frames and instructions as they arrive, and keeps the dataset's running statistics."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.episodes = 0
        self.frames = 0
        self.tasks: dict[str, int] = {}
        self.statistics: dict[str, Moments] = {}
        self.features: dict[str, dict[str, Any]] = {}

    def enter(self, episode: EncodedEpisode) -> EpisodeEntry:
        """Gives an episode the next place."""
        declaration = self.description.declaration
        task = self.tasks.setdefault(episode.instruction, len(self.tasks))
        numbering = bookkeeping(len(episode), declaration.rate, self.episodes, self.frames, task)
        statistics = episode.statistics | {name: Moments.of_column(values) for name, values in numbering.items()}
        entry = EpisodeEntry(self.episodes, self.frames, episode, episode.columns | numbering, statistics)
        self.features = self.features or features(declaration, entry.columns)
        if statistics.keys() != self.features.keys():
            raise ValueError(f"episode {entry.index} has {sorted(statistics)}, not {sorted(self.features)}")
        self.statistics = statistics | {name: total + statistics[name] for name, total in self.statistics.items()}
        self.episodes += 1
        self.frames += len(episode)
        return entry

    def write_info(self, out: Path, version: str, particulars: dict[str, Any]) -> None:
        """Writes `meta/info.json` with one format's own fields, and the declaration beside it."""
        if not self.episodes:
            raise ValueError("a dataset needs at least one episode")
        info = {
            "codebase_version": version,
            "robot_type": self.description.declaration.robot,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self.tasks),
            "chunks_size": FILES_A_CHUNK,
            "fps": self.description.declaration.rate,
            "splits": {"train": f"0:{self.episodes}"},
            **particulars,
            "features": self.features,
        }
        write_json(out / DESCRIPTION, self.description.model_dump(mode="json"))
        write_json(out / INFO, info)


def write_json(path: Path, value: object) -> None:
    """Writes a file of metadata."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
