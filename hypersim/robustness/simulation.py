"""The simulation and its arm under shifts."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hypersim.evaluation.actions import joint_target
from hypersim.geometry.transforms import from_vector, rigid, to_vector
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Renderer
from hypersim.robot.declaration import ActionType, Observation
from hypersim.robustness import shifts
from hypersim.robustness.objects import with_shifted_objects
from hypersim.robustness.scenery import shifted_appearance
from hypersim.scene.layout import Layout
from hypersim.sim.actuation import Delay
from hypersim.sim.appearance import Appearance
from hypersim.sim.camera_defects import CameraDefects
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup

SENSOR = CameraDefects(shifts.SENSOR_SATURATION, shifts.SENSOR_BLUR, shifts.SENSOR_NOISE, shifts.SENSOR_JPEG_QUALITY)


def shifted_cell(cell: TaskSetup, active: Collection[str]) -> TaskSetup:
    """The cell for a `ShiftedSimulation`. The study's randomisation is off, so that it cannot change the suite."""
    response = {
        "delay": shifts.LATENCY / 2 if "latency" in active else 0,
        "servo_lag": shifts.SERVO_LAG if "servo" in active else 0,
    }
    cell = replace(cell, randomisation=RandomisationSettings.none().model_copy(update=response))
    if cell.room and not cell.room.tabletop and {"fixtures", "room"} & set(active):
        # Only the splats show this table's top, and they can be neither repainted nor kept.
        cell = replace(cell, room=replace(cell.room, has_table=False))
    return with_shifted_objects(cell, active)


class ShiftedSimulation(Simulation):
    """A simulation of a `shifted_cell`.

    Args:
        cell: The shifted cell.
        active: The shifts that are on.
        renderer: Draws in place of the training renderer.
        seed: Gives the errors the same directions on every layout. Without it, each layout's seed draws its own.
    """

    def __init__(
        self, cell: TaskSetup, active: Collection[str], renderer: Renderer | None = None, seed: int | None = None
    ) -> None:
        super().__init__(cell, RasterRenderer(cell.render) if "room" in active else renderer)
        self.active = active
        self._seed = seed

    def reset(self, layout: Layout, disturbed: bool = False) -> None:
        """Starts an episode, with the arm where its encoders say that home is."""
        super().reset(layout, disturbed)
        self.zero_error = np.zeros_like(self.state)
        """How far each joint truly is beyond its reading."""
        if "servo" in self.active:
            joints = self.robot.groups.joints
            signs = self._errors(Stream.JOINT_ZEROS, layout).choice((-1, 1), len(joints))
            self.zero_error[joints] = signs * shifts.JOINT_ZERO_ERROR
            self.place_arm(self.robot.home + self.zero_error)

    @property
    def reading(self) -> np.ndarray:
        """The state as the encoders give it."""
        return self.state - self.zero_error

    def _errors(self, stream: Stream, layout: Layout) -> np.random.Generator:
        return stream.of(layout if self._seed is None else replace(layout, seed=self._seed))

    def _sample_table_offset(self, layout: Layout) -> np.ndarray:
        if "geometry" not in self.active:
            return rigid()
        heading = self._errors(Stream.GEOMETRY, layout).uniform(0, 2 * np.pi)
        x, y = shifts.FIXTURE_OFFSET * np.array([np.cos(heading), np.sin(heading)])
        return rigid(position=(x, y, shifts.TABLE_RISE))

    def _sample_appearance(self) -> Appearance:
        rng = self._errors(Stream.SHIFTED_LOOKS, self.layout)
        appearance = shifted_appearance(super()._sample_appearance(), self.active, self.cell.task, self.bodies, rng)
        return replace(appearance, defects=SENSOR if "sensor" in self.active else None)


class ShiftedArm:
    """A `TrialArm` whose images may be old, and whose encoders may have the wrong zero."""

    def __init__(self, simulation: ShiftedSimulation) -> None:
        self._simulation = simulation

    def reset(self, layout: Layout) -> None:
        """Starts a trial."""
        simulation = self._simulation
        robot = simulation.robot
        simulation.reset(layout)
        self._scenes: Delay | None = None
        if "latency" in simulation.active:
            self._scenes = Delay(shifts.LATENCY / 2 * robot.settings.rate, to_vector(simulation.snapshot()))

    def observe(self, images: bool) -> Observation:
        simulation = self._simulation
        pictures = {}
        if images:
            pictures = simulation.render(from_vector(self._scenes.late()) if self._scenes else simulation.snapshot())
        return simulation.robot.observation(pictures, simulation.reading, simulation.goal, simulation.instruction)

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        simulation = self._simulation
        simulation.step(joint_target(simulation.robot, action, kind, simulation.reading) + simulation.zero_error)
        if self._scenes:
            self._scenes.push(to_vector(simulation.snapshot()))
