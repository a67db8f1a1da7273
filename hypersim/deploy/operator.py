"""A person as the `Stage` of a trial. Nothing moves until they have typed `go`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hypersim.deploy.homing import go_home, is_home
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


class Quit(Exception):
    """The operator wants to carry on another time."""


class Void(Exception):
    """A perturbed trial succeeded without its target having been moved, so it is no perturbed trial."""


class Operator:
    """For a perturbation the arm is held, so that no hand is near it while it moves. To the policy no time passes."""

    def __init__(self, console: Console, arm: SafeArm, cell: TaskSetup, attempt_seconds: float) -> None:
        self._console, self._arm, self._cell, self._plan = console, arm, cell, Simulation(cell)
        self._attempt_frames = round(attempt_seconds * cell.robot.settings.rate * len(cell.task.subtasks))
        self._standing: Layout | None = None
        """The layout whose fixed objects are on the table."""
        self.leaving = False
        """Whether the operator quit after a safety stop, which must still be recorded."""

    def set_up(self, layout: Layout, perturbed: bool) -> tuple[int, str]:
        self._setup = setup = describe(self._plan, layout)
        if perturbed and setup.move is None:
            raise InputError("this set-up leaves no room to move the target by `adversary.shift`")
        self._move = setup.move if perturbed else None
        self._perturbed, self._frames, self._reached = perturbed, 0, False
        while True:
            self._bring_home(self._standing or layout)
            self._console.say(f"Task: {setup.instruction}. Place, from the centre of the work surface:")
            self._console.say("\n".join(f"  {name:<28} {place}" for name, place in setup.places()))
            self._confirm("When the scene is set and you stand clear, the policy will drive the arm.")
            self._standing = layout
            if self._still_home():
                break
        self._begin(layout)
        self._console.say("Running. Enter ends the trial. ANY OTHER KEY IS A SAFETY STOP.")
        return setup.goal, setup.instruction

    def decided(self) -> bool:
        self._frames += 1
        self._plan.place_arm(self._arm.state())
        if self._move and self._plan.at_bottleneck(self._move.subtask):
            self._perturb(self._move)
        elif self._frames <= self._attempt_frames and not (self._move and self._move.subtask == 0):
            self._reached |= any(each.at_bottleneck() for each in self._plan.progress.openers())
        if self._frames == self._attempt_frames:
            self._console.say("The first attempt's time is up.")
        return self._frames >= ATTEMPTS * self._attempt_frames

    def score(self, stop: SafetyStop | None) -> Score:
        self._arm.stop("the trial is over")
        if stop:
            self._console.say(f"SAFETY STOP: {stop}. The trial counts as a failure.")
            try:
                reached = self._ask_reached()
            except Quit:
                reached, self.leaving = self._reached, True
            return Score(reached, sr1=False, sr3=False)
        while True:
            attempt = self._choose("In which attempt did it succeed?", (*map(str, range(1, ATTEMPTS + 1)), "none"))
            reached = attempt == "1" or self._ask_reached()
            failure = None
            if attempt == "none":
                failure = TrialFailure(self._choose("Which stage did it not get past?", STAGES[reached:]))
            if self._choose("Record that?", ("yes", "no")) == "yes":
                if self._move and not failure:
                    raise Void
                return Score(reached, attempt == "1", attempt != "none", failure)

    def _ask_reached(self) -> bool:
        if self._move and self._move.subtask == 0:
            return False
        question = f"Did the gripper reach the target in the first attempt{', after the move' * self._perturbed}?"
        return self._choose(question, ("yes", "no")) == "yes"

    def _begin(self, layout: Layout) -> None:
        self._arm.release(layout)

    def _still_home(self) -> bool:
        try:
            return is_home(self._arm)
        except SafetyStop as stop:
            self._console.say(f"The robot is not ready: {stop}.")
            return False

    def _bring_home(self, layout: Layout) -> None:
        while not self._still_home():
            self._confirm("Stand clear: the gripper will open and the arm will go home. Any key stops it.")
            try:
                self._arm.release(layout)
                go_home(self._arm)
            except Stopped as stop:
                self._console.say(f"Stopped: {stop}.")

    def _perturb(self, move: Move) -> None:
        assert self._standing is not None
        self._arm.stop("the target is being moved")
        self._confirm(f"The arm is held. Move {move.name} to {in_words(move.pose)}, then stand clear.")
        self._plan.bodies[move.name].move(move.pose)
        self._move = None
        self._standing = _with_pose(self._standing, move.name, move.pose)
        self._arm.release(self._standing)

    def _confirm(self, warning: str) -> None:
        self._console.say(warning)
        while self._answer("Type go, or quit: ") != "go":
            pass

    def _choose(self, question: str, choices: Sequence[str]) -> str:
        """Any start of a choice will do."""
        while True:
            answer = self._answer(f"{question} [{'/'.join(choices)}] ")
            if len(matches := [choice for choice in choices if answer and choice.startswith(answer)]) == 1:
                return matches[0]

    def _answer(self, question: str) -> str:
        try:
            answer = self._console.ask(question).strip().lower()
        except (EOFError, KeyboardInterrupt) as error:
            raise Quit from error
        if answer in ("q", "quit"):
            raise Quit
        return answer


class Rehearsal(Operator):
    """The same dialogue beside the stand-in, which sets its own scene and says what happened."""

    def __init__(
        self, console: Console, arm: SafeArm, cell: TaskSetup, attempt_seconds: float, robot: SimulatedRobot
    ) -> None:
        super().__init__(console, arm, cell, attempt_seconds)
        self._referee = SimulatedSupervisor(robot.simulation, robot.reset, attempt_seconds)

    def decided(self) -> bool:
        return self._referee.decided()

    def score(self, stop: SafetyStop | None) -> Score:
        seen = self._referee.score(stop)
        outcome = "succeeded " + ("at once" if seen.sr1 else "on a retry") if seen.sr3 else f"failed at {seen.failure}"
        self._console.say(f"The stand-in {'reached' if seen.tar else 'missed'} the target at first, and {outcome}.")
        return super().score(stop)

    def _begin(self, layout: Layout) -> None:
        self._referee.set_up(layout, self._perturbed)
        self._move = None
        super()._begin(layout)


def _with_pose(layout: Layout, name: str, pose: np.ndarray) -> Layout:
    placements = (replace(one, cell_from_object=pose) if one.name == name else one for one in layout.placements)
    return replace(layout, placements=tuple(placements))
