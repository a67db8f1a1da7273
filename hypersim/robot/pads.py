"""Measures the gap between a gripper's fingertips. Points are in axes whose x points to the tips and y across them."""

from dataclasses import dataclass

import numpy as np

from hypersim.errors import InputError
from hypersim.robot.config import GripperSettings
from hypersim.robot.gripper import Gripper
from hypersim.robot.kinematics import Chain

PAD_LENGTH = 0.012
"""A pad is the part of a finger that lies within this many metres of its tip."""
MOST_STAGGER = 0.018
"""Fingertips face each other while one is less than this far behind the other."""
OPENINGS = 21


@dataclass(frozen=True)
class PadGap:
    """The space between two pads."""

    width: float
    """It is negative where they overlap."""
    centre: np.ndarray
    """(3,): midway between the pads, level with the tip that reaches farther."""


def pad_of(points: np.ndarray) -> np.ndarray:
    """The indices of those of a closed finger's (N, 3) points that make up its pad."""
    return np.flatnonzero(points[:, 0] > points[:, 0].max() - PAD_LENGTH)


def gap_between(left: np.ndarray, right: np.ndarray) -> PadGap:
    """The gap between the (N, 3) points of the pad towards +y and those of the pad towards -y."""
    left_face = left[:, 1].min()
    right_face = right[:, 1].max()
    both = np.concatenate([left, right])
    height = (both[:, 2].min() + both[:, 2].max()) / 2
    return PadGap(float(left_face - right_face), np.array([both[:, 0].max(), (left_face + right_face) / 2, height]))


def measure_gripper(settings: GripperSettings, chain: Chain) -> Gripper:
    """The gripper at the end of a chain, with its gap and its grasp centre measured on its convex parts."""
    travel = np.array(list(settings.joints.values()), float)
    wrist = len(chain.speed) - 1
    openings = np.linspace(0, 1, OPENINGS)
    clouds = [chain.hand_points(travel[:, 0] + opening * (travel[:, 1] - travel[:, 0])) for opening in openings]
    fingers = clouds[0].keys() - {wrist}
    tips = {link: pad_of(clouds[0][link]) for link in fingers}
    on_the_left = frozenset(link for link in fingers if clouds[-1][link][tips[link], 1].mean() > 0)
    pads = (on_the_left or frozenset({wrist}), frozenset(fingers - on_the_left or {wrist}))
    if not fingers or not clouds[0].keys() >= pads[0] | pads[1]:
        raise InputError("the gripper has no shapes on one side. Is `tool` between the pads, with y across them?")
    sides = [[np.concatenate([cloud[link] for link in sorted(side)]) for cloud in clouds] for side in pads]
    left, right = (np.array(side)[:, pad_of(side[0])] for side in sides)
    gaps = list(map(gap_between, left, right))
    widths = np.maximum.accumulate([gap.width for gap in gaps])
    if widths[-1] <= widths[0]:
        raise InputError("the fingers do not open: `gripper.joints` gives each joint's closed position first")
    widths = np.interp(widths, widths[[0, -1]], (widths[0], settings.width))
    centres = np.array([gap.centre for gap in gaps]) - gaps[0].centre
    # A hinged jaw swings away, and its tip falls behind the other's.
    facing = np.abs(left[..., 0].max(axis=1) - right[..., 0].max(axis=1)) < MOST_STAGGER
    widest = float(widths[facing].max(initial=widths[0]))
    return Gripper(tuple(settings.joints), travel, widths, centres, pads, widest, settings.force)
