"""Where the adversary moves a target to."""

from typing import TYPE_CHECKING

import numpy as np

from hypersim.geometry.transforms import from_yaw, rigid
from hypersim.scene.footprint import hull, is_free
from hypersim.scene.rules import TABLE
from hypersim.sim.scene_object import ObjectState

if TYPE_CHECKING:
    from hypersim.sim.simulation import Simulation

DRAWS = 2000
ARM_GAP = 0.003


def new_pose(simulation: "Simulation", subtask: int, rng: np.random.Generator) -> np.ndarray | None:
    """A shifted and turned pose inside the subtask's region, clear of objects and robot, and within reach."""
    within = simulation.cell.task.subtasks[subtask].moved_within
    if within is None:
        return None
    settings, name, here = simulation.cell.adversary, simulation.targets[subtask], simulation.target(subtask).place
    support = simulation.bodies[within].place
    beside = [body.place for other, body in simulation.bodies.items() if other not in (name, within, TABLE)]
    others = [hull(place.points) for place in beside if place.top > support.region.height + 0.002]
    normals, offsets = support.region.edges
    spots = here.position[:2] + rng.uniform(*settings.shift, (DRAWS, 2)) * rng.choice((-1, 1), (DRAWS, 2))
    height = here.position[2] + max(0, support.region.height - here.bottom)
    clearance = simulation.clearance()
    for spot in spots[(spots @ normals.T < offsets).all(axis=1)]:
        pose = from_yaw(rng.uniform(-np.pi, np.pi), (*spot, height)) @ rigid(here.pose[:3, :3])
        there = ObjectState(here.model, pose)
        if is_free(hull(there.points), support.region, others, 0, settings.clearance) and _in_reach(simulation, there):
            clearance.move(name, pose)
            if name not in clearance.gaps(simulation.state, ARM_GAP):
                return pose
    return None


def _in_reach(simulation: "Simulation", place: ObjectState) -> bool:
    """Whether the tool, pointing as it does at home, can come to the object and just above it."""
    home, pointing = simulation.robot.home, simulation.robot.arms[0].home_pointing
    heights = (place.position[2], place.top + 0.06)
    return all(
        simulation.inverse_kinematics(rigid(pointing, (*place.position[:2], z)), home)[1] < 0.001 for z in heights
    )
