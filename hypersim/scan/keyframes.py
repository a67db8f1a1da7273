"""Thins frames that were recorded at a video's rate to those that show something new."""

import numpy as np

from hypersim.scan.raw import RawFrame

KEYFRAME_STEP = 0.08
KEYFRAME_TURN = 0.09
"""A frame is kept once the camera has moved this many metres, or turned this many radians, since the last kept one."""
ENOUGH_FRAMES = 120
_HALVINGS = 8


def keyframes(frames: list[RawFrame], at_least: int = ENOUGH_FRAMES) -> list[RawFrame]:
    """The keyframes of frames in order of time, whose stored poses are camera to world in metres.

    A scan of a small scene would have few, so the thresholds are halved until `at_least` frames are kept.
    """
    if len(frames) <= at_least:
        return frames
    for halvings in range(_HALVINGS):
        kept = frames[:1]
        for frame in frames[1:]:
            if has_moved(kept[-1].pose, frame.pose, 0.5**halvings):
                kept.append(frame)
        if len(kept) >= at_least:
            break
    return kept


def has_moved(first: np.ndarray, second: np.ndarray, share: float = 1.0) -> bool:
    """Whether two 4 × 4 camera poses differ by more than `share` of a keyframe's step or turn."""
    cosine = ((first[:3, :3] * second[:3, :3]).sum() - 1) / 2
    distance = np.linalg.norm(first[:3, 3] - second[:3, 3])
    return bool(cosine < np.cos(share * KEYFRAME_TURN) or distance > share * KEYFRAME_STEP)
