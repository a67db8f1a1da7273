"""Each frame's exposure and pose, fitted along with the Gaussians."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from hypersim.geometry.transforms import invert, rigid
from hypersim.splat.fit.step import StepResult
from hypersim.splat.fit.targets import Target, places_of

GAIN, OFFSET, TURN, SHIFT = (slice(start, start + 3) for start in range(0, 12, 3))

_GAIN_RATE, _OFFSET_RATE = 0.03, 0.003
_POSE_RATE = 0.15
"""Pixels a step."""
_TRUST = 0.02
"""The share of a pose's correction that each step takes back, since the pose that it started from is also evidence."""
_NEIGHBOURS = 5
"""The frames, itself included, whose mean correction a pose gives up."""
_BETAS = 0.6, 0.95


class Corrections:
    """`state` is (frames, 4, 12): the values, Adam's two moments, and the number of steps.

    The values are each colour's log gain and offset, then a turn and a shift of the scene in the camera's frame.
    """

    def __init__(self, targets: Sequence[Target], distance: float, refine_poses: bool) -> None:
        self._targets, self.state = targets, np.zeros((len(targets), 4, 12))
        self.state[:, 0, GAIN] = np.log([target.gain for target in targets])
        self._distance = distance
        focal = np.median([target.view.camera.fx for target in targets])
        turn = _POSE_RATE / focal if refine_poses else 0.0
        self._rates = np.repeat([_GAIN_RATE, _OFFSET_RATE, turn, turn * distance], 3)

    def exposure(self, frame: int) -> np.ndarray:
        """(2, 3) gains and offsets, which take a render to this frame's photograph."""
        values = self.state[frame, 0]
        return np.array([np.exp(values[GAIN]), values[OFFSET]])

    def world_from_camera(self, frame: int) -> np.ndarray:
        """The frame's corrected pose."""
        values = self.state[frame, 0]
        moved = rigid(cv2.Rodrigues(values[TURN])[0], values[SHIFT])
        return self._targets[frame].view.world_from_camera @ invert(moved)

    def learn(self, frame: int, result: StepResult, decay: float) -> None:
        """Adam's step, at `decay` times the full rates."""
        values, first, second, age = self.state[frame]
        gradient = np.concatenate([result.exposure[0] * np.exp(values[GAIN]), result.exposure[1], result.pose])
        age += 1
        first += (1 - _BETAS[0]) * (gradient - first)
        second += (1 - _BETAS[1]) * (gradient**2 - second)
        direction = first / (1 - _BETAS[0] ** age) / (np.sqrt(second / (1 - _BETAS[1] ** age)) + 1e-12)
        values -= decay * self._rates * direction
        values[TURN.start :] *= 1 - decay * _TRUST

    def centre(self, frames: np.ndarray) -> None:
        """Takes out what the corrections of these frames share.

        The scene keeps its mean brightness. A pose keeps only its difference from those of the frames most like it,
        so no part of the scene can drift away from where the first poses put it.
        """
        values = self.state[frames, 0]
        values[:, : TURN.start] -= values[:, : TURN.start].mean(axis=0)
        places = places_of([self._targets[frame].view for frame in frames], self._distance)
        _, neighbours = KDTree(places).query(places, range(1, min(_NEIGHBOURS, len(frames)) + 1))
        values[:, TURN.start :] -= values[neighbours, TURN.start :].mean(axis=1)
        self.state[frames, 0] = values
