"""A person as the `TrialSupervisor` of a trial. Nothing moves until they have typed `go`."""

from dataclasses import replace

import numpy as np

from hypersim.deploy.dialogue import Quit, choose, confirm
from hypersim.deploy.homing import go_home, is_at, is_home, park, try_grippers
from hypersim.deploy.safety import SafeArm
from hypersim.deploy.setups import Move, describe, in_words
from hypersim.deploy.terminal import Console
from hypersim.deploy.unattended import SimulatedRobot
from hypersim.errors import InputError
from hypersim.evaluation.protocol import SafetyStop, Stopped
from hypersim.evaluation.records import Score, TrialFailure
from hypersim.evaluation.simulated import SimulatedSupervisor
from hypersim.scene.layout import Layout
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup
from hypersim.sim.trial_scorer import ATTEMPTS

STAGES = tuple(failure.value for failure in TrialFailure if failure is not TrialFailure.SAFETY_STOP)
GRIPPER_TEST = "First the gripper closes and opens once: press any key unless it travels all the way."


class NotPerturbed(Exception):
    """A perturbed trial succeeded without its target having been moved, so it cannot be recorded as one."""


class Operator:
    """For a perturbation the arm is held, so that no hand is near it while it moves. To the policy no time passes."""

    def __init__(self, console: Console, arm: SafeArm, cell: TaskSetup, attempt_seconds: float) -> None:
        self._console = console
        self._arm = arm
        self._planned = Simulation(cell.nominal())
        """The set-up as the operator was told to make it, with the arm where it is measured."""
        self._attempt_frames = round(attempt_seconds * cell.robot.settings.rate * len(cell.task.subtasks))
        self._on_table: Layout | None = None
        """The layout whose fixed objects are on the table."""
        self._grippers_tried = False
        self.leaving = False
        """Whether the operator quit after a safety stop, which must still be recorded."""

    def set_up(self, layout: Layout, perturbed: bool) -> tuple[int, str]:
        setup = describe(self._planned, layout)
        if perturbed and setup.move is None:
            raise InputError("this set-up leaves no room to move the target by `adversary.shift`")
        self._move = setup.move if perturbed else None
        self._perturbed = perturbed
        self._frames = 0
        self._reached = False
        while True:
            self._bring_home(self._on_table or layout)
            self._console.say(f"Task: {setup.instruction}. Place, from the centre of the work surface:")
            self._console.say("\n".join(f"  {name:<28} {place}" for name, place in setup.places()))
            warning = "When the scene is set and you stand clear, the policy will drive the arm."
            confirm(self._console, warning if self._grippers_tried else f"{warning} {GRIPPER_TEST}")
            self._on_table = layout
            if is_home(self._arm) and (self._grippers_tried or self._try_grippers(layout)):
                break
        self._begin(layout)
        self._console.say("Running. Enter ends the trial. ANY OTHER KEY IS A SAFETY STOP.")
        return setup.goal, setup.instruction

    def decided(self) -> bool:
        self._frames += 1
        self._planned.place_arm(self._arm.state())
        if self._move and self._planned.at_bottleneck(self._move.subtask):
            self._perturb(self._move)
        elif self._frames <= self._attempt_frames and not self._awaits_first_move:
            self._reached |= any(each.at_bottleneck() for each in self._planned.progress.openers())
        if self._frames == self._attempt_frames:
            self._console.say("The first attempt's time is up.")
        return self._frames >= ATTEMPTS * self._attempt_frames

    def score(self, stop: SafetyStop | None) -> Score:
        self._arm.stop("the trial is over")
        if stop:
            return self._score_safety_stop(stop)
        score = self._ask_score()
        if self._move and score.sr3:
            raise NotPerturbed
        if not score.sr3:
            self._rule_out_dead_gripper()
        return score

    def park(self, rest: np.ndarray, layout: Layout) -> None:
        """Offers to bring the arm to its rest pose. `layout` is taken to be on the table if no trial was set up."""
        if not is_at(self._arm, rest):
            confirm(self._console, "Clear the arm's resting place and stand clear: it will park. Any key stops it.")
            self._arm.release(self._on_table or layout)
            park(self._arm, rest)

    @property
    def _awaits_first_move(self) -> bool:
        """Whether the first target is yet to be moved, so that no approach counts for TAR."""
        return self._move is not None and self._move.subtask == 0

    def _score_safety_stop(self, stop: SafetyStop) -> Score:
        self._console.say(f"SAFETY STOP: {stop}. The trial counts as a failure.")
        reached = self._reached
        try:
            reached = self._ask_reached()
            self._rule_out_dead_gripper()
        except Quit:
            self.leaving = True
        return Score(reached, sr1=False, sr3=False)

    def _ask_score(self) -> Score:
        attempts = (*map(str, range(1, ATTEMPTS + 1)), "none")
        while True:
            attempt = choose(self._console, "In which attempt did it succeed?", attempts)
            reached = attempt == "1" or self._ask_reached()
            failure = None
            if attempt == "none":
                stages = [stage for stage in STAGES if not (reached and stage == TrialFailure.APPROACH)]
                failure = TrialFailure(choose(self._console, "Which stage did it not get past?", stages))
            if choose(self._console, "Record that?", ("yes", "no")) == "yes":
                return Score(reached, attempt == "1", attempt != "none", failure)

    def _ask_reached(self) -> bool:
        if self._awaits_first_move:
            return False
        when = "in the first attempt, after the move" if self._perturbed else "in the first attempt"
        return choose(self._console, f"Did the gripper reach the target {when}?", ("yes", "no")) == "yes"

    def _rule_out_dead_gripper(self) -> None:
        """A failure is the policy's only if a gripper that stood still during it works when it is free."""
        assert self._on_table is not None
        if self._arm.gripper_in_doubt:
            self._console.say("The gripper did not answer a command, so it is tried before this trial is recorded.")
            while True:
                self._bring_home(self._on_table)
                confirm(self._console, f"Stand clear. {GRIPPER_TEST}")
                if self._try_grippers(self._on_table):
                    return

    def _try_grippers(self, layout: Layout) -> bool:
        try:
            self._arm.release(layout)
            try_grippers(self._arm)
        except Stopped as stop:
            self._console.say(f"Stopped: {stop}.")
            return False
        self._grippers_tried = True
        return True

    def _begin(self, layout: Layout) -> None:
        self._arm.release(layout)

    def _bring_home(self, layout: Layout) -> None:
        while not is_home(self._arm):
            confirm(self._console, "Stand clear: the gripper will open and the arm will go home. Any key stops it.")
            try:
                self._arm.release(layout)
                go_home(self._arm)
            except Stopped as stop:
                self._console.say(f"Stopped: {stop}.")

    def _perturb(self, move: Move) -> None:
        assert self._on_table is not None
        self._arm.stop("the target is being moved")
        confirm(self._console, f"The arm is held. Move {move.name} to {in_words(move.pose)}, then stand clear.")
        self._planned.bodies[move.name].move(move.pose)
        self._move = None
        self._on_table = _with_pose(self._on_table, move.name, move.pose)
        self._arm.release(self._on_table)


