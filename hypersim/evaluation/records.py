"""The record of one trial."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hypersim.scene.layout import Layout


class Source(StrEnum):
    """Where a trial ran. Trials from two sources are never pooled."""

    SIMULATION = "simulation"
    STAND_IN = "stand-in"
    PHYSICAL = "physical"


class TrialFailure(StrEnum):
    """The stage that a failed trial did not get past."""

    APPROACH = "approach"
    GRASP = "grasp"
    CARRY = "carry"
    PLACE = "place"
    SAFETY_STOP = "safety_stop"


@dataclass(frozen=True)
class Score:
    """How a trial went."""

    tar: bool
    """In the first attempt, the tool entered the hemisphere around the target; after the move, if there was one."""
    sr1: bool
    sr3: bool | None
    """None for a perturbed trial that a lab ended after its first attempt, as the paper does."""
    failure: TrialFailure | None = None


@dataclass(frozen=True)
class Trial:
    """One policy on one layout."""

    weights: str
    """The checksum of the weights that ran."""
    source: Source
    number: int
    """Counts the evaluation layouts from 1."""
    perturbed: bool
    score: Score
    setup: str | None = None
    """`setup_of` the layout, if it is known."""
    frames: int | None = None
    note: str = ""

    @property
    def name(self) -> str:
        return trial_name(self.number, self.perturbed)


def condition_name(perturbed: bool) -> str:
    return "perturbed" if perturbed else "static"


def trial_name(number: int, perturbed: bool) -> str:
    """Names a trial's files."""
    return f"{condition_name(perturbed)}-{number:02d}"


def setup_of(layout: "Layout") -> str:
    """A digest of where everything starts, to a tenth of a millimetre. Its letter keeps it text in a spreadsheet."""
    digest = hashlib.sha256(str(layout.seed).encode())
    for placement in layout.placements:
        digest.update(f"{placement.name} {placement.model} {placement.scale:.4f}".encode())
        digest.update(np.rint(placement.cell_from_object * 1e4).astype("<i8").tobytes())
        digest.update(np.rint(np.array(placement.joints) * 1e4).astype("<i8").tobytes())
    return "s" + digest.hexdigest()[:10]


def in_order(trials: Iterable[Trial]) -> list[Trial]:
    """The static trials by number, then the perturbed ones."""
    return sorted(trials, key=lambda trial: (trial.perturbed, trial.number))


def short_weights(checksum: str) -> str:
    """How people are shown a checksum of weights. Its letter keeps it text in a spreadsheet."""
    return "w" + checksum[:12]
