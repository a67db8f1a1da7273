"""Which runs of a session are still due, in an order that the operator cannot know, and where each is recorded."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.evaluation.inbox import read_inbox, recorded
from hypersim.evaluation.protocol import LoadedPolicy, TrialSpec
from hypersim.evaluation.records import Source, Trial, setup_of, short_weights
from hypersim.evaluation.sheets import write_sheet
from hypersim.store.files import flush

Run = tuple[TrialSpec, LoadedPolicy]


def blind_order(
    trials: Sequence[TrialSpec],
    policies: Iterable[LoadedPolicy],
    folder: Path,
    source: Source,
    rng: np.random.Generator,
) -> list[Run]:
    """The runs that `folder` has no record of. On each set-up the policies take their turns in a new random order."""
    rows = read_inbox(folder).rows
    distinct = list({policy.weights: policy for policy in policies}.values())
    done = {policy.weights: recorded(rows, policy.weights, source) for policy in distinct}
    runs = []
    for trial in trials:
        for policy in (distinct[index] for index in rng.permutation(len(distinct))):
            row = done[policy.weights].get((trial.number, trial.perturbed))
            if row is None:
                runs.append((trial, policy))
            elif row.trial.setup not in (None, setup_of(trial.layout)):
                raise InputError(
                    f"{row.place} was recorded on another set-up than the study's trial {trial.number} now is. "
                    f"Restore the layouts, or move the earlier records out of {folder}."
                )
    return runs


def record(folder: Path, trial: Trial, video: bytes) -> None:
    """Writes one small sheet for a trial, which appears whole or not at all, and its video beside it."""
    home = folder / trial.source / short_weights(trial.weights)
    home.mkdir(parents=True, exist_ok=True)
    try:
        if video:
            (home / f"{trial.name}.mp4").write_bytes(video)
            flush(home / f"{trial.name}.mp4")
    finally:
        write_sheet(home / f"{trial.name}.csv", [trial])
