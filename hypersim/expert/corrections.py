"""Corrections: a policy drives until it goes wrong, and the expert finishes from there."""

import numpy as np

from hypersim.expert.demonstrate import Recorder, frame_limit, outcome_of
from hypersim.expert.expert import Expert
from hypersim.robot.action_decoder import ActionDecoder
from hypersim.robot.declaration import Observation
from hypersim.robot.groups import ActionType
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt
from hypersim.sim.rollout import Controller, Hook, rollout
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.sim.trial_scorer import TrialScorer


def correct(
    simulation: Simulation,
    layout: Layout,
    policy: Controller,
    action_type: ActionType,
    attempt_seconds: float,
    perturbed: bool = False,
    rewind: float = 0,
    images: bool = True,
) -> Attempt | None:
    """Rolls a policy on a layout, and hands over to the expert when the policy's first attempt has failed.

    Args:
        simulation: The simulation, which is reset.
        layout: Where the objects start.
        policy: A policy that has just been reset.
        action_type: What its actions are.
        attempt_seconds: How long the policy may take for each subtask.
        perturbed: Whether the target is moved once, as in a perturbed trial.
        rewind: The expert takes over so many seconds before the failure, and so shows how to avoid it.
        images: Whether the episode's images are drawn.

    Returns:
        None if the policy succeeded unaided. Otherwise the expert's attempt, whose episode starts where it took
        over, and so does not replay from the layout.
    """
    simulation.reset(layout)
    environment = _Decoding(simulation, action_type)
    rollout(environment, policy, [_FirstAttempt(TrialScorer(simulation, perturbed, attempt_seconds))])
    if simulation.succeeded():
        return None
    if frames_back := round(rewind * simulation.robot.settings.rate):
        simulation.reset(layout)
        scorer = TrialScorer(simulation, perturbed, attempt_seconds)
        for action in environment.joint_actions[:-frames_back]:
            simulation.step(action)
            scorer.update()
    expert = Expert(simulation, Stream.EXPERT.of(layout))
    recorder = Recorder(simulation, expert)
    frames = rollout(simulation, expert, [recorder], frame_limit(simulation))
    if fault := outcome_of(simulation, expert, frames):
        return Attempt(layout.index, layout.seed, 0, failure=fault.kind, detail=fault.detail)
    return Attempt(layout.index, layout.seed, 0, recorder.episode(images))


class _Decoding:
    """A simulation that takes a policy's own type of action."""

    def __init__(self, simulation: Simulation, action_type: ActionType) -> None:
        self._simulation = simulation
        self._decoder = ActionDecoder(simulation.robot, action_type)
        self.joint_actions: list[np.ndarray] = []

    def observe(self, images: bool) -> Observation:
        return self._simulation.observe(images)

    def step(self, action: np.ndarray) -> None:
        self.joint_actions.append(self._decoder.joint_action(action, self._simulation.state))
        self._simulation.step(self.joint_actions[-1])


class _FirstAttempt(Hook):
    """Ends a rollout at a success, a missed grasp, a drop, or the end of the attempt's time."""

    def __init__(self, scorer: TrialScorer) -> None:
        self._scorer = scorer

    def after_step(self) -> bool:
        self._scorer.update()
        return self._scorer.decided or self._scorer.attempt > 1
