"""A folder holding a study, the user's inputs and all that was built."""

from functools import cached_property
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.pipeline.inputs import Registry
from hypersim.robot.config import MODELS
from hypersim.store.checksums import ContentChecksums
from hypersim.store.manifest import Reference
from hypersim.store.store import Store
from hypersim.study.load import STUDY, load_study
from hypersim.study.sections import EXAMPLE_SCAN
from hypersim.study.study import Study


class Project:
    """The study and the list of inputs as they were when it was opened."""

    def __init__(self, root: Path, study: Study | None = None) -> None:
        self.root = root.resolve()
        self.study = study or load_study(self.root / STUDY)
        self.store = Store(self.root / "store")
        self.inbox = self.root / "inbox"
        self.internal = self.root / ".hypersim"
        """Caches and Dagster's history. Deleting it loses no result."""
        self.cache = self.internal / "cache"
        self.checksums = ContentChecksums(self.cache / "checksums.json")
        self.captures = Registry(self.root / "inputs" / "scans", self.checksums)
        self.outside_weights = self.root / "inputs" / "checkpoints"

    def recordings(self, task: str) -> Registry:
        return Registry(self.root / "inputs" / "demos" / task, self.checksums)

    def trials(self, task: str) -> Path:
        """The folder of a physical robot's trial records."""
        return self.root / "trials" / task

    @cached_property
    def own_scans(self) -> list[str]:
        return self.captures.names()

    @cached_property
    def scans(self) -> list[str]:
        """The partitions. The example is one while the project has no scan, or while the stand-in lives in it."""
        if self.stand_in or not self.own_scans:
            return [*self.own_scans, EXAMPLE_SCAN]
        return self.own_scans

    @cached_property
    def stand_in(self) -> bool:
        """Whether the stand-in supplies the demonstrations and trials that no physical robot has."""
        if self.study.stand_in.enabled != "auto":
            return bool(self.study.stand_in.enabled)
        recorded = any(self.recordings(task).names() for task in self.study.tasks)
        return not (self.own_scans or self.own_robot or recorded)

    @property
    def own_robot(self) -> bool:
        robot = self.study.robot
        calibrated = any(camera.intrinsics or camera.hand_eye for camera in robot.cameras.values())
        shipped = robot.urdf.is_relative_to(MODELS) or robot.urdf.parent.parent.name == "pybullet_data"
        return calibrated or not shipped or self.study.deploy.connection is not None

    @property
    def notes(self) -> list[str]:
        """What a reader of the report must know about this project."""
        notes = []
        if self.study.evaluation.split == "dev":
            notes.append(
                "The simulated and stand-in trials here ran on the development layouts, which are for tuning. "
                "Remove `evaluation.split` from the study for results to report."
            )
        if not self.stand_in:
            return notes
        if own := [name for name, has in (("scan", self.own_scans), ("robot", self.own_robot)) if has]:
            notes.append(
                "The stand-in lives in the generated example room, and does not match this project's "
                f"{' or '.join(own)}. Its results say nothing about your cell."
            )
        if eased := self.study.stand_in.eased:
            notes.append(f"This study's stand-in is easier than the default one, in: {', '.join(eased)}.")
        return notes

    @cached_property
    def registered_checkpoints(self) -> list[Reference]:
        """The weights that were trained elsewhere."""
        return [
            Reference.model_validate_json(path.read_bytes()) for path in sorted(self.outside_weights.rglob("*.json"))
        ]

    def pick_scan(self, scan: str | None) -> str:
        """The scan that a command means. It may be left out where there is only one."""
        if scan is not None and scan not in self.scans:
            raise unknown_name("scan", scan, self.scans)
        if scan is None and len(self.own_scans) > 1:
            raise InputError(f"The project has several scans. Pick one with --scan: {', '.join(self.own_scans)}")
        return scan or self.scans[0]

    def pick_task(self, task: str | None) -> str:
        """The task that a command means. It may be left out where there is only one."""
        tasks = list(self.study.tasks)
        if task is not None and task not in tasks:
            raise unknown_name("task", task, tasks)
        if task is None and len(tasks) > 1:
            raise InputError(f"The study has several tasks. Pick one with --task: {', '.join(tasks)}")
        return task or tasks[0]
