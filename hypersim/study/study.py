"""The study: every setting of a project, composed of each package's own."""

import functools
import math
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hypersim.data.config import DatasetSettings
from hypersim.data.dataset_config import AnyDataset, FolderDataset, GeneratedDataset, OwnDataset
from hypersim.data.mixture_config import MAX_ROUNDS, MixturePart, MixtureSettings
from hypersim.data.recordings.config import DemoSettings
from hypersim.deploy.config import DeploySettings
from hypersim.errors import unknown_name
from hypersim.evaluation.config import EvaluationSettings
from hypersim.expert.config import CorrectionSettings
from hypersim.mesh.config import MeshSettings
from hypersim.policy.config import ExternalPolicySettings
from hypersim.render.config import RenderSettings
from hypersim.robot.config import RobotSettings
from hypersim.robot.inference.complete import complete_robot
from hypersim.scene.config import LayoutSettings, LibrarySettings, SurfaceSettings
from hypersim.settings import Settings
from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS, AdversarySettings, RandomisationSettings, TaskSettings
from hypersim.sim.task_scale import scaled_task
from hypersim.splat.config import FitSettings
from hypersim.study.messages import SettingError
from hypersim.study.preset import CORRECTED_MIXTURES, PAPER_DATASETS, PAPER_MIXTURES, Preset
from hypersim.study.sections import (
    HeadlineSettings,
    Name,
    PolicyEntry,
    RuntimeSettings,
    ScanEntry,
    ScanId,
    StandInEntry,
)
from hypersim.study.seeds import seeds_by_training
from hypersim.yaml_files import Location

Alpha = Annotated[float, Field(ge=0.0001, le=0.9999)]

LAYOUTS_PER_EPISODE = 1.3
"""Each failed attempt uses a layout up."""
SPARE_LAYOUTS = 8


