"""What a camera's fit and a base's fit have in common: a confidence, and the standard errors of a pose."""

import math
from dataclasses import dataclass

import numpy as np

from hypersim.calibration.residuals import SHIFT, TURN


@dataclass(frozen=True, eq=False)
class FittedPose:
    """The evidence for a pose."""

    confidence: float
    """From 0 to 1: the share of the evidence that agrees with the pose."""
    covariance: np.ndarray
    """Its first six rows and columns are those of a small turn and shift of the pose."""

    @property
    def position_error(self) -> float:
        """The standard error of the position, in metres."""
        return math.sqrt(self.covariance.diagonal()[SHIFT].sum())

    @property
    def angle_error(self) -> float:
        """The standard error of the rotation, in radians."""
        return math.sqrt(self.covariance.diagonal()[TURN].sum())

    def evidence(self) -> dict[str, float]:
        """The entries of a pose file."""
        return {
            "confidence": round(self.confidence, 3),
            "position_error": round(self.position_error, 5),
            "angle_error_degrees": round(math.degrees(self.angle_error), 3),
        }

    def describe_errors(self) -> str:
        return f"{1000 * self.position_error:.1f} mm and {math.degrees(self.angle_error):.2f}°"

    def describe_evidence(self) -> str:
        return f"Confidence {self.confidence:.2f} of 1; standard errors {self.describe_errors()}."
