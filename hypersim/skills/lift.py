"""Lift: raise what is held straight up. Two arms that lift together keep in step."""

from collections.abc import Iterator

from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.motions import move_to, shifted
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
        rise = self.held.start.bottom + self.settings.height + EXTRA_HEIGHT - self.held.state.bottom
        yield from move_to(scene, shifted(scene.tool_pose, rise * UP), CLOSED)

    def is_done(self, scene: Scene) -> bool:
        if self.settings.upright and not predicates.is_upright(scene, self.held):
            return False
        return predicates.is_lifted(scene, self.held, self.settings.height) and scene.arm.holds(self.held)

    def fault(self, scene: Scene) -> Fault:
        rise = self.held.state.bottom - self.held.start.bottom
        kind = ExpertFailure.NOT_DONE if scene.arm.holds(self.held) else ExpertFailure.DROPPED
        return Fault(kind, f"{self.held.name!r} ({self.held.model.solid.mass:.2f} kg) rose by {1000 * rise:.0f} mm")
