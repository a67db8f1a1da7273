"""Place: let go of what is held in a container, on an object, or at a pose."""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import apply, from_vector, yaw_of
from hypersim.scene.footprint import hull
from hypersim.skills import predicates
from hypersim.skills.failures import ExpertFailure, Fault
from hypersim.skills.motions import release, releasing_opening
from hypersim.skills.scene import RESTING_GAP, Scene
from hypersim.skills.skill import ABOVE_TARGET, UP, Action, Candidates, CarryingSkill, Subtask, in_words

YAWS = np.radians(np.arange(-150, 181, 30))
TURN_COST = 0.6
HOVER = 0.002
"""How far above its support an object is let go."""
UNDER_THE_RIM = 0.05
PRECISELY, CAREFULLY, LOOSELY = 0.0045, 0.008, 0.03
"""How near its pose the tool must come to set an object down, to drop it among others, and into an empty bin."""
AT_A_YAW = 0.003
"""The same where a yaw is asked for. The tolerance of the tool's turn follows it."""
GRID, SPOTS = 9, 10
"""Free spots are sought on a grid with this many lines each way, and this many of them are tried."""
FINGER_ROOM, PACKED_ROOM = 0.035, 0.012
"""The room around an object that is wanted where there is plenty, and where a container must be packed."""
SETTING_LEAN, DROPPING_LEAN = 0.25, 0.7
"""How far the hand may lean, where it must, as it sets an object down and as it drops one."""
YAW_TOLERANCE = math.radians(10)


class Place(CarryingSkill):
    """What the ways of placing share. The object must end released and at rest."""

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        height = self.target.state.region.height + HOVER
        for spot in self.free_spots(scene) or [self.middle()]:
            yield self.set_down(scene, spot, height)

    def interact(self, scene: Scene) -> Iterator[Action]:
        yield from release(
            scene, self.held, scene.bottleneck.pose, scene.bottleneck.opening, lambda: self.is_done(scene)
        )

    def is_done(self, scene: Scene) -> bool:
        if self.settings.upright and not predicates.is_upright(scene, self.held):
            return False
        rides_along = self.target.base is not self.target and not self.target.is_at_rest()
        is_settled = (rides_along or self.held.is_at_rest()) and predicates.is_released(scene, self.held)
        return is_settled and self.is_placed(scene)

    def is_placed(self, scene: Scene) -> bool:
        """Whether the object is where it belongs."""
        return predicates.is_on_top(scene, self.held, self.target)

    def fault(self, scene: Scene) -> Fault:
        tilt = math.degrees(math.acos(min(self.held.pose[2, 2], 1)))
        detail = f"{self.held.name!r} ended at {in_words(self.held.pose)}, tilted by {tilt:.0f}°"
        return Fault(ExpertFailure.MISPLACED, f"{detail}; {self.target.name!r} is at {in_words(self.target.pose)}")

    def middle(self) -> np.ndarray:
        """The x and y of the middle of the target's region."""
        return self.target.state.region.corners.mean(axis=0)

    def free_spots(self, scene: Scene) -> list[np.ndarray]:
        """The x and y of places with room, best first, where the target is shared, partly filled or partly covered."""
        region = self.target.state.region
        obstacles = self._obstacles(scene)
        if not obstacles and self.subtask.sharing == 1:
            return []
        shares = np.linspace(0, 1, GRID + 2)[1:-1]
        low, high = region.corners.min(axis=0), region.corners.max(axis=0)
        spots = low + (high - low) * np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2)
        normals, offsets = region.edges
        room = (offsets - spots @ normals.T).min(axis=1)
        if obstacles:
            room = np.minimum(room, shapely.distance(shapely.points(spots), shapely.union_all(obstacles)))
        radius = float(np.ptp(self.held.state.points[:, :2], axis=0).max() / 2)
        room -= radius
        from_middle = np.linalg.norm(spots - self.middle(), axis=1)
        is_tight = (
            self.subtask.sharing > 1 and region.outline.area < self.subtask.sharing * (3 * radius + FINGER_ROOM) ** 2
        )
        if is_tight:
            scores = np.minimum(room, PACKED_ROOM) + 0.01 * from_middle
        else:
            scores = np.minimum(room, FINGER_ROOM) - 0.01 * from_middle
        return list(spots[np.argsort(-scores.round(5), kind="stable")[:SPOTS]])

    def set_down(
        self, scene: Scene, spot: np.ndarray, height: float, yaws: np.ndarray = YAWS, tolerance: float = PRECISELY
    ) -> Candidates:
        """Poses that hold the object level over a spot, with its underside at a height, turned by each of `yaws`."""
        rotation = self.held.pose[:3, :3]
        faces = np.r_[rotation.T, -rotation.T]
        top = faces[2 if self.settings.upright else faces[:, 2].argmax()]
        levelled = Rotation.align_vectors([UP], [top])[0].as_matrix() @ scene.tool_pose[:3, :3]
        poses = self.poses_over(scene, spot, height, levelled, yaws)
        return Candidates(poses, releasing_opening(scene), TURN_COST * np.abs(yaws), tolerance, lean=SETTING_LEAN)

    def poses_over(
        self, scene: Scene, spot: np.ndarray, height: float, tool_rotation: np.ndarray, yaws: np.ndarray
    ) -> np.ndarray:
        """(N, 4, 4) tool poses, turned by each of `yaws`, with the object over a spot and its underside at a height."""
        tool_from_held = scene.tool_from(self.held)
        rotations = Rotation.from_rotvec(np.outer(yaws, UP)).as_matrix() @ tool_rotation
        positions = np.append(spot, 0) - rotations @ tool_from_held[:3, 3]
        corners = apply(tool_from_held, self.held.model.solid.points)
        positions[:, 2] = height - (rotations[:, 2] @ corners.T).min(axis=1)
        return from_vector(np.c_[positions, rotations[:, :, 0], rotations[:, :, 1]])

    def _obstacles(self, scene: Scene) -> list[shapely.Polygon]:
        """The outlines of what lies in or on the target, and of the parts of its case that cover it."""
        outlines = [hull(body.state.points) for body in scene.contents(self.target) if body is not self.held]
        case = self.target.base
        if case is not self.target:
            parts = (apply(case.pose, part.points) for part in case.model.solid.parts)
            outlines += [hull(points) for points in parts if points[:, 2].min() > self.target.state.top - RESTING_GAP]
        return outlines


