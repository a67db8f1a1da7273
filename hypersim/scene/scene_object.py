"""Objects in a running simulation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hypersim.geometry.transforms import apply, rigid
from hypersim.physics.solid import Link
from hypersim.physics.world import World, pose_matrix
from hypersim.scene.footprint import Region, support_region
from hypersim.scene.model import BASE, ObjectJoint, ObjectModel

SLIDE_FRICTION, HINGE_FRICTION = 1.0, 0.02
"""What a joint resists motion with, in N or N m, beyond what it needs to hold its part against gravity."""
HOLDING_MARGIN = 1.5
GRAVITY = 9.81
TALL = 1.1
"""An object is tall if its height is more than this many times its width."""
LEAST_INERTIA = 2e-4
"""Kg m². The solver cannot settle a squeeze on a hinged part with less."""
JITTER = 5e-5
"""An object's state stays as it is until some point has moved this many metres, so what rests is not drawn again."""
JOINT_REST_SPEED, JOINT_REST_SPIN = 0.02, 0.2


@dataclass(frozen=True, eq=False)
class ObjectState:
    """A model at one pose in the cell frame."""

    model: ObjectModel
    pose: np.ndarray

    @property
    def position(self) -> np.ndarray:
        """The centre of mass."""
        return self.pose[:3, 3]

    @cached_property
    def points(self) -> np.ndarray:
        """(N, 3): the corners of its convex parts."""
        return apply(self.pose, self.model.solid.points)

    @cached_property
    def bottom(self) -> float:
        return float(self.points[:, 2].min())

    @cached_property
    def top(self) -> float:
        return float(self.points[:, 2].max())

    @property
    def is_tall(self) -> bool:
        """Whether it stands higher than it is wide, and so topples easily."""
        length, width, height = np.ptp(self.points, axis=0)
        return bool(height > TALL * min(length, width))

    @cached_property
    def region(self) -> Region:
        """Where others can stand: a container's floor, or the top."""
        return support_region(self.model, self.pose)

    def edge_distances(self, point: np.ndarray) -> np.ndarray:
        """How far inside each of the region's edges a point lies, seen from above."""
        normals, offsets = self.region.edges
        return offsets - normals @ point[:2]

    def is_under(self, point: np.ndarray) -> bool:
        """Whether a point lies over the region, seen from above."""
        if math.dist(point[:2], self.position[:2]) > self.model.radius:
            return False
        return bool(self.edge_distances(point).min() >= 0)


