"""Chooses among a skill's bottleneck poses by cost, reach and clearance, and says why if there is none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.sim.simulation import Simulation
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.gripper_outline import angles
from hypersim.skills.motions import shifted
from hypersim.skills.progress import Assignment
from hypersim.skills.scene import SceneArm
from hypersim.skills.skill import ROOMY, UP, Candidates, in_words

NUDGE = 0.004
"""How far the hand may push a loose object aside."""
NEAR_ENOUGH = 0.003
FARTHEST_TURN = 3.0
"""A joint that must turn farther would go the long way round, which the funnel never takes."""
CONTENT = 2.0
"""If a skill's first batch has nothing cheaper than this, its next is tried too."""
GOOD_ENOUGH = 0.15
"""A batch's search ends once no candidate is left that could be cheaper by this."""
MOST_TRIED = 300
LIMIT_MARGIN, LIMIT_COST = 0.15, 2.0
"""Each radian by which a joint is nearer its limit than the margin has this cost."""
LEAN_COST = 3.0
"""For each radian by which the hand leans from the pose that a skill asked for."""
LOOSE_COST = 0.4
"""Of touching a loose object. Touching a fixed one costs 1."""
SAME_TURN, REPEAT_COST = 0.3, 1.5
"""A pose whose fingers are turned within this angle of one that failed costs this much more."""
AT_LIMIT = 1e-3


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A tool pose in the cell frame that the arm can take, and the gripper's opening there."""

    pose: np.ndarray
    opening: float
    joints: np.ndarray
    cost: float
    tolerance: float
    path: np.ndarray
    """(K, 4, 4): the poses that the interaction passes through."""
    by_joints: bool


def with_arm(state: np.ndarray, arm: SceneArm, joints: np.ndarray, opening: float) -> np.ndarray:
    """A copy of the robot's state, or of an action, with one arm's joints and opening replaced."""
    changed = state.copy()
    changed[arm.model.group.joints] = joints
    changed[arm.model.group.gripper] = opening
    return changed


def blockers(simulation: Simulation, gaps: dict[str, float]) -> dict[str, float]:
    """The overlaps that matter."""
    return {name: gap for name, gap in gaps.items() if gap < (-NUDGE if _is_loose(simulation, name) else 0)}


def _is_loose(simulation: Simulation, name: str) -> bool:
    return name in simulation.bodies and simulation.bodies[name].is_loose


