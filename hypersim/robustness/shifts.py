"""The shifts and their sizes. They are fixed, so that results can be compared between studies."""

import math

LIGHT_BRIGHTNESS = 0.6
LIGHT_CAST = 0.2
"""Red rises by this share and blue falls by it, or the other way round."""
LIGHT_TILT = math.radians(45)
SENSOR_SATURATION = 0.5
SENSOR_BLUR = 0.02
SENSOR_NOISE = 5.0
SENSOR_JPEG_QUALITY = 75
CLUTTER_FACTOR = 2
CLUTTER_HUE_DEGREES, CLUTTER_GREY_STEP = 25, 0.2
"""How far every third piece of clutter lies from the target's hue or, if the target is grey, from its brightness."""
CAMERA_ANGLE = math.radians(3)
CAMERA_OFFSET = 0.015
LATENCY = 0.3
"""Half of it is the age of the images and half the delay of commands, as on the stand-in."""
SERVO_LAG = 0.13
JOINT_ZERO_ERROR = math.radians(1)
TABLE_RISE = 0.015
FIXTURE_OFFSET = 0.02
TARGET_SCALE = 1.15

SHIFTS = {
    "light": "0.6 of the brightness, red and blue 20% off, from a new direction",
    "sensor": "Half the saturation, motion blur, noise and JPEG",
    "fixtures": "Fixtures and table in colours and textures from no training set",
    "clutter": "Twice as much, in unseen shapes, some in colours near the target's",
    "cameras": "3° and 15 mm off",
    "latency": "300 ms",
    "servo": "130 ms of lag, and 1° of error in each joint's zero",
    "geometry": "The table 15 mm higher, the fixtures 2 cm off, the target 15% larger",
    "room": "Another room",
}
CONTROL, ALL = "none", "all"
CONDITIONS = {CONTROL: "The control: the cell exactly as the study describes it", **SHIFTS, ALL: "All nine at once"}
"""What the suite runs, in order, with a description of each."""


def shifts_of(condition: str) -> frozenset[str]:
    """The shifts that are on in one of the `CONDITIONS`."""
    return frozenset(SHIFTS if condition == ALL else SHIFTS.keys() & {condition})
