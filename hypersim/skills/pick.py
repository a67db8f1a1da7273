"""Pick: grasp an object from above. The hand leans away from a container's walls."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hypersim.geometry.transforms import apply, from_vector
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.grasps import Grasps, sample_grasps, sample_part_grasps, stated_grasps
from hypersim.scene.scene_object import ObjectState
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import angles, outline_of
from hypersim.skills.motions import JAW_ROOM, close_on, move_to
from hypersim.skills.scene import Scene
from hypersim.skills.skill import GRASP_TOLERANCE, ROOMY, UP, Action, Candidates, Skill

LEAN, LEAN_FROM, LEAN_FULLY = 0.45, 0.11, 0.03
"""The hand's slope away from a wall grows to LEAN between these two distances from it."""
ROLL_SHARE = 0.5
"""Only this share of the lean is kept along the fingers' stroke, where it lifts one fingertip off the object."""
LEVEL = 0.5
"""The fingers close along a line whose slope has at most this sine."""
SQUARE = 0.85
MOST_LEAN = 0.4
"""How far from a grasp's rotation the hand of an arm with five joints, or at the end of its reach, may be."""
SPARE_WIDTH = 0.003
FLOOR_GAP, LOWEST_GRASP = 0.002, 0.15
"""The fingertips stay this far above what the object stands on, or this share of its height if that is less."""
LINKAGE_FLOOR_GAP, LINKAGE_LOWEST_GRASP, LINKAGE_LEAN = 0.007, 0.25, 0.3
"""Fingertips that swing down as they close need more room and less lean, or they jam on the support."""
DEEPER, DEEPER_SHARE = 0.006, 0.2
"""A grasp across the middle of a squat object is lowered by this, or by this share of its height if that is less.
Then a policy that stops a little too high still has the object between its fingers."""
LOW_OBJECT, SHALLOW, SHALLOW_COST = 0.02, 0.45, 10.0
"""On an object lower than the first, fingertips that close above the second share of its height have this cost."""
FULL_SLACK = 0.05
JAW_SLACK = 0.022
"""A single moving jaw opens at most this much wider than the object, since more gives the fixed one no room."""
TWIST_ROOM = 0.015
"""How much wider the fingers open for each radian by which they are not square to the object."""
PITCH_COST, ROLL_COST, TWIST_COST, NARROW_COST, TURN_COST = 1.5, 2.0, 2.0, 12.0, 0.6
"""For each unit of slope, radian, or metre by which the fingers open less than `FULL_SLACK` wider than the object."""
END_INSET, END_LEVER = 0.02, 0.025
"""An object that two hands share is held this far from its end. A grasp costs one for each END_LEVER from there."""
FROM_CENTRE = 0.055
"""One that a single hand must carry is held no farther than this from its centre, or it would sag."""
SIDE_SLOPES = (2.5, 1.6, 1.1)
"""Slopes from the vertical of a hand that takes a cup to pour from, best first."""


@dataclass(frozen=True)
class Search:
    """Every combination of these is a candidate."""

    grasps: int
    """How many of the object's grasps, best first."""
    pitches: tuple[float, ...]
    """Slopes added to the approach, across the fingers' stroke."""
    rolls: tuple[float, ...]
    """The same, along the stroke."""
    twists: tuple[float, ...]
    """Turns away from square to the object, which the squeeze undoes."""
    slacks: tuple[float, ...]
    """How much wider than the object the fingers open."""


SEARCHES = (
    Search(4, (0, -0.2, 0.2), (0, -0.15, 0.15), (0,), (0.05, 0.025)),
    Search(12, (0, -0.2, 0.2, -0.45, 0.45), (0, -0.2, 0.2), (0, -0.3, 0.3), (0.03, 0.008)),
    Search(30, (0, -0.3, 0.3, -0.6, 0.6), (0, -0.2, 0.2, -0.45, 0.45), (0, -0.3, 0.3, -0.6, 0.6), (0.012, 0.002)),
)
PART_SEARCH = Search(24, (0, -0.3, 0.3), (0, -0.2, 0.2), (0,), (0.04, 0.02))
SIDE_SEARCH = Search(12, (*SIDE_SLOPES, *(-slope for slope in SIDE_SLOPES)), (0,), (0, -0.25, 0.25), (0.03, 0.015))


