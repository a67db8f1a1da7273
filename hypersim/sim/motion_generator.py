"""Takes the arm to a waypoint without collisions: by the funnel where that is free, else by a planned path."""

from collections import deque
from functools import cached_property

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.transforms import invert, rigid
from hypersim.robot.planning import plan, time_parameterize
from hypersim.sim import servo
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import arm_points, sweep
from hypersim.sim.waypoints import Waypoint, blockers

STUCK, PATIENCE = 0.025, 1.2
"""A path is planned once the tool has come less than this far in this many seconds."""
MOST_PLANS = 2
ARRIVING = 0.02
"""This near a waypoint, whose own clearance is known, nothing is checked."""
BACKING = np.array([0, 0, 0.15, 0, 0, 0])


class MotionGenerator:
    """One journey to one waypoint."""

    def __init__(self, simulation: Simulation, rng: np.random.Generator, item: str, carrying: bool) -> None:
        self._simulation, self._rng, self._item, self._carrying = simulation, rng, item, carrying
        self._seconds = 1 / simulation.robot.settings.rate
        self._clearance = simulation.clearance()
        self._route: list[np.ndarray] = []
        self._trail: deque[np.ndarray] = deque(maxlen=round(PATIENCE / self._seconds))
        self._plans = 0
        self.velocity = np.zeros(6)

    def towards(self, waypoint: Waypoint, funnel: servo.Funnel, held_back: float = 0.0) -> np.ndarray | None:
        """The next joint targets, or None if there is no way."""
        if self._route:
            return self._route.pop(0)
        simulation = self._simulation
        wanted = servo.velocity(simulation.tool, waypoint.pose, funnel, held_back, self._seconds)
        joints = self.moving(wanted)
        if servo.errors(simulation.tool, waypoint.pose)[0] < ARRIVING:
            return joints
        self._trail.append(simulation.tool)
        distance, angle = servo.errors(self._trail[0], simulation.tool)
        if len(self._trail) == self._trail.maxlen and distance < STUCK and angle < STUCK / servo.LEVER:
            self._trail.clear()
            self._plans, self.velocity = self._plans + 1, np.zeros(6)
            self._route = self._plan(waypoint) if self._plans <= MOST_PLANS else []
            return self._route.pop(0) if self._route else None
        overlap = self._overlap(joints)
        if overlap == 0 or overlap < self._overlap(simulation.state[:-1]):
            return joints
        self.velocity[:3] = 0
        return self.moving(BACKING + np.append(-0.1 * simulation.tool[:3, 0], wanted[3:] / 2))

    @property
    def on_route(self) -> bool:
        """Whether it is following a planned path."""
        return bool(self._route)

    def moving(self, velocity: np.ndarray) -> np.ndarray:
        """The joint targets that give the tool about this velocity, within the joints' speed limits."""
        simulation, chain = self._simulation, self._simulation.robot.chain
        self.velocity = servo.eased(velocity, self.velocity, self._seconds)
        joints, _ = simulation.inverse_kinematics(servo.advanced(simulation.tool, self.velocity * self._seconds))
        change = joints - simulation.state[:-1]
        return simulation.state[:-1] + change / max(1, np.max(np.abs(change) / (chain.speed * self._seconds)))

    def _overlap(self, joints: np.ndarray) -> float:
        """How deep the arm would be in what it must not touch."""
        gaps = self._clearance.gaps(np.append(joints, self._simulation.state[-1]), ignoring=(self._item,))
        return -min(blockers(self._simulation, gaps).values(), default=0.0)

    @cached_property
    def _allowed(self) -> Box:
        """Paths stay where placement keeps the scan away, so that they are the same with a room as without."""
        return sweep(self._simulation.robot, self._simulation.cell.surface)

    def _plan(self, waypoint: Waypoint) -> list[np.ndarray]:
        simulation, chain = self._simulation, self._simulation.robot.chain
        clearance = self._clearance = simulation.clearance()
        tool_from_item = invert(simulation.tool) @ simulation.bodies[self._item].pose

        def is_free(joints: np.ndarray) -> bool:
            state = np.append(joints, simulation.state[-1])
            inside = self._allowed.contains(arm_points(simulation.robot, simulation.cell_from_base, state)).all()
            if not inside or not self._carrying:
                return bool(inside) and not blockers(simulation, clearance.gaps(state))
            item = simulation.cell_from_base @ chain.forward_kinematics(joints) @ tool_from_item
            return self._overlap(joints) == 0 and clearance.object_gap(self._item, item) > -0.002

        goal, _ = simulation.inverse_kinematics(waypoint.pose @ rigid(position=(-ARRIVING / 2, 0, 0)), waypoint.joints)
        corners = plan(chain, simulation.state[:-1], goal, is_free, self._rng)
        return [] if corners is None else list(time_parameterize(corners, chain.speed * self._seconds / 2))
