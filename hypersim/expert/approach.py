"""The approach to a bottleneck pose, which every skill shares, and the arm's commands during an interaction."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from enum import Enum

import numpy as np

from hypersim.expert import servo
from hypersim.expert.motion_generator import MotionGenerator, within_speed_limits
from hypersim.expert.waypoints import Waypoint
from hypersim.scene.scene_object import SceneObject
from hypersim.sim.simulation import Simulation
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.motions import NEARLY, pose_errors, shifted
from hypersim.skills.progress import Assignment
from hypersim.skills.scene import SceneArm
from hypersim.skills.skill import CLOSED, OPEN, Action, in_words

MOVED, MOVED_ANGLE = 0.012, 0.2
"""A target that has moved by more than this gets a new waypoint; by less, its waypoint follows it."""
PATIENCE = 6.0
"""Seconds for one approach, not counting planned paths."""
NEAR, NEAR_TOLERANCES = 0.02, 3
"""The tool is near its waypoint within this distance, or within so many tolerances if that is more."""
ARRIVING_SECONDS, TOLERANCE_DOUBLING_SECONDS = 0.4, 0.6
"""Once the tool has been near for the first of these, the tolerance grows, until being near is enough."""
GRASP_THROAT, GRASP_DESCENT = 0.012, 0.15
"""Open fingers come down with this much error, and at this speed at least. A policy cannot see a smaller error, so
from a stricter and slower expert it learns to hover, and closes the fingers too high."""
CAREFUL_DESCENT = 0.06
"""The greatest speed at which a fixed jaw comes down beside an object that could topple."""
RADIANS_PER_METRE = 20
"""The tolerance of the tool's turn, for each metre of the tolerance of its position."""
FINEST_RELEASE = 0.0045
"""A small cell's tolerance for a load does not shrink below this. The expert would seem to wait at its waypoint, and
a policy would learn never to let go."""
LOOSE_TOLERANCE = 0.02
"""With a wider tolerance than this, the waypoint need not follow the object's slip in the fingers."""
LOST_SECONDS = 0.2
EMPTY_GAP, LOADED_GAP = 0.03, 0.035
"""How far above the objects an empty hand, and a load, travel."""
LOAD_MARGIN = 0.025
"""At full size, a load travels this much higher still, so that a policy clears a rim that is higher than it thinks."""
AT_HOME = 0.02


class Interruption(Enum):
    """An end of an approach that is neither an arrival nor a failure."""

    TARGET_MOVED = 1


Steps = Generator[None, None, Fault | Interruption | None]
"""Sets an arm's command and yields, once a frame. It returns None if all went well."""


