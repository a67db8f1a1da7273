"""Imports and scores a sheet of made-up trial records."""

import tempfile
from pathlib import Path

from benchmarks.side import Samples, rates
from hypersim.evaluation.records import Score, Source, Trial
from hypersim.evaluation.robot_eval import evaluate_trials, import_trials
from hypersim.evaluation.sheets import write_sheet

WEIGHTS = "ab" * 32


def score(count: int) -> Samples:
    """Half the trials are static and half perturbed."""
    numbers, success = range(1, count // 2 + 1), Score(tar=True, sr1=True, sr3=True)
    trials = [Trial(WEIGHTS, Source.PHYSICAL, number, moved, success) for number in numbers for moved in (False, True)]

    def from_sheet_to_metrics() -> int:
        with tempfile.TemporaryDirectory() as folder:
            records, imported, scored = folders = [Path(folder, name) for name in ("records", "imported", "scored")]
            for each in folders:
                each.mkdir()
            write_sheet(records / "trials.csv", trials)
            import_trials(records, WEIGHTS, len(numbers), imported)
            evaluate_trials(imported, scored)
        return len(trials)

    from_sheet_to_metrics()
    return Samples(rates(from_sheet_to_metrics, seconds=0.3))
