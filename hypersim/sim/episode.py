"""One demonstration, simulated or recorded. This module does not import pybullet."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hypersim.skills.failures import ExpertFailure


class Phase(IntEnum):
    """The part of a subtask that a frame belongs to."""

    APPROACH = 0
    INTERACT = 1
    RECOVER = 2
    """Approaching again, after a perturbation or a missed grasp."""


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
    """(T, 9 × arms) float32: the pose at which each tool's approach ends, like `Episode.tool`."""
    target_ellipse: np.ndarray | None = None
    """(T, 5 × cameras) float32: the centre x, y and the covariance xx, xy, yy of the subtask's object in each image, in
    shares of the image's size. It is absent without images, and from datasets of releases before 0.4.0."""


@dataclass(frozen=True, eq=False)
class Episode:
    """T frames; each one's observation was taken before its action."""

    images: dict[str, np.ndarray]
    """(T, H, W, 3) uint8 RGB, by camera."""
    state: np.ndarray
    """(T, state size) float32, as in `Observation`."""
    tool: np.ndarray
    """(T, 9 × arms) float32, as in `Observation`."""
    action: np.ndarray
    """(T, state size) float32: for each arm, its joint targets and then its gripper's command."""
    tool_action: np.ndarray
    """(T, 10 × arms) float32: the same action, with a tool pose in the place of each arm's joints."""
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
    detail: str = ""
    """For a failure, the subtask, and the object, pose or joint at fault."""
