"""Registers tasks with Gymnasium as `HyperSim/NAME-v0`. Importing this module registers the shipped ones."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import gymnasium

from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS
from hypersim.study.study import Study


def register_tasks(study: Study, cache: Path | None = None) -> None:
    """Registers each of a study's tasks, with the study's robot. `cache` keeps simplified meshes and convex parts."""
    for name in study.tasks:
        frames = study.attempt_frames(name)
        gymnasium.registry.pop(f"HyperSim/{name}-v0", None)
        gymnasium.register(
            f"HyperSim/{name}-v0", functools.partial(_make, study, name, cache), max_episode_steps=frames
        )


def _make(study: Study, name: str, cache: Path | None, **options: Any) -> gymnasium.Env:
    from hypersim.robot.model import load_robot
    from hypersim.scene.catalog import build_catalog
    from hypersim.sim.environment import TaskEnv
    from hypersim.sim.task_setup import TaskSetup

    task = study.tasks[name]
    with tempfile.TemporaryDirectory() as folder:
        catalog = build_catalog(task, study.library, cache or Path(folder))
    robot = load_robot(study.robot_for(name), cache)
    cell = TaskSetup(robot, task, catalog, study.surface, study.randomisation, study.adversary, study.render)
    return TaskEnv(cell, **options)


register_tasks(Study.model_validate({"tasks": dict.fromkeys(shipped_names(TASKS))}))
