"""What the rows of one run share, so that each thing is built or timed once."""

import functools
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import CannotRun
from benchmarks.project import TASK, Built, Project
from benchmarks.table import Figure

IMAGE_SIZE = 320, 240
STUDY = {
    "robot": {"image_size": IMAGE_SIZE},
    "layouts": {"demos": 0, "eval": 1},
    "evaluation": {"trials": 1, "physical_trials": 1},
    "stand_in": {"enabled": False},
}
"""The default study at the benchmark's image size, without the layouts that only trials and the stand-in use."""


def attempt(measure: Callable[[], Figure]) -> Figure | str:
    """The figure, or why there is none."""
    try:
        return measure()
    except CannotRun as reason:
        return str(reason)


class Bench:
    """The settings of a run, and the projects that its rows share.

    Args:
        folder: Holds the projects and pictures.
        scan: The room; without one, the example room.
        scale: Multiplies the numbers of episodes, frames and trials.
        table_scan: A scan whose own table is the work surface.
        data: The folder of real test data.
        against: Another checkout of HyperSim.
    """

    def __init__(
        self,
        folder: Path,
        scan: Path | None,
        scale: float,
        table_scan: Path | None = None,
        data: Path | None = None,
        against: Path | None = None,
    ) -> None:
        self.folder = folder
        self.scan = scan
        self.scale = scale
        self.data = data
        self.against = against
        self._table_scan = table_scan
        self.room = (scan.name if scan.is_dir() else scan.parent.name) if scan else "the example room"
        self.generations = functools.cache(self._generations)
        self._warm_up = functools.cache(lambda variant: self._generate(variant, episodes=2))

    def scaled(self, count: int) -> int:
        """Never below the least that a study accepts, unless `count` is."""
        return max(min(count, 6), round(count * self.scale))

    def picture(self, name: str) -> Path:
        """Where a side leaves a picture of what it drew, for checking by eye."""
        (self.folder / "pictures").mkdir(parents=True, exist_ok=True)
        return self.folder / "pictures" / name

    @functools.cached_property
    def at_table(self) -> "Bench":
        """The same in the scan whose own table is the work surface."""
        if not (self._table_scan and self._table_scan.exists()):
            raise CannotRun("there is no scan of a table; give one with --table-scan")
        bench = Bench(self.folder / "table", self._table_scan.resolve(), self.scale)
        if bench.project.build(f"{TASK}/workcell").artifact.manifest.metrics["surface"] != "scanned":
            raise CannotRun(f"the work surface fits on no table of {bench.room}")
        return bench

    @functools.cached_property
    def project(self) -> Project:
        """`STUDY`, with the room as its scan."""
        project = Project(self.folder / ("scanned" if self.scan else "example"), **STUDY)
        if self.scan:
            project.command("scan", "add", self.scan, "--id", "room")
        return project

    @functools.cached_property
    def fitted(self) -> dict[str, Path]:
        """The folders of the room's Gaussians and capture."""
        gaussians = self.project.build("scan/gaussians").artifact
        return {"gaussians": gaussians.folder, "capture": self.project.newest("scan/capture").folder}

    def _generations(self, variant: str, episodes: int, workers: tuple[int, ...]) -> list[Built]:
        """A timed run for each number of workers, from nothing but the scan's assets."""
        self._warm_up(variant)
        return [self._generate(variant, self.scaled(episodes), count) for count in workers]

    def _generate(self, variant: str, episodes: int, workers: int = 1) -> Built:
        asset = f"{TASK}/dataset/{variant}"
        self.project.configure(**STUDY, dataset={"episodes": episodes}, runtime={"workers": workers})
        self.project.discard(asset, f"{TASK}/train_layouts")
        return self.project.build(asset)
