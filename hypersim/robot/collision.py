"""How far a state of the robot is from obstacles, asked of a world of its own in which no time passes."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from hypersim.physics.solid import Solid
from hypersim.physics.world import CollisionMesh, World
from hypersim.robot.arm import ArticulatedRobot
from hypersim.robot.model import RobotModel

BODY, ROOM = "the robot's body", "the scan"


class Clearance:
    """Distances from the arm and its fingers to named obstacles, among which are `BODY` and `ROOM`."""

    def __init__(
        self, robot: RobotModel, world_from_base: np.ndarray, room: tuple[np.ndarray, np.ndarray] | None = None
    ) -> None:
        """`room` is a mesh's vertices and faces."""
        self.robot, self.world = robot, World()
        self._arm = ArticulatedRobot(self.world, robot, world_from_base)
        self._lasting = {BODY: self.world.add(robot.body, world_from_base, fixed=True)}
        if room is not None and len(room[1]):
            self._lasting[ROOM] = self.world.add_triangles(CollisionMesh(*room))
        self._obstacles: dict[str, tuple[Solid, int]] = {}
        self._arm.place(robot.home)
        near = self.world.call("getClosestPoints", self._arm.body, self._lasting[BODY], 0.02)
        self._shoulder = {0} | {point[3] for point in near}

    def set_obstacles(self, obstacles: Mapping[str, tuple[Solid, np.ndarray]]) -> None:
        """Replaces the obstacles with these solids at these poses."""
        for name, (solid, body) in list(self._obstacles.items()):
            if name not in obstacles or obstacles[name][0].parts is not solid.parts:
                self.world.call("removeBody", body)
                del self._obstacles[name]
        for name, (solid, pose) in obstacles.items():
            if name in self._obstacles:
                self.move(name, pose)
            else:
                self._obstacles[name] = solid, self.world.add(solid, pose, fixed=True)

    def move(self, name: str, pose: np.ndarray) -> None:
        """Puts an obstacle somewhere else."""
        self.world.move(self._obstacles[name][1], pose)

    def gaps(self, state: np.ndarray, within: float = 0.0, ignoring: Collection[str] = ()) -> dict[str, float]:
        """The distance to each obstacle that is no farther than `within`; negative where they overlap."""
        self._arm.place(state)
        gaps = {}
        for name, body in self._bodies(ignoring):
            points = self.world.call("getClosestPoints", self._arm.body, body, within)
            if distances := [point[8] for point in points if name != BODY or point[3] not in self._shoulder]:
                gaps[name] = min(distances)
        return gaps

    def gap(self, state: np.ndarray, within: float = 0.0, ignoring: Collection[str] = ()) -> float:
        """The least of `gaps`, or infinity."""
        return min(self.gaps(state, within, ignoring).values(), default=math.inf)

    def way_out(self, state: np.ndarray, name: str) -> np.ndarray:
        """The direction, in the world, in which the arm soonest leaves an obstacle that it overlaps."""
        self._arm.place(state)
        points = self.world.call("getClosestPoints", self._arm.body, dict(self._bodies(()))[name], 0.0)
        points = [point for point in points if name != BODY or point[3] not in self._shoulder]
        return np.array(min(points, key=lambda point: point[8])[7])

    def object_gap(self, name: str, pose: np.ndarray, within: float = 0.0) -> float:
        """Moves an obstacle, such as one in the gripper, and gives its distance from the others."""
        self.move(name, pose)
        moved = self._obstacles[name][1]
        return min(self.world.distance(moved, body, within) for _, body in self._bodies((name,)))

    def _bodies(self, ignoring: Collection[str]) -> list[tuple[str, int]]:
        bodies = self._lasting | {name: body for name, (_, body) in self._obstacles.items()}
        return [(name, body) for name, body in bodies.items() if name not in ignoring]
