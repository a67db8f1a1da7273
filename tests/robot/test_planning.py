import numpy as np

from hypersim.robot.planning import plan, time_parameterize
from tests.sim.factories import shipped_robot

ROBOT = shipped_robot()
START = ROBOT.home[:-1]
GOAL = START + np.array([0.8, 0, 0, 0, 0, 0])


def beside_a_ball(joints):
    return np.linalg.norm(joints - (START + GOAL) / 2) > 0.3


def test_a_path_goes_around_an_obstacle_the_same_way_for_a_seed_and_within_speed_limits():
    first, second = (plan(ROBOT.arms[0].chain, START, GOAL, beside_a_ball, np.random.default_rng(3)) for _ in range(2))
    assert len(first) > 2 and np.array_equal(first, second)
    targets = time_parameterize(first, np.full(6, 0.05))
    assert np.allclose(targets[-1], GOAL) and np.abs(np.diff([START, *targets], axis=0)).max() <= 0.05
    assert np.linalg.norm(targets - (START + GOAL) / 2, axis=1).min() > 0.295


def test_there_is_no_path_through_a_wall(rng):
    assert (
        plan(ROBOT.arms[0].chain, START, GOAL, lambda joints: abs(joints[0] - START[0] - 0.4) > 0.1, rng, 500) is None
    )
