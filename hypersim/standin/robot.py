"""The stand-in robot: the example room behind the interface of hardware."""

from collections.abc import Mapping

import numpy as np

from hypersim.deploy.robot import Reading
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import from_vector, to_vector
from hypersim.robustness.objects import OBJECT_SHIFTS, Rearranger
from hypersim.robustness.simulation import ShiftedSimulation
from hypersim.scene.layout import Layout
from hypersim.sim.actuation import Delay
from hypersim.sim.task_setup import TaskSetup
from hypersim.standin.config import StandInSettings
from hypersim.standin.renderer import RENDERED_SHIFTS, RoomRenderer
from hypersim.standin.workcell import stand, true_cell


class StandInRobot:
    """A `Robot` on which each command takes one frame. A trial depends on its layout and its commands alone."""

    def __init__(self, cell: TaskSetup, scan_from_cell: np.ndarray | None, settings: StandInSettings) -> None:
        """`scan_from_cell` is the workcell's placement in the example scan, or None for the middle of the room."""
        room_from_cell = stand(cell, scan_from_cell)
        truth = true_cell(cell, room_from_cell, settings)
        self._renderer = RoomRenderer(room_from_cell, settings)
        self._delay = settings.latency / 2
        self._rearrange = None
        if OBJECT_SHIFTS.intersection(settings.shifts):
            whose = "the stand-in (twice the clutter, and a target that is 15% larger)"
            self._rearrange = Rearranger(truth, whose, ", or leave `clutter` or `geometry` out of `stand_in.shifts`")
        simulated = set(settings.shifts) - RENDERED_SHIFTS
        self.simulation = ShiftedSimulation(truth, simulated, self._renderer, settings.seed)
        """The truth, for whoever sets up, perturbs and scores a trial. A policy never sees it."""

    def reset(self, layout: Layout) -> None:
        """Sets out its own objects, as the layout's seed places them, with the arm at home."""
        simulation = self.simulation
        simulation.reset(self._rearrange(layout) if self._rearrange else layout)
        self._renderer.seed, self._renderer.frame = layout.seed, 0
        frames = self._delay * simulation.robot.settings.rate
        self._targets, self._scenes = Delay(frames, simulation.state), Delay(frames, self._scene())

    @property
    def cameras(self) -> Mapping[str, Camera]:
        """It delivers images that are already cropped and resized for the policy."""
        return {name: mounted.camera for name, mounted in self.simulation.robot.cameras.items()}

    def state(self) -> Reading:
        return Reading(self.simulation.reading)

    def images(self) -> Mapping[str, Reading]:
        images = self.simulation.render(from_vector(self._scenes.late()))
        return {name: Reading(image, self._delay) for name, image in images.items()}

    def command(self, target: np.ndarray) -> None:
        self._targets.push(np.array(target, float) + self.simulation.zero_error)
        self.simulation.step(self._targets.late())
        self._scenes.push(self._scene())
        self._renderer.frame += 1

    def stop(self) -> None:
        """Commands that are still on their way are discarded. The gripper keeps its hold."""
        groups = self.simulation.robot.groups
        self._targets.fill(groups.join(self.simulation.state[groups.joints], self._targets.late()[groups.grippers]))

    def close(self) -> None:
        self.simulation.world.close()

    def _scene(self) -> np.ndarray:
        return to_vector(self.simulation.snapshot())
