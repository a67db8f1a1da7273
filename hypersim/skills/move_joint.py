"""Open, close and turn: grasp a drawer, door, lid or knob, and move it along its joint."""

import functools
import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_vector, invert
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import angles
from hypersim.skills.handles import handle_grasps, is_knob
from hypersim.skills.motions import SPEED, TURN_SPEED, close_on, move_to, release, releasing_opening, turned
from hypersim.skills.pick import SPARE_WIDTH
from hypersim.skills.scene import Scene
from hypersim.skills.skill import ABOVE_TARGET, CLOSED, GRASP_TOLERANCE, UP, Action, Candidates, Skill, Subtask

APPROACHES = np.radians(range(0, 360, 15))
"""Turns of the hand about the line on which its fingers close."""
STEEP = 0.8
"""A hand whose slope from the level has at least this sine comes straight down on the handle."""
STANDOFF = 0.04
"""Any other stops this far before the handle, and goes on along its fingers."""
SLACK = 0.05
DEEPER, DEEPER_SHARE = 0.008, 0.45
"""Where there is room, the tool goes this far past a handle's middle, or this share of its width if that is less."""
FAVOURED_TURN = 0.6
"""The hand is best turned by this much from home. A handle that is square to home would otherwise be taken from
either side by chance, and a policy would learn the mean of the two."""
CHECKS = 4
"""How many poses along the joint's travel are checked for reach and clearance."""
ARRIVED_SLIDE, ARRIVED_HINGE = 0.002, 0.02
SPARE_SECONDS = 2.0
BEYOND_SLIDE, BEYOND_HINGE = 0.25, 0.12
"""A part is opened farther than it must be, by this share of that travel, since a policy may let go early."""
TURN_TOLERANCE = math.radians(10)


