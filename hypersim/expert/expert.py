"""The scripted demonstrator. It reads the simulation's true state, and acts anew at each frame."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable
from dataclasses import replace

import numpy as np

from hypersim.errors import InputError
from hypersim.expert.approach import ArmController, Interruption, Steps
from hypersim.expert.dragging import choose_drag, drag
from hypersim.expert.waypoints import Waypoint, WaypointSearch
from hypersim.robot.collision import OTHER_ARM
from hypersim.robot.declaration import Observation
from hypersim.sim.episode import Phase
from hypersim.sim.simulation import Simulation
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.pick import Pick
from hypersim.skills.progress import Assignment
from hypersim.skills.scene import Bottleneck
from hypersim.skills.skill import CLOSED, Action

TRIES = 3
"""How often the expert tries one skill before it gives up."""
DRAGS = 3
"""How often it drags an object away from a container's walls before one grasp."""
REPLANS = 12
"""How often a target may move away from it, which a rolling one would do for ever."""
SETTLING_SECONDS = 0.5
"""How long it waits for an interaction's result to show."""


class Expert:
    """Does whichever skills are due: it approaches a bottleneck pose, then interacts. It is a `Controller`.

    It can start in any state of the scene. After `act`, its attributes label that action.
    """

    wants_images = False

    def __init__(self, simulation: Simulation, rng: np.random.Generator, velocities: np.ndarray | None = None) -> None:
        """`velocities` are the tools' (arms, 6) linear and angular ones, if it takes over a robot in motion."""
        self._simulation = simulation
        self._action = simulation.state.copy()
        for arm in simulation.arms:
            if any(map(arm.holds, simulation.bodies.values())):
                self._action[arm.model.group.gripper] = CLOSED
        if velocities is None:
            velocities = np.zeros((len(simulation.arms), 6))
        self._controllers = [
            ArmController(simulation, arm, self._action, rng, velocities[arm.index].copy()) for arm in simulation.arms
        ]
        self._tried: dict[Assignment, list[Waypoint]] = defaultdict(list)
        self._steps = self._do_task()
        self.current = simulation.progress.assignments[:1]
        """The skill that it is doing, or the two."""
        self.phase = Phase.APPROACH
        self.fault: Fault | None = None
        """Why it gave up, if it has."""

    @property
    def subtask(self) -> int:
        """The index of the subtask that it is doing, or of the first of two."""
        return self.current[0].subtask

    @property
    def waypoints(self) -> np.ndarray:
        """(arms, 4, 4): where each tool's approach ends, in the cell frame."""
        return np.array([controller.waypoint for controller in self._controllers])

    def act(self, observation: Observation | None = None) -> np.ndarray | None:
        """The next joint action, or None once it has succeeded or `fault` says why not. It needs no observation."""
        # A task's own test may come to hold at any frame. The subtasks' results come only from interactions.
        if self._simulation.cell.task.success and self._simulation.succeeded():
            return None
        try:
            next(self._steps)
        except StopIteration as end:
            self.fault = self.fault or end.value
            return None
        return self._action.astype(np.float32)

    def _do_task(self) -> Generator[None, None, Fault | None]:
        progress = self._simulation.progress
        tries, replans = Counter[Assignment](), Counter[Assignment]()
        fault = None
        while not progress.succeeded():
            due = progress.due()
            if not due:
                return Fault(ExpertFailure.SUCCESS_TEST, f"all is done, but not {' or '.join(progress.unmet())}")
            if any(tries[each] >= TRIES or replans[each] > REPLANS for each in due):
                return fault or Fault(
                    ExpertFailure.NOT_DONE, f"{due[0].skill}: its target or its result does not stay put"
                )
            self.current = due
            self.phase = Phase.RECOVER if any(tries[each] or replans[each] for each in due) else Phase.APPROACH
            outcome = yield from self._together([self._approach(each) for each in due])
            if outcome is None:
                self.phase = Phase.INTERACT
                outcome = yield from self._together([self._interact(each) for each in due])
            if outcome is Interruption.TARGET_MOVED:
                replans.update(due)
                continue
            tries.update(due)
            if isinstance(outcome, Fault):
                fault = replace(outcome, detail=f"{' and '.join(str(each.skill) for each in due)}: {outcome.detail}")
        return None

    def _together(self, runs: list[Steps]) -> Steps:
        """Steps the arms' generators side by side until all have ended, or one has ended badly."""
        working = {each.scene.arm.index for each in self.current}
        idle = [
            self._controllers[arm.index].stand_aside()
            for arm in self._simulation.arms
            if arm.index not in working and not any(map(arm.touches, self._simulation.bodies.values()))
        ]
        while True:
            for run in list(runs):
                try:
                    next(run)
                except StopIteration as end:
                    if end.value is not None:
                        return end.value
                    runs.remove(run)
            if not runs:
                return None
            for motion in idle:
                next(motion, None)
            yield

    def _approach(self, assignment: Assignment) -> Steps:
        """Chooses a waypoint and goes there. An object that walls keep the hand from is dragged out first."""
        controller = self._controllers[assignment.scene.arm.index]
        tried = self._tried[assignment]
        if not assignment.skill.needs_approach:
            controller.waypoint = assignment.scene.tool_pose
            return None
        for drags_left in reversed(range(DRAGS + 1)):
            search = WaypointSearch(self._simulation, assignment, tried)
            chosen = search.choose()
            if isinstance(chosen, Fault) and len(self.current) > 1:
                # The other arm is in the way only until it has left for its own waypoint.
                chosen = WaypointSearch(self._simulation, assignment, tried, leaving=[OTHER_ARM]).choose()
            if isinstance(chosen, Waypoint):
                break
            may_drag = drags_left and search.offered and isinstance(assignment.skill, Pick)
            stroke = choose_drag(self._simulation, assignment) if may_drag else None
            if stroke is None:
                return chosen
            if outcome := (yield from controller.approach(assignment, stroke.start)):
                return outcome
            self.phase = Phase.INTERACT
            actions = drag(assignment.scene, controller.waypoint, stroke.start.opening, stroke.stroke)
            yield from controller.trace(actions)
            self.phase = Phase.RECOVER
        assert isinstance(chosen, Waypoint)
        outcome = yield from controller.approach(assignment, chosen)
        if outcome is not Interruption.TARGET_MOVED:
            tried.append(chosen)
        return outcome

    def _interact(self, assignment: Assignment) -> Steps:
        """Carries out a skill's actions, and stops early if the whole task has succeeded."""
        skill, arm = assignment.skill, assignment.scene.arm
        bottleneck = Bottleneck(self._controllers[arm.index].waypoint, CLOSED)
        if skill.needs_approach:
            chosen = self._tried[assignment][-1]
            bottleneck = Bottleneck(bottleneck.pose, chosen.opening, chosen.path)
        scene = replace(assignment.scene, bottleneck=bottleneck)
        for action in self._checked(skill.interact(scene), assignment):
            if skill.has_failed(scene):
                return skill.fault(scene)
            self._controllers[scene.other_arm.index if action.other_arm else arm.index].perform(action)
            yield
            if self._simulation.succeeded():
                return None
        for _ in scene.frames(SETTLING_SECONDS):
            if skill.is_done(scene):
                return None
            if not skill.lasts and len(self.current) == 1:
                break
            yield
        return skill.fault(scene)

    @staticmethod
    def _checked(actions: Iterable[Action], assignment: Assignment) -> Iterable[Action]:
        """A skill's actions. A user's own skill may yield anything."""
        for action in actions:
            if not isinstance(action, Action) or np.shape(action.pose) != (4, 4):
                raise InputError(f"{assignment.skill}: `interact` must yield Action(pose, opening) with a 4 × 4 pose")
            yield action
