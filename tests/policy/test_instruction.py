from dataclasses import replace

import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.policy.checkpoint import load_policy
from hypersim.policy.instruction import Vocabulary
from hypersim.policy.train import train_policy
from tests.data.factories import episode, write
from tests.policy.factories import SIM_ONLY, observation, tiny

STEPS = {"Put the red block on the blue one": 0.1, "Put the blue block on the red one": -0.1}


def test_act_does_what_the_instruction_says_when_only_the_word_order_differs(tmp_path):
    def told(seed, instruction):
        source = episode(seed, 2)
        source.tool_action[:, 0] = source.tool[:, 0] + STEPS[instruction]
        return replace(source, instruction=instruction)

    sim = write(tmp_path / "sim", [told(seed, instruction) for seed in range(10) for instruction in STEPS])
    train_policy({"sim": sim}, SIM_ONLY, tiny(steps=60, batch_size=16), 0, tmp_path / "out")
    unseen = observation(episode(99))
    for instruction, step in STEPS.items():
        action = load_policy(tmp_path / "out").act(replace(unseen, instruction=instruction.upper() + "!"))
        assert action[0] - unseen.tool[0] == pytest.approx(step, abs=0.03)
    with pytest.raises(InputError, match="knows several instructions"):
        load_policy(tmp_path / "out").act(replace(unseen, instruction=""))


def test_a_goal_and_its_instruction_stand_for_each_other(tmp_path):
    sim = write(tmp_path / "sim", [episode(seed, goal=seed % 2) for seed in range(4)])
    train_policy({"sim": sim}, SIM_ONLY, tiny(steps=1), 0, tmp_path / "out")
    told = observation(episode(9, goal=1))
    expected = load_policy(tmp_path / "out").act(told)
    for seen in (replace(told, instruction=""), replace(told, goal=0)):
        np.testing.assert_array_equal(load_policy(tmp_path / "out").act(seen), expected)


def test_goals_that_share_an_instruction_stay_apart(tmp_path):
    episodes = [replace(episode(seed, goal=seed % 2), instruction="Sort it") for seed in range(4)]
    train_policy({"sim": write(tmp_path / "sim", episodes)}, SIM_ONLY, tiny(steps=1), 0, tmp_path / "out")
    first, second = (load_policy(tmp_path / "out").act(replace(observation(episodes[0]), goal=n)) for n in (0, 1))
    assert (first != second).any()


def test_one_instruction_needs_no_vocabulary():
    assert len(Vocabulary(["Stack the blocks"])) == 0
