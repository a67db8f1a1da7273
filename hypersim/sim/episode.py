"""One demonstration, simulated or recorded. This module does not import pybullet."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

import numpy as np


class Phase(IntEnum):
    """The part of a subtask that a frame belongs to."""

    APPROACH = 0
    INTERACT = 1
    RECOVER = 2
    """Approaching again, after a perturbation or a missed grasp."""


class ExpertFailure(StrEnum):
    """Why the expert did not finish."""

    NO_GRASP = "no_grasp"
    UNREACHABLE = "unreachable"
    NO_PATH = "no_path"
    GRASP_FAILED = "grasp_failed"
    DROPPED = "dropped"
    MISPLACED = "misplaced"
    TIMEOUT = "timeout"
    NOT_PERTURBED = "not_perturbed"
    """The adversary found no valid pose for the target."""


@dataclass(frozen=True, eq=False)
class Labels:
    """What only a simulator knows about each of T frames."""

    subtask: np.ndarray
    """(T,) int."""
    phase: np.ndarray
    """(T,) `Phase`."""
    perturbed: np.ndarray
    """(T,) bool: the adversary moved something just before this frame's observation."""
    target: np.ndarray
    """(T, 4) float32 x, y, z and yaw of the subtask's object, in the cell frame."""
    waypoint: np.ndarray
    """(T, 9) float32: the tool pose at which the subtask grasps or releases, like `Episode.tool`."""


@dataclass(frozen=True, eq=False)
class Episode:
    """T frames; each one's observation was taken before its action."""

    images: dict[str, np.ndarray]
    """(T, H, W, 3) uint8 RGB, by camera."""
    state: np.ndarray
    """(T, J + 1) float32, as in `Observation`."""
    tool: np.ndarray
    """(T, 9) float32, as in `Observation`."""
    action: np.ndarray
    """(T, J + 1) float32 joint targets, then the gripper's command."""
    tool_action: np.ndarray
    """(T, 10) float32: the same action as a tool pose, then the gripper's command."""
    instruction: str
    goal: int = 0
    labels: Labels | None = None

    def __len__(self) -> int:
        return len(self.state)


@dataclass(frozen=True, eq=False)
class Attempt:
    """The expert's one try at a layout: an episode or a failure."""

    layout: int
    seed: int
    perturbations: int
    episode: Episode | None = None
    failure: ExpertFailure | None = None
