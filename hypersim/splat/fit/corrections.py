"""Each frame's exposure and pose, fitted along with the Gaussians."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert, rigid
from hypersim.splat.fit.step import StepResult
from hypersim.splat.fit.targets import Target, places_of

GAIN, OFFSET, TURN, SHIFT = (slice(start, start + 3) for start in range(0, 12, 3))

_GAIN_RATE, _OFFSET_RATE = 0.03, 0.003
_POSE_RATE = 0.15
"""Pixels a step."""
_TRUST = 0.02
"""The share of a pose's correction that each step takes back, since the scanner's pose is also evidence."""
_NEIGHBOURS = 5
"""The frames, itself included, whose mean correction a pose gives up."""
_BETAS = 0.6, 0.95


class Corrections:
    """`state` is (frames, 4, 12): the values, Adam's two moments, and the number of steps.

    The values are each colour's log gain and offset, then a turn and a shift of the scene in the camera's frame.
    """

    def __init__(self, targets: Sequence[Target], distance: float, refine_poses: bool) -> None:
        self._targets, self.state = targets, np.zeros((len(targets), 4, 12))
        self._distance = distance
        turn = refine_poses * _POSE_RATE / np.median([target.view.camera.fx for target in targets])
        self._rates = np.repeat([_GAIN_RATE, _OFFSET_RATE, turn, turn * distance], 3)

    def exposure(self, frame: int) -> np.ndarray:
        """(2, 3) gains and offsets, which take a render to this frame's photograph."""
        values = self.state[frame, 0]
        return np.array([np.exp(values[GAIN]), values[OFFSET]])

    def target(self, frame: int) -> Target:
        """The frame at its corrected pose."""
        target, values = self._targets[frame], self.state[frame, 0]
        moved = rigid(
            Rotation.from_rotvec(values[TURN]).as_matrix(),
            values[SHIFT],
        )
        return replace(target, view=View(target.view.camera, target.view.world_from_camera @ invert(moved)))

    def learn(self, frame: int, outcome: StepResult, pace: float) -> None:
        """Adam's step, at `pace` times the full rates."""
        values, first, second, age = self.state[frame]
        gradient = np.concatenate([outcome.exposure[0] * np.exp(values[GAIN]), outcome.exposure[1], outcome.pose])
        age += 1
        first += (1 - _BETAS[0]) * (gradient - first)
        second += (1 - _BETAS[1]) * (gradient**2 - second)
        direction = first / (1 - _BETAS[0] ** age) / (np.sqrt(second / (1 - _BETAS[1] ** age)) + 1e-12)
        values -= pace * self._rates * direction
        values[TURN.start :] *= 1 - pace * _TRUST

    def centre(self, frames: np.ndarray) -> None:
        """Takes out what the corrections of these frames share.

        The scene keeps its mean brightness. A pose keeps only its difference from those of the frames most like it,
        so no part of the scene can drift away from where the scanner's poses put it.
        """
        values = self.state[frames, 0]
        values[:, : TURN.start] -= values[:, : TURN.start].mean(axis=0)
        places = places_of([self._targets[frame].view for frame in frames], self._distance)
        _, neighbours = KDTree(places).query(places, range(1, min(_NEIGHBOURS, len(frames)) + 1))
        values[:, TURN.start :] -= values[neighbours, TURN.start :].mean(axis=1)
        self.state[frames, 0] = values
