"""What a stage is handed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hypersim.pipeline.node import OBJECT_ROLE
from hypersim.pipeline.plan import Status
from hypersim.pipeline.project import Project
from hypersim.stage import INLINE, Compute

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel
    from hypersim.scene.config import SceneSettings, Split
    from hypersim.scene.layout import Layout
    from hypersim.scene.model import ObjectModel
    from hypersim.sim.task_setup import TaskSetup

Log = Callable[[int, dict[str, float]], None]


@dataclass(frozen=True)
class StageContext:
    """One asset to build. A stage reads the study only as `context[section]`, which is what its version hashes."""

    project: Project
    status: Status
    compute: Compute = INLINE
    log: Log | None = None
    """Takes a training's curves."""
    loaded_cell: "TaskSetup | None" = None
    """For a cluster's node, which cannot read the robot's and the objects' files."""

    def __getitem__(self, section: str) -> Any:
        return self.status.settings[section]

    def input(self, role: str) -> Path:
        return self.status.parents[role].fresh().folder

    def optional_input(self, role: str) -> Path | None:
        return self.input(role) if role in self.status.parents else None

    @property
    def device(self) -> str:
        return self.project.study.runtime.device

    def layouts(self, split: "Split") -> "Sequence[Layout]":
        from hypersim.scene.layouts import read_layouts

        return read_layouts(self.input("layouts"), split)

    def trial_layouts(self) -> "Sequence[Layout]":
        """The reported layouts, or the development ones."""
        return self.layouts(self["evaluation"].split)

    def robot(self) -> "RobotModel":
        from hypersim.robot.model import load_robot

        return load_robot(self["robot"], self.project.cache)

    def catalog(self, scene: "SceneSettings") -> "dict[str, ObjectModel]":
        """The models of a task's objects."""
        from hypersim.scene.catalog import build_catalog

        roles = [role for role in self.status.parents if role.startswith(OBJECT_ROLE)]
        generated = {role.removeprefix(OBJECT_ROLE): self.input(role) for role in roles}
        return build_catalog(scene, self["library"], self.project.cache, generated)

    def cell(self) -> "TaskSetup":
        """The robot at its task, in the scanned room if the asset is built from one."""
        from hypersim.render.config import RenderSettings
        from hypersim.sim.config import AdversarySettings, RandomisationSettings
        from hypersim.sim.task_setup import TaskSetup

        if self.loaded_cell:
            return self.loaded_cell
        room = None
        if "gaussians" in self.status.parents and "workcell" in self.status.parents:
            from hypersim.scene.workcell import load_room

            # A GPU has not been shown to draw backgrounds faster, so it is used only when the study names one.
            # Workers may be on other machines, so each then finds its own GPU or does without.
            device = "auto" if self.device.startswith("cuda") else "cpu"
            room = load_room(self.input("gaussians"), self.input("workcell"), device)
        return TaskSetup(
            robot=self.robot(),
            task=self["task"],
            catalog=self.catalog(self["task"]),
            surface=self["surface"],
            randomisation=self.status.settings.get("randomisation", RandomisationSettings()),
            adversary=self.status.settings.get("adversary", AdversarySettings()),
            render=self.status.settings.get("render", RenderSettings()),
            room=room,
        )
