"""Which of an arm's links may be near which obstacles, judged by boxes. Only those need an exact distance."""

import functools

import numpy as np

from hypersim.physics.solid import Solid
from hypersim.simd.lanes import inline, kernel

PADDING = 0.002
"""Metres by which a box is grown. pybullet pads each convex hull by a millimetre."""


@functools.lru_cache(maxsize=256)
def boxes_of(parts: tuple) -> np.ndarray:
    """(P, 6): the centre and the half sides of the box around each of a `Solid`'s parts, in its frame."""
    low = np.reshape([part.points.min(axis=0) for part in parts], (-1, 3))
    high = np.reshape([part.points.max(axis=0) for part in parts], (-1, 3))
    return np.hstack([(low + high) / 2, (high - low) / 2 + PADDING])


class BoxSet:
    """The boxes of several solids' parts."""

    def __init__(self, solids: list[Solid]) -> None:
        each = [boxes_of(solid.parts) for solid in solids]
        self.boxes = np.concatenate([np.zeros((0, 6)), *each])
        self.owners = np.repeat(np.arange(len(each)), [len(boxes) for boxes in each])

    def near_pairs(self, poses: np.ndarray, other: "BoxSet", other_poses: np.ndarray, within: float) -> list[list[int]]:
        """The indices of a solid of this set and one of the other that may be `within` metres at these poses."""
        is_near = np.zeros((len(poses), len(other_poses)), bool)
        placed = np.empty((len(self.boxes) + len(other.boxes), 6))
        _mark_near(
            (self.boxes, self.owners, poses), (other.boxes, other.owners, other_poses), float(within), placed, is_near
        )
        return np.argwhere(is_near).tolist()


@kernel
def _mark_near(first: tuple, second: tuple, within: float, placed: np.ndarray, is_near: np.ndarray) -> None:
    count = len(first[0])
    _place(first, placed, 0)
    _place(second, placed, count)
    for i in range(count):
        for j in range(count, len(placed)):
            overlaps = True
            for axis in range(3):
                reach = placed[i, 3 + axis] + placed[j, 3 + axis] + within
                overlaps &= abs(placed[i, axis] - placed[j, axis]) <= reach
            is_near[first[1][i], second[1][j - count]] |= overlaps


@inline
def _place(box_set: tuple, placed: np.ndarray, start: int) -> None:
    """Writes the world's axis-aligned box around each box at its owner's pose."""
    boxes, owners, poses = box_set
    for index in range(len(boxes)):
        pose = poses[owners[index]]
        for axis in range(3):
            centre, half = pose[axis, 3], 0.0
            for own_axis in range(3):
                centre += pose[axis, own_axis] * boxes[index, own_axis]
                half += abs(pose[axis, own_axis]) * boxes[index, 3 + own_axis]
            placed[start + index, axis], placed[start + index, 3 + axis] = centre, half
