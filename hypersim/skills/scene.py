"""What a skill or a success test may read: the true state of the objects and the arms, in the cell frame."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from hypersim.errors import unknown_name
from hypersim.geometry.transforms import invert, rigid
from hypersim.robot.arm import ArticulatedArm
from hypersim.scene.footprint import hull
from hypersim.scene.scene_object import ObjectState, SceneObject

RESTING_GAP = 0.006
"""An object this near above a surface stands on it."""
IN_REACH = 0.001
SLIGHT_LEAN = 0.15


class SceneArm:
    """One arm and its gripper in a running simulation."""

    def __init__(self, index: int, physics: ArticulatedArm, cell_from_base: np.ndarray) -> None:
        self.index = index
        self.physics = physics
        self.model = physics.model
        self.gripper = physics.model.gripper
        self.cell_from_base = cell_from_base
        self._base_from_cell = invert(cell_from_base)
        self.home_pose = self.forward_kinematics(self.model.home)
        """The tool's pose at home."""
        self.joints = self.model.home
        self.opening = 1.0
        self.tool_pose = self.home_pose

    def update(self, state: np.ndarray) -> None:
        """Takes its joints and opening from the robot's state."""
        self.joints = state[self.model.group.joints]
        self.opening = float(state[self.model.group.gripper])
        self.tool_pose = self.forward_kinematics(self.joints)

    def forward_kinematics(self, joints: np.ndarray) -> np.ndarray:
        """`cell_from_tool` with this arm's joints there."""
        return self.cell_from_base @ self.model.chain.forward_kinematics(joints)

    def inverse_kinematics(
        self, cell_from_tool: np.ndarray, seed: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """The joints nearest a tool pose, from `seed` or else from where they are, and how far off they leave it."""
        start = self.joints if seed is None else seed
        return self.model.chain.inverse_kinematics(self._base_from_cell @ cell_from_tool, start)

    def reach_position(self, cell_from_tool: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The joints that bring the tool to a pose's position, leaning if they must; the distance and angle left."""
        return self.model.chain.reach_position(self._base_from_cell @ cell_from_tool, self.joints)

    def reaches(self, position: np.ndarray) -> bool:
        """Whether the tool, pointing as it does at home, can come to a position. A five-joint arm may lean a little."""
        pose = self._base_from_cell @ rigid(self.home_pose[:3, :3], position)
        _, distance, angle = self.model.chain.reach_position(pose, self.model.home)
        return distance < IN_REACH and angle <= (SLIGHT_LEAN if len(self.model.home) < 6 else 0)

    def touches(self, body: SceneObject) -> bool:
        return bool(self._links_on(body))

    def holds(self, body: SceneObject) -> bool:
        """Whether pads on both sides press on an object."""
        pressing = self._links_on(body)
        return not any(pressing.isdisjoint(side) for side in self.gripper.pads)

    def surrounds(self, body: SceneObject) -> bool:
        """Whether an object lies between the pads, so that closing further would grasp it."""
        gap = float(self.gripper.width(self.opening))
        points = body.world.call("getClosestPoints", self.physics.body, body.id, gap)
        # Each normal points from the object to the pad, so pads on opposite sides have opposite ones.
        along_stroke = [np.dot(point[7], self.tool_pose[:3, 1]) for point in points if point[4] == body.link]
        return max(along_stroke, default=0) > 0.7 and min(along_stroke, default=0) < -0.7

    def _links_on(self, body: SceneObject) -> set[int]:
        return body.world.touching(self.physics.body, body.id, body.link)


@dataclass(frozen=True, eq=False)
class Bottleneck:
    """The pose at which an approach ends, as the expert chose it among a skill's candidates."""

    pose: np.ndarray
    opening: float
    path: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    """The later tool poses that the skill gave with it."""


@dataclass(frozen=True, eq=False)
class Scene:
    """The objects and the arms. `scene["cup"]` is an object, and `scene["cabinet.drawer"]` a moving part."""

    objects: Mapping[str, SceneObject]
    arms: Sequence[SceneArm]
    arm: SceneArm
    """The arm that does the skill."""
    rate: int
    """Frames a second."""
    bottleneck: Bottleneck
    """While a skill interacts, where its approach ended."""

    def __getitem__(self, name: str) -> SceneObject:
        if name not in self.objects:
            raise unknown_name("object", name, self.objects)
        return self.objects[name]

    @property
    def tool_pose(self) -> np.ndarray:
        """`cell_from_tool`: x points to the fingertips, and y lies along the fingers' stroke."""
        return self.arm.tool_pose

    @property
    def other_arm(self) -> SceneArm:
        """Of two arms, the one that does not do the skill."""
        return self.arms[1 - self.arm.index]

    def frames(self, seconds: float) -> range:
        """A range with one item for each frame of this time."""
        return range(max(round(seconds * self.rate), 1))

    def tool_from(self, body: SceneObject) -> np.ndarray:
        """An object's pose in the tool's frame."""
        return invert(self.tool_pose) @ body.pose

    def container_of(self, state: ObjectState) -> ObjectState | None:
        """The container that an object is in, below the rim."""
        containers = (body.state for body in self.objects.values() if body.model.interior is not None)
        return next((each for each in containers if each.top > state.top and each.is_under(state.position)), None)

    def load(self, held: SceneObject) -> list[SceneObject]:
        """A held object, and then what it has in it."""
        return [held] if held.model.interior is None else [held, *self.contents(held)]

    def contents(self, holder: SceneObject) -> Iterator[SceneObject]:
        """The loose objects that lie in a container or stand on an object, directly or in a pile."""
        state = holder.state
        nearby = [
            body
            for body in self.objects.values()
            if body is not holder and body.base is body and body.is_loose
            if math.dist(body.state.position[:2], state.position[:2]) <= holder.radius
        ]
        pile_top = state.top
        for body in sorted(nearby, key=lambda body: body.state.bottom):
            position = body.state.position
            if position[2] < state.region.height or body.state.bottom > pile_top + RESTING_GAP:
                continue
            if hull(state.points).contains(shapely.Point(position[:2])) and not any(
                arm.holds(body) for arm in self.arms
            ):
                pile_top = max(pile_top, body.state.top)
                yield body
