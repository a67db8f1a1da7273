"""What the rows of one run share, so that each thing is built or timed once."""

import functools
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import CannotRun
from benchmarks.project import TASK, Built, Project
from benchmarks.table import Figure

IMAGE_SIZE = 320, 240
RUNS = 2
"""How often a whole command is timed."""


def attempt(measure: Callable[[], Figure]) -> Figure | str:
    """The figure, or why there is none."""
    try:
        return measure()
    except CannotRun as reason:
        return str(reason)


class Bench:
    """`folder` holds the projects and the sides' pictures. `scale` multiplies numbers of episodes, frames and trials."""

    def __init__(self, folder: Path, scan: Path | None, scale: float) -> None:
        self.folder, self._scan, self._scale = folder, scan, scale
        self.room = (scan.name if scan.is_dir() else scan.parent.name) if scan else "the example room"
        self.generations = functools.cache(self._generations)

    def scaled(self, count: int) -> int:
        return max(2, round(count * self._scale))

    def picture(self, name: str) -> Path:
        """Where a side leaves a picture of what it drew, for checking by eye."""
        (self.folder / "pictures").mkdir(parents=True, exist_ok=True)
        return self.folder / "pictures" / name

    @functools.cached_property
    def project(self) -> Project:
        """The default study at the benchmark's image size, with the room as its scan."""
        project = Project(self.folder / ("scanned" if self._scan else "example"), robot={"image_size": IMAGE_SIZE})
        if self._scan:
            project.command("scan", "add", self._scan, "--id", "room")
        return project

    @functools.cached_property
    def fitted(self) -> dict[str, Path]:
        """The folders of the room's Gaussians and capture."""
        gaussians = self.project.build("scan/gaussians").artifact
        return {"gaussians": gaussians.folder, "capture": self.project.newest("scan/capture").folder}

    def _generations(self, variant: str, episodes: int, workers: int) -> list[Built]:
        """Timed runs from nothing but the scan's assets, after a short one that fills numba's cache."""
        asset, runs = f"{TASK}/dataset/{variant}", []
        for count in (2, *[self.scaled(episodes)] * RUNS):
            study = {"robot": {"image_size": IMAGE_SIZE}, "runtime": {"workers": workers}}
            self.project.configure(dataset={"episodes": count}, **study)
            self.project.discard(asset, f"{TASK}/layouts")
            runs.append(self.project.build(asset))
        return runs[1:]
