"""Lift: raise what is held straight up. Two arms that lift together keep in step."""

import math
from collections.abc import Iterator

from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import invert
from hypersim.scene.scene_object import ObjectState
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.motions import move_to
from hypersim.skills.scene import Scene
from hypersim.skills.skill import CLOSED, UP, Action, Candidates, CarryingSkill

EXTRA_HEIGHT = 0.025


class Lift(CarryingSkill):
    """The object must be `height` above its start, and in this hand."""

    needs_approach = False
    lasts = False

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        yield Candidates(scene.tool_pose[None])

    def interact(self, scene: Scene) -> Iterator[Action]:
        held = self.held
        goal = held.pose.copy()
        if self.settings.upright:
            goal[:3, :3] = Rotation.align_vectors([UP], [goal[:3, 2]])[0].as_matrix() @ goal[:3, :3]
        goal[2, 3] += held.start.bottom + self.settings.height + EXTRA_HEIGHT - ObjectState(held.model, goal).bottom
        yield from move_to(scene, goal @ invert(scene.tool_from(held)), CLOSED)

    def has_failed(self, scene: Scene) -> bool:
        """A hand that has lost the object stops the other from lifting it by one end."""
        return not scene.arm.touches(self.held)

    def is_done(self, scene: Scene) -> bool:
        if self.settings.upright and not predicates.is_upright(scene, self.held):
            return False
        return predicates.is_lifted(scene, self.held, self.settings.height) and scene.arm.holds(self.held)

    def fault(self, scene: Scene) -> Fault:
        rise = self.held.state.bottom - self.held.start.bottom
        kind = ExpertFailure.NOT_DONE if scene.arm.holds(self.held) else ExpertFailure.DROPPED
        tilt = math.degrees(math.acos(min(self.held.pose[2, 2], 1)))
        mass = self.held.model.solid.mass
        return Fault(kind, f"{self.held.name!r} ({mass:.2f} kg) rose by {1000 * rise:.0f} mm, tilted by {tilt:.0f}°")
