"""Exporting to LeRobot v2.1, which openpi trains from: a file an episode, and openpi's own files beside them.

openpi takes a chunk of actions from anywhere in an episode, and has no mask for those that follow a perturbation, which
nothing in the observation foretells. So each perturbation starts a new episode here.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.data.encode import EncodedEpisode
from hypersim.data.metadata_writer import MetadataWriter
from hypersim.data.mixture import Domain, open_mixture
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.openpi import write_openpi_files
from hypersim.data.parquet import write_columns
from hypersim.data.reader import Dataset
from hypersim.data.schema import COLUMNS, FILES_A_CHUNK, Columns, Description, image_key, to_columns
from hypersim.data.statistics import Moments
from hypersim.data.video import excerpt
from hypersim.errors import InputError
from hypersim.stage import Metrics, track
from hypersim.store.files import new_folder

_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
SHARE_TOLERANCE = 0.005
MAX_EPISODES = 1_000_000


def export_dataset_v21(folder: Path, out: Path) -> Metrics:
    """Every episode of a dataset, with all its columns. `out` must be new or empty."""
    dataset = Dataset(folder)
    episodes = (_between_perturbations(dataset, index) for index in range(len(dataset)))
    return _write(out, Description(declaration=dataset.declaration, source=dataset.source), episodes, len(dataset))


def export_v21(datasets: Mapping[str, Path], mixture: MixtureSettings, out: Path) -> Metrics:
    """A mixture's training episodes, repeated so that a frame drawn uniformly comes from each dataset with its share.

    The column `from_sim` replaces the simulator's labels, which demonstrations lack.
    """
    domains = open_mixture(datasets, mixture)
    copies = _copies(domains)

    def episodes() -> Iterator[list[EncodedEpisode]]:
        for domain, counts in zip(domains, copies, strict=True):
            for index, count in zip(domain.train, counts, strict=True):
                yield from [_between_perturbations(domain.dataset, index, from_sim=domain.simulated)] * count

    first = domains[0].dataset
    description = Description(declaration=first.declaration, source=first.source)
    metrics = _write(out, description, episodes(), sum(counts.sum() for counts in copies))
    simulated = [domain.simulated for domain in domains]
    return {**metrics, "sim_share": float(_realised_shares(domains, copies)[simulated].sum())}


def _copies(domains: list[Domain]) -> list[np.ndarray]:
    """How often each episode is written: at least once, and within a domain as evenly as can be."""
    frames = max(domain.dataset.lengths[domain.train].sum() / domain.share for domain in domains)
    while True:
        copies = [_filling(domain.dataset.lengths[domain.train], domain.share * frames) for domain in domains]
        if sum(counts.sum() for counts in copies) > MAX_EPISODES:
            raise InputError(f"the mixture's weights would take over {MAX_EPISODES:,} episodes to realise")
        if np.abs(_realised_shares(domains, copies) - [domain.share for domain in domains]).max() <= SHARE_TOLERANCE:
            return copies
        frames *= 1.05


def _filling(lengths: np.ndarray, frames: float) -> np.ndarray:
    """How many copies of each episode come nearest to holding this many frames."""
    rounds, rest = divmod(round(frames), lengths.sum())
    middles = np.cumsum(lengths) - lengths / 2
    return np.where(middles < rest, rounds + 1, rounds)


def _realised_shares(domains: list[Domain], copies: list[np.ndarray]) -> np.ndarray:
    frames = [domain.dataset.lengths[domain.train] @ counts for domain, counts in zip(domains, copies, strict=True)]
    return np.array(frames) / sum(frames)


def _between_perturbations(dataset: Dataset, index: int, from_sim: bool | None = None) -> list[EncodedEpisode]:
    """An episode in parts, of which each but the first starts at a perturbation."""
    episode = dataset.episode(index)
    if from_sim is None:
        columns = to_columns(episode)
    else:
        columns = to_columns(replace(episode, labels=None)) | {"from_sim": np.full(len(episode), int(from_sim))}
    perturbations = np.flatnonzero(episode.labels.perturbed).tolist() if episode.labels else []
    clips = {image_key(camera): dataset.clip(index, camera) for camera in episode.images}
    parts = []
    for start, stop in itertools.pairwise(sorted({0, *perturbations, len(episode)})):
        part = {name: values[start:stop] for name, values in columns.items()}
        statistics = {name: Moments.of_column(values) for name, values in part.items()}
        for camera, frames in episode.images.items():
            statistics[image_key(camera)] = Moments.of_images(frames[start:stop])
        excerpts = {key: excerpt(clip, dataset.declaration.rate, start, stop) for key, clip in clips.items()}
        parts.append(EncodedEpisode(part, excerpts, statistics, episode.instruction))
    return parts


def _write(out: Path, description: Description, episodes: Iterable[list[EncodedEpisode]], total: int) -> Metrics:
    """Writes the parts of `total` episodes. `out` appears only once it is whole."""
    metadata = MetadataWriter(description)
    with new_folder(out) as draft:
        _write_files(draft, metadata, itertools.chain.from_iterable(track(episodes, "Exporting", total)))
    return {"episodes": metadata.episodes, "frames": metadata.frames}


def _write_files(out: Path, metadata: MetadataWriter, episodes: Iterable[EncodedEpisode]) -> None:
    (out / "meta").mkdir(parents=True)
    motions: list[Columns] = []
    for entry in map(metadata.enter, episodes):
        motions.append({name: entry.columns[name] for name in (COLUMNS["state"], COLUMNS["action"])})
        place = {"episode_chunk": entry.index // FILES_A_CHUNK, "episode_index": entry.index}
        write_columns(out / _DATA.format(**place), [entry.columns])
        for key, clip in entry.episode.clips.items():
            path = out / _VIDEO.format(video_key=key, **place)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(clip)
        statistics = {name: moments.as_lists() for name, moments in entry.statistics.items()}
        _append(out / "meta/episodes.jsonl", entry.summary())
        _append(out / "meta/episodes_stats.jsonl", {"episode_index": entry.index, "stats": statistics})
    for task, index in metadata.tasks.items():
        _append(out / "meta/tasks.jsonl", {"task_index": index, "task": task})
    counts = {
        "total_videos": metadata.episodes * len(metadata.description.declaration.cameras),
        "total_chunks": -(-metadata.episodes // FILES_A_CHUNK),
    }
    metadata.write_info(out, "v2.1", {**counts, "data_path": _DATA, "video_path": _VIDEO})
    write_openpi_files(out / "openpi", metadata.description.declaration, motions)


def _append(path: Path, row: dict) -> None:
    with path.open("a") as file:
        file.write(json.dumps(row) + "\n")