class Pick(Skill):
    """Grasps across the middle where it can, and otherwise by a rim or a handle."""

    grasps = True
    lasts = False

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        model = self.target.model
        widest = scene.arm.gripper.max_width - SPARE_WIDTH
        depth = 0.0
        if len(model.grasps):
            stated = stated_grasps(model)
            grasps = stated.select(stated.widths < widest)
        elif self.is_shared:
            grasps = self._part_grasps(widest)
        else:
            grasps = _central_grasps(model.solid.parts, widest)
            state = self.target.state
            depth = 0.0 if state.is_tall else min(DEEPER, DEEPER_SHARE * (state.top - state.bottom))
        if self.is_shared:
            grasps = self._nearest_own_end(scene, grasps)
        if self.subtask.next_skill == "pour":
            yield self._from_the_side(scene, grasps)
            return
        yield self._candidates(scene, grasps, SEARCHES[0], depth)
        if len(model.solid.parts) > 1 and len(model.grasps) == 0 and not self.is_shared and self._is_wide(widest):
            yield self._candidates(scene, self._part_grasps(widest), PART_SEARCH)
        for search in SEARCHES[1:]:
            yield self._candidates(scene, grasps, search)

    def interact(self, scene: Scene) -> Iterator[Action]:
        grasp = scene.bottleneck.pose
        if len(scene.bottleneck.path):
            (grasp,) = scene.bottleneck.path
            yield from move_to(scene, grasp, scene.bottleneck.opening)
        yield from close_on(scene, self.target, grasp)

    def at_bottleneck(self, scene: Scene) -> bool:
        if self.subtask.next_skill != "pour":
            return super().at_bottleneck(scene)
        return math.dist(scene.tool_pose[:3, 3], self.target.state.position) <= self._standoff + self.subtask.radius / 2

    def is_done(self, scene: Scene) -> bool:
        return scene.arm.holds(self.target)

    def fault(self, scene: Scene) -> Fault:
        return Fault(ExpertFailure.GRASP_FAILED, f"the fingers closed without holding {self.target.name!r}")

    def no_pose_fault(self, scene: Scene) -> Fault:
        size = " × ".join(f"{1000 * side:.0f}" for side in np.ptp(self.target.model.solid.points, axis=0))
        width = 1000 * scene.arm.gripper.max_width
        detail = f"{self.target.name!r} ({size} mm) has no two opposite faces that fit the gripper's {width:.0f} mm"
        return Fault(ExpertFailure.NO_GRASP, detail)

    @property
    def is_shared(self) -> bool:
        """Whether the other hand must also find room on the object."""
        return self.subtask.next_skill == "hand_over" or self.subtask.sharing > 1

    def own_side(self, scene: Scene) -> np.ndarray:
        """The direction in which the end of a shared object that is this arm's lies."""
        return scene.arm.home_pose[:3, 3] - scene.other_arm.home_pose[:3, 3]

    def _is_wide(self, widest: float) -> bool:
        """Whether the object is too wide, in some direction, to be grasped across."""
        return 2 * self.target.radius > widest

    def _part_grasps(self, widest: float) -> Grasps:
        up = self.target.pose[2, :3]
        # An object that stands about square, or sags a little in a hand, is taken to stand exactly so.
        up = np.where(np.abs(up) > SQUARE, np.sign(up), 0) if np.abs(up).max() > SQUARE else up.round(1)
        return _part_grasps(self.target.model.solid.parts, widest, tuple(up / np.linalg.norm(up)))

    def _nearest_own_end(self, scene: Scene, grasps: Grasps) -> Grasps:
        """The grasps, ranked by their distance from this arm's end of the object's longest level axis."""
        state = self.target.state
        corners = (state.points - state.position)[:, :2]
        length = np.linalg.eigh(corners.T @ corners)[1][:, 1]
        length *= np.sign(length @ self.own_side(scene)[:2]) or 1
        offset = (corners @ length).max() - END_INSET
        end = length * (offset if self.subtask.sharing > 1 else min(offset, FROM_CENTRE))
        centres = (grasps.centres @ state.pose[:3, :3].T)[:, :2]
        costs = np.linalg.norm(centres - end, axis=1) / END_LEVER + grasps.slants
        return replace(grasps, costs=costs).select(np.argsort(costs.round(4), kind="stable"))

    def _from_the_side(self, scene: Scene, grasps: Grasps) -> Candidates:
        """Grasps with the hand pointing away from the robot, which leave the mouth of a cup free."""
        candidates = self._candidates(scene, grasps, SIDE_SEARCH)
        shoulder = scene.arm.cell_from_base @ scene.arm.model.chain.links[0].parent_from_joint
        outward = (self.target.state.position - shoulder[:3, 3]) * (1, 1, 0)
        headings = angles(candidates.poses[:, :3, 0], outward / np.linalg.norm(outward))
        slopes = np.linalg.norm(candidates.poses[:, :2, 0], axis=1) / -candidates.poses[:, 2, 0]
        rolls = angles(candidates.poses[:, :3, 1], scene.arm.home_pose[:3, 1])
        # `_candidates` charges for slope, which is wanted here.
        costs = candidates.costs - (PITCH_COST + 1) * slopes + SIDE_SLOPES[0] + headings + rolls
        standoffs = candidates.poses.copy()
        standoffs[:, :3, 3] -= self._standoff * standoffs[:, :3, 0]
        return replace(candidates, poses=standoffs, costs=costs, paths=candidates.poses[:, None])

    @property
    def _standoff(self) -> float:
        """How far before a cup a hand that comes from the side stops."""
        return self.target.radius

    def _candidates(self, scene: Scene, grasps: Grasps, search: Search, depth: float = 0.0) -> Candidates:
        """The tool goes `depth` lower than each grasp, as far as the fingertips have room."""
        state = self.target.state
        gripper = scene.arm.gripper
        container = scene.container_of(state)
        axes = grasps.axes @ state.pose[:3, :3].T
        level = np.flatnonzero(np.abs(axes[:, 2]) < LEVEL)[: search.grasps]
        options = np.array(list(itertools.product((1, -1), search.pitches, search.rolls, search.twists, search.slacks)))
        which = np.repeat(level, len(options))
        sign, pitch, roll, twist, slack = np.tile(options, (len(level), 1)).T

        square = axes[which] * sign[:, None]
        y = square * np.cos(twist)[:, None] + np.cross(UP, square) * np.sin(twist)[:, None]
        approach = _approach(container, state, LINKAGE_LEAN if gripper.has_linkage else LEAN)
        unwanted_roll = (1 - ROLL_SHARE) * y[:, :2] @ approach[:2]
        x = approach + pitch[:, None] * np.cross(y, UP) + (roll - unwanted_roll)[:, None] * y
        poses = from_vector(np.c_[apply(state.pose, grasps.centres)[which], x, y])
        widths = grasps.widths[which]
        gaps = np.minimum(widths / np.cos(twist) + TWIST_ROOM * np.abs(twist) + slack, gripper.max_width)
        if gripper.has_fixed_jaw:
            gaps = np.minimum(gaps, widths + JAW_SLACK)
        # A fixed jaw needs a little room on its side too. The moving one then pushes the object against it.
        grasp_centres = gripper.grasp_centre(gripper.opening_for(np.minimum(gaps, widths + 2 * JAW_ROOM)))
        poses[:, :3, 3] -= np.einsum("nij,nj->ni", poses[:, :3, :3], grasp_centres)
        outline = outline_of(scene.arm.model)
        openings = gripper.opening_for(gaps)
        # The lower of the two open fingertips must clear what the object stands on.
        middle_depth = (outline.tip + grasp_centres[:, 0]) * -poses[:, 2, 0]
        middle_depth -= gripper.grasp_centre(openings)[:, 1] * poses[:, 2, 1]
        fingertip_depth = middle_depth + gaps / 2 * np.abs(poses[:, 2, 1])
        height = state.top - state.bottom
        floor_gap = min(FLOOR_GAP, LOWEST_GRASP * height)
        if gripper.has_linkage:
            floor_gap = min(LINKAGE_FLOOR_GAP, LINKAGE_LOWEST_GRASP * height)
        lowest = state.bottom + fingertip_depth + floor_gap
        poses[:, 2, 3] = np.maximum(poses[:, 2, 3] - depth, lowest)
        closed_tip_height = poses[:, 2, 3] + outline.tip * poses[:, 2, 0] + grasp_centres[:, 1] * poses[:, 2, 1]
        shallowness = np.maximum((closed_tip_height - state.bottom) / height - SHALLOW, 0)

        costs = grasps.costs[which] + PITCH_COST * np.abs(pitch) + ROLL_COST * np.abs(roll) + TWIST_COST * np.abs(twist)
        costs += NARROW_COST * (FULL_SLACK - slack) + TURN_COST * angles(y, scene.tool_pose[:3, 1])
        costs += SHALLOW_COST * shallowness if height < LOW_OBJECT else 0
        wall_gaps = outline.wall_gaps(container, poses, openings) if container else ROOMY
        return Candidates(poses, openings, costs, GRASP_TOLERANCE, wall_gaps=wall_gaps, lean=MOST_LEAN)


def _approach(container: ObjectState | None, state: ObjectState, lean: float) -> np.ndarray:
    """The direction in which the hand points: down, and towards the walls that the object is near."""
    if container is None:
        return -UP
    nearness = np.clip((LEAN_FROM - container.edge_distances(state.position)) / (LEAN_FROM - LEAN_FULLY), 0, 1)
    return np.append(lean * nearness @ container.region.edges[0], -1)


@functools.lru_cache(maxsize=16)
def _central_grasps(parts: tuple[Convex, ...], widest: float) -> Grasps:
    return sample_grasps(Solid(parts), widest)


@functools.lru_cache(maxsize=64)
def _part_grasps(parts: tuple[Convex, ...], widest: float, up: tuple[float, ...]) -> Grasps:
    return sample_part_grasps(Solid(parts), widest, np.array(up))
