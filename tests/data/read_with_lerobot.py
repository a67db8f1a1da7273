"""Run by LeRobot's own Python: saves what `LeRobotDataset` returns for each dataset's frames."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

for folder in sys.argv[1:]:
    dataset = LeRobotDataset("local/ours", root=folder, delta_timestamps={"action": [0, 0.1]}, video_backend="pyav")
    items = [dataset[index] for index in range(len(dataset))]
    columns = {key: np.array([np.asarray(item[key]) for item in items]) for key in items[0]}
    np.savez(f"{folder}.npz", **columns, action_mean=dataset.meta.stats["action"]["mean"])
