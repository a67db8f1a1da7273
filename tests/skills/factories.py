import numpy as np

from hypersim.expert.demonstrate import demonstrate, replay
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts


def own_task(objects, places, subtasks, robot="r1", **changes):
    """A task whose objects stand at these x, y and, if given, yaw."""
    layout = [
        {"pose2D": {"object": name, **dict(zip(("x", "y", "yaw"), place, strict=False))}}
        for name, place in places.items()
    ]
    return make_cell(None, robot, instruction="Do it", objects=objects, layout=layout, subtasks=subtasks, **changes)


def started(cell):
    simulation = Simulation(cell)
    simulation.reset(make_layouts(cell, 1)[0])
    return simulation


def solved(cell, adversarial=False):
    """The simulation at the end of the expert's attempt, which must succeed and replay, and the episode."""
    simulation, (layout,) = Simulation(cell), make_layouts(cell, 1)
    attempt = demonstrate(simulation, layout, adversarial, images=False)
    assert attempt.episode, attempt.detail
    assert replay(simulation, layout, attempt.episode)
    return simulation, attempt.episode


def subtasks_in_turn(episode):
    labels = episode.labels.subtask
    return labels[np.r_[True, np.diff(labels) != 0]].tolist()
