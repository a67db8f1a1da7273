"""Scores a trial from the simulation's true state.

An attempt ends when a grasp fails, the object is dropped or time runs out; the scene is not reset.
"""

from dataclasses import dataclass
from typing import Literal

from hypersim.errors import InputError
from hypersim.sim.simulation import Simulation
from hypersim.skills import predicates
from hypersim.skills.progress import Assignment
from hypersim.skills.scene import SceneArm

ATTEMPTS = 3
SHUT, REOPENED = 0.1, 0.2
"""Empty fingers that close beyond SHUT have missed; they can miss again once they have been wider than REOPENED."""
LOST_SECONDS = 0.3
"""A hold that is broken for less than this has not ended."""
LANDING_SECONDS = 2.0
CARRIED = 0.02
"""An object is being carried once all of it has risen this far. One that is lost sooner was not grasped."""
TrialStage = Literal["approach", "grasp", "carry", "place"]
STAGES: tuple[TrialStage, ...] = ("approach", "grasp", "carry", "place")


@dataclass
class _Carry:
    """An object that is held, or was until lately."""

    assignment: Assignment
    """The skill that was last due with it in the hand."""
    grasped_at: float
    """The height of its underside when it was grasped."""
    frames_unheld: int = 0


class TrialScorer:
    """Made after `reset`, and updated after every step. In a perturbed trial it moves the target, once."""

    def __init__(self, simulation: Simulation, perturbed: bool, attempt_seconds: float) -> None:
        """`attempt_seconds` is for each subtask."""
        self._simulation = simulation
        self._move_due = perturbed
        self._rate = simulation.robot.settings.rate
        self._frames_allowed = round(attempt_seconds * self._rate * len(simulation.targets))
        self._frames = 0
        self._can_miss = dict.fromkeys(simulation.arms, True)
        self._carries: dict[str, _Carry] = {}
        progress = simulation.progress
        self._firsts = progress.openers()
        self.attempt = 1
        self.aligned = False
        """Whether the tool reached the first target's bottleneck in the first attempt, after any move."""
        self.success_attempt: int | None = None
        self.stage: TrialStage = "approach"
        """The furthest that the trial got. With nothing to carry, `place` is working on the target."""

    @property
    def decided(self) -> bool:
        return self.success_attempt is not None or self.attempt > ATTEMPTS

    def update(self) -> None:
        simulation = self._simulation
        self._frames += 1
        if simulation.succeeded():
            if self._move_due:
                raise InputError(
                    f"a perturbed trial cannot run on evaluation layout {simulation.layout.index}: the target has no "
                    "other valid pose. Give `moved_within` more room, or lower `adversary.shift` or its `clearance`"
                )
            self.success_attempt = self.attempt
            return
        due = simulation.progress.due()
        if self._move_due and any(each.skill.settings.moved_within and _is_reached(each) for each in due):
            self._move_due = not simulation.perturb()
        elif any(each.at_bottleneck() for each in self._firsts):
            self.aligned |= self.attempt == 1
            self._reach("grasp")
        for each in due:
            self._follow(each)
        dropped = self._dropped(due)
        missed = [self._missed(arm, due) for arm in simulation.arms]
        if dropped or any(missed) or self._frames >= self._frames_allowed:
            self.attempt += 1
            self._frames = 0

    def _reach(self, stage: TrialStage) -> None:
        self.stage = max(self.stage, stage, key=STAGES.index)

    def _follow(self, assignment: Assignment) -> None:
        """Notes how far a skill that is due has got."""
        skill, arm = assignment.skill, assignment.scene.arm
        if skill.held is None:
            if skill.lasts and (arm.holds(skill.target) if skill.grasps else arm.touches(skill.target)):
                self._reach("place")
            return
        bottom = skill.held.state.bottom
        earlier = self._carries.get(skill.held.name)
        carry = self._carries[skill.held.name] = _Carry(assignment, earlier.grasped_at if earlier else bottom)
        if bottom > carry.grasped_at + CARRIED:
            self._reach("place" if assignment.at_bottleneck() else "carry")

    def _missed(self, arm: SceneArm, due: list[Assignment]) -> bool:
        """Whether the arm's fingers have just closed on nothing, when they should have grasped."""
        if arm.opening >= SHUT:
            self._can_miss[arm] |= arm.opening > REOPENED
            return False
        targets = [each.skill.target for each in due if each.scene.arm is arm and each.skill.grasps]
        if not self._can_miss[arm] or any(map(arm.surrounds, targets)):
            return False
        self._can_miss[arm] = False
        is_losing = any(carry.assignment.scene.arm is arm for carry in self._carries.values())
        return bool(targets) and not is_losing

    def _dropped(self, due: list[Assignment]) -> bool:
        """Whether an object that was held has come to rest, or has had time to, anywhere but at its goal."""
        scene = self._simulation.scene
        dropped = False
        for name, carry in list(self._carries.items()):
            body = scene[name]
            if carry.assignment in due or predicates.is_held(scene, body):
                continue
            carry.frames_unheld += 1
            seconds = carry.frames_unheld / self._rate
            is_placed = self._simulation.progress.is_finished(carry.assignment)
            landed = body.is_at_rest() and predicates.is_released(scene, body)
            if is_placed or (landed and seconds >= LOST_SECONDS) or seconds >= LANDING_SECONDS:
                del self._carries[name]
                dropped |= not is_placed
        return dropped


def _is_reached(assignment: Assignment) -> bool:
    """A policy may come at its target from below the hemisphere, so a touch also sets the move off."""
    return assignment.at_bottleneck() or assignment.scene.arm.touches(assignment.skill.target)
