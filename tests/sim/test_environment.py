import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hypersim.expert.expert import Expert
from hypersim.sim.environment import TaskEnv
from hypersim.study.environments import register_tasks
from hypersim.study.study import Study
from tests.sim.factories import make_cell, make_layouts


@pytest.mark.parametrize("task", ["bin_sort", "stack", "lift_pot"])
def test_shipped_tasks_pass_gymnasiums_check(task):
    check_env(gymnasium.make(f"HyperSim/{task}-v0").unwrapped)


def test_the_expert_earns_the_reward_in_a_studys_own_task(rng):
    register_tasks(Study.model_validate({"tasks": {"mine": {"base": "stack", "instruction": "Pile them up"}}}))
    env = gymnasium.make("HyperSim/mine-v0")
    assert env.reset(seed=1)[1] == {"instruction": "Pile them up"}
    expert, rewards = Expert(env.unwrapped.simulation, rng), []
    while (targets := expert.act()) is not None:
        rewards.append(env.step(env.unwrapped.action_of(targets))[1])
    assert rewards[-1] == 1 and not np.any(rewards[:-1])


def test_depth_and_masks_show_the_target_where_it_is():
    env = gymnasium.make("HyperSim/stack-v0", depth=True, masks=True)
    observation, info = env.reset(seed=0)
    assert env.observation_space.contains(observation)
    simulation = env.unwrapped.simulation
    shown = observation["masks"]["head"] == info["instances"].index("red_block")
    camera = simulation.robot.views(simulation.snapshot())["head"].world_from_camera
    distance = (simulation.scene["red_block"].state.position - camera[:3, 3]) @ camera[:3, 2]
    assert shown.any() and observation["depth"]["head"][shown] == pytest.approx(distance, abs=0.04)


def test_a_perturbed_environment_moves_the_target_once_on_a_chosen_layout(rng):
    cell = make_cell("stack")
    env = TaskEnv(cell, layouts=make_layouts(cell, 3), perturbed=True)
    env.reset(options={"layout": 2})
    expert, block, jumps = Expert(env.simulation, rng), env.simulation.scene["red_block"], 0
    while expert.subtask == 0:
        before = block.state.position
        env.step(env.action_of(expert.act()))
        jumps += np.linalg.norm(block.state.position - before) > 0.025
    assert (env.simulation.layout.index, jumps) == (2, 1)
