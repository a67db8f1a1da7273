import functools
import hashlib

import numpy as np

from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.records import Score, Source, Trial, TrialFailure
from hypersim.expert.expert import Expert
from hypersim.sim.simulation import Simulation
from tests.sim.factories import make_cell, make_layouts

AT_ONCE = Score(tar=True, sr1=True, sr3=True)
ON_A_RETRY = Score(tar=True, sr1=False, sr3=True)
MISSED = Score(tar=False, sr1=False, sr3=False, failure=TrialFailure.APPROACH)
DROPPED = Score(tar=True, sr1=False, sr3=False, failure=TrialFailure.CARRY)


def checksum(name):
    return hashlib.sha256(name.encode()).hexdigest()


WEIGHTS = checksum("weights")


def make_trials(static, perturbed=(), weights=WEIGHTS, source=Source.PHYSICAL):
    return [
        Trial(weights, source, number, moved, score)
        for moved, scores in ((False, static), (True, perturbed))
        for number, score in enumerate(scores, 1)
    ]


@functools.cache
def cell():
    return make_cell()


@functools.cache
def layouts():
    return make_layouts(cell(), 3)


@functools.cache
def expert_actions(index):
    """What solves a layout, as long as nothing is moved."""
    simulation = Simulation(cell())
    simulation.reset(layouts()[index])
    expert, actions = Expert(simulation, np.random.default_rng(0)), []
    while (action := expert.act()) is not None:
        actions.append(action)
        simulation.step(action)
    assert simulation.succeeded()
    return actions


class Scripted:
    """Plays actions with its eyes shut, then repeats the last. It asks for images every `look` frames."""

    def __init__(self, actions, declaration=None, look=1000):
        self.declaration = declaration or cell().robot.declaration()
        self.actions, self.look, self.frame, self.resets, self.seen = actions, look, 0, 0, []

    @property
    def wants_images(self):
        return self.frame % self.look == 0

    def reset(self):
        self.frame, self.resets = 0, self.resets + 1

    def act(self, observation):
        self.seen.append(observation)
        self.frame += 1
        return np.array(self.actions[min(self.frame, len(self.actions)) - 1])


def entry_of(policy, weights=WEIGHTS):
    return PolicyRef(weights, policy.declaration, functools.partial(_same, policy))


def _same(policy):
    return policy