class Rehearsal(Operator):
    """The same dialogue beside the stand-in, which sets its own scene and says what happened."""

    def __init__(
        self, console: Console, arm: SafeArm, cell: TaskSetup, attempt_seconds: float, robot: SimulatedRobot
    ) -> None:
        super().__init__(console, arm, cell, attempt_seconds)
        self._grippers_tried = True
        self._supervisor = SimulatedSupervisor(robot.simulation, robot.reset, attempt_seconds)

    def decided(self) -> bool:
        return self._supervisor.decided()

    def score(self, stop: SafetyStop | None) -> Score:
        seen = self._supervisor.score(stop)
        outcome = "succeeded " + ("at once" if seen.sr1 else "on a retry") if seen.sr3 else f"failed at {seen.failure}"
        self._console.say(f"The stand-in {'reached' if seen.tar else 'missed'} the target at first, and {outcome}.")
        return super().score(stop)

    def _begin(self, layout: Layout) -> None:
        self._supervisor.set_up(layout, self._perturbed)
        self._move = None
        super()._begin(self._supervisor.simulation.layout)


def _with_pose(layout: Layout, name: str, pose: np.ndarray) -> Layout:
    placements = (replace(one, cell_from_object=pose) if one.name == name else one for one in layout.placements)
    return replace(layout, placements=tuple(placements))
