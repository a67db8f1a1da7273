"""A project that is driven through the `hypersim` command, as a user drives one."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import Usage, run
from hypersim.store.manifest import Artifact
from hypersim.store.store import Store
from hypersim.study.load import STUDY

TASK = "bin_sort"
CORES = 2


class Built(NamedTuple):
    """An artifact, and what the whole command that built it cost."""

    artifact: Artifact
    usage: Usage

    def metric(self, name: str) -> float:
        return float(self.artifact.manifest.metrics[name] or 0)


class Project:
    """It keeps what earlier runs built, so only what is timed is built again."""

    def __init__(self, root: Path, **study: Any) -> None:
        self.root, self.store = root, Store(root / "store")
        self.configure(**study)

    def configure(self, **study: Any) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / STUDY).write_text(json.dumps(study, indent=2), "utf-8")

    def command(self, *arguments: str | Path) -> Usage:
        return run([Path(sys.executable).with_name("hypersim"), "-C", self.root, *arguments], CORES)

    def build(self, asset: str, *options: str) -> Built:
        """Runs `hypersim run` for an asset, which also builds whatever it lacks."""
        usage = self.command("run", asset, *options)
        return Built(self.newest(asset), usage)

    def newest(self, asset: str) -> Artifact:
        return max(self._artifacts(asset), key=lambda artifact: artifact.manifest.created)

    def discard(self, *assets: str) -> None:
        """Deletes these assets and all unfinished work, so that the next run starts them from nothing."""
        for folder in [
            *self.store.drafts(),
            *(artifact.folder for asset in assets for artifact in self._artifacts(asset)),
        ]:
            self.store.remove(folder)

    def _artifacts(self, asset: str) -> list[Artifact]:
        return [artifact for artifact in self.store.artifacts() if artifact.manifest.asset == asset]
