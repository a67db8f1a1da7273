"""An object as physics and the cameras know it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, rigid
from hypersim.physics.solid import Solid

BASE = -1
SWEEP_STEPS = 5


@dataclass(frozen=True, eq=False)
class ObjectJoint:
    """A drawer, door, lid, knob or button. Points and directions are in the object's frame, with every joint at 0."""

    name: str
    parent: int
    """The index of an earlier joint, or `BASE`."""
    origin: np.ndarray
    """A point on the axis."""
    axis: np.ndarray
    """A unit vector."""
    slides: bool
    limits: tuple[float, float]
    part: "ObjectModel"
    """What the joint moves. Its axes are the object's."""
    centre: np.ndarray
    """Where that part's origin, its centre of mass, lies."""

    @property
    def closed(self) -> float:
        """The position nearest to zero."""
        return min(max(0.0, self.limits[0]), self.limits[1])

    @property
    def opened(self) -> float:
        """The limit that is farther from `closed`."""
        return max(reversed(self.limits), key=lambda limit: abs(limit - self.closed))

    def motion(self, position: float) -> np.ndarray:
        """The transform, in the object's frame, by which the joint at a position has moved its part."""
        if self.slides:
            return rigid(position=self.axis * position)
        turn = Rotation.from_rotvec(self.axis * position).as_matrix()
        return rigid(turn, self.origin - turn @ self.origin)

    def scaled(self, factor: float) -> "ObjectJoint":
        low, high = self.limits
        limits = (low * factor, high * factor) if self.slides else self.limits
        part = self.part.scaled(factor)
        return replace(self, origin=self.origin * factor, limits=limits, part=part, centre=self.centre * factor)


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """The origin is the centre of mass, and z is up as the object rests. With joints, the rest describes the base."""

    name: str
    meshes: tuple[Mesh, ...]
    solid: Solid
    interior: Box | None = None
    """A container's free space, from its floor to its rim."""
    joints: tuple[ObjectJoint, ...] = ()
    is_round: bool = False
    """Whether a container's floor is the ellipse through the corners of `interior`."""
    grasps: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 3)))
    """(N, 2, 3): the centre of each grasp that the user stated, and the direction in which the fingers close."""
    object_from_source: np.ndarray = field(default_factory=rigid)
    """From the frame that the user knows: a file's own, or for a built-in model the middle of its underside."""
    swept: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """Points that moving parts pass through, which layouts keep free. `whole` fills it in."""

    @cached_property
    def radius(self) -> float:
        """How far it extends from its centre of mass."""
        return float(np.linalg.norm(self.solid.points, axis=1).max())

    def scaled(self, factor: float) -> "ObjectModel":
        if factor == 1:
            return self
        return replace(
            self,
            meshes=tuple(mesh.scaled(factor) for mesh in self.meshes),
            solid=self.solid.scaled(factor),
            interior=self.interior and Box(self.interior.low * factor, self.interior.high * factor),
            joints=tuple(joint.scaled(factor) for joint in self.joints),
            grasps=self.grasps * [[factor], [1]],
        )

    def part_poses(self, positions: Sequence[float]) -> list[np.ndarray]:
        """`object_from_part` for each joint's part, with the joints at these positions."""
        motions = {BASE: rigid()}
        for index, (joint, position) in enumerate(zip(self.joints, positions, strict=True)):
            motions[index] = motions[joint.parent] @ joint.motion(position)
        return [motions[index] @ rigid(position=joint.centre) for index, joint in enumerate(self.joints)]

    def whole(self, positions: Sequence[float] = ()) -> "ObjectModel":
        """The base and its moving parts as one rigid model, with the joints at these positions or else closed."""
        if not self.joints:
            return self
        meshes, parts, interior = list(self.meshes), list(self.solid.parts), self.interior
        poses = self.part_poses(positions or [joint.closed for joint in self.joints])
        for joint, pose in zip(self.joints, poses, strict=True):
            meshes += [mesh.moved(pose) for mesh in joint.part.meshes]
            parts += [part.moved(pose) for part in joint.part.solid.parts]
            if interior is None and joint.slides and joint.part.interior is not None:
                interior = Box.around(apply(pose, joint.part.interior.corners()))
        lows, highs = np.array([joint.limits for joint in self.joints]).T
        swept = [
            apply(pose, joint.part.solid.points)
            for step in np.linspace(lows, highs, SWEEP_STEPS).tolist()
            for joint, pose in zip(self.joints, self.part_poses(step), strict=True)
        ]
        solid = replace(self.solid, parts=tuple(parts))
        return ObjectModel(
            self.name, tuple(meshes), solid, interior, is_round=self.is_round, swept=np.concatenate(swept)
        )
