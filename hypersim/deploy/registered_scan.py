"""A scan in which the physical robot's place is known."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class RegisteredScan:
    """Both parts are in the cell frame."""

    triangles: np.ndarray
    """(N, 3, 3): the whole scan."""
    robot_points: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """(N, 3): where the scan is known to show the robot itself."""