class WaypointSearch:
    """One choice of a waypoint for one skill, in the scene as it is now."""

    def __init__(
        self,
        simulation: Simulation,
        assignment: Assignment,
        failed: Sequence[Waypoint] = (),
        leaving: Sequence[str] = (),
    ) -> None:
        """Poses like those that have `failed` come last. Obstacles that are `leaving` will be gone by then."""
        self._leaving = leaving
        self._simulation = simulation
        self._skill = assignment.skill
        self._scene = assignment.scene
        self._arm = assignment.scene.arm
        self._failed = failed
        held = self._skill.held
        self._clearance = simulation.clearance(held)
        self._item = (held or self._skill.target).name
        self._tool_from_held = None if held is None else self._scene.tool_from(held)
        self._blocked_by = Counter[str]()
        self._nearest_miss: tuple[float, np.ndarray, np.ndarray] | None = None
        """Of the poses that were out of reach, the least error, with its pose and its joints."""
        self.offered = 0
        """How many poses the skill has offered."""

    def choose(self) -> Waypoint | Fault:
        """The best of the skill's bottleneck poses."""
        found: list[Waypoint] = []
        for number, offer in enumerate(self._skill.bottleneck_poses(self._scene)):
            chosen = self.best(offer if isinstance(offer, Candidates) else Candidates(np.asarray(offer, float)[None]))
            if chosen is not None:
                found.append(chosen)
            if found and (number > 0 or found[0].cost < CONTENT):
                break
        return min(found, key=lambda waypoint: waypoint.cost) if found else self._fault()

    def best(self, candidates: Candidates) -> Waypoint | None:
        """The cheapest candidate that is within reach and free."""
        count = len(candidates.poses)
        self.offered += count
        costs = np.full(count, candidates.costs, float)
        for waypoint in self._failed:
            costs[angles(candidates.poses[:, :3, 1], waypoint.pose[:3, 1]) < SAME_TURN] += REPEAT_COST
        wall_gaps = np.broadcast_to(candidates.wall_gaps, count)
        bounds = costs + np.where(wall_gaps < 0, np.inf, np.maximum(1 - wall_gaps / ROOMY, 0))
        if count and np.isinf(bounds).all():
            self._blocked_by["the walls of its container"] += count
        openings = np.broadcast_to(candidates.openings, count)
        chosen = None
        for index in np.argsort(bounds.round(4), kind="stable")[:MOST_TRIED]:
            least = chosen.cost if chosen else np.inf
            if bounds[index] >= least - GOOD_ENOUGH:
                break
            pose, lean = self._leaned(candidates.poses[index], candidates.lean)
            costs[index] += LEAN_COST * lean
            opening = float(openings[index])
            path = np.empty((0, 4, 4)) if candidates.paths is None else candidates.paths[index]
            if rated := self._rate(pose, opening, path, least - costs[index]):
                joints, extra_cost = rated
                chosen = Waypoint(
                    pose, opening, joints, costs[index] + extra_cost, candidates.tolerance, path, candidates.by_joints
                )
        return chosen

    def _leaned(self, pose: np.ndarray, most: float) -> tuple[np.ndarray, float]:
        """The pose and zero or, if the arm has to lean its hand to come there, the leaning pose and its angle."""
        if not most:
            return pose, 0.0
        joints, distance, angle = self._arm.reach_position(shifted(pose, ROOMY * UP))
        if distance > NEAR_ENOUGH or not 0 < angle <= most:
            return pose, 0.0
        held = self._skill.held
        # A leaning load dips on one side.
        dip = 0.0 if held is None else angle * held.radius / 2
        return shifted(self._arm.forward_kinematics(joints), (dip - ROOMY) * UP), angle

    def _rate(self, pose: np.ndarray, opening: float, path: np.ndarray, most: float) -> tuple[np.ndarray, float] | None:
        """The joints at a pose and what its crowding costs, or None if it cannot be used or would cost `most`."""
        # Clearance is judged a little higher up, where what the object stands on does not count.
        raised = self._solve(shifted(pose, ROOMY * UP), self._arm.joints)
        if raised is None:
            return None
        gaps = self._gaps(raised, opening, ROOMY, ignoring=(self._item,))
        cost = self._limit_cost(raised)
        for name, gap in gaps.items():
            cost += (LOOSE_COST if _is_loose(self._simulation, name) else 1) * (1 - gap / ROOMY)
        if cost >= most or self._is_blocked(gaps):
            return None
        joints = self._solve(pose, raised)
        if joints is None or not self._is_free(pose, joints, opening):
            return None
        along, worst = joints, 0.0
        for number, later in enumerate(path):
            following = self._solve(later, along)
            if following is None:
                return None
            along = following
            # The interaction moves its object, so only its first pose can be checked against that.
            ignoring = () if number == 0 and self._tool_from_held is None else (self._item,)
            if self._is_blocked(self._gaps(along, opening, 0.0, ignoring)):
                return None
            worst = max(worst, self._limit_cost(along))
        return (joints, cost + worst) if cost + worst < most else None

    def _solve(self, pose: np.ndarray, seed: np.ndarray) -> np.ndarray | None:
        joints, error = self._arm.inverse_kinematics(pose, seed)
        if error < NEAR_ENOUGH and np.abs(joints - seed).max() <= FARTHEST_TURN:
            return joints
        if self._nearest_miss is None or error < self._nearest_miss[0]:
            self._nearest_miss = (error, pose, joints)
        return None

    def _limit_cost(self, joints: np.ndarray) -> float:
        chain = self._arm.model.chain
        return LIMIT_COST * np.maximum(LIMIT_MARGIN - np.minimum(joints - chain.lower, chain.upper - joints), 0).sum()

    def _gaps(self, joints: np.ndarray, opening: float, within: float, ignoring: Sequence[str]) -> dict[str, float]:
        state = with_arm(self._simulation.state, self._arm, joints, opening)
        return self._clearance.gaps(state, within, (*ignoring, *self._leaving), self._arm.index)

    def _is_blocked(self, gaps: dict[str, float]) -> bool:
        names = blockers(self._simulation, gaps).keys()
        self._blocked_by.update(names)
        return bool(names)

    def _is_free(self, pose: np.ndarray, joints: np.ndarray, opening: float) -> bool:
        """Whether an empty hand, or else what it holds, is clear of everything."""
        if self._tool_from_held is None:
            return not self._is_blocked(self._gaps(joints, opening, 0.0, ()))
        if self._clearance.object_gap(self._item, pose @ self._tool_from_held) > -NUDGE / 2:
            return True
        self._blocked_by["what is already there"] += 1
        return False

    def _fault(self) -> Fault:
        target = self._skill.target
        if self._blocked_by:
            kind = ExpertFailure.NO_GRASP if self._skill.grasps else ExpertFailure.NO_PATH
            names = " or ".join(name for name, _ in self._blocked_by.most_common(3))
            return Fault(kind, f"at {target.name!r} ({in_words(target.pose)}), each pose within reach strikes {names}")
        if self._nearest_miss is None:
            return self._skill.no_pose_fault(self._scene)
        error, pose, joints = self._nearest_miss
        model = self._arm.model
        at_limit = np.minimum(joints - model.chain.lower, model.chain.upper - joints) < AT_LIMIT
        limits = [
            f"{name} at its limit of {joints[i]:.2f}" for i, name in enumerate(model.group.joint_names) if at_limit[i]
        ]
        cause = f"with {' and '.join(limits)}" if limits else "with no joint at a limit"
        if error < NEAR_ENOUGH:
            return Fault(ExpertFailure.UNREACHABLE, f"a joint would turn the long way round to {in_words(pose)}")
        return Fault(ExpertFailure.UNREACHABLE, f"the tool stays {1000 * error:.0f} mm from {in_words(pose)}, {cause}")
