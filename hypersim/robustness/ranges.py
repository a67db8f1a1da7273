"""Which shifts lie inside the ranges that a policy was trained on."""

import math

from hypersim.policy.config import AugmentationSettings
from hypersim.robustness import shifts
from hypersim.sim.appearance import COLOR_CASTS, LIGHT_SWING
from hypersim.sim.camera_defects import defects_at
from hypersim.sim.config import RandomisationSettings, TaskSettings
from hypersim.sim.roles import targets_of

NORMAL_REACH = 2.8
"""95% of the draws of a three-dimensional normal lie within this many of its standard deviations."""


def inside_training(
    task: TaskSettings, randomisation: RandomisationSettings, augmentation: AugmentationSettings | None
) -> list[str]:
    """The shifts of which every part could be drawn in training.

    `fixtures`, `clutter` and `room` use textures, shapes and rooms that no dataset has, and no dataset has an error
    in a joint's zero, so those and `servo` are never inside.
    """
    inside = {
        "light": _covers_light(randomisation.lighting, augmentation),
        "sensor": _covers_sensor(randomisation.sensor),
        "geometry": randomisation.table_height >= shifts.TABLE_RISE
        and randomisation.table_offset >= shifts.FIXTURE_OFFSET
        and _covers_size(task),
        "cameras": NORMAL_REACH * randomisation.camera_angle >= shifts.CAMERA_ANGLE
        and NORMAL_REACH * randomisation.camera_position >= shifts.CAMERA_OFFSET,
        "latency": abs(shifts.LATENCY - randomisation.delay) <= randomisation.delay_spread + 1e-9,
    }
    return [name for name in shifts.SHIFTS if inside.get(name)]


def _covers_sensor(amount: float) -> bool:
    worst = defects_at(amount, amount, amount, amount)
    return (
        worst.saturation <= shifts.SENSOR_SATURATION
        and worst.blur >= shifts.SENSOR_BLUR
        and worst.noise >= shifts.SENSOR_NOISE
        and worst.jpeg_quality <= shifts.SENSOR_JPEG_QUALITY
    )


def _covers_size(task: TaskSettings) -> bool:
    """The shift enlarges a target on top of its `scale` constraint, so that must reach beyond its own middle."""
    ranges = {entry.scale.object: entry.scale.range for entry in task.layout if entry.scale}
    spans = [ranges.get(name, (1, 1)) for name in targets_of(task)]
    return all(high >= shifts.TARGET_SCALE * (low + high) / 2 - 1e-9 for low, high in spans)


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
