"""Reads shuffled batches with the training sampler."""

import tempfile
from pathlib import Path

from benchmarks.side import Samples, rates
from hypersim.data.mixture import Domain
from hypersim.data.reader import Dataset
from hypersim.data.sampler import Sampler

PASSES = 5
"""The sampler first decodes every frame. That is charged to this many passes over the data."""


def read(folder: str, episodes: int, size: int, chunk: int) -> Samples:
    """Opening, decoding and then reading, from the dataset's first episodes."""

    def train() -> int:
        with tempfile.TemporaryDirectory() as cache:
            domain = Domain("sim", Dataset(Path(folder)), 1.0, list(range(episodes)), [])
            sampler = Sampler([domain], "joint", chunk, Path(cache))
            steps = range(PASSES * int(domain.dataset.lengths[domain.train].sum()) // size)
            samples = sum(len(batch.state) for batch in sampler.batches(steps, size))
            sampler.close()
        return samples

    train()
    return Samples(rates(train, seconds=0), f"HyperSim's batches include decoding every frame once in {PASSES} passes.")
