"""The robot's shadow. Indoor lamps are wide, so what hangs well above the table casts a blurred shadow on it.

The robot is projected along the main light onto the work surface's plane, and that outline is blurred. The shadow
falls on everything near or below that plane, and fades out above it.
"""

import numpy as np

from hypersim.render.blurred_map import OFFSETS, read_blurred
from hypersim.render.config import RenderSettings
from hypersim.render.scene import Lighting
from hypersim.render.shadows import HIGHEST
from hypersim.simd.lanes import Lanes, clamp, inline

TEXEL = 0.009
"""Metres a side. The map is centred on the world's z axis."""
BLUR = np.exp(-0.5 * (OFFSETS / 2.8) ** 2)
BLUR /= BLUR.sum()
FULL_FROM = 0.01
"""What is this many metres above the work surface casts a full shadow, and what is below the surface casts none."""
FADE_FROM, FADE_TO = 0.12, 0.3
"""The shadow fades out on what is between these heights above the work surface."""
LOWEST_LIGHT = 0.2
"""If the main light's z is less, the robot casts a sharp shadow like everything else."""


def has_soft_shadows(lighting: Lighting, settings: RenderSettings) -> bool:
    """Whether a scene has a work surface with the light above it."""
    return settings.shadows and lighting.surface_height is not None and lighting.unit_direction[2] > LOWEST_LIGHT


def shear(lighting: Lighting) -> np.ndarray:
    """How far a point's shadow moves along x and y as the point rises by one metre."""
    towards = lighting.unit_direction
    return -towards[:2] / max(towards[2], LOWEST_LIGHT)


def soft_map_from_world(lighting: Lighting, side: int) -> np.ndarray:
    """The 4 × 4 matrix that takes a point to (texel across, texel down, 1, height)."""
    height = np.array([0, 0, 1, -(lighting.surface_height or 0)])
    one = np.array([0, 0, 0, 1])
    x, y = np.eye(4)[:2] + np.outer(shear(lighting), height)
    return np.array([one * side / 2 + x / TEXEL, one * side / 2 - y / TEXEL, one, height * HIGHEST / FULL_FROM])


@inline
def unshadowed_share(blurred: np.ndarray, x: Lanes, y: Lanes, height: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the main light that passes the robot, and the column and row of the texel read for each point.

    `x` and `y` are where the points' own shadows would fall on the work surface, and `height` is above it.
    """
    covered, column, row = read_blurred(blurred, x * (1 / TEXEL), y * (-1 / TEXEL))
    return 1 - covered * clamp((FADE_TO - height) * (1 / (FADE_TO - FADE_FROM)), 0, 1), column, row
