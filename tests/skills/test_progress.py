"""What is due, and what counts as success, is read from the scene."""

import numpy as np
import pytest

from hypersim.expert.demonstrate import demonstrate
from hypersim.expert.expert import Expert
from hypersim.geometry.transforms import rigid
from hypersim.sim.rollout import rollout
from hypersim.sim.simulation import Simulation
from hypersim.skills.failures import ExpertFailure
from tests.sim.factories import make_cell, make_layouts
from tests.skills.factories import own_task, solved, started, subtasks_in_turn


def due(simulation):
    return [each.subtask for each in simulation.progress.due()]


def settle(simulation):
    for _ in range(5):
        simulation.step(simulation.robot.home)


def test_a_drawer_is_due_to_open_only_while_the_block_is_outside():
    simulation = started(make_cell("put_in_drawer"))
    cabinet, drawer, block = (simulation.scene[name] for name in ("cabinet", "cabinet.drawer", "red_block"))
    seen = [due(simulation)]
    cabinet.set_joints([0.125])
    seen.append(due(simulation))
    block.move(rigid(position=(*drawer.state.region.corners.mean(axis=0), drawer.state.region.height + 0.02)))
    settle(simulation)
    seen.append(due(simulation))
    assert seen == [[0], [1], [3]] and not simulation.succeeded()
    rollout(simulation, Expert(simulation, np.random.default_rng(0)), max_frames=100)
    assert simulation.succeeded() and drawer.position < 0.008


@pytest.mark.parametrize("task", ["stack", "put_in_drawer"])
def test_a_new_expert_can_take_over_at_any_time(task):
    simulation = started(make_cell(task))
    for turn in range(30):
        if rollout(simulation, Expert(simulation, np.random.default_rng(turn)), max_frames=17) < 17:
            break
    assert simulation.succeeded()


def test_in_any_order_the_nearest_object_goes_first():
    objects = {"tray": {"model": "tray", "fixed": True}, "far": {"model": "can"}, "near": {"model": "cube"}}
    places = {"tray": (0.03, 0.2), "far": (0, -0.22), "near": (0, -0.03)}
    subtasks = [
        step
        for name in ("far", "near")
        for step in ({"do": "pick", "target": name}, {"do": "place_in", "target": "tray"})
    ]
    assert subtasks_in_turn(solved(own_task(objects, places, subtasks, order="any"))[1]) == [2, 3, 0, 1]
    assert subtasks_in_turn(solved(own_task(objects, places, subtasks))[1]) == [0, 1, 2, 3]


def test_the_tasks_own_success_test_replaces_the_subtasks_results():
    lifted = make_cell("stack", success=[{"test": "lifted", "object": "red_block", "options": {"height": 0.02}}])
    simulation, _ = solved(lifted)
    assert simulation.scene.arm.holds(simulation.scene["red_block"])
    never = make_cell("stack", success=[{"test": "on_top", "object": "blue_block", "target": "red_block"}])
    attempt = demonstrate(Simulation(never), make_layouts(never, 1)[0], False, images=False)
    assert attempt.failure == ExpertFailure.SUCCESS_TEST and "success[0] (on_top)" in attempt.detail


def test_the_adversary_moves_a_pile_as_one():
    simulation = started(make_cell("stack_three"))
    blue, green = simulation.scene["blue_block"], simulation.scene["green_block"]
    green.move(rigid(position=(*blue.state.position[:2], blue.state.top + 0.0175)))
    moves = simulation.adversary().draw(simulation.progress.of_subtask(3), np.random.default_rng(0))
    assert list(moves) == ["blue_block", "green_block"]
    assert moves["green_block"][:2, 3] == pytest.approx(moves["blue_block"][:2, 3])
