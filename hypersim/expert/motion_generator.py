"""Takes an arm to a waypoint without collisions: by the funnel where that is free, else by a planned path."""

from collections import deque
from collections.abc import Callable
from functools import cached_property

import numpy as np

from hypersim.expert import servo
from hypersim.expert.waypoints import blockers, with_arm
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import invert, rigid
from hypersim.robot.planning import plan, time_parameterize
from hypersim.scene.scene_object import SceneObject
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import arm_points, sweep
from hypersim.skills.motions import pose_errors
from hypersim.skills.scene import SceneArm

STUCK, STUCK_SECONDS = 0.025, 1.2
"""A path is planned once the tool has come less than this far in this many seconds."""
MOST_PLANS = 2
ARRIVING = 0.02
"""This near a waypoint, whose own clearance is known, nothing is checked."""
RISING, BACKING = 0.15, 0.1
"""The speeds at which a blocked tool rises, and backs along its own axis."""
SPILLING = 0.7
"""The cosine of the greatest tilt of a container that has something in it."""
GRAZING = 0.002
"""How far a held object may overlap others along a planned path."""


def within_speed_limits(arm: SceneArm, joints: np.ndarray, seconds: float) -> np.ndarray:
    """The joints as far towards these as the arm can move in a frame."""
    change = joints - arm.joints
    return arm.joints + change / max(1, np.max(np.abs(change) / (arm.model.chain.speed * seconds)))


class MotionGenerator:
    """One journey of one arm to one waypoint."""

    def __init__(
        self,
        simulation: Simulation,
        arm: SceneArm,
        rng: np.random.Generator,
        velocity: np.ndarray,
        held: SceneObject | None = None,
        may_touch: SceneObject | None = None,
    ) -> None:
        """The tool starts with `velocity`. The arm keeps clear of everything but what it holds and `may_touch`."""
        self._simulation = simulation
        self._arm = arm
        self._rng = rng
        self._held = held
        self._ignored = tuple(body.name for body in (held, may_touch) if body is not None)
        self._seconds = 1 / simulation.robot.settings.rate
        self._clearance = simulation.clearance(held)
        self._route: list[np.ndarray] = []
        self._trail: deque[np.ndarray] = deque(maxlen=round(STUCK_SECONDS / self._seconds))
        self._plans = 0
        self._has_risen = False
        self.velocity = velocity
        self.obstacle: str | None = None
        """What last stood in the way."""

    @property
    def on_route(self) -> bool:
        """Whether it is following a planned path."""
        return bool(self._route)

    def towards(
        self, pose: np.ndarray, goal_joints: np.ndarray, funnel: servo.Funnel, held_back: float = 0.0
    ) -> np.ndarray | None:
        """The arm's next joint targets, or None if there is no way to the pose."""
        if self._route:
            return self._route.pop(0)
        tool = self._arm.tool_pose
        wanted = servo.velocity(tool, pose, funnel, held_back, self._seconds)
        joints = self._moving(wanted)
        if pose_errors(tool, pose)[0] < ARRIVING:
            return joints
        if self._is_stuck():
            self._plans += 1
            self.velocity = np.zeros(6)
            self._route = self._plan(pose, goal_joints) if self._plans <= MOST_PLANS else []
            return self._route.pop(0) if self._route else None
        overlap = self._overlap(joints)
        if overlap == 0 or overlap < self._overlap(self._arm.joints):
            return joints
        self.velocity[:3] = 0
        return self._moving(np.append((0, 0, RISING) - BACKING * tool[:3, 0], wanted[3:] / 2))

    def by_joints(self, pose: np.ndarray, goal_joints: np.ndarray, funnel: servo.Funnel) -> np.ndarray | None:
        """Like `towards`, but the tool rises to the pose's height, then takes a line in joint space if that is free."""
        if not self._has_risen:
            if self._arm.tool_pose[2, 3] < pose[2, 3] - 2 * ARRIVING:
                return self._moving(np.array([0, 0, servo.SPEED, 0, 0, 0]))
            self._has_risen = True
            route = self._timed(np.array([self._arm.joints, goal_joints]))
            if all(map(self._free_test(), route)):
                self._route = route
                self.velocity = np.zeros(6)
        return self.towards(pose, goal_joints, funnel)

    def _is_stuck(self) -> bool:
        self._trail.append(self._arm.tool_pose)
        distance, angle = pose_errors(self._trail[0], self._arm.tool_pose)
        if len(self._trail) != self._trail.maxlen or distance >= STUCK or angle >= STUCK / servo.LEVER:
            return False
        self._trail.clear()
        return True

    def _moving(self, velocity: np.ndarray) -> np.ndarray:
        """The joint targets that give the tool about this velocity, within the joints' speed limits."""
        self.velocity = servo.eased(velocity, self.velocity, self._seconds)
        joints, *_ = self._arm.reach_position(servo.advanced(self._arm.tool_pose, self.velocity * self._seconds))
        return within_speed_limits(self._arm, joints, self._seconds)

    def _state(self, joints: np.ndarray) -> np.ndarray:
        return with_arm(self._simulation.state, self._arm, joints, self._arm.opening)

    def _overlap(self, joints: np.ndarray) -> float:
        """How deep the arm would be in what it must not touch."""
        gaps = self._clearance.gaps(self._state(joints), ignoring=self._ignored, arm=self._arm.index)
        overlaps = blockers(self._simulation, gaps)
        if not overlaps:
            return 0.0
        self.obstacle = min(overlaps, key=overlaps.__getitem__)
        return -overlaps[self.obstacle]

    @cached_property
    def _allowed(self) -> Box:
        """Paths stay where placement keeps the scan away, so that they are the same with a room as without."""
        return sweep(self._simulation.robot, self._simulation.cell.surface)

    def _plan(self, pose: np.ndarray, goal_joints: np.ndarray) -> list[np.ndarray]:
        simulation, arm = self._simulation, self._arm
        is_free = self._free_test()

        def is_allowed(joints: np.ndarray) -> bool:
            corners = arm_points(simulation.robot, simulation.cell_from_base, self._state(joints))
            return bool(self._allowed.contains(corners).all()) and is_free(joints)

        goal, _ = arm.inverse_kinematics(pose @ rigid(position=(-ARRIVING / 2, 0, 0)), goal_joints)
        corners = plan(arm.model.chain, arm.joints, goal, is_allowed, self._rng)
        return [] if corners is None else self._timed(corners)

    def _timed(self, corners: np.ndarray) -> list[np.ndarray]:
        return list(time_parameterize(corners, self._arm.model.chain.speed * self._seconds / 2))

    def _free_test(self) -> Callable[[np.ndarray], bool]:
        """A test of whether the arm and its load could be at some joints, among the objects as they are now."""
        simulation, arm, held = self._simulation, self._arm, self._held
        clearance = self._clearance = simulation.clearance(held)
        if held is None:
            return lambda joints: not blockers(simulation, clearance.gaps(self._state(joints), arm=arm.index))
        is_filled = len(simulation.scene.load(held)) > 1
        tool_from_held = invert(arm.tool_pose) @ held.pose

        def is_free(joints: np.ndarray) -> bool:
            carried = arm.forward_kinematics(joints) @ tool_from_held
            if is_filled and carried[2, 2] < SPILLING:
                return False
            return self._overlap(joints) == 0 and clearance.object_gap(held.name, carried) > -GRAZING

        return is_free