class PlaceOn(Place):
    """Sets the object down on the top of the target."""


class PlaceIn(Place):
    """Drops the object from just under the rim, or sets it down on the floor if it must stay upright."""

    def __init__(self, subtask: Subtask, scene: Scene) -> None:
        super().__init__(subtask, scene)
        self.target = predicates.hollow_part(self.target)

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        if self.settings.upright:
            yield from super().bottleneck_poses(scene)
            return
        container = self.target.state
        height = max(container.region.height + HOVER, container.top - UNDER_THE_RIM)
        pointing = scene.arm.home_pose[:3, :3]
        costs = TURN_COST * np.abs(YAWS)
        spots = self.free_spots(scene)
        if not spots:
            spots = [self.middle()]
            if container.edge_distances(spots[0]).min() > self.held.radius + LOOSELY:
                poses = self.poses_over(scene, spots[0], height, pointing, YAWS)
                yield Candidates(poses, scene.arm.gripper.widest_opening, costs, LOOSELY, lean=DROPPING_LEAN)
        for spot in spots:
            yield self.set_down(scene, spot, height, tolerance=CAREFULLY)
        over_the_rim = self.poses_over(scene, spots[0], container.top + HOVER, pointing, YAWS)
        yield Candidates(over_the_rim, releasing_opening(scene), costs + 1, CAREFULLY, lean=DROPPING_LEAN)

    def is_placed(self, scene: Scene) -> bool:
        return predicates.is_inside(scene, self.held, self.target)


class PlaceAt(Place):
    """Sets the object down at a position in the target's frame, and at a yaw if one is given."""

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        yaws, tolerance = (YAWS, PRECISELY) if self.settings.yaw is None else (np.array([self._yaw_error()]), AT_A_YAW)
        yield self.set_down(scene, self._spot(), self.target.state.region.height + HOVER, yaws, tolerance)

    def is_placed(self, scene: Scene) -> bool:
        state = self.held.state
        return (
            math.dist(state.position[:2], self._spot()) <= self.settings.within
            and abs(state.bottom - self.target.state.region.height) < RESTING_GAP
            and abs(self._yaw_error()) <= YAW_TOLERANCE
        )

    def at_bottleneck(self, scene: Scene) -> bool:
        points = (scene.tool_pose[:2, 3], self.held.state.position[:2])
        return any(math.dist(point, self._spot()) <= self.subtask.radius / 2 for point in points)

    def reach_points(self, scene: Scene) -> list[np.ndarray]:
        return [np.append(self._spot(), self.target.state.region.height + ABOVE_TARGET)]

    def _spot(self) -> np.ndarray:
        return apply(self.target.pose, np.array([*self.settings.position, 0]))[:2]

    def _yaw_error(self) -> float:
        if self.settings.yaw is None:
            return 0.0
        return math.remainder(yaw_of(self.target.pose) + self.settings.yaw - yaw_of(self.held.pose), math.tau)
