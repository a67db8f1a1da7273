"""Which shifts lie inside the ranges that a policy was trained on."""

import math

from hypersim.policy.config import AugmentationSettings
from hypersim.robustness import shifts
from hypersim.sim.appearance import COLOR_CASTS, LIGHT_SWING
from hypersim.sim.config import RandomisationSettings

NORMAL_REACH = 2.8
"""95% of the draws of a three-dimensional normal lie within this many of its standard deviations."""


def inside_training(randomisation: RandomisationSettings, augmentation: AugmentationSettings | None) -> list[str]:
    """The shifts of which every part could be drawn in training.

    `fixtures`, `clutter` and `room` use textures, shapes and rooms that no dataset has, and no dataset has an error
    in a joint's zero, so those and `servo` are never inside.
    """
    inside = {
        "light": _covers_light(randomisation.lighting, augmentation),
        "cameras": NORMAL_REACH * randomisation.camera_angle >= shifts.CAMERA_ANGLE
        and NORMAL_REACH * randomisation.camera_position >= shifts.CAMERA_OFFSET,
        "latency": abs(shifts.LATENCY - randomisation.delay) <= randomisation.delay_spread + 1e-9,
    }
    return [name for name in shifts.SHIFTS if inside.get(name)]


def _covers_light(amount: float, augmentation: AugmentationSettings | None) -> bool:
    exposure, tint = (augmentation.brightness, augmentation.tint) if augmentation else (0, 0)
    warmth, _, brightness = COLOR_CASTS[:, 0]
    dimmest = (1 - amount) * (1 - brightness * amount) * (1 - exposure)
    least_blue = (1 - warmth * amount) * (1 - tint)
    return bool(
        dimmest <= shifts.LIGHT_BRIGHTNESS
        and least_blue <= 1 - shifts.LIGHT_CAST
        and math.atan(LIGHT_SWING * amount) >= shifts.LIGHT_TILT
    )
