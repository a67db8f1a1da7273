"""A policy that thinks on a background thread, while the stop keys are heard and the arm brakes if it is late."""

import time
from concurrent.futures import Future

import numpy as np

from hypersim.deploy.background import POLL_SECONDS, BackgroundThread, is_done_within
from hypersim.deploy.safety import Attendant, SafeArm
from hypersim.policy.interface import Policy
from hypersim.robot.declaration import Observation

LATE = 0.5
"""An action is late when it has taken this share of the time between two commands."""


class AttendedPolicy:
    """Wraps a `Policy` for a session on a robot."""

    def __init__(self, policy: Policy, arm: SafeArm, attendant: Attendant, thread: BackgroundThread) -> None:
        self.declaration = policy.declaration
        self._policy = policy
        self._arm = arm
        self._attendant = attendant
        self._thread = thread

    @property
    def wants_images(self) -> bool:
        return self._policy.wants_images

    def reset(self) -> None:
        """Waits for any action that was given up at a stop, and then resets the policy."""
        self._thread.submit(self._policy.reset).result()

    def act(self, observation: Observation) -> np.ndarray:
        action: Future[np.ndarray] = self._thread.submit(lambda: self._policy.act(observation))
        late = time.monotonic() + LATE / self.declaration.rate
        with self._arm.stopping_on_error():
            while not is_done_within(action, POLL_SECONDS):
                self._attendant.check()
                if self._arm.limiter.is_moving and time.monotonic() > late:
                    self._arm.coast()
            return action.result()