class Study(Settings):
    """A HyperSim study. What it leaves out comes from its preset."""

    preset: Preset = "cpu"
    """`cpu` suits a laptop, `gpu` is the paper's scale, and `smoke` runs the real code at a tiny size. `paper` is the
    paper's study without our additions, and `demo` builds only the baseline and the full recipe, both at
    the size of `cpu`."""
    robot: RobotSettings = Field({}, validate_default=True)
    """The arm, its gripper and its cameras. `{urdf: FILE}` is enough for an ordinary arm."""
    tasks: dict[Name, TaskSettings] = Field({"bin_sort": None}, min_length=1, max_length=50, validate_default=True)
    """By name. `base` starts a task from a shipped one: `bin_sort`, `cup_place` or `stack`."""
    policies: dict[Name, PolicyEntry] = Field({"act": None}, min_length=1, max_length=50, validate_default=True)
    """By name. Each is trained on each mixture that is asked for."""
    external_policies: dict[Name, ExternalPolicySettings] = Field(default_factory=dict, max_length=50)
    """Policies that were trained elsewhere, by name. Each is evaluated on every task."""
    datasets: dict[Name, OwnDataset] = Field(default_factory=dict, max_length=100)
    """Datasets besides the paper's, by name: generated ones, or a `folder` from outside."""
    headline: HeadlineSettings = HeadlineSettings()
    """What `hypersim run` builds when it is given no selection, for every task and policy."""
    mixtures: dict[Name, MixtureSettings] = Field(default_factory=dict, max_length=100)
    """Mixtures besides the paper's eleven, by name: any datasets, of any tasks and scans, by weight."""
    alpha_sweeps: dict[Name, Annotated[tuple[Alpha, ...], Field(max_length=20)]] = Field(default_factory=dict)
    """`demos35_ad_sim: [0.5, 0.75]` adds the mixtures `demos35_ad_sim_alpha0_5` and `demos35_ad_sim_alpha0_75`."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the layouts, and through them every episode and trial."""
    scans: dict[ScanId, ScanEntry] = Field(default_factory=dict)
    """By scan id: what its files do not say, and where the workcell stands in it. Most scans need no entry."""
    gaussians: FitSettings = FitSettings()
    """How Gaussians are fitted to each scan."""
    mesh: MeshSettings = MeshSettings()
    """How a mesh is fused from them."""
    surface: SurfaceSettings = Field({}, validate_default=True)
    """The table that the tasks are done on. Unless its `size` is given, it shrinks with the robot's `task_scale`."""
    library: LibrarySettings = LibrarySettings()
    """Your own objects."""
    layouts: LayoutSettings = LayoutSettings()
    """How many layouts each split holds. Unless given, `train` grows with the episodes and `eval` with the trials."""
    randomisation: RandomisationSettings = Field({}, validate_default=True)
    """What varies between episodes, equally in all generated datasets. The errors of the table's and the cameras'
    positions shrink with the robot's `task_scale`, unless they are given."""
    adversary: AdversarySettings = Field({}, validate_default=True)
    """How the target is moved in `ad_sim`, `3dgs_ad_sim` and perturbed trials."""
    render: RenderSettings = RenderSettings()
    """Picture quality."""
    dataset: DatasetSettings = DatasetSettings()
    """The size and storage of generated datasets."""
    corrections: CorrectionSettings = CorrectionSettings()
    """How the corrections are gathered that a mixture with `corrects` trains on."""
    demos: dict[Name, DemoSettings] = Field(default_factory=dict)
    """By task: how its recordings map to the robot."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """The trial protocol."""
    stand_in: StandInEntry = StandInEntry()
    """The simulated robot that takes a physical one's place."""
    deploy: DeploySettings = DeploySettings()
    """The physical robot and the safety layer."""
    runtime: RuntimeSettings = RuntimeSettings()
    """Where the work runs. Nothing here changes a version."""

    @property
    def all_datasets(self) -> dict[str, AnyDataset]:
        """The paper's datasets and the study's own, by name."""
        return {**PAPER_DATASETS, **self.datasets}

    @property
    def all_mixtures(self) -> dict[str, MixtureSettings]:
        """The preset's mixtures, the study's own and those of its sweeps, by name."""
        named = self._named_mixtures
        swept = {
            f"{name}_alpha{alpha:g}".replace(".", "_"): named[name].model_copy(update={"alpha": alpha})
            for name, alphas in self.alpha_sweeps.items()
            for alpha in alphas
        }
        return named | swept

    @property
    def _named_mixtures(self) -> dict[str, MixtureSettings]:
        return PAPER_MIXTURES | ({} if self.preset == "paper" else CORRECTED_MIXTURES) | self.mixtures

    @property
    def layout_counts(self) -> LayoutSettings:
        """`layouts`, with enough for the datasets and the trials in each split whose number was not given."""
        episodes, evaluation = self.dataset.episodes, self.evaluation
        needed = {
            "train": max(math.ceil(LAYOUTS_PER_EPISODE * episodes), episodes + SPARE_LAYOUTS),
            "eval": max(self.layouts.eval, evaluation.trials, evaluation.physical_trials),
        }
        given = self.layouts.model_fields_set
        return self.layouts.model_copy(update={split: count for split, count in needed.items() if split not in given})

    def corrected_before(self, name: str) -> list[str]:
        """For each round of corrections that has gone into a mixture's weights, the mixture that was rolled."""
        mixtures, rolled = self.all_mixtures, []
        while start := mixtures[name].corrects:
            if mixtures[name].correction_share:
                rolled.append(start)
            name = start
        return rolled[::-1]

    def robot_for(self, task: str) -> RobotSettings:
        """The robot that does a task: the study's own, unless that has too few arms and the task names another."""
        settings = self.tasks[task]
        if not _needs_other_robot(settings, self.robot):
            return self.robot
        return _shipped_robot(settings.robot, self.robot.image_size, self.robot.rate)

    def attempt_frames(self, task: str) -> int:
        """How many frames one attempt at a task may take."""
        seconds = self.evaluation.attempt_seconds * len(self.tasks[task].subtasks)
        return max(1, round(seconds * self.robot_for(task).rate))

    def task_of_folder(self, dataset: FolderDataset) -> str:
        """The task among whose assets a folder's dataset stands: the one that it shows, or else the first."""
        return dataset.task or next(iter(self.tasks))

    def task_of(self, part: MixturePart) -> str | None:
        """The task whose dataset a part of a mixture is. None if it is whichever task the policy is trained for."""
        dataset = self.all_datasets[part.dataset]
        return self.task_of_folder(dataset) if isinstance(dataset, FolderDataset) else part.task

    def training_task(self, mixture: MixtureSettings, task: str) -> str:
        """The task under which `task`'s policy on a mixture is trained.

        A mixture whose datasets are the same for every task is trained only once, under the task of its first one.
        """
        tasks = [self.task_of(part) for part in mixture.parts.values()]
        return task if None in tasks else str(tasks[0])

    def server_for(self, policy: str, mixture: str) -> str | None:
        """The address of the server that runs a checkpoint's weights, if the study gives one."""
        external = self.external_policies.get(policy)
        return external.server if external else self.runtime.servers.get(f"{policy}/{mixture}")

    def scan(self, scan_id: str) -> ScanEntry:
        """A scan's entry, or the defaults if it has none."""
        return self.scans.get(scan_id, ScanEntry())

    @field_validator("robot", mode="before")
    @classmethod
    def _infer_what_is_left_out(cls, robot: Any, info: ValidationInfo) -> Any:
        return complete_robot(robot, info.context or {})

    @field_validator("tasks", mode="before")
    @classmethod
    def _start_from_shipped_tasks(cls, tasks: Any, info: ValidationInfo) -> Any:
        if not isinstance(tasks, dict):
            return tasks
        return {name: _task_values(name, task, info.data.get("robot")) for name, task in tasks.items()}

    @field_validator("surface", mode="before")
    @classmethod
    def _size_surface_to_robot(cls, surface: Any, info: ValidationInfo) -> Any:
        if not isinstance(surface, dict):
            return surface
        return {"size": [round(side * _cell_scale(info), 4) for side in SurfaceSettings().size]} | surface

    @field_validator("randomisation", mode="before")
    @classmethod
    def _size_errors_to_robot(cls, randomisation: Any, info: ValidationInfo) -> Any:
        if not isinstance(randomisation, dict):
            return randomisation
        lengths = RandomisationSettings().model_dump(include={"table_offset", "table_height", "camera_position"})
        return {name: round(length * _cell_scale(info), 4) for name, length in lengths.items()} | randomisation

    @field_validator("adversary", mode="before")
    @classmethod
    def _size_moves_to_robot(cls, adversary: Any, info: ValidationInfo) -> Any:
        robot, full_size = info.data.get("robot"), AdversarySettings()
        if not isinstance(adversary, dict) or robot is None:
            return adversary
        shift = [round(distance * robot.task_scale, 4) for distance in full_size.shift]
        return {"shift": shift, "clearance": round(full_size.clearance * robot.task_scale, 4)} | adversary

    @field_validator("policies", "datasets", "scans", "demos", mode="before")
    @classmethod
    def _bare_name_takes_defaults(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        return {name: {} if entry is None else entry for name, entry in entries.items()}

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if "scan" in self.tasks:
            raise SettingError(("tasks", "scan"), "the scans' assets have this name; give the task another")
        for name in sorted(self.demos.keys() - self.tasks.keys()):
            raise SettingError(("demos", name), unknown_name("task", name, self.tasks))
        for name in sorted(self.mixtures.keys() & PAPER_MIXTURES.keys()):
            raise SettingError(("mixtures", name), "one of the paper's mixtures has this name; give yours another")
        for name in sorted(self.external_policies.keys() & self.policies.keys()):
            raise SettingError(("external_policies", name), "one of `policies` has this name; give this one another")
        for policy, entry in self.policies.items():
            # Dagster names a step after its asset, with underscores for hyphens.
            for training in seeds_by_training(policy, entry).keys() - {policy}:
                if (twin := training.replace("-", "_")) in (*self.policies, *self.external_policies):
                    raise SettingError(("policies", policy, "seeds"), f"this trains {training}, so rename {twin}")
        named = self._named_mixtures
        co_trained = [name for name, mixture in named.items() if mixture.sim and mixture.demos]
        for name in sorted(self.alpha_sweeps.keys() - co_trained):
            raise SettingError(("alpha_sweeps", name), unknown_name("co-trained mixture", name, co_trained))
        for section in ("sim_eval", "robot_eval"):
            for index, name in enumerate(getattr(self.headline, section)):
                if name not in self.all_mixtures:
                    raise SettingError(("headline", section, index), unknown_name("mixture", name, self.all_mixtures))
        return self

    @model_validator(mode="after")
    def _corrections_have_a_start(self) -> Self:
        mixtures = self.all_mixtures
        for name in self.mixtures:
            chain = [name]
            while corrected := mixtures[chain[-1]].corrects:
                location = ("mixtures", chain[-1], "corrects")
                if corrected not in mixtures:
                    raise SettingError(location, unknown_name("mixture", corrected, mixtures))
                if corrected in chain:
                    raise SettingError(location, f"it would start from itself: {' from '.join([*chain, corrected])}")
                chain.append(corrected)
            if len(self.corrected_before(name)) > MAX_ROUNDS:
                raise SettingError(("mixtures", name, "corrects"), f"there may be {MAX_ROUNDS} rounds of corrections")
        return self

    @model_validator(mode="after")
    def _datasets_exist(self) -> Self:
        for name, dataset in self.datasets.items():
            if name in PAPER_DATASETS:
                raise SettingError(("datasets", name), "one of the paper's datasets has this name; give yours another")
            if isinstance(dataset, FolderDataset) and dataset.task and dataset.task not in self.tasks:
                raise SettingError(("datasets", name, "task"), unknown_name("task", dataset.task, self.tasks))
        for index, name in enumerate(self.headline.datasets):
            if name not in self.all_datasets:
                raise SettingError(("headline", "datasets", index), unknown_name("dataset", name, self.all_datasets))
        for name, mixture in self.mixtures.items():
            if mixture.sim and mixture.sim not in self.all_datasets:
                raise SettingError(("mixtures", name, "sim"), unknown_name("dataset", mixture.sim, self.all_datasets))
            for index, part in enumerate(mixture.data):
                self._check_part(part, ("mixtures", name, "data", index))
        return self

    def _check_part(self, part: MixturePart, location: Location) -> None:
        dataset = self.all_datasets.get(part.dataset)
        if dataset is None:
            raise SettingError((*location, "dataset"), unknown_name("dataset", part.dataset, self.all_datasets))
        if part.task and part.task not in self.tasks:
            raise SettingError((*location, "task"), unknown_name("task", part.task, self.tasks))
        if part.task and isinstance(dataset, FolderDataset):
            raise SettingError((*location, "task"), f"a folder's task goes in `datasets.{part.dataset}.task`")
        if part.scan and not (isinstance(dataset, GeneratedDataset) and dataset.background == "scan"):
            raise SettingError((*location, "scan"), f"{part.dataset} has no scanned background, so it takes no scan")

    @model_validator(mode="after")
    def _layouts_suffice(self) -> Self:
        own_sizes = [
            ("train", ("datasets", name, "episodes"), dataset.episodes)
            for name, dataset in self.datasets.items()
            if isinstance(dataset, GeneratedDataset) and dataset.episodes
        ]
        stand_in_demonstrations = self.stand_in.demonstrations if self.stand_in.enabled else 0
        needs = (
            *own_sizes,
            ("train", ("dataset", "episodes"), self.dataset.episodes),
            ("eval", ("evaluation", "trials"), self.evaluation.trials),
            ("eval", ("evaluation", "physical_trials"), self.evaluation.physical_trials),
            ("demos", ("stand_in", "demonstrations"), stand_in_demonstrations),
        )
        for split, location, needed in needs:
            if (held := getattr(self.layout_counts, split)) < needed:
                raise SettingError(
                    location,
                    f"{needed} needs as many layouts, but `layouts.{split}` is {held}. Raise that too",
                )
        return self


def _task_values(name: str, task: Any, robot: RobotSettings | None) -> Any:
    """A task that has a shipped one's name starts from it, and a shipped task is sized to the robot that does it."""
    task = {} if task is None else task
    if not isinstance(task, dict):
        return task
    if name in shipped_names(TASKS) and "subtasks" not in task:
        task = {"base": name} | task
    if robot is None or robot.task_scale == 1 or task.get("base") not in shipped_names(TASKS):
        return task
    if _needs_other_robot(TaskSettings.model_validate({"base": task["base"]}), robot):
        return task
    return scaled_task(task, robot.task_scale)


def _cell_scale(info: ValidationInfo) -> float:
    """The size of the cell that all of a study's tasks share, where 1 is full size."""
    robot = info.data.get("robot")
    if robot is None or any(_needs_other_robot(task, robot) for task in info.data.get("tasks", {}).values()):
        return 1
    return robot.task_scale


def _needs_other_robot(task: TaskSettings, robot: RobotSettings) -> bool:
    return task.robot is not None and task.arm_count > robot.arm_count


@functools.cache
def _shipped_robot(name: str | None, image_size: tuple[int, int], rate: int) -> RobotSettings:
    return RobotSettings.model_validate({"base": name, "image_size": image_size, "rate": rate})
