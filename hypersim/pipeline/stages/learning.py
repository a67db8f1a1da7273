"""From layouts and recordings to a checkpoint."""

import os
import shutil
from pathlib import Path

import numpy as np

from hypersim.data.mixture_config import UNKNOWN_MIXTURE
from hypersim.errors import InputError
from hypersim.pipeline.context import StageContext
from hypersim.policy.card import ModelCard, read_card
from hypersim.stage import Metrics
from hypersim.store.manifest import content_files


def generated_object(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.generated import generate_object

    return generate_object(work["prompt"], work["generator"], work["options"], out)


def layouts(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.layouts import generate_layouts

    catalog = work.catalog(work["scene"])
    split, count = work["split"], work["count"]
    return generate_layouts(work["scene"], catalog, work["surface"], split, count, work["seed"], out, work.compute)


def all_layouts(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.layouts import SPLITS, join_layouts

    catalog = work.catalog(work["scene"])
    return join_layouts({split: work.input(split) for split in SPLITS}, catalog, work["surface"], out)


def dataset(work: StageContext, out: Path) -> Metrics:
    from hypersim.data.generate import generate_dataset

    adversarial = "adversary" in work.status.settings
    # The rate at which generation gives up changes no episode, so it is not among the versioned settings.
    settings = work.project.study.dataset.model_copy(update=work["dataset"])
    clips = work.project.internal / "failures" / work.status.node.key
    return generate_dataset(work.cell(), work.layouts("train"), adversarial, settings, out, work.compute, clips)


def recorded_demos(work: StageContext, out: Path) -> Metrics:
    from hypersim.data.demos import import_demos

    recordings = work.project.recordings(work.status.node.task)
    sources = [recordings.path(name) for name in work.status.sources]
    return import_demos(sources, work.robot(), work["instructions"], work["demos"], out)


def stand_in_demos(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.workcell import read_scan_from_cell
    from hypersim.standin.driver import record_demonstrations

    scan_from_cell, count = read_scan_from_cell(work.input("workcell")), work["demonstrations"]
    cell, starts = work.cell(), work.layouts("demos")
    return record_demonstrations(cell, starts, scan_from_cell, work["stand_in"], count, out, work.compute)


def folder_dataset(work: StageContext, out: Path) -> Metrics:
    from hypersim.data.demos import import_demos

    return import_demos([work["folder"]], work.robot(), work["instructions"], work["mapping"], out)


def checkpoint(work: StageContext, out: Path) -> Metrics:
    import torch

    from hypersim.policy.pretrained import LOCK_FILE, pin_pretrained
    from hypersim.policy.train import train_policy

    datasets = {name: work.input(name) for name in work["mixture"].parts}
    settings = pin_pretrained(work["policy"], work.project.root / LOCK_FILE)
    # A training that has a process to itself, as on a GPU, decodes its frames with all that process's threads.
    threads = torch.get_num_threads()
    return train_policy(datasets, work["mixture"], settings, work["seed"], out, work.log, work.device, threads)


def shared_checkpoint(work: StageContext, out: Path) -> Metrics:
    for name, file in content_files(work.input("checkpoint")).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, out / name)
    return work.status.parents["checkpoint"].fresh().manifest.metrics


def external_policy(work: StageContext, out: Path) -> Metrics:
    from hypersim.policy.external import load_external, save_external

    settings, robot = work["external"], work.robot()
    card = save_external(settings, robot.declaration(settings.action), out)
    if settings.server:
        card = _as_its_server_declares(work, card)
        card.write(out)
    elif external := read_card(out).external:
        # A policy that cannot load or act fails here, and not in each of its evaluations.
        cameras = card.declaration.cameras
        images = {name: np.zeros((camera.height, camera.width, 3), np.uint8) for name, camera in cameras.items()}
        policy = load_external(external, card.declaration, work.device)
        policy.reset()
        policy.act(robot.observation(images, robot.home, 0, work["instruction"]))
    return {"checksum": card.checksum, "training_data": UNKNOWN_MIXTURE}


def _as_its_server_declares(work: StageContext, card: ModelCard) -> ModelCard:
    """A server that `hypersim serve` runs states its weights and actions. For any other the study's word stands."""
    from hypersim.deploy.client import served_entry
    from hypersim.deploy.wire import KEY_VARIABLE

    try:
        served = served_entry(work["external"].server, None, work.project.study.deploy.remote, os.getenv(KEY_VARIABLE))
    except InputError:
        return card
    served.require(card.declaration)
    return ModelCard(declaration=served.declaration, checksum=served.weights)
