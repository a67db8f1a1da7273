"""The one trial protocol, which simulation, the stand-in and hardware share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from hypersim.errors import HyperSimError
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.records import Score, Source, Trial, TrialFailure, setup_of
from hypersim.policy.interface import Policy
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout
from hypersim.sim.rollout import Hook, rollout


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
    """Sets a trial up, moves its target and scores it: an operator, or a simulator's scorer."""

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
    spec: TrialSpec,
    loaded: LoadedPolicy,
    arm: TrialArm,
    supervisor: TrialSupervisor,
    source: Source,
    clip: Clip | None,
    hooks: Sequence[Hook] = (),
) -> Trial:
    """Runs until the supervisor has decided. A safety stop is a failure, whatever had been achieved."""
    policy = loaded.policy
    policy.reset()
    environment = _TrialEnvironment(arm, policy.declaration.action, *supervisor.set_up(spec.layout, spec.perturbed))
    supervision = _Supervision(supervisor, clip)
    stop = None
    try:
        rollout(environment, policy, [supervision, *hooks])
    except SafetyStop as error:
        stop = error
    except Stopped:
        pass
    score = supervisor.score(stop)
    if stop:
        score = Score(score.tar, sr1=False, sr3=False, failure=TrialFailure.SAFETY_STOP)
    setup = setup_of(spec.layout)
    return Trial(loaded.weights, source, spec.number, spec.perturbed, score, setup, supervision.frames, str(stop or ""))


@dataclass(frozen=True)
class _TrialEnvironment:
    """An arm that takes one type of action, and whose observations carry the trial's goal and instruction."""

    arm: TrialArm
    action_type: ActionType
    goal: int
    instruction: str

    def observe(self, images: bool) -> Observation:
        return replace(self.arm.observe(images=images), goal=self.goal, instruction=self.instruction)

    def step(self, action: np.ndarray) -> None:
        self.arm.act(action, self.action_type)


class _Supervision(Hook):
    """Counts and films the frames, and asks the supervisor after each whether the trial is over."""

    def __init__(self, supervisor: TrialSupervisor, clip: Clip | None) -> None:
        self._supervisor = supervisor
        self._clip = clip
        self.wants_images = clip is not None and clip.every_frame
        self.frames = 0

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        if self._clip is not None:
            self._clip.add(observation.images)

    def after_step(self) -> bool:
        self.frames += 1
        return self._supervisor.decided()
