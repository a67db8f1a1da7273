"""The files that let openpi train pi0 on an export and serve it to HyperSim's client."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hypersim.data import openpi_script
from hypersim.data.metadata_writer import write_json
from hypersim.data.schema import COLUMNS, Columns
from hypersim.robot.declaration import EmbodimentSpec

HORIZON_SECONDS, MAX_HORIZON = 1.6, 50
LEAST_STATE_SPREAD, LEAST_ACTION_SPREAD = 0.05, 0.01
"""A joint that is constant in simulation is noisy on a robot, so normalising never divides by less than these."""
MAX_CHUNKS = 100_000
"""The normalisation of actions is measured on about so many chunks."""


def write_openpi_files(folder: Path, declaration: EmbodimentSpec, episodes: Sequence[Columns]) -> None:
    """Writes the script, its settings and its normalisation, for the episodes of an export."""
    groups = declaration.groups
    horizon = min(round(HORIZON_SECONDS * declaration.rate), MAX_HORIZON)
    is_joint = np.isin(np.arange(groups.state_size), groups.joints)
    settings = {
        "declaration": declaration.model_copy(update={"action": "joint"}).model_dump(mode="json"),
        "cameras": _image_slots(declaration.cameras),
        "is_joint": is_joint.tolist(),
        "action_horizon": horizon,
    }
    write_json(folder / "settings.json", settings)
    states = np.concatenate([columns[COLUMNS["state"]] for columns in episodes])
    actions = np.concatenate([columns[COLUMNS["action"]] for columns in episodes])
    lengths = [len(columns[COLUMNS["action"]]) for columns in episodes]
    last_frames = np.repeat(np.cumsum(lengths) - 1, lengths)
    starts = np.arange(0, len(states), len(states) // MAX_CHUNKS + 1)
    chunks = actions[np.minimum(starts[:, None] + np.arange(horizon), last_frames[starts, None])]
    displacements = chunks - np.where(is_joint, states[starts], 0)[:, None]
    statistics = {
        "state": _statistics(states, LEAST_STATE_SPREAD),
        "actions": _statistics(displacements.reshape(-1, groups.state_size), LEAST_ACTION_SPREAD),
    }
    write_json(folder / openpi_script.NAME / "norm_stats.json", {"norm_stats": statistics})
    shutil.copyfile(openpi_script.__file__, folder / "pi0.py")


def _image_slots(cameras: Iterable[str]) -> dict[str, str]:
    """The camera for each of pi0's three images. Those named for a wrist or a hand take its wrists' places first."""
    on_wrists = sorted((name for name in cameras if "wrist" in name or "hand" in name), key=lambda n: "left" not in n)
    others = [name for name in cameras if name not in on_wrists]
    base, *wrist_slots = openpi_script.IMAGE_SLOTS
    slots = {base: others.pop(0)} if others else {}
    return slots | dict(zip(wrist_slots, on_wrists + others, strict=False))


def _statistics(values: np.ndarray, least_spread: float) -> dict[str, list[float]]:
    low, high = np.percentile(values, [1, 99], axis=0)
    widening = np.maximum(least_spread - (high - low) / 2, 0)
    return {
        "mean": values.mean(axis=0, dtype=float).tolist(),
        "std": np.maximum(values.std(axis=0, dtype=float), least_spread).tolist(),
        "q01": (low - widening).tolist(),
        "q99": (high + widening).tolist(),
    }