class MoveJoint(Skill):
    """What the three share. The tool follows the part's own path, a little ahead of where the joint is."""

    grasps = True

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        self.target = self.part = predicates.moving_part(self.target)
        self._handle = handle_grasps(self.part.base.model, self.part.link, scene.arm.gripper.max_width - SPARE_WIDTH)
        low, high = self.part.joint.limits
        wanted = self.settings.joint_position
        if wanted is not None and not low <= wanted <= high:
            raise InputError(
                f"{self}: `joint_position` is {wanted:g}, but the joint moves from {low:.4g} to {high:.4g}"
            )

    @abstractmethod
    def goal(self) -> float:
        """The position to which the expert moves the joint."""

    @abstractmethod
    def is_in_position(self, scene: Scene) -> bool:
        """Whether the joint is where the subtask wants it."""

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        if len(self.part.model.grasps) == 0 and not is_knob(self.part.base.model, self.part.link):
            yield self._candidates(scene, is_deep=True)
        yield self._candidates(scene, is_deep=False)

    def _candidates(self, scene: Scene, is_deep: bool) -> Candidates:
        part, gripper = self.part, scene.arm.gripper
        grasps = self._handle
        which = np.repeat(np.arange(len(grasps.widths)), 2 * len(APPROACHES))
        sides = np.tile(np.repeat((1, -1), len(APPROACHES)), len(grasps.widths))
        turns = np.tile(APPROACHES, 2 * len(grasps.widths))
        y = (grasps.axes @ part.pose[:3, :3].T)[which] * sides[:, None]
        level = np.cross(y, UP + np.array([1e-6, 0, 0]))
        level /= np.linalg.norm(level, axis=1, keepdims=True)
        x = np.cross(y, level) * np.cos(turns)[:, None] + level * np.sin(turns)[:, None]
        grips = from_vector(np.c_[apply(part.pose, grasps.centres)[which], x, y])
        widths = grasps.widths[which]
        grips[:, :3, 3] -= np.einsum("nij,nj->ni", grips[:, :3, :3], gripper.grasp_centre(gripper.opening_for(widths)))
        if is_deep:
            grips[:, :3, 3] += np.minimum(DEEPER, DEEPER_SHARE * widths)[:, None] * x

        positions = np.linspace(part.position, self.goal(), CHECKS)
        motions = np.array([part.pose_at(position) @ invert(part.pose) for position in positions])
        paths = motions[None] @ grips[:, None]
        poses = grips.copy()
        poses[:, :3, 3] -= np.where(-x[:, 2:] >= STEEP, 0, STANDOFF) * x

        # The best hand points down, and is turned about as it is at home, halfway through the motion.
        halfway = paths[:, CHECKS // 2 - 1, :3, :3] + paths[:, CHECKS // 2, :3, :3]
        halfway /= np.linalg.norm(halfway, axis=1, keepdims=True) + 1e-9
        favoured = turned(scene.arm.home_pose, FAVOURED_TURN * UP)
        costs = grasps.costs[which] + 0.4 * angles(halfway[:, :, 1], favoured[:3, 1])
        if is_knob(part.base.model, part.link):
            costs += 4 * np.arccos(np.minimum(np.abs(x @ part.axis), 1))
        else:
            costs += 1.5 * angles(halfway[:, :, 0], -UP)
        upward = x[:, 2] > 0.1
        openings = gripper.opening_for(widths + SLACK)
        return Candidates(poses[~upward], openings[~upward], costs[~upward], GRASP_TOLERANCE, paths[~upward])

    def interact(self, scene: Scene) -> Iterator[Action]:
        part, grip = self.part, scene.bottleneck.path[0]
        if not np.allclose(grip, scene.bottleneck.pose, atol=STANDOFF / 4):
            yield from move_to(scene, grip, scene.bottleneck.opening)
        yield from close_on(scene, part, grip)
        if not scene.arm.holds(part):
            return
        part_from_tool = invert(part.pose) @ scene.tool_pose
        speed, arrived = SPEED, ARRIVED_SLIDE
        if not part.joint.slides:
            lever = np.linalg.norm(
                np.cross(part_from_tool[:3, 3] + part.joint.centre - part.joint.origin, part.joint.axis)
            )
            speed, arrived = SPEED / max(float(lever), SPEED / TURN_SPEED), ARRIVED_HINGE
        for _ in scene.frames(abs(self.goal() - part.position) / speed * 1.5 + SPARE_SECONDS):
            remaining = self.goal() - part.position
            if abs(remaining) < arrived or not scene.arm.touches(part):
                break
            step = float(np.clip(remaining, -speed / scene.rate, speed / scene.rate))
            ahead = part.position + self._slip(scene, part_from_tool) + step
            yield Action(part.pose_at(ahead) @ part_from_tool, CLOSED)
        yield from release(scene, part, scene.tool_pose, releasing_opening(scene))

    def _slip(self, scene: Scene, part_from_tool: np.ndarray) -> float:
        """How far the fingers have slid along the handle's path since the grasp, in the joint's own units."""
        part = self.part
        if is_knob(part.base.model, part.link):
            return 0.0
        grip = apply(part.pose, part_from_tool[:3, 3])
        tangent = part.axis
        if not part.joint.slides:
            tangent = np.cross(part.axis, grip - apply(part.pose, part.joint.origin - part.joint.centre))
        return float((scene.tool_pose[:3, 3] - grip) @ tangent / (tangent @ tangent + 1e-9))

    def is_done(self, scene: Scene) -> bool:
        part = self.part
        return self.is_in_position(scene) and part.is_at_rest() and predicates.is_released(scene, part)

    def at_bottleneck(self, scene: Scene) -> bool:
        """A handle may be reached from any side."""
        handles = apply(self.part.pose, self._handle.centres)
        return bool((np.linalg.norm(handles - scene.tool_pose[:3, 3], axis=1) <= self.subtask.radius).any())

    @functools.cached_property
    def landmark(self) -> np.ndarray:
        """The handle, which is the convex piece of the part that is nearest to its best grasp."""
        pieces = [piece.points for piece in self.part.model.solid.parts]
        return min(pieces, key=lambda points: math.dist(points.mean(axis=0), self._handle.centres[0]))

    def reach_points(self, scene: Scene) -> list[np.ndarray]:
        poses = (self.part.pose, self.part.pose_at(self.goal()))
        handles = [handle for pose in poses for handle in apply(pose, self._handle.centres[:1])]
        return handles + [handle + ABOVE_TARGET * UP for handle in handles]

    def fault(self, scene: Scene) -> Fault:
        unit = "m" if self.part.joint.slides else "rad"
        detail = f"the joint {self.part.name!r} got to {self.part.position:.3f} {unit}, on its way to {self.goal():.3f}"
        return Fault(ExpertFailure.NOT_DONE, detail)

    def no_pose_fault(self, scene: Scene) -> Fault:
        detail = f"{self.part.name!r} has no handle with room for the fingers; state one under the object's `grasps`"
        return Fault(ExpertFailure.NO_GRASP, detail)


class Open(MoveJoint):
    """The joint must get to `joint_position`, or else three quarters of the way: at most 20 cm or 60°."""

    def goal(self) -> float:
        joint, wanted = self.part.joint, self.settings.joint_position
        enough = predicates.open_position(self.part) if wanted is None else wanted
        beyond = BEYOND_SLIDE if joint.slides else BEYOND_HINGE
        return float(np.clip(enough + beyond * (enough - joint.closed), *joint.limits))

    def is_in_position(self, scene: Scene) -> bool:
        return predicates.is_opened(scene, self.part, self.settings.joint_position)


class Close(MoveJoint):
    """The joint must get back to zero."""

    def goal(self) -> float:
        return self.part.joint.closed

    def is_in_position(self, scene: Scene) -> bool:
        return predicates.is_closed(scene, self.part)


class Turn(MoveJoint):
    """The joint must end within 10° of `joint_position`, or else of a quarter turn."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        if self.part.joint.slides:
            raise InputError(f"{self}: `turn` needs a joint that turns, and this one slides")

    def goal(self) -> float:
        joint = self.part.joint
        if self.settings.joint_position is not None:
            return self.settings.joint_position
        return float(np.clip(joint.closed + math.copysign(math.pi / 2, joint.opened - joint.closed), *joint.limits))

    def is_in_position(self, scene: Scene) -> bool:
        return abs(self.part.position - self.goal()) <= TURN_TOLERANCE
