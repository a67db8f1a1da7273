"""Real episodes of the default study, recorded as what a renderer is asked to draw."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.project import TASK
from hypersim.expert.demonstrate import demonstrate
from hypersim.geometry.camera import View
from hypersim.render.scene import Drawable, Lighting
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.scene.config import LibrarySettings
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.config import TaskSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup


@dataclass
class Scene:
    """One episode."""

    drawables: Sequence[Drawable]
    lighting: Lighting
    frames: list[tuple[np.ndarray, Sequence[View]]] = field(default_factory=list)


class _Recorder:
    def __init__(self) -> None:
        self.scenes: list[Scene] = []

    def set_scene(self, drawables: Sequence[Drawable], lighting: Lighting) -> None:
        self.scenes.append(Scene(drawables, lighting))

    def render(self, world_from_bodies: np.ndarray, views: Sequence[View]) -> list[np.ndarray]:
        self.scenes[-1].frames.append((world_from_bodies, views))
        return [np.zeros((1, 1, 3), np.uint8) for _ in views]


def record_scenes(size: tuple[int, int], attempts: int = 4) -> list[Scene]:
    """The successes among the first adversarial attempts."""
    task, recorder = TaskSettings.model_validate({"base": TASK}), _Recorder()
    with tempfile.TemporaryDirectory() as cache:
        cell = TaskSetup(
            load_robot(RobotSettings.model_validate({"image_size": size})),
            task,
            build_catalog(task, LibrarySettings(), Path(cache)),
        )
    solver, simulation = LayoutSolver(task, cell.catalog, cell.surface), Simulation(cell, recorder)
    for index in range(attempts):
        demonstrate(simulation, solver.solve(index, index), adversarial=True)
    return recorder.scenes
