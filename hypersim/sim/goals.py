"""The geometry of reaching a target and of having placed an object."""

import math

import numpy as np

from hypersim.sim.config import SubtaskSettings
from hypersim.sim.scene_object import ObjectState

RESTING_GAP = 0.006
UPRIGHT = math.cos(math.radians(15))


def at_bottleneck(tool: np.ndarray, target: np.ndarray, radius: float) -> bool:
    """Whether the tool's position is in the upper hemisphere around a target's."""
    return bool(tool[2] >= target[2] and math.dist(tool, target) <= radius)


def is_placed(item: ObjectState, goal: ObjectState, subtask: SubtaskSettings) -> bool:
    """The centre of mass is over the goal, and the item stands on it or, in a container, lies under the rim."""
    if subtask.upright and item.pose[2, 2] < UPRIGHT:
        return False
    if goal.edge_distances(item.position).min() < 0:
        return False
    if subtask.do == "place_in":
        on_the_floor = item.bottom < goal.region.height + RESTING_GAP
        return item.position[2] > goal.region.height and (item.position[2] < goal.top or on_the_floor)
    return abs(item.bottom - goal.region.height) < RESTING_GAP