class ArmController:
    """Drives one arm. Its generators write that arm's part of the expert's action."""

    def __init__(
        self, simulation: Simulation, arm: SceneArm, action: np.ndarray, rng: np.random.Generator, velocity: np.ndarray
    ) -> None:
        self._simulation = simulation
        self._arm = arm
        self._action = action
        self._rng = rng
        self._rate = simulation.robot.settings.rate
        self._scale = simulation.robot.settings.task_scale
        self._velocity = velocity
        self.waypoint = arm.tool_pose
        """Where the tool's approach ends, or ended."""

    def perform(self, action: Action) -> None:
        """Commands a frame of an interaction."""
        joints, *_ = self._arm.reach_position(action.pose)
        self._velocity = np.zeros(6)
        self._command(within_speed_limits(self._arm, joints, 1 / self._rate), action.opening)

    def trace(self, actions: Iterable[Action]) -> Iterator[None]:
        """Commands a path that must keep its shape. Each joint is led by its own lag, which would otherwise bend it."""
        joints = self._arm.model.group.joints
        lead = self._simulation.servo_lag[joints] * self._rate
        previous = self._arm.joints
        for action in actions:
            self.perform(action)
            wanted = self._action[joints].copy()
            self._action[joints] += lead * (wanted - previous)
            previous = wanted
            yield

    def approach(self, assignment: Assignment, chosen: Waypoint) -> Steps:
        """Follows the target until the tool has arrived at the waypoint, or the target has been moved away."""
        arm, scene = self._arm, assignment.scene
        target, held = assignment.skill.target, assignment.skill.held
        target_pose_when_planned = target.pose
        grip_when_planned = None if held is None else scene.tool_from(held)
        motion = MotionGenerator(
            self._simulation, arm, self._rng, self._velocity, held, target if held is None and target.is_loose else None
        )
        funnel = self._funnel(chosen.pose, held)
        if held is None and assignment.skill.grasps:
            funnel = self._for_grasping(funnel, target)
        funnel = funnel.narrowed(self._scale)
        near = max(NEAR, NEAR_TOLERANCES * chosen.tolerance)
        frames = frames_unheld = frames_near = 0
        while frames < PATIENCE * self._rate:
            if not motion.on_route:
                frames += 1
            shift = np.zeros(3)
            if target is not held:
                distance, angle = pose_errors(target_pose_when_planned, target.pose)
                if distance > MOVED or angle > MOVED_ANGLE:
                    return Interruption.TARGET_MOVED
                shift += target.pose[:3, 3] - target_pose_when_planned[:3, 3]
            still_to_open = 0.0
            if held is None:
                still_to_open = max(chosen.opening - NEARLY - arm.opening, 0) * arm.gripper.max_width
            else:
                frames_unheld = 0 if arm.holds(held) else frames_unheld + 1
                if frames_unheld > LOST_SECONDS * self._rate:
                    mass = held.model.solid.mass
                    return Fault(
                        ExpertFailure.DROPPED, f"{held.name!r} ({mass:.3f} kg) slipped at {in_words(held.pose)}"
                    )
                if chosen.tolerance < LOOSE_TOLERANCE:
                    shift += chosen.pose[:3, :3] @ (grip_when_planned - scene.tool_from(held))[:3, 3]
            self.waypoint = shifted(chosen.pose, shift)
            distance, angle = pose_errors(arm.tool_pose, self.waypoint)
            if distance < near * self._scale:
                frames_near += 1
            overdue = max(frames_near / self._rate - ARRIVING_SECONDS, 0)
            tolerance = min(chosen.tolerance * (1 + overdue / TOLERANCE_DOUBLING_SECONDS), near)
            allowed = max(tolerance * self._scale, min(tolerance, FINEST_RELEASE) if held else 0)
            if distance < allowed and angle < RADIANS_PER_METRE * tolerance and not still_to_open:
                return None
            if chosen.by_joints:
                joints = motion.by_joints(self.waypoint, chosen.joints, funnel)
            else:
                joints = motion.towards(self.waypoint, chosen.joints, funnel, still_to_open)
            if joints is None:
                return Fault(ExpertFailure.NO_PATH, self._whereabouts(motion))
            self._velocity = motion.velocity
            self._command(joints, chosen.opening if held is None else CLOSED)
            yield
        return Fault(ExpertFailure.TIMEOUT, self._whereabouts(motion))

    def stand_aside(self) -> Iterator[None]:
        """Takes an idle, empty arm home, out of the other's way. If it finds no way, it stays where it is."""
        arm = self._arm
        self.waypoint = arm.home_pose
        motion = MotionGenerator(self._simulation, arm, self._rng, self._velocity)
        funnel = servo.Funnel(slope=0.0, clear=0.0, ceiling=0.0)
        while pose_errors(arm.tool_pose, arm.home_pose)[0] > AT_HOME:
            joints = motion.towards(arm.home_pose, arm.model.home, funnel)
            if joints is None:
                return
            self._velocity = motion.velocity
            self._command(joints, OPEN)
            yield

    def _command(self, joints: np.ndarray, opening: float) -> None:
        group = self._arm.model.group
        self._action[group.joints] = joints
        self._action[group.gripper] = opening

    def _whereabouts(self, motion: MotionGenerator) -> str:
        obstacle = f", blocked by {motion.obstacle}" if motion.obstacle else ""
        return f"the tool stopped at {in_words(self._arm.tool_pose)} on its way to {in_words(self.waypoint)}{obstacle}"

    def _for_grasping(self, funnel: servo.Funnel, target: SceneObject) -> servo.Funnel:
        """A wider funnel, or a slower one if a jaw that does not open could knock the target over."""
        if self._arm.gripper.has_linkage:
            # These grippers miss and drop more when they come down before they are lined up.
            return funnel
        if self._arm.gripper.has_fixed_jaw and target.is_loose and target.state.is_tall:
            return replace(funnel, most_descent=CAREFUL_DESCENT)
        return replace(funnel, throat=GRASP_THROAT, least_descent=GRASP_DESCENT)

    def _funnel(self, waypoint: np.ndarray, held: SceneObject | None) -> servo.Funnel:
        """An empty hand travels above whatever can move; a full one carries its load above everything."""
        bodies, height = self._simulation.bodies.values(), waypoint[2, 3]
        if held is None:
            tops = (max(body.state.top, body.base.state.top) for body in bodies if not body.fixed)
            clear = max(max(tops, default=height) + EMPTY_GAP - height, 0.0)
            return servo.Funnel(slope=1.6, clear=clear, ceiling=max(clear, 0.15))
        load = self._simulation.scene.load(held)
        top = max(body.state.top for body in bodies if body not in load)
        hanging = self._arm.tool_pose[2, 3] - held.state.bottom
        clear = max(top + hanging + LOADED_GAP + LOAD_MARGIN * self._scale - height, 0.04)
        return servo.Funnel(slope=3.0, clear=clear, ceiling=clear + 0.01)
