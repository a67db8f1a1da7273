"""Pictures and videos, inside the page."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from hypersim.data.reader import Dataset
from hypersim.evaluation.records import Trial
from hypersim.evaluation.table import clip_path
from hypersim.report.cells import DATASET_NAMES, EvalResult
from hypersim.report.figures import episode_frames, target_poses
from hypersim.store.manifest import Artifact

FRAMES = 8
CLIP_BYTES = 40 * 2**20
"""The most that all the clips in a page may weigh."""
MOST_CLIPS = 48
"""Browsers refuse to play many more clips in one page than these and the failures' together."""


@dataclass(frozen=True)
class Gallery:
    """A dataset's first episode."""

    name: str
    artifact: Artifact
    frames: dict[str, list[str]]
    """Data URIs, by camera."""


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def galleries(datasets: Iterable[Artifact]) -> list[Gallery]:
    """The robot's demonstrations first, as in the paper's figure, then the simulated datasets."""
    unique = {artifact.manifest.checksum: artifact for artifact in datasets}.values()
    several = len({artifact.manifest.scan for artifact in unique} - {None}) > 1
    several_tasks = len({_task(artifact) for artifact in unique}) > 1
    order = {name: position for position, name in enumerate(["demos", *DATASET_NAMES])}
    found = []
    for artifact in sorted(unique, key=lambda one: order.get(_variant(one), len(order))):
        dataset, scan = Dataset(artifact.folder), artifact.manifest.scan
        names = DATASET_NAMES | {"demos": f"Demonstrations, {dataset.source}"}
        name = names.get(_variant(artifact), _variant(artifact))
        if several_tasks:
            name += f", task {_task(artifact)}"
        frames = {camera: list(map(_picture, images)) for camera, images in episode_frames(dataset, FRAMES).items()}
        found.append(Gallery(f"{name}, scan {scan}" if several and scan else name, artifact, frames))
    return found


def figure_7(task: str, shown: Sequence[Gallery]) -> bytes:
    """BaseSim beside ADSim, or beside 3DGS-ADSim, which holds the same motion. Empty without a simulated dataset."""
    own = [gallery for gallery in shown if _task(gallery.artifact) == task]
    simulated = [gallery for gallery in own if _variant(gallery.artifact) in DATASET_NAMES]
    plain = [gallery for gallery in simulated if _variant(gallery.artifact) == "base_sim"]
    chosen = plain[:1] + [gallery for gallery in simulated if gallery not in plain][:1]
    png = io.BytesIO()
    if chosen:
        target_poses({gallery.name: gallery.artifact.folder for gallery in chosen}, png)
    return png.getvalue()


def clips(results: Sequence[EvalResult]) -> dict[EvalResult, list[tuple[Trial, str]]]:
    """Each result's first filmed trial in either condition, however it went, while there is room."""
    found: dict[EvalResult, list[tuple[Trial, str]]] = {}
    room, count = CLIP_BYTES, 0
    for perturbed in (False, True):
        for result in results:
            assert result.lineage.artifact is not None
            trial = next((trial for trial in result.trials if trial.perturbed == perturbed), None)
            path = trial and clip_path(result.lineage.artifact.folder, trial)
            if trial and path and path.is_file() and path.stat().st_size <= room and count < MOST_CLIPS:
                room -= path.stat().st_size
                count += 1
                found.setdefault(result, []).append((trial, data_uri("video/mp4", path.read_bytes())))
    return found


def _task(dataset: Artifact) -> str:
    return dataset.manifest.asset.partition("/")[0]


def _variant(dataset: Artifact) -> str:
    return dataset.manifest.asset.rpartition("/")[2]


def _picture(pixels: np.ndarray) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((640, 640))
    image.save(file, "JPEG", quality=92, subsampling=0)
    return data_uri("image/jpeg", file.getvalue())
