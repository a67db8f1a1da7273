"""Pictures of the expert at work, from a camera that overlooks the table."""

from collections.abc import Sequence

import numpy as np

from hypersim.expert.demonstrate import demonstrate
from hypersim.geometry.box import Box
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout
from hypersim.sim.rollout import Hook
from hypersim.sim.simulation import Simulation
from hypersim.sim.still_scene import StillScene

FROM_THE_FRONT_RIGHT = (0.55, -0.6, 0.58)
FOCAL_LENGTH = 1.3
"""In widths of the picture."""
ROOM_FOR_THE_HAND = 0.1


class _Snapshots(Hook):
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.taken: list[np.ndarray] = []

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        self.taken.append(self._simulation.snapshot())


def film_attempt(
    simulation: Simulation,
    layout: Layout,
    adversarial: bool,
    size: tuple[int, int] = (640, 480),
    moments: Sequence[float] | None = None,
    direction: tuple[float, float, float] = FROM_THE_FRONT_RIGHT,
) -> np.ndarray:
    """Runs the expert as generation does, whether it succeeds or not, and returns (frames, H, W, 3) uint8 RGB.

    Args:
        simulation: The simulation, which is reset.
        layout: Where the objects start.
        adversarial: Whether the adversary is on.
        size: The pictures' width and height.
        moments: Shares of the attempt's length, from 0 to 1, at which to take pictures. Left out, every frame.
        direction: Where the camera stands, seen from the middle of the task's targets.
    """
    snapshots = _Snapshots(simulation)
    demonstrate(simulation, layout, adversarial, images=False, hooks=[snapshots])
    taken = [*snapshots.taken, simulation.snapshot()]
    if moments is not None:
        taken = [taken[round(moment * (len(taken) - 1))] for moment in moments]
    scene = StillScene(simulation.cell, layout)
    view = overview(_task_points(simulation), size, direction)
    pictures = []
    for poses in taken:
        scene.poses = poses
        pictures += scene.render([view])
    return np.array(pictures)


def _task_points(simulation: Simulation) -> np.ndarray:
    """(N, 3): the corners of the task's objects, where they started and where they are."""
    skills = [each.skill for each in simulation.progress.assignments]
    bodies = [body for skill in skills for body in (skill.target, skill.target.base, skill.subtask.destination) if body]
    return np.concatenate([state.points for body in bodies for state in (body.start, body.state)])


def overview(points: np.ndarray, size: tuple[int, int], direction: tuple[float, float, float]) -> View:
    """A view from `direction`, of this width and height, that holds (N, 3) points and the hand above them."""
    box = Box.around(points)
    centre = box.centre + np.array([0, 0, ROOM_FOR_THE_HAND / 2])
    distance = FOCAL_LENGTH * (np.linalg.norm(box.size) + 2 * ROOM_FOR_THE_HAND)
    width, height = size
    camera = Camera(width, height, FOCAL_LENGTH * width, FOCAL_LENGTH * width, width / 2, height / 2)
    return View(camera, look_at(centre + distance * np.array(direction) / np.linalg.norm(direction), centre))
