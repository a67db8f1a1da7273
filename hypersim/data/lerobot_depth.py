"""LeRobot's depth videos, which hold 12-bit codes of a range that the feature's `info` states."""

from collections.abc import Mapping
from typing import Any

import numpy as np

PIXEL_FORMAT = "gray12le"
KEY_SUFFIX = "_depth"
"""LeRobot's drivers name a camera's depth like its colour, with this after it."""
_LARGEST_CODE = 4095
_DEFAULTS = {"depth_min": 0.01, "depth_max": 10.0, "shift": 3.5, "use_log": True}


def is_depth_map(info: Mapping[str, Any]) -> bool:
    return bool(info.get("is_depth_map") or info.get("video.is_depth_map"))


def to_metres(codes: np.ndarray, info: Mapping[str, Any]) -> np.ndarray:
    """(H, W) float32. The least and the largest code stand for all that is out of range, so they become zero."""
    stated = {name: info.get(f"video.{name}") for name in _DEFAULTS}
    near, far, shift, is_logarithmic = (_DEFAULTS[name] if value is None else value for name, value in stated.items())
    if is_logarithmic:
        table = np.geomspace(near + shift, far + shift, _LARGEST_CODE + 1) - shift
    else:
        table = np.linspace(near, far, _LARGEST_CODE + 1)
    table[[0, -1]] = 0
    return table.astype(np.float32)[codes]
