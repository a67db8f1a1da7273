"""A project, as `hypersim.open` gives it to a script or a notebook."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from hypersim.errors import InputError, unknown_name
from hypersim.lab.asset import BuiltAsset
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.pipeline.register import add_demos, add_scan
from hypersim.policy.card import CARD, read_card
from hypersim.stage import Metrics
from hypersim.study.preset import Preset
from hypersim.study.study import Study
from hypersim.study.template import start_project

if TYPE_CHECKING:
    import gymnasium
    import numpy as np
    import polars as pl

    from hypersim.lab.env_policy import EnvPolicy
    from hypersim.lab.recording import Recording

Background = Literal["scan", "plain"]
_DATASET_BY_BACKGROUND = {"scan": "3dgs_ad_sim", "plain": "ad_sim"}
"""An environment is the simulation that one of these datasets is generated in."""
_RATES = ("tar", "sr1", "sr3", "perturbed_tar", "perturbed_sr1", "perturbed_sr3")


def open(folder: str | os.PathLike[str] = ".", workers: int | None = None) -> "Lab":
    """Opens the project whose `study.yaml` is in `folder`. Raises `InputError` if the study is absent or not valid.

    Args:
        folder: The project's folder.
        workers: How many processes build assets, if not the study's `runtime.workers`. With 0, this process does.
    """
    return Lab(Path(folder), workers)


def init(folder: str | os.PathLike[str], preset: Preset = "cpu") -> "Lab":
    """Starts a project in `folder`, as `hypersim init` does, and opens it. An existing study is never replaced."""
    if preset not in get_args(Preset):
        raise unknown_name("preset", preset, get_args(Preset))
    return open(start_project(Path(folder).expanduser(), preset).parent)


class Lab:
    """A project. Every call reads the study afresh, so an edit of `study.yaml` takes effect at once.

    Wherever a method takes `scan`, it may be left out while the project has only one.
    """

    def __init__(self, folder: Path, workers: int | None = None) -> None:
        if workers is not None and workers < 0:
            raise InputError(f"workers must be 0 or more, not {workers}")
        self.path = Project(folder.expanduser()).root
        """The project's folder."""
        self._workers = workers

    def __repr__(self) -> str:
        return f"hypersim.open({str(self.path)!r})"

    @property
    def study(self) -> Study:
        """The study's settings, with the preset's values for those that it leaves out."""
        return Project(self.path).study

    @property
    def scans(self) -> list[str]:
        """The ids of the project's scans."""
        return Project(self.path).scans

    def add_scan(self, capture: str | Path, scan: str) -> Metrics:
        """Validates a capture and copies it into the project under the id `scan`. Returns what was found in it."""
        return add_scan(Project(self.path), Path(capture), scan)[0]

    def add_demos(self, recordings: str | Path, task: str | None = None) -> Metrics:
        """Validates recordings of the robot and adds them to a task's demonstrations. Returns what was found."""
        project = Project(self.path)
        return add_demos(project, Path(recordings), project.pick_task(task))[0]

    def status(self) -> "pl.DataFrame":
        """A row for each asset and scan, with the columns `asset`, `scan`, `state`, `version`, `path` and `reason`.

        The state is `fresh`, `stale`, `missing` or `waiting`, and `reason` says what an asset waits for.
        """
        import polars as pl

        plan = self._plan()
        rows = []
        for status in plan:
            path = str(status.artifact.folder) if status.artifact else None
            rows.append((status.node.key, status.scan, status.state, status.version, path, status.reason or None))
        plan.project.checksums.save()
        columns = ("asset", "scan", "state", "version", "path", "reason")
        return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")

    def results(self) -> "pl.DataFrame":
        """A row for each fresh evaluation, with its task, policy, mixture, source, scan, trials and success rates."""
        import polars as pl

        rows = []
        for status in self._plan():
            if status.state == "fresh" and status.node.kind in ("sim_eval", "robot_eval"):
                task, _, policy, mixture = status.node.key.split("/")
                names = {"task": task, "policy": policy, "mixture": mixture, "scan": status.scan}
                rows.append(status.fresh().manifest.metrics | names)
        schema: dict[str, Any] = dict.fromkeys(("task", "policy", "mixture", "source", "scan"), pl.String)
        schema |= dict.fromkeys(("trials", "perturbed_trials"), pl.Int64) | dict.fromkeys(_RATES, pl.Float64)
        return pl.DataFrame(rows, schema)

    def build(self, key: str, scan: str | None = None) -> BuiltAsset:
        """Builds an asset and whatever it lacks upstream. An asset that is fresh is returned at once.

        Args:
            key: An asset's key, such as `bin_sort/dataset/ad_sim`. `status` lists them.
            scan: The scan to build it for, if it is built for each.

        Raises:
            HyperSimError: If a stage fails, or the asset waits for something that only you can supply.
        """
        plan = self._plan()
        [status] = self._build(plan, [plan.find(key, scan)])
        return BuiltAsset.of(status.fresh())

    def get(self, key: str, scan: str | None = None) -> BuiltAsset:
        """An asset that is fresh. It builds nothing, and raises `InputError` if the asset is missing or stale."""
        return BuiltAsset.of(self._plan().find(key, scan).fresh())

    def table(self, key: str, name: str | None = None, scan: str | None = None) -> "pl.DataFrame":
        """A table of a fresh asset, as `BuiltAsset.table` reads it."""
        return self.get(key, scan).table(name)

    def env(
        self, task: str | None = None, scan: str | None = None, background: Background = "scan", **options: Any
    ) -> "gymnasium.Env":
        """A task as a Gymnasium environment. The scan's reconstruction and workcell are built if they are lacking.

        An episode is truncated after the time that an attempt has in a trial.

        Args:
            task: The task's name. It may be left out where the study has only one.
            scan: The scanned room that the cameras see.
            background: `plain` leaves the room out, so that nothing has to be built.
            **options: Keyword arguments of `TaskEnv`, such as `render_mode`, `depth` and `masks`.
        """
        import gymnasium

        from hypersim.sim.environment import TaskEnv

        if background not in _DATASET_BY_BACKGROUND:
            raise unknown_name("background", background, _DATASET_BY_BACKGROUND)
        plan = self._plan()
        task = plan.project.pick_task(task)
        key = f"{task}/dataset/{_DATASET_BY_BACKGROUND[background]}"
        self._build(plan, [parent for role, parent in plan.find(key, scan).parents.items() if role != "layouts"])
        setup = StageContext(plan.project, plan.again().find(key, scan)).cell()
        return gymnasium.wrappers.TimeLimit(TaskEnv(setup, **options), plan.project.study.attempt_frames(task))

    def policy(
        self, checkpoint: str | Path, scan: str | None = None, device: str = "cpu", task: str | None = None
    ) -> "EnvPolicy":
        """A checkpoint as a function from the observations of `env` to its actions.

        Args:
            checkpoint: A key such as `bin_sort/checkpoint/act/base_sim`, which is trained if it is not fresh, or the
                folder of any checkpoint for this robot.
            scan: The scan that it is trained in, if it is trained for each.
            device: `cpu`, `cuda` or `auto`.
            task: For a folder, the task whose robot it drives. It may be left out where the study has only one.
        """
        from hypersim.deploy.client import served_entry
        from hypersim.deploy.wire import KEY_VARIABLE
        from hypersim.lab.env_policy import EnvPolicy
        from hypersim.policy.checkpoint import load_policy
        from hypersim.robot.model import load_robot

        plan = self._plan()
        project = plan.project
        folder, url = Path(checkpoint), None
        if not (folder / CARD).is_file():
            node = plan.node(str(checkpoint))
            if node.kind != "checkpoint" or node.cell is None:
                raise InputError(f"{node.key} is not a checkpoint. Their keys are TASK/checkpoint/POLICY/MIXTURE.")
            folder = self.build(node.key, scan).path
            task, url = node.task, project.study.server_for(*node.cell)
        robot = load_robot(project.study.robot_for(project.pick_task(task)), project.cache)
        if read_card(folder).needs_server and url:
            served = served_entry(url, folder, project.study.deploy.remote, os.environ.get(KEY_VARIABLE))
            return EnvPolicy(served.load(), robot)
        return EnvPolicy(load_policy(folder, device), robot)

    def rollout(
        self,
        policy: "str | Path | Callable[[Any], np.ndarray]",
        task: str | None = None,
        scan: str | None = None,
        seed: int = 0,
    ) -> "Recording":
        """Runs a policy for one episode in the scanned room, and returns what its cameras saw.

        Args:
            policy: A checkpoint's key or folder, or any function from the observations of `env` to its actions.
            task: The task to attempt. By default it is the checkpoint's, or the study's only one.
            scan: The room.
            seed: Decides the layout, the lighting and the goal.
        """
        from hypersim.lab.recording import record

        if isinstance(policy, str | Path):
            node = self._plan().graph.get(str(policy))
            task = task or (node.task if node else None)
            with closing(self.policy(policy, scan, task=task)) as loaded:
                return self.rollout(loaded, task, scan, seed)
        with closing(self.env(task, scan)) as env:
            return record(env, policy, seed)

    def _plan(self) -> Plan:
        return Plan(Project(self.path))

    def _build(self, plan: Plan, wanted: Iterable[Status]) -> list[Status]:
        """Builds what the wanted assets lack, and returns their states afterwards."""
        from hypersim.pipeline.builder import Builder
        from hypersim.pipeline.preflight import prepare

        wanted = list(wanted)
        for status in wanted:
            if status.state == "waiting":
                status.fresh()
        workers = plan.project.study.runtime.workers if self._workers is None else self._workers
        with Builder(prepare(plan, wanted, workers), workers) as builder:
            builder.add(wanted)
            built = [builder.build(status)[0] for status in wanted]
        plan.project.checksums.save()
        return built
