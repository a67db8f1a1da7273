"""The light in the example room: its ceiling lamps when it was scanned, and one work lamp when the robot runs."""

import numpy as np

from hypersim.robustness.scenery import tilted
from hypersim.standin.room import AMBIENT, FREE, LAMP_COLORS, LAMPS
from hypersim.standin.shading import LAMP_AREA, SIDEWAYS, Lights

ROOM_LIGHTS = Lights(LAMPS, LAMP_COLORS, AMBIENT)
WORK_LAMP_DISTANCE = 1.8
"""Metres from the work surface, unless the room is too small for that."""


def work_lamp(surface: np.ndarray, rng: np.random.Generator) -> Lights:
    """One lamp that lights a point of a level surface as much as the ceiling lamps did, from a new direction."""
    shares = _reaching(LAMPS - surface)[:, None] * LAMP_COLORS
    towards = (LAMPS - surface) / np.linalg.norm(LAMPS - surface, axis=1, keepdims=True)
    usual = shares.sum(axis=1) @ towards
    direction = tilted(usual / np.linalg.norm(usual), rng)
    position = np.clip(surface + WORK_LAMP_DISTANCE * direction, FREE.low, FREE.high)[None]
    color = shares.sum(axis=0) / _reaching(position - surface)[:, None]
    return Lights(position.astype(np.float32), color.astype(np.float32), AMBIENT)


def _reaching(offsets: np.ndarray) -> np.ndarray:
    """The share of each lamp's colour that reaches a level surface, from (N, 3) offsets, as `shading` lights it."""
    squared = (offsets**2).sum(axis=1)
    cosine = offsets[:, 2] / np.sqrt(squared)
    return cosine * (SIDEWAYS + (1 - SIDEWAYS) * cosine) / (squared + LAMP_AREA)
