"""A pose of the robot's base in a scan, with the evidence for it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.calibration.fitted_pose import FittedPose
from hypersim.calibration.residuals import SHIFT, TURN
from hypersim.geometry.transforms import rigid

MOST_POSITION_ERROR, MOST_ANGLE_ERROR = 0.01, math.radians(1)


@dataclass(frozen=True, eq=False)
class BaseFit(FittedPose):
    """The best pose that was found, which may not be good enough: see `weakness`."""

    scan_from_base: np.ndarray
    disagreement: str | None = None
    """What speaks against the pose, and what to check."""
    remedy: str = ""
    """What would make the pose more certain."""

    @property
    def weakness(self) -> str | None:
        """Why the pose must not be used, or None if the evidence supports it."""
        if self.disagreement:
            return self.disagreement
        if not (self.position_error <= MOST_POSITION_ERROR and self.angle_error <= MOST_ANGLE_ERROR):
            return f"the scan leaves the pose uncertain by {self.describe_errors()}. {self.remedy}"
        return None


def stepped(pose: np.ndarray, step: np.ndarray) -> np.ndarray:
    """A (4, 4) pose after a small turn and shift, (6,), in its own frame."""
    return pose @ rigid(Rotation.from_rotvec(step[TURN]).as_matrix(), step[SHIFT])
