"""How far a state of the robot is from obstacles, asked of a world of its own in which no time passes."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from hypersim.physics.solid import Solid
from hypersim.physics.world import CollisionMesh, World
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.broad_phase import BoxSet
from hypersim.robot.model import RobotModel

BODY, ROOM, OTHER_ARM = "the robot's body", "the scan", "the other arm"
SHOULDER_GAP = 0.02
"""Links that are this near the body at home are part of the shoulder, and may stay near it."""


class Clearance:
    """Distances from the arms and their fingers to named obstacles, and to `BODY`, `ROOM` and `OTHER_ARM`."""

    def __init__(
        self, robot: RobotModel, world_from_base: np.ndarray, room: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        """`room` is a mesh's vertices and faces."""
        self.robot, self.world = robot, World()
        self._arms = ArticulatedRobot(self.world, robot, world_from_base)
        self._lasting = {BODY: self.world.add(robot.body, world_from_base, fixed=True)}
        if room is not None and len(room[1]):
            self._lasting[ROOM] = self.world.add_triangles(CollisionMesh(*room))
        self._obstacles: dict[str, tuple[Solid, int]] = {}
        self._world_from_base = world_from_base
        self._links = [BoxSet([link.solid for link in arm.chain.links]) for arm in robot.arms]
        self._index_obstacles()
        self._arms.place(robot.home)
        self._shoulders = {}
        for arm in self._arms.arms:
            near = self.world.call("getClosestPoints", arm.body, self._lasting[BODY], SHOULDER_GAP)
            self._shoulders[arm.body] = {0} | {point[3] for point in near}

    def stand(self, world_from_base: np.ndarray) -> None:
        """Puts the whole robot somewhere else."""
        self._world_from_base = self._poses[0] = world_from_base
        for body in (self._lasting[BODY], *(arm.body for arm in self._arms.arms)):
            self.world.move(body, world_from_base)

    def set_obstacles(self, obstacles: Mapping[str, tuple[Solid, np.ndarray]]) -> None:
        """Replaces the obstacles with these solids at these poses."""
        before = dict(self._obstacles)
        for name, (solid, body) in before.items():
            if name not in obstacles or obstacles[name][0].parts is not solid.parts:
                self.world.call("removeBody", body)
                del self._obstacles[name]
        for name, (solid, pose) in obstacles.items():
            if name not in self._obstacles:
                self._obstacles[name] = solid, self.world.add(solid, pose, fixed=True)
        if self._obstacles != before:
            self._index_obstacles()
        for name, (_, pose) in obstacles.items():
            self.move(name, pose)

    def _index_obstacles(self) -> None:
        """Lists the robot's body and the obstacles for the broad phase. The obstacles' poses are still to be set."""
        self._names = [BODY, *self._obstacles]
        self._boxes = BoxSet([self.robot.body, *(solid for solid, _ in self._obstacles.values())])
        self._poses = np.full((len(self._names), 4, 4), np.nan)
        self._poses[0] = self._world_from_base

    def move(self, name: str, pose: np.ndarray) -> None:
        """Puts an obstacle somewhere else."""
        known = self._poses[self._names.index(name)]
        if known.tobytes() != pose.tobytes():
            known[:] = pose
            self.world.move(self._obstacles[name][1], pose)

    def gaps(
        self, state: np.ndarray, within: float = 0.0, ignoring: Collection[str] = (), arm: int | None = None
    ) -> dict[str, float]:
        """The distance to each obstacle that is no farther than `within`; negative where they overlap.

        Distances are from all the arms, or from the one whose index is `arm`.
        """
        gaps: dict[str, float] = {}
        for name, point in self._closest_points(state, within, ignoring, arm):
            gaps[name] = min(point[8], gaps.get(name, math.inf))
        return gaps

    def gap(self, state: np.ndarray, within: float = 0.0, ignoring: Collection[str] = ()) -> float:
        """The least of `gaps`, or infinity."""
        return min(self.gaps(state, within, ignoring).values(), default=math.inf)

    def own_gaps(
        self, state: np.ndarray, pairs: Iterable[tuple[int, int, int]], within: float = 0.0
    ) -> dict[tuple[int, int, int], float]:
        """The distances between links of one arm that are no farther than `within`; negative where they overlap.

        Each of `pairs` is an arm's index, then the indices of two links of that arm's chain.
        """
        self._arms.place(state)
        gaps = {}
        for arm, first, second in pairs:
            body = self._arms.arms[arm].body
            if points := self.world.call("getClosestPoints", body, body, within, first, second):
                gaps[arm, first, second] = min(point[8] for point in points)
        return gaps

    def way_out(self, state: np.ndarray, name: str, within: float = 0.0, arm: int | None = None) -> np.ndarray:
        """The direction, in the world, in which an arm soonest leaves an obstacle that is `within` or overlaps it."""
        points = [point for obstacle, point in self._closest_points(state, within, (), arm) if obstacle == name]
        return np.array(min(points, key=lambda point: point[8])[7])

    def _closest_points(
        self, state: np.ndarray, within: float, ignoring: Collection[str], arm: int | None
    ) -> Iterator[tuple[str, tuple]]:
        """Each obstacle's name with pybullet's points, in which 3 is the arm's link, 7 the normal and 8 the gap."""
        is_placed = False
        for index in range(len(self._links)) if arm is None else [arm]:
            moving = self._arms.arms[index].body
            for name, body, *links in self._suspects(state, within, index):
                if name in ignoring:
                    continue
                if not is_placed:
                    self._arms.place(state)
                    is_placed = True
                for point in self.world.call("getClosestPoints", moving, body, within, *links):
                    yield name, point

    def _suspects(self, state: np.ndarray, within: float, arm: int) -> Iterator[tuple]:
        """The name and the body of what may be near an arm and then, if they are known, which links are near."""
        moving, poses = self._arms.arms[arm], self._link_poses(state, arm)
        for link, index in self._links[arm].near_pairs(poses, self._boxes, self._poses, within):
            name = self._names[index]
            if name != BODY:
                yield name, self._obstacles[name][1], link
            elif link not in self._shoulders[moving.body]:
                yield name, self._lasting[BODY], link
        if ROOM in self._lasting:
            yield ROOM, self._lasting[ROOM]
        for index, other in enumerate(self._arms.arms):
            if other is not moving:
                pairs = self._links[arm].near_pairs(poses, self._links[index], self._link_poses(state, index), within)
                yield from ((OTHER_ARM, other.body, *pair) for pair in pairs)

    def _link_poses(self, state: np.ndarray, arm: int) -> np.ndarray:
        model = self.robot.arms[arm]
        return self._world_from_base @ model.link_poses(state[model.group.joints], state[model.group.gripper])

    def object_gap(self, name: str, pose: np.ndarray, within: float = 0.0) -> float:
        """Moves an obstacle, such as one in the gripper, and gives its distance from the others."""
        self.move(name, pose)
        moved = self._obstacles[name][1]
        return min(self.world.distance(moved, body, within) for _, body in self._bodies((name,)))

    def _bodies(self, ignoring: Collection[str]) -> list[tuple[str, int]]:
        bodies = self._lasting | {name: body for name, (_, body) in self._obstacles.items()}
        return [(name, body) for name, body in bodies.items() if name not in ignoring]
