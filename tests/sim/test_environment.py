import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from hypersim.expert.expert import Expert
from hypersim.study.environments import register_tasks
from hypersim.study.study import Study


@pytest.mark.parametrize("task", ["bin_sort", "cup_place", "stack"])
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
