"""Insert: lower a ring over a peg, or a peg into a hole."""

import math
from collections.abc import Iterator

import numpy as np

from hypersim.geometry.transforms import yaw_of
from hypersim.skills import predicates
from hypersim.skills.motions import release, shifted
from hypersim.skills.place import Place
from hypersim.skills.scene import Scene
from hypersim.skills.skill import CLOSED, Action, Candidates

ABOVE_THE_TIP = 0.01
DEPTH = 0.025
"""How far the object is guided before it is let go."""
SPEED = 0.08
ALIGNED = 0.002
"""The object is lowered only while its axis is this near the target's."""
SECONDS = 2.5
TURNS = np.radians((0, -90, 90, 180))


class Insert(Place):
    """The target is a hole if it is a container, and otherwise a peg. Their axes are lined up, for square ones."""

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        squaring = math.remainder(yaw_of(self.target.pose) - yaw_of(self.held.pose), math.pi / 2)
        yield self.set_down(scene, self.middle(), self.target.state.top + ABOVE_THE_TIP, squaring + TURNS)

    def interact(self, scene: Scene) -> Iterator[Action]:
        target = self.target.state
        floor = target.region.height if self._is_hole else target.bottom
        seated = max(target.top - DEPTH, floor + ABOVE_THE_TIP)
        for _ in scene.frames(SECONDS):
            state = self.held.state
            if state.bottom < seated:
                break
            error = self.middle() - state.position[:2]
            descent = SPEED / scene.rate if math.hypot(*error) < ALIGNED or state.bottom < target.top - ALIGNED else 0.0
            pose = scene.bottleneck.pose.copy()
            pose[:3, 3] = scene.tool_pose[:3, 3]
            yield Action(shifted(pose, np.append(error, -descent)), CLOSED)
        yield from release(scene, self.held, scene.tool_pose, scene.bottleneck.opening, lambda: self.is_done(scene))

    def is_placed(self, scene: Scene) -> bool:
        if self._is_hole:
            return predicates.is_inside(scene, self.held, self.target)
        return predicates.is_around(scene, self.held, self.target)

    @property
    def _is_hole(self) -> bool:
        return self.target.model.interior is not None
