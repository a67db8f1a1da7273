"""A skill and a success test of your own. The approach, the adversary, retries and labels come with `Skill`."""

import math
from collections.abc import Iterator

import numpy as np

from hypersim import Action, Candidates, Scene, SceneObject, Skill
from hypersim.skills.motions import move_to, shifted

AWAY = np.array([1.0, 0.0, 0.0])
"""From the robot, in the cell frame."""
CLOSED = 0.0


def has_fallen(scene: Scene, body: SceneObject, degrees: float = 60) -> bool:
    """A success test is a function of the scene and of the objects that the study names."""
    return body.pose[2, 2] < math.cos(math.radians(degrees))


class Topple(Skill):
    """Knocks a tall object over, by pushing near its top with closed fingers."""

    def bottleneck_poses(self, scene: Scene) -> Iterator[Candidates]:
        """The tool points down as at home, between the robot and the object, just below the object's top."""
        state = self.target.state
        pose = scene.arm.home_pose.copy()
        pose[:3, 3] = state.position - 0.04 * AWAY
        pose[2, 3] = state.top - 0.02
        yield Candidates(pose[None], openings=CLOSED)

    def interact(self, scene: Scene) -> Iterator[Action]:
        end = shifted(scene.bottleneck.pose, self.settings.options["stroke"] * AWAY)
        yield from move_to(scene, end, CLOSED)

    def is_done(self, scene: Scene) -> bool:
        return has_fallen(scene, self.target) and self.target.is_at_rest()
