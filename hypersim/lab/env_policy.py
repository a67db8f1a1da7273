"""A policy as a function from a Gymnasium observation to a Gymnasium action."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hypersim.evaluation.actions import joint_target
from hypersim.policy.interface import Policy
from hypersim.robot.declaration import EmbodimentSpec, Observation
from hypersim.robot.model import RobotModel
from hypersim.sim.environment import env_action


class EnvPolicy:
    """Call it with an observation of `Lab.env` to get that environment's action.

    It is also a `Policy`: `act` takes an `Observation`, and returns the policy's own absolute action.
    """

    def __init__(self, policy: Policy, robot: RobotModel) -> None:
        robot.declaration().require(policy.declaration, "the policy")
        self._policy = policy
        self._robot = robot

    def __call__(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The action for `env.step`. The policy forgets the last episode when it is given a first frame.

        A policy that commands tool poses is converted to joint targets by inverse kinematics.
        """
        if observation["frame"] == 0:
            self.reset()
        state = observation["state"]
        goal = int(observation["goal"])
        seen = Observation(observation["images"], state, observation["tool"], goal, observation["instruction"])
        targets = joint_target(self._robot, self.act(seen), self.declaration.action, state)
        return np.clip(env_action(self._robot, targets), -1, 1)

    @property
    def declaration(self) -> EmbodimentSpec:
        """The robot, cameras and type of action that the policy was trained for."""
        return self._policy.declaration

    @property
    def wants_images(self) -> bool:
        """Whether the next `act` will look at the images."""
        return self._policy.wants_images

    def reset(self) -> None:
        """Forgets the last episode."""
        self._policy.reset()

    def act(self, observation: Observation) -> np.ndarray:
        """The next absolute joint or tool action, as `declaration.action` says, in metres and radians."""
        return self._policy.act(observation)

    def close(self) -> None:
        """Ends the connection of a policy that runs behind a server."""
        if hasattr(self._policy, "close"):
            self._policy.close()
