"""The scripted demonstrator. It reads the simulation's true state, and acts anew at each frame."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from hypersim.geometry.transforms import invert, rigid
from hypersim.sim import servo
from hypersim.sim.dragging import choose_drag, drag
from hypersim.sim.episode import ExpertFailure, Phase
from hypersim.sim.motion_generator import MotionGenerator
from hypersim.sim.picking import choose_grasp, fits_gripper
from hypersim.sim.placing import choose_release, is_dropped_in
from hypersim.sim.simulation import Simulation
from hypersim.sim.waypoints import Waypoint

Steps = Generator[np.ndarray, None, ExpertFailure | None]
"""Yields an action a frame, and returns why it failed, if it did."""
TRIES = 3
"""Of each pick and place."""
MOVED = 0.012
"""A target that has moved by more than this gets a new waypoint; by less, its waypoint follows it."""
PATIENCE = 6.0
"""Seconds for one approach, not counting planned paths."""
CLOSED = 0.0


class Expert:
    """Approaches each subtask's bottleneck pose, then interacts. After `act`, its attributes label that action."""

    def __init__(self, simulation: Simulation, rng: np.random.Generator) -> None:
        self._simulation, self._rng, self._rate = simulation, rng, simulation.robot.settings.rate
        self.subtask, self.phase, self.waypoint = 0, Phase.APPROACH, simulation.tool
        self.failure: ExpertFailure | None = None
        self._steps, self._velocity = self._task(), np.zeros(6)

    def act(self) -> np.ndarray | None:
        """Joint targets and the gripper's command, or None once it has succeeded or `failure` says why not."""
        try:
            return next(self._steps).astype(np.float32)
        except StopIteration as end:
            self.failure = self.failure or end.value
            return None

    def at_bottleneck(self) -> bool:
        """Whether an approach has brought the tool to where the interaction begins."""
        simulation = self._simulation
        distance, radius = servo.errors(simulation.tool, self.waypoint)[0], simulation.cell.task.bottleneck
        if self.subtask % 2:
            return distance < radius and simulation.holds(simulation.target(self.subtask - 1))
        return distance < radius / 2 or simulation.at_bottleneck(self.subtask)

    def _task(self) -> Steps:
        for pick in range(0, len(self._simulation.targets), 2):
            tried: list[Waypoint] = []
            for _ in range(TRIES):
                self.subtask, self.phase = pick, Phase.RECOVER if tried else Phase.APPROACH
                failure = (yield from self._pick(tried)) or (yield from self._place())
                if failure is None or failure == ExpertFailure.MISPLACED:
                    break
            if failure:
                return failure
        return None if self._simulation.succeeded() else ExpertFailure.MISPLACED

    def _pick(self, tried: list[Waypoint]) -> Steps:
        simulation, item = self._simulation, self._simulation.target(self.subtask)
        for _ in range(TRIES):
            if failure := (yield from self._approach(tried)):
                return failure
            if tried[-1].stroke is None:
                break
            yield from drag(simulation, replace(tried.pop(), pose=self.waypoint))
            self.phase, self._velocity = Phase.RECOVER, np.zeros(6)
        else:
            return ExpertFailure.NO_GRASP
        joints, _ = simulation.inverse_kinematics(self.waypoint)
        for _ in range(self._rate):
            if simulation.holds(item):
                return None
            if simulation.state[-1] < 0.01:
                break
            yield np.append(joints, CLOSED)
        return ExpertFailure.GRASP_FAILED

    def _place(self) -> Steps:
        self.subtask, self.phase, self._velocity = self.subtask + 1, Phase.APPROACH, np.zeros(6)
        simulation, item, tried = self._simulation, self._simulation.target(self.subtask - 1), list[Waypoint]()
        if failure := (yield from self._approach(tried)):
            return failure
        pilot, (joints, _) = self._pilot(), simulation.inverse_kinematics(self.waypoint)
        for _ in range(3 * self._rate):
            if simulation.completed(self.subtask - 1):
                return None
            if not simulation.holds(item) and simulation.state[-1] > tried[-1].opening - 0.1:
                height = simulation.tool[2, 3] - self.waypoint[2, 3]
                joints = pilot.moving(np.append(simulation.tool[:3, 0] * -0.12 * (height < 0.06), np.zeros(3)))
            yield np.append(joints, tried[-1].opening)
        return ExpertFailure.MISPLACED

    def _approach(self, tried: list[Waypoint]) -> Steps:
        """Goes to a waypoint, choosing another whenever the target is moved. The one reached is added to `tried`."""
        simulation, target, carrying = self._simulation, self._simulation.target(self.subtask), self.subtask % 2 == 1
        while True:
            chosen = choose_release(simulation, self.subtask) if carrying else self._choose_pick(tried)
            if isinstance(chosen, ExpertFailure):
                return chosen
            seen = target.pose
            failure = yield from self._follow(chosen, carrying)
            if failure or not _moved(seen, target.pose):
                tried.append(chosen)
                return failure
            self.phase = Phase.RECOVER

    def _choose_pick(self, tried: list[Waypoint]) -> Waypoint | ExpertFailure:
        chosen = choose_grasp(self._simulation, self.subtask, tried)
        if isinstance(chosen, ExpertFailure) and fits_gripper(self._simulation, self.subtask):
            return choose_drag(self._simulation, self.subtask) or chosen
        return chosen

    def _follow(self, chosen: Waypoint, carrying: bool) -> Steps:
        """Returns on arrival, or when the target has moved."""
        simulation, target = self._simulation, self._simulation.target(self.subtask)
        item = simulation.target(self.subtask - carrying)
        seen, grip, lost = target.pose, invert(simulation.tool) @ item.pose, 0
        pilot, funnel, stroke = self._pilot(), self._funnel(chosen, carrying), simulation.robot.settings.gripper.width
        loosely = carrying and is_dropped_in(simulation.cell.task.subtasks[self.subtask])
        frame = 0
        while (frame := frame + (not pilot.on_route)) <= PATIENCE * self._rate:
            if _moved(seen, target.pose):
                return None
            shift = target.pose[:3, 3] - seen[:3, 3]
            if carrying and not loosely:
                shift += chosen.pose[:3, :3] @ (grip - invert(simulation.tool) @ item.pose)[:3, 3]
            self.waypoint = rigid(chosen.pose[:3, :3], chosen.pose[:3, 3] + shift)
            lost = lost + 1 if carrying and not simulation.holds(item) else 0
            if lost > 0.2 * self._rate:
                return ExpertFailure.DROPPED
            narrow = 0.0 if carrying else max(chosen.opening - 0.1 - simulation.state[-1], 0) * stroke
            distance, angle = servo.errors(simulation.tool, self.waypoint)
            tolerance = (0.03 if loosely else 0.003 if carrying else 0.007) * (1 + frame / (3 * self._rate))
            if distance < tolerance and angle < 20 * tolerance and not narrow:
                self.phase = Phase.INTERACT
                return None
            joints = pilot.towards(replace(chosen, pose=self.waypoint), funnel, narrow)
            if joints is None:
                return ExpertFailure.NO_PATH
            self._velocity = pilot.velocity
            yield np.append(joints, CLOSED if carrying else chosen.opening)
        return ExpertFailure.TIMEOUT

    def _pilot(self) -> MotionGenerator:
        carrying = self.subtask % 2 == 1
        pilot = MotionGenerator(
            self._simulation, self._rng, self._simulation.targets[self.subtask - carrying], carrying
        )
        pilot.velocity = self._velocity
        return pilot

    def _funnel(self, waypoint: Waypoint, carrying: bool) -> servo.Funnel:
        """An empty hand travels above the loose objects; a full one carries its load above everything."""
        simulation, height = self._simulation, waypoint.pose[2, 3]
        item = simulation.target(self.subtask - carrying)
        if carrying:
            top = max(body.place.top for body in simulation.bodies.values() if body is not item)
            clear = max(top + simulation.tool[2, 3] - item.place.bottom + 0.035 - height, 0.04)
            return servo.Funnel(3.0, clear, clear + 0.01)
        clear = max(body.place.top for body in simulation.bodies.values() if not body.fixed) + 0.03 - height
        return servo.Funnel(1.6, clear, max(clear, 0.15))


def _moved(before: np.ndarray, after: np.ndarray) -> bool:
    distance, angle = servo.errors(before, after)
    return distance > MOVED or angle > 0.2
