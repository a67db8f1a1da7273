"""Reads shuffled batches with `LeRobotDataset`: 8-bit images, in the calling process, through torchcodec."""

import itertools
from importlib.metadata import version

import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from benchmarks.side import Samples, rates

RATE = 10
BACKEND = "torchcodec"


def read(folder: str, episodes: int, size: int, chunk: int) -> Samples:
    """Reading alone, from the dataset's first episodes, once its decoders are open."""
    torch.manual_seed(0)
    dataset = LeRobotDataset(
        "local/benchmark",
        folder,
        episodes=list(range(episodes)),
        delta_timestamps={"action": [step / RATE for step in range(chunk)]},
        video_backend=BACKEND,
        return_uint8=True,
    )
    batches = itertools.chain.from_iterable(itertools.repeat(torch.utils.data.DataLoader(dataset, size, shuffle=True)))
    next(batches)
    return Samples(rates(lambda: len(next(batches)["action"])), f"LeRobot {version('lerobot')} decodes with {BACKEND}.")