class SceneObject:
    """A rigid object, or one rigid part of a jointed object, in the physics world. `state` is where it is now."""

    def __init__(self, name: str, world: World, body: int, model: ObjectModel, pose: np.ndarray, fixed: bool) -> None:
        self.name = name
        self.world = world
        self.id = body
        self.model = model
        self.fixed = fixed
        """Whether physics leaves it where it is."""
        self.link = BASE
        self.parts: list[MovingPart] = []
        self.state = ObjectState(model, pose)
        self.start = self.state
        """Where the layout put it."""
        self._last_read: tuple[Sequence[float], Sequence[float]] | None = None

    @classmethod
    def add(
        cls, name: str, world: World, model: ObjectModel, pose: np.ndarray, fixed: bool, joints: Sequence[float] = ()
    ) -> "SceneObject":
        """Puts a model into the world, with its joints at these positions or else closed."""
        body = world.add(model.solid, pose, fixed, [_link(model, joint) for joint in model.joints])
        added = cls(name, world, body, model, pose, fixed)
        added.parts = [MovingPart(added, index) for index in range(len(model.joints))]
        if added.parts:
            added.set_joints(joints or [joint.closed for joint in model.joints])
        for part in added.parts:
            part.start = part.state
        return added

    @property
    def pose(self) -> np.ndarray:
        return self.state.pose

    @property
    def base(self) -> "SceneObject":
        """The object that this is a part of, or itself."""
        return self

    @property
    def is_loose(self) -> bool:
        """Whether a touch can push it aside."""
        return not self.base.fixed

    @property
    def radius(self) -> float:
        return self.model.radius

    @cached_property
    def outline_points(self) -> np.ndarray:
        """(N, 3), in its own frame: its corners, and the points that its moving parts pass through."""
        return np.r_[self.model.solid.points, self.model.whole().swept]

    def is_at_rest(self) -> bool:
        return self.world.at_rest(self.id)

    def refresh(self) -> None:
        """Catches up with the physics. A base brings its moving parts up to date."""
        if not self.fixed:
            self._follow_base()
        if self.parts:
            self._follow_joints()

    def _follow_base(self) -> None:
        position, quaternion = self.world.position_and_quaternion(self.id)
        if self._last_read is not None:
            angle = 2 * math.dist(quaternion, self._last_read[1])
            if math.dist(position, self._last_read[0]) + angle * self.model.radius < JITTER:
                return
        self._last_read = position, quaternion
        self.state = ObjectState(self.model, pose_matrix(position, quaternion))

    def move(self, pose: np.ndarray) -> None:
        """Puts it somewhere else, at rest."""
        self.world.move(self.id, pose)
        self._last_read = None
        self.state = ObjectState(self.model, pose)
        if self.parts:
            self._follow_joints()

    def set_joints(self, positions: Sequence[float]) -> None:
        """Puts its joints at these positions, at rest."""
        for index, position in enumerate(positions):
            self.world.call("resetJointState", self.id, index, position)
        self._follow_joints()

    def _follow_joints(self) -> None:
        joint_states = self.world.call("getJointStates", self.id, range(len(self.parts)))
        poses = self.model.part_poses([position for position, *_ in joint_states])
        for part, (position, speed, *_), pose in zip(self.parts, joint_states, poses, strict=True):
            part.position = position
            part.speed = speed
            part.state = ObjectState(part.model, self.pose @ pose)


class MovingPart(SceneObject):
    """What one joint of an object moves, such as a drawer. It is named `object.joint`."""

    def __init__(self, base: SceneObject, index: int) -> None:
        self.joint = base.model.joints[index]
        super().__init__(f"{base.name}.{self.joint.name}", base.world, base.id, self.joint.part, base.pose, fixed=False)
        self.link = index
        self._base = base
        self.position = 0.0
        """The joint's position, in metres or radians."""
        self.speed = 0.0

    @property
    def base(self) -> SceneObject:
        return self._base

    @property
    def axis(self) -> np.ndarray:
        """The joint's axis in the cell frame."""
        return self.pose[:3, :3] @ self.joint.axis

    @property
    def friction(self) -> float:
        """Enough to hold the part wherever it is left, so that a lid stays up and a button stays down."""
        weight = HOLDING_MARGIN * GRAVITY * self.model.solid.mass
        joint = self.joint
        if joint.slides:
            return SLIDE_FRICTION + weight * abs(joint.axis[2])
        lever = np.linalg.norm(np.cross(joint.centre - joint.origin, joint.axis))
        return float(HINGE_FRICTION + weight * lever * np.linalg.norm(joint.axis[:2]))

    def pose_at(self, position: float) -> np.ndarray:
        """The pose that the part would have with its joint at a position."""
        positions = [position if part is self else part.position for part in self._base.parts]
        return self._base.pose @ self._base.model.part_poses(positions)[self.link]

    def is_at_rest(self) -> bool:
        return abs(self.speed) < (JOINT_REST_SPEED if self.joint.slides else JOINT_REST_SPIN)

    def refresh(self) -> None:
        """The base does it."""


def _link(model: ObjectModel, joint: ObjectJoint) -> Link:
    """The joint for the physics, whose link frames lie on the axes."""
    parent_origin = np.zeros(3) if joint.parent == BASE else model.joints[joint.parent].origin
    centre = joint.centre - joint.origin
    solid = joint.part.solid
    x, y, z = (max(moment, LEAST_INERTIA) for moment in solid.inertia)
    solid = replace(solid, parts=tuple(part.moved(rigid(position=centre)) for part in solid.parts), inertia=(x, y, z))
    parent_from_joint = rigid(position=joint.origin - parent_origin)
    return Link(joint.parent, parent_from_joint, joint.axis, joint.slides, joint.limits, solid, centre)
