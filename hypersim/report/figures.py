"""The paper's Figures 7 and 8, from our datasets."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib.figure import Figure

from hypersim.data.reader import Dataset
from hypersim.stage import Metrics

MAX_EPISODES = 2000
"""More episodes than this would only blacken the scatter plot."""
CELLS = (6, 6, 8)
"""The grid along x, y and yaw on which the share of poses that a dataset covers is counted."""
COLORS = ("#8a6d3b", "#2563a8", "#2f855a", "#9b3d8f")


def approached_poses(folder: Path) -> np.ndarray:
    """(N, 3) x, y and yaw of the first target: at the start, and after each of the adversary's moves."""
    dataset, poses = Dataset(folder), [np.empty((0, 3))]
    for index in range(min(len(dataset), MAX_EPISODES)):
        if labels := dataset.episode(index, images=False).labels:
            is_new_pose = labels.perturbed.copy()
            is_new_pose[0] = True
            x, y, _, yaw = labels.target[is_new_pose & (labels.subtask == 0)].T
            poses.append(np.column_stack([x, y, yaw]))
    return np.concatenate(poses)


def target_poses(datasets: Mapping[str, Path], png: Path | BinaryIO) -> Metrics:
    """Draws Figure 7, and returns the share of cells of position and yaw in which each dataset has a pose."""
    poses = {label: approached_poses(folder) * (100, 100, 180 / np.pi) for label, folder in datasets.items()}
    together = np.concatenate(list(poses.values()))
    low, high = (together.min(axis=0) - 0.1, together.max(axis=0) + 0.1) if len(together) else (-np.ones(3), np.ones(3))
    bounds = [(low[0], high[0]), (low[1], high[1]), (-180.01, 180.01)]
    figure = Figure((3.4 * len(poses) + 4.4, 3.7), dpi=130, layout="constrained")
    *plans, turns = figure.subplots(1, len(poses) + 1, width_ratios=[1] * len(poses) + [1.3])
    covered: Metrics = {}
    for axes, (label, points), color in zip(plans, poses.items(), itertools.cycle(COLORS)):
        share = float((np.histogramdd(points, CELLS, bounds)[0] > 0).mean())
        covered[label] = round(share, 4)
        axes.scatter(points[:, 1], points[:, 0], s=7, color=color, alpha=0.55, linewidths=0)
        axes.set(xlim=(high[1] + 1, low[1] - 1), ylim=(low[0] - 1, high[0] + 1), aspect="equal")
        axes.set(xlabel="cm to the robot's left", ylabel="cm ahead")
        axes.set_title(f"(a) {label}\n{len(points)} poses in {share:.0%} of cells", fontsize=10, parse_math=False)
        turns.hist(points[:, 2], bins=12, range=bounds[2], histtype="step", linewidth=1.8, color=color, label=label)
    turns.set(xlabel="Yaw, degrees", ylabel="Poses", xticks=range(-180, 181, 90), xlim=(-180, 180))
    turns.set_title("(b) Orientation", fontsize=10)
    turns.margins(y=0.3)
    turns.legend(frameon=False, ncols=2, loc="upper center")
    turns.spines[["top", "right"]].set_visible(False)
    figure.savefig(png, format="png")
    return covered


def episode_frames(dataset: Dataset, count: int) -> dict[str, list[np.ndarray]]:
    """Frames of the first episode at even intervals, by camera."""
    chosen = set(np.linspace(0, dataset.lengths[0] - 1, count).round().astype(int).tolist())
    return {
        camera: [frame for index, frame in enumerate(dataset.frames(0, camera)) if index in chosen]
        for camera in dataset.declaration.cameras
    }
