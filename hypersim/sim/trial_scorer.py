"""Scores a trial from the simulation's true state.

An attempt ends when a grasp fails, the object is dropped or time runs out; the scene is not reset.
"""

from typing import Literal

from hypersim.errors import InputError
from hypersim.sim.simulation import Simulation

ATTEMPTS = 3
SHUT, REOPENED = 0.1, 0.2
"""Empty fingers that close beyond SHUT have missed; they can miss again once they have been wider than REOPENED."""
LOST_SECONDS = 0.3
"""A hold that is broken for less than this has not ended."""
LANDING_SECONDS = 2.0
Stage = Literal["approach", "grasp", "carry", "place"]
STAGES: tuple[Stage, ...] = ("approach", "grasp", "carry", "place")


class TrialScorer:
    """Made after `reset`, and updated after every step. In a perturbed trial it moves the target, once."""

    def __init__(self, simulation: Simulation, perturbed: bool, attempt_seconds: float) -> None:
        """`attempt_seconds` is for each subtask."""
        self._simulation, self._move_due, self._rate = simulation, perturbed, simulation.robot.settings.rate
        self._allowed = round(attempt_seconds * self._rate * len(simulation.targets))
        self._frames, self._armed = 0, True
        self._unheld: tuple[int, int] | None = None
        """The pick whose object was last held, and the frames since."""
        self.attempt = 1
        self.aligned = False
        """Whether the tool reached the first target's bottleneck in the first attempt, after any move."""
        self.success_attempt: int | None = None
        self.stage: Stage = "approach"
        """The furthest that the trial got."""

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
        subtask = simulation.subtask()
        holding = subtask % 2 == 1
        if self._move_due and simulation.cell.task.subtasks[subtask].moved_within and self._arriving(subtask):
            self._move_due = not simulation.perturb()
        elif simulation.at_bottleneck(0):
            self.aligned |= self.attempt == 1
            self._reach("grasp")
        if holding:
            over_goal = simulation.target(subtask).place.edge_distances(simulation.tool[:3, 3]).min() > 0
            self._reach("place" if over_goal else "carry")
        if self._dropped(subtask) | self._missed(holding) or self._frames >= self._allowed:
            self.attempt, self._frames = self.attempt + 1, 0

    def _arriving(self, subtask: int) -> bool:
        """A large object may be touched, or a load brought over its goal, before the tool is at the bottleneck."""
        simulation, target = self._simulation, self._simulation.target(subtask)
        if subtask % 2:
            return target.place.edge_distances(simulation.target(subtask - 1).place.position).min() > 0
        return simulation.at_bottleneck(subtask) or bool(
            simulation.world.touching(simulation.arm.arms[0].body, target.id)
        )

    def _reach(self, stage: Stage) -> None:
        self.stage = max(self.stage, stage, key=STAGES.index)

    def _missed(self, holding: bool) -> bool:
        opening = self._simulation.state[-1]
        missed = self._armed and not holding and opening < SHUT and self._unheld is None
        self._armed = opening > REOPENED or (self._armed and opening >= SHUT)
        return bool(missed)

    def _dropped(self, subtask: int) -> bool:
        """Whether an object that was held has come to rest, or has had time to, anywhere but at its goal."""
        if subtask % 2:
            self._unheld = (subtask - 1, 0)
        elif self._unheld is not None:
            pick, frames = self._unheld
            self._unheld = (pick, frames + 1)
            simulation, seconds = self._simulation, (frames + 1) / self._rate
            item = simulation.target(pick)
            landed = simulation.world.at_rest(item.id) and not simulation.world.touching(
                simulation.arm.arms[0].body, item.id
            )
            if (landed and seconds >= LOST_SECONDS) or seconds >= LANDING_SECONDS or simulation.completed(pick):
                self._unheld = None
                return not simulation.completed(pick)
        return False
