"""A task's first frame, which can be drawn from anywhere."""

from collections.abc import Sequence

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.render.raster import RasterRenderer
from hypersim.scene.layout import Layout
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.appearance import sample_appearance
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup


class StillScene:
    """The robot at home and a layout on its table, with no randomisation. Poses are in the cell frame.

    Attributes:
        drawables: The robot's links, the objects and the surroundings.
        poses: (N, 4, 4), one for each drawable.
        camera_views: Each of the robot's cameras, by name.
    """

    def __init__(self, setup: TaskSetup, layout: Layout) -> None:
        self._setup = setup.nominal()
        simulation = Simulation(self._setup)
        simulation.reset(layout)
        appearance = sample_appearance(self._setup, simulation.bodies, np.random.default_rng(0))
        self.drawables = appearance.drawables
        self.poses = simulation.snapshot()
        self.camera_views = setup.robot.views(self.poses)
        self._renderer = RasterRenderer(setup.render, setup.room.backdrop if setup.room else None)
        self._renderer.set_scene(self.drawables, appearance.lighting)

    def render(self, views: Sequence[View]) -> list[np.ndarray]:
        """An (H, W, 3) uint8 RGB image for each view."""
        return self._renderer.render(self.poses, views)


def example_layout(setup: TaskSetup, seed: int = 0) -> Layout:
    """A layout of the task to look at. It is solved afresh, and belongs to no split."""
    return LayoutSolver(setup.task, setup.catalog, setup.surface).solve(0, seed)


def at_width(camera: Camera, width: int) -> Camera:
    """The same view in an image of another width."""
    return camera.resized(width, max(round(width * camera.height / camera.width), 1))
