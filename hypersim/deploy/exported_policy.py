"""An exported checkpoint as a function from what a robot's sensors read to its joint targets."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hypersim.errors import InputError
from hypersim.evaluation.actions import joint_target
from hypersim.policy.checkpoint import load_policy
from hypersim.robot.arm_chains import read_robot


class ExportedPolicy:
    """The policy in a folder that `hypersim export` wrote. It needs neither the project nor the robot's description.

    It keeps targets within the joints' ranges, and has none of the other protections of `hypersim robot`.

    Attributes:
        declaration: The joints, cameras and rate that it was trained for.
        home: The state that its trials start from.
    """

    def __init__(self, folder: Path | str, device: str = "cpu") -> None:
        self._policy = load_policy(folder, device)
        self.declaration = self._policy.declaration
        self._robot, record = read_robot(Path(folder), self.declaration)
        self.home = np.array(record.home)

    def reset(self) -> None:
        """Forgets the last trial."""
        self._policy.reset()

    def act(
        self, images: Mapping[str, np.ndarray], state: ArrayLike, instruction: str = "", goal: int = 0
    ) -> np.ndarray:
        """The targets for the next frame: for each arm its joints, and then its gripper's opening from 0 to 1.

        Args:
            images: (H, W, 3) uint8 RGB by camera, at the declared sizes.
            state: The measured joints and openings, in the same order as the targets.
            instruction: What to do, for a policy that knows several instructions.
            goal: Which of the task's goals is asked for, where the instruction does not say.
        """
        state = np.asarray(state, float)
        groups = self.declaration.groups
        if state.shape != (groups.state_size,) or not np.isfinite(state).all():
            raise InputError(f"the state must be {groups.state_size} finite numbers: {', '.join(groups.names)}")
        action = self._policy.act(self._robot.observation(dict(images), state, goal, instruction))
        return joint_target(self._robot, action, self.declaration.action, state)
