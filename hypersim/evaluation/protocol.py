"""The one trial loop, which simulation, the stand-in and hardware share."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from hypersim.errors import HyperSimError
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.records import Score, Source, Trial, TrialFailure, setup_of
from hypersim.policy.interface import Policy
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout


class Stopped(HyperSimError):
    """The arm was stopped, which ends the trial; the message says why."""


class SafetyStop(Stopped):
    """It was stopped because something was wrong."""


class TrialArm(Protocol):
    """What a policy drives. Either method may raise `Stopped`."""

    def observe(self, images: bool) -> Observation:
        """What there is to see now; without `images` it is much cheaper."""
        ...

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        """Carries out one frame's action."""
        ...


class TrialSupervisor(Protocol):
    """Sets a trial up, moves its target and scores it: an operator, or a simulator's referee."""

    def set_up(self, layout: Layout, perturbed: bool) -> tuple[int, str]:
        """Returns the goal and the instruction, once objects and arm are at their start."""
        ...

    def decided(self) -> bool:
        """Called after every frame: moves the target when that is due, and says whether the trial is over."""
        ...

    def score(self, stop: SafetyStop | None) -> Score:
        """How the trial went. After a safety stop only its `tar` counts."""
        ...


@dataclass(frozen=True, eq=False)
class TrialSpec:
    """A trial that is yet to run."""

    number: int
    layout: Layout
    perturbed: bool


@dataclass(frozen=True, eq=False)
class LoadedPolicy:
    """A policy, and the checksum of its weights."""

    policy: Policy
    weights: str


def run_trial(
    ticket: TrialSpec, entrant: LoadedPolicy, arm: TrialArm, stage: TrialSupervisor, source: Source, clip: Clip | None
) -> Trial:
    """Runs until the stage has decided. A safety stop is a failure, whatever had been achieved."""
    policy, frames, stop = entrant.policy, 0, None
    policy.reset()
    goal, instruction = stage.set_up(ticket.layout, ticket.perturbed)
    try:
        while not (frames and stage.decided()):
            observation = arm.observe(images=clip is not None or policy.wants_images)
            if clip is not None:
                clip.add(observation.images)
            arm.act(policy.act(replace(observation, goal=goal, instruction=instruction)), policy.declaration.action)
            frames += 1
    except SafetyStop as error:
        stop = error
    except Stopped:
        pass
    score = stage.score(stop)
    if stop:
        score = Score(score.tar, sr1=False, sr3=False, failure=TrialFailure.SAFETY_STOP)
    setup, note = setup_of(ticket.layout), str(stop or "")
    return Trial(entrant.weights, source, ticket.number, ticket.perturbed, score, setup, frames, note)
