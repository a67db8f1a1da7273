"""The room for error that the expert's demonstrations leave a policy."""

from dataclasses import replace

import numpy as np

from hypersim.expert import servo
from hypersim.expert.demonstrate import demonstrate
from hypersim.geometry.transforms import from_vector
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts


def undisturbed_episodes(task, count):
    """The simulation at the end of each episode, with the episode and the frame at which its fingers begin to close."""
    cell = replace(make_cell(task), randomisation=RandomisationSettings.none())
    simulation = Simulation(cell)
    for layout in make_layouts(cell, count):
        episode = demonstrate(simulation, layout, adversarial=False, images=False).episode
        yield simulation, episode, np.argmax(episode.action[:, -1] == 0)


def test_the_fingers_close_well_below_the_top_of_a_low_object():
    depths = []
    for simulation, episode, closing in undisturbed_episodes("bin_sort", 8):
        tool = simulation.cell_from_base @ from_vector(episode.tool[closing])
        depths.append(simulation.target(0).start.top - tool[2, 3])
    assert np.median(depths) > 0.01


def test_a_drawer_that_is_square_to_home_is_always_taken_from_the_same_side():
    sides = [np.sign(episode.tool[closing, 7]) for _, episode, closing in undisturbed_episodes("open_drawer", 8)]
    assert len(set(sides)) == 1


def test_a_drawers_landmark_is_its_handle():
    ((simulation, *_),) = undisturbed_episodes("open_drawer", 1)
    skill = simulation.progress.of_subtask(0).skill
    assert np.ptp(skill.landmark, axis=0).max() < 0.04
    assert skill.landmark[:, 0].min() == skill.target.model.solid.points[:, 0].min()


def test_a_funnel_bounds_the_speed_of_descent_and_never_passes_the_waypoint():
    waypoint = from_vector(np.array([0, 0, 0, 0, 0, -1, 0, 1, 0.0]))

    def descent(height, **bounds):
        tool = from_vector(np.array([0, 0, height, 0, 0, -1, 0, 1, 0.0]))
        return -servo.velocity(tool, waypoint, servo.Funnel(1.6, 0.05, 0.15, **bounds), 0, 0.1)[2]

    assert descent(0.02) < 0.15 == descent(0.02, least_descent=0.15)
    assert np.isclose(descent(0.005, least_descent=0.15), 0.05)
    assert descent(0.04) > 0.06 == descent(0.04, most_descent=0.06)
