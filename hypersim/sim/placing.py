"""Chooses where to let go of what is held."""

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import apply, from_vector, invert
from hypersim.sim.config import SubtaskSettings
from hypersim.sim.episode import ExpertFailure
from hypersim.sim.simulation import Simulation
from hypersim.sim.waypoints import ROOMY, UP, Candidates, Waypoint, best

YAWS = np.radians(np.arange(-150, 181, 30))
UNDER_THE_RIM = 0.05
SLACK = 0.03
"""How much wider the fingers open to let go of something that is set down."""


def is_dropped_in(subtask: SubtaskSettings) -> bool:
    """Whether the object may be let fall, any way up, from just under a rim; otherwise it is set down level."""
    return subtask.do == "place_in" and not subtask.upright


def choose_release(simulation: Simulation, subtask: int) -> Waypoint | ExpertFailure:
    """The best tool pose that has the held object over the middle of the subtask's target."""
    held, goal = simulation.target(subtask - 1).place, simulation.target(subtask).place
    settings, robot = simulation.cell.task.subtasks[subtask], simulation.robot
    tool_from_held, height = invert(simulation.tool) @ held.pose, goal.region.height + 0.002
    if is_dropped_in(settings):
        height, opening = max(height, goal.top - UNDER_THE_RIM), 1.0
        turn = robot.arms[0].home_pointing
    else:
        opening = min(1, simulation.state[-1] + SLACK / robot.settings.gripper.width)
        axes = np.r_[held.pose[:3, :3].T, -held.pose[:3, :3].T]
        top = axes[2 if settings.upright else axes[:, 2].argmax()]
        turn = Rotation.align_vectors([UP], [top])[0].as_matrix() @ simulation.tool[:3, :3]
    turns = Rotation.from_rotvec(np.outer(YAWS, UP)).as_matrix() @ turn
    positions = np.append(goal.region.corners.mean(axis=0), 0) - turns @ tool_from_held[:3, 3]
    positions[:, 2] = height - (turns[:, 2] @ apply(tool_from_held, held.model.solid.points).T).min(axis=1)
    poses, each = from_vector(np.c_[positions, turns[:, :, 0], turns[:, :, 1]]), np.ones(len(YAWS))
    candidates = Candidates(poses, opening * each, 0.6 * np.abs(YAWS), ROOMY * each)
    return best(simulation, candidates, simulation.targets[subtask - 1], tool_from_held)
