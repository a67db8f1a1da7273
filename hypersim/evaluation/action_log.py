"""The actions of unattended trials, from which any of them can be played again without its policy."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from hypersim.robot.declaration import Observation
from hypersim.sim.rollout import Hook

ACTIONS_FILE = "actions.safetensors"


class ActionLog(Hook):
    """Keeps a policy's actions, apart from a malformed one, which ends its trial."""

    def __init__(self, action_size: int) -> None:
        self._size = action_size
        self._actions: list[np.ndarray] = []

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        if np.shape(action) == (self._size,):
            self._actions.append(np.array(action, float))

    @property
    def actions(self) -> np.ndarray:
        """(frames, action size) float64."""
        return np.reshape(self._actions, (-1, self._size))


def write_actions(folder: Path, actions: Mapping[str, np.ndarray]) -> None:
    """Writes each trial's actions into an artifact, under the trial's name."""
    (folder / ACTIONS_FILE).write_bytes(safetensors.numpy.save(dict(actions)))


def read_actions(folder: Path, trial_name: str) -> np.ndarray:
    """One trial's actions."""
    return safetensors.numpy.load_file(folder / ACTIONS_FILE)[trial_name]
