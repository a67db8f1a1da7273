"""A layout's seed feeds one random stream for each purpose, so that using one never shifts another."""

from enum import IntEnum

import numpy as np

from hypersim.scene.layout import Layout


class Stream(IntEnum):
    """What the numbers are for."""

    GOAL = 101
    DYNAMICS = 102
    LOOKS = 103
    STRIKES = 104
    MOVES = 105
    DISTURBANCE = 106
    EXPERT = 107
    ACTUATION = 108
    GEOMETRY = 109
    SHIFTED_LOOKS = 110
    JOINT_ZEROS = 111
    CORRECTIONS = 120

    def of(self, layout: Layout) -> np.random.Generator:
        return np.random.default_rng([layout.seed, self.value])
