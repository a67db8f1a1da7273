"""Where the adversary moves a target to."""

import math

import numpy as np
import shapely

from hypersim.geometry.transforms import apply, from_yaw, invert, rigid, yaw_of
from hypersim.robot.collision import Clearance
from hypersim.scene.footprint import hull, is_free
from hypersim.scene.rules import TABLE
from hypersim.scene.scene_object import ObjectState, SceneObject
from hypersim.sim.config import AdversarySettings
from hypersim.skills.progress import Assignment, TaskProgress
from hypersim.skills.scene import Scene

DRAWS, NUDGE_DRAWS = 2000, 20
NUDGE_TURN_SHARE = 0.25
"""A nudge turns the target by this share of a move's turn, so by up to 45 degrees."""
ARM_GAP = 0.003
"""The least distance from a moved object to the robot."""
FLAT = 0.002
"""What stands no higher than this above a surface is not in the way on it."""


class Adversary:
    """Draws moves for the scene as it is now. It moves nothing itself."""

    def __init__(
        self, settings: AdversarySettings, progress: TaskProgress, clearance: Clearance, state: np.ndarray
    ) -> None:
        self._settings = settings
        self._progress = progress
        self._clearance = clearance
        self._state = state

    def draw(self, assignment: Assignment, rng: np.random.Generator, nudge: bool = False) -> dict[str, np.ndarray]:
        """New poses by name: the target's first, then those of what it carries. It is empty if there is no room.

        The target is shifted and turned inside its `moved_within`, clear of objects and robot, and within reach.
        One that lies on or in another loose object is moved by moving that one. If clutter leaves no room for
        any move, the pieces that are in the way move with the target.
        """
        settings, scene = assignment.skill.settings, assignment.scene
        if settings.moved_within is None:
            return {}
        support = scene[settings.moved_within]
        body = _bottom_of_pile(scene, assignment.skill.target.base, support)
        riders = [rider for part in (body, *body.parts) for rider in scene.contents(part)]
        beside = [
            other
            for other in scene.objects.values()
            if other.base is other and other not in (body, support, scene[TABLE], *riders)
        ]
        floor = support.state.region.height
        obstacles = [other for other in beside if other.state.top > floor + FLAT or not other.model.solid.collides]
        moves = self._draw_among(obstacles, [], body, riders, assignment, rng, nudge)
        if moves or nudge:
            return moves
        targets = [each.skill.target.base for each in self._progress.assignments]
        clutter = [
            other
            for other in obstacles
            if other.is_loose and other not in targets and not other.parts and not any(scene.contents(other))
        ]
        fixtures = [other for other in obstacles if other not in clutter]
        return self._draw_among(fixtures, clutter, body, riders, assignment, rng, nudge) if clutter else {}

    def _draw_among(
        self,
        obstacles: list[SceneObject],
        clutter: list[SceneObject],
        body: SceneObject,
        riders: list[SceneObject],
        assignment: Assignment,
        rng: np.random.Generator,
        nudge: bool,
    ) -> dict[str, np.ndarray]:
        """A move of `body` that is clear of the obstacles. Any of the clutter that is in its way moves with it."""
        settings, gap = assignment.skill.settings, self._settings.clearance
        region = assignment.scene[str(settings.moved_within)].state.region
        outlines = {other: _outline(other, other.pose) for other in (*obstacles, *clutter)}
        spots = body.state.position[:2] + self._shifts(rng, nudge)
        height = body.state.position[2] + max(0, region.height - body.state.bottom)
        normals, offsets = region.edges
        for spot in spots[(spots @ normals.T < offsets).all(axis=1)]:
            turn = rng.uniform(-math.pi, math.pi)
            if settings.moved_turn is not None:
                turn = turn / math.pi * settings.moved_turn + yaw_of(body.start.pose) - yaw_of(body.pose)
            if nudge:
                # A part of the way to an allowed yaw is allowed too.
                turn = math.remainder(turn, 2 * math.pi) * NUDGE_TURN_SHARE
            pose = from_yaw(turn, (*spot, height)) @ rigid(body.pose[:3, :3])
            outline = _outline(body, pose)
            pushed = [other for other in clutter if outlines[other].distance(outline) < gap]
            staying = [shape for other, shape in outlines.items() if other not in pushed]
            if not is_free(outline, region, staying, 0, gap):
                continue
            motion = pose @ invert(body.pose)
            if not all(is_free(_outline(other, motion @ other.pose), region, staying, 0, 0) for other in pushed):
                continue
            if self._suits_the_robot([body, *body.parts, *riders, *pushed], motion):
                return {each.name: motion @ each.pose for each in (body, *riders, *pushed)}
        return {}

    def _shifts(self, rng: np.random.Generator, nudge: bool) -> np.ndarray:
        """(N, 2) moves along x and y, to try in turn."""
        if nudge:
            return rng.uniform(-1, 1, (NUDGE_DRAWS, 2)) * self._settings.shift[0]
        return rng.uniform(*self._settings.shift, (DRAWS, 2)) * rng.choice((-1, 1), (DRAWS, 2))

    def _suits_the_robot(self, bodies: list[SceneObject], motion: np.ndarray) -> bool:
        """Whether, after a motion, the bodies are clear of the arms, and every skill that needs one can reach it."""
        states = [body.state for body in bodies]
        needing = [
            each
            for each in self._progress.assignments
            if each.skill.target in bodies and each.skill.held is not each.skill.target
        ]
        try:
            for body in bodies:
                body.state = ObjectState(body.model, motion @ body.pose)
            for each in needing:
                if not all(map(each.scene.arm.reaches, each.skill.reach_points(each.scene))):
                    return False
            solid = [body for body in bodies if body.model.solid.collides]
            for body in solid:
                self._clearance.move(body.name, body.pose)
            return self._clearance.gaps(self._state, ARM_GAP).keys().isdisjoint(body.name for body in solid)
        finally:
            for body, state in zip(bodies, states, strict=True):
                body.state = state


def _bottom_of_pile(scene: Scene, body: SceneObject, support: SceneObject) -> SceneObject:
    if body.state.bottom < support.state.region.height + FLAT:
        return body
    holders = [other for other in scene.objects.values() if other.is_loose and other is not support]
    below = [other for other in holders if body in scene.contents(other)]
    return min(below, key=lambda other: other.state.bottom, default=body).base


def _outline(body: SceneObject, pose: np.ndarray) -> shapely.Polygon:
    """The object at a pose, seen from above, with the space that its moving parts need."""
    return hull(apply(pose, body.outline_points))
