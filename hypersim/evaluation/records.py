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
class TargetStart:
    """The first subtask's object, and where it started in the cell frame."""

    name: str
    x: float
    y: float
    yaw: float

    def __str__(self) -> str:
        return f"{self.name} at x {100 * self.x:.1f} cm, y {100 * self.y:.1f} cm, yaw {np.degrees(self.yaw):.0f}°"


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
    shift: str | None = None
    """In the shift suite, the condition that it ran under."""
    target: TargetStart | None = None
    """It is known for the trials that a simulator set up."""

    @property
    def name(self) -> str:
        name = trial_name(self.number, self.perturbed)
        return f"{self.shift}-{name}" if self.shift else name

    @property
    def failed(self) -> bool:
        return not (self.score.sr1 or self.score.sr3)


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
    """The static trials by number, then the perturbed ones; for the shift suite, one shift after another."""
    return sorted(trials, key=lambda trial: (trial.shift or "", trial.perturbed, trial.number))


def short_weights(checksum: str) -> str:
    """How people are shown a checksum of weights. Its letter keeps it text in a spreadsheet."""
    return "w" + checksum[:12]
