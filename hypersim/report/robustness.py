"""The report's charts of the shift suite."""

from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.evaluation.metrics import Rate
from hypersim.evaluation.sheets import csv_text
from hypersim.report.cells import EvalResult
from hypersim.report.tables import percent
from hypersim.robustness.shifts import CONDITIONS, CONTROL, SHIFTS


@dataclass(frozen=True)
class ShiftBar:
    """SR3 under one of the suite's conditions, over all of a policy's seeds."""

    shift: str
    description: str
    rate: Rate
    inside_training: bool


@dataclass(frozen=True)
class ShiftChart:
    """One policy's suite. The control's bar is the first, and that of all shifts together is the last."""

    suite: EvalResult
    bars: list[ShiftBar]
    knows_training: bool

    @classmethod
    def of(cls, suite: EvalResult) -> "ShiftChart":
        assert suite.lineage.artifact is not None
        inside = suite.lineage.artifact.manifest.metrics["inside_training"]
        bars = [
            ShiftBar(shift, description, rate, shift in str(inside).split(","))
            for shift, description in CONDITIONS.items()
            if (rate := suite.under(shift).rate("sr3"))
        ]
        return cls(suite, bars, inside is not None)

    @property
    def conclusion(self) -> str:
        control, together = self.bars[0].rate, self.bars[-1].rate
        worst = min((bar for bar in self.bars if bar.shift in SHIFTS), key=lambda bar: bar.rate.value)
        return (
            f"In the shift suite, {self.suite.policy} trained on {self.suite.label} succeeds within three attempts in "
            f"{percent(control.value)}% of unshifted trials, {percent(worst.rate.value)}% under its worst single "
            f"shift ({worst.shift}), and {percent(together.value)}% under all at once.{self._first_attempts}"
        )

    @property
    def _first_attempts(self) -> str:
        """A further sentence, if the control has perturbed trials."""
        static, perturbed = (self.suite.under(CONTROL).rate("sr1", moved) for moved in (False, True))
        if static is None or perturbed is None:
            return ""
        return (
            f" Unshifted, its first attempt succeeds in {percent(static.value)}% of trials, and in "
            f"{percent(perturbed.value)}% when the target is moved."
        )


def robustness_csv(charts: Sequence[ShiftChart]) -> str:
    """A row for each policy, mixture, scan and condition."""
    header = ["policy", "mixture", "scan", "seeds", "shift", "inside_training", "sr3", "successes", "trials"]
    rows: list[list[object]] = [[*header, "low", "high"]]
    for chart in charts:
        suite = chart.suite
        for bar in chart.bars:
            inside = bar.inside_training if chart.knows_training else ""
            counts = [round(bar.rate.value, 4), bar.rate.successes, bar.rate.trials]
            interval = [round(bound, 4) for bound in bar.rate.interval]
            rows.append(
                [suite.policy, suite.mixture, suite.scan, len(suite.seeds), bar.shift, inside, *counts, *interval]
            )
    return csv_text(rows)
