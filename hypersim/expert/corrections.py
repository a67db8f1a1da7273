"""Corrections: a policy drives, and the expert shows what it would have done in the states that the policy reached."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from hypersim.expert.config import CorrectionSettings
from hypersim.expert.demonstrate import Recorder
from hypersim.expert.expert import Expert
from hypersim.robot.action_decoder import ActionDecoder
from hypersim.robot.declaration import Observation
from hypersim.robot.groups import ActionType
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Episode
from hypersim.sim.rollout import Controller, Hook, rollout
from hypersim.sim.simulation import Moment, Simulation
from hypersim.sim.streams import Stream
from hypersim.sim.trial_scorer import TrialScorer
from hypersim.skills.motions import pose_errors
from hypersim.skills.progress import Assignment

FAILING_SECONDS, FAILING_RATE = 3.0, 2.7
"""For so long before a policy fails, the expert takes over so many times as often."""
CARRYING_RATE = 0.5
"""It takes over this much less often while an object is carried, which seldom goes wrong."""
STALL_SECONDS, STALL_DISTANCE, STALL_ANGLE = 2.0, 0.015, 0.2
"""A policy has failed if, over this time, no tool has moved or turned by this much, in metres and radians."""
CLOSING = 0.05
"""Fingers are closing if their command is this much below their opening."""


@dataclass(frozen=True, eq=False)
class Correction:
    """What one rollout gave."""

    succeeded: bool
    """Whether the policy succeeded in its first attempt."""
    episode: Episode | None
    """The takeovers, one after another. Each but the first starts with a frame that is labelled as perturbed."""


def correct(
    simulation: Simulation,
    layout: Layout,
    policy: Controller,
    action_type: ActionType,
    attempt_seconds: float,
    settings: CorrectionSettings,
    images: bool = True,
) -> Correction:
    """Rolls a policy for one attempt. Then it goes back to some of the frames, and lets the expert drive from each.

    Args:
        simulation: The simulation, which is reset.
        layout: Where the objects start.
        policy: A policy that has just been reset.
        action_type: What its actions are.
        attempt_seconds: How long the policy may take for each subtask.
        settings: How often the target is moved, and how often and for how long the expert takes over.
        images: Whether the episode's images are drawn.
    """
    rng = Stream.CORRECTIONS.of(layout)
    rate = simulation.robot.settings.rate
    may_perturb = any(subtask.moved_within for subtask in simulation.cell.task.subtasks)
    perturbed = rng.random() < settings.perturbed and may_perturb

    simulation.reset(layout)
    trace = _Trace(simulation, action_type)
    rollout(trace, policy, [_FirstAttempt(simulation, TrialScorer(simulation, perturbed, attempt_seconds))])
    succeeded = simulation.succeeded()
    weights = trace.weights(succeeded)
    is_chosen = rng.random(len(weights)) < weights * settings.takeovers / rate
    is_chosen[:1] = False

    recorder = Recorder(simulation, Expert(simulation, rng))
    for frame in np.flatnonzero(is_chosen).tolist():
        velocities = trace.go_back_to(frame)
        expert = Expert(simulation, rng, velocities)
        recorder.cut_to(expert)
        rollout(simulation, expert, [recorder], max(round(settings.seconds * rate), 1))
    return Correction(succeeded, recorder.episode(images) if len(recorder) else None)


def _tool_poses(simulation: Simulation) -> list[np.ndarray]:
    return [arm.tool_pose for arm in simulation.arms]


def _motion(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(6,): the displacement and the rotation vector from one pose to another."""
    return np.append(after[:3, 3] - before[:3, 3], cv2.Rodrigues(after[:3, :3] @ before[:3, :3].T)[0])


class _Trace:
    """A simulation that takes a policy's own type of action, and keeps what the takeovers need."""

    def __init__(self, simulation: Simulation, action_type: ActionType) -> None:
        self._simulation = simulation
        self._decoder = ActionDecoder(simulation.robot, action_type)
        self._steps: list[tuple[Moment, np.ndarray]] = []
        self._weights: list[float] = []

    def observe(self, images: bool) -> Observation:
        return self._simulation.observe(images)

    def step(self, action: np.ndarray) -> None:
        joint_action = self._decoder.joint_action(action, self._simulation.state)
        due = self._simulation.progress.due()
        self._steps.append((self._simulation.save(), joint_action))
        self._weights.append(min((_weight(each, joint_action) for each in due), default=0))
        self._simulation.step(joint_action)

    def go_back_to(self, frame: int) -> np.ndarray:
        """Returns to a frame after the first, and gives the tools' (arms, 6) linear and angular velocities there.

        The step that led to the frame is taken again, so that the physics knows what each hand holds.
        """
        simulation = self._simulation
        moment, joint_action = self._steps[frame - 1]
        simulation.restore(moment)
        before = _tool_poses(simulation)
        simulation.step(joint_action)
        motions = [_motion(*poses) for poses in zip(before, _tool_poses(simulation), strict=True)]
        return np.array(motions) * simulation.robot.settings.rate

    def weights(self, succeeded: bool) -> np.ndarray:
        """For each frame, how often the expert takes over there, as a multiple of the usual rate."""
        rate = self._simulation.robot.settings.rate
        weights = np.array(self._weights, float)
        if not succeeded:
            weights[-round(FAILING_SECONDS * rate) :] = FAILING_RATE
        return weights


def _weight(assignment: Assignment, action: np.ndarray) -> float:
    """It is 0 during an interaction, which an expert that took over would break off, to approach again."""
    skill, arm = assignment.skill, assignment.scene.arm
    if not skill.needs_approach:
        return 0
    if skill.held is not None:
        return 0 if assignment.at_bottleneck() else CARRYING_RATE
    is_closing = action[arm.model.group.gripper] < arm.opening - CLOSING
    return 0 if arm.touches(skill.target) or (is_closing and assignment.at_bottleneck()) else 1


class _FirstAttempt(Hook):
    """Ends a rollout at a success, a missed grasp, a drop, a stall, or the end of the attempt's time."""

    def __init__(self, simulation: Simulation, scorer: TrialScorer) -> None:
        self._simulation = simulation
        self._scorer = scorer
        self._trail: deque[list[np.ndarray]] = deque(maxlen=round(STALL_SECONDS * simulation.robot.settings.rate))

    def after_step(self) -> bool:
        self._scorer.update()
        self._trail.append(_tool_poses(self._simulation))
        return self._scorer.decided or self._scorer.attempt > 1 or self._has_stalled()

    def _has_stalled(self) -> bool:
        if len(self._trail) != self._trail.maxlen:
            return False
        least = STALL_DISTANCE * self._simulation.robot.settings.task_scale
        # An arm that goes somewhere and comes back, as in pouring, is not stalled. So the whole trail is looked at.
        errors = (pose_errors(*pair) for poses in self._trail for pair in zip(poses, self._trail[-1], strict=True))
        return all(distance < least and angle < STALL_ANGLE for distance, angle in errors)
