"""From layouts and recordings to a checkpoint."""

import os
import shutil
from pathlib import Path

import numpy as np

from hypersim.data.mixture_config import START, UNKNOWN_MIXTURE, is_corrections
from hypersim.errors import InputError
from hypersim.pipeline.context import StageContext
from hypersim.policy.card import ModelCard, read_card
from hypersim.stage import Metrics
from hypersim.store.manifest import content_files


def generated_object(context: StageContext, out: Path) -> Metrics:
    from hypersim.scene.generated import generate_object

    return generate_object(context["prompt"], context["generator"], context["options"], out)


def layouts(context: StageContext, out: Path) -> Metrics:
    from hypersim.scene.layouts import generate_layouts

    catalog = context.catalog(context["scene"])
    split, count, first = context["split"], context["count"], context.status.settings.get("first", 0)
    return generate_layouts(
        context["scene"], catalog, context["surface"], split, count, context["seed"], out, context.compute, first
    )


def all_layouts(context: StageContext, out: Path) -> Metrics:
    from hypersim.scene.layouts import SPLITS, join_layouts

    catalog = context.catalog(context["scene"])
    splits = {split: context.input(split) for split in SPLITS if split in context.status.parents}
    return join_layouts(splits, catalog, context["surface"], out)


def dataset(context: StageContext, out: Path) -> Metrics:
    from hypersim.data.generate import generate_dataset

    adversarial = "adversary" in context.status.settings
    # The rate at which generation gives up changes no episode, so it is not among the versioned settings.
    settings = context.project.study.dataset.model_copy(update=context["dataset"])
    clips = context.project.internal / "failures" / context.status.node.key
    return generate_dataset(
        context.cell(), context.layouts("train"), adversarial, settings, out, context.compute, clips
    )


def recorded_demos(context: StageContext, out: Path) -> Metrics:
    from hypersim.data.demos import import_demos

    recordings = context.project.recordings(context.status.node.task)
    sources = [recordings.path(name) for name in context.status.sources]
    return import_demos(sources, context.robot(), context["instructions"], context["demos"], out)


def stand_in_demos(context: StageContext, out: Path) -> Metrics:
    from hypersim.scene.workcell import read_scan_from_cell
    from hypersim.standin.driver import record_demonstrations

    scan_from_cell, count = read_scan_from_cell(context.input("workcell")), context["demonstrations"]
    cell, starts = context.cell(), context.layouts("demos")
    return record_demonstrations(cell, starts, scan_from_cell, context["stand_in"], count, out, context.compute)


def folder_dataset(context: StageContext, out: Path) -> Metrics:
    from hypersim.data.demos import import_demos

    return import_demos([context["folder"]], context.robot(), context["instructions"], context["mapping"], out)


def checkpoint(context: StageContext, out: Path) -> Metrics:
    import torch

    from hypersim.policy.pretrained import LOCK_FILE, pin_pretrained
    from hypersim.policy.train import train_policy

    mixture = context["mixture"]
    datasets = {name: context.input(name) for name in mixture.parts}
    for role, parent in context.status.parents.items():
        if mixture.corrects and is_corrections(role) and parent.fresh().manifest.metrics["episodes"]:
            datasets[role] = parent.fresh().folder
    start_from = context.input(START) if mixture.corrects else None
    settings = pin_pretrained(context["policy"], context.project.root / LOCK_FILE)
    settings = settings.model_copy(update={"steps": mixture.steps(settings.steps)})
    # A training that has a process to itself, as on a GPU, decodes its frames with all that process's threads.
    threads = torch.get_num_threads()
    return train_policy(
        datasets, mixture, settings, context["seed"], out, context.log, context.device, threads, start_from
    )


def shared_checkpoint(context: StageContext, out: Path) -> Metrics:
    for name, file in content_files(context.input("checkpoint")).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, out / name)
    return context.status.parents["checkpoint"].fresh().manifest.metrics


def external_policy(context: StageContext, out: Path) -> Metrics:
    from hypersim.policy.external import load_external, save_external

    settings, robot = context["external"], context.robot()
    card = save_external(settings, robot.declaration(settings.action), out)
    if settings.server:
        card = _as_its_server_declares(context, card)
        card.write(out)
    elif external := read_card(out).external:
        # A policy that cannot load or act fails here, and not in each of its evaluations.
        cameras = card.declaration.cameras
        images = {name: np.zeros((camera.height, camera.width, 3), np.uint8) for name, camera in cameras.items()}
        policy = load_external(external, card.declaration, context.device)
        policy.reset()
        policy.act(robot.observation(images, robot.home, 0, context["instruction"]))
    return {"checksum": card.checksum, "training_data": UNKNOWN_MIXTURE}


def _as_its_server_declares(context: StageContext, card: ModelCard) -> ModelCard:
    """A server that `hypersim serve` runs states its weights and actions. For any other the study's word stands."""
    from hypersim.deploy.client import served_entry
    from hypersim.deploy.wire import KEY_VARIABLE

    try:
        served = served_entry(
            context["external"].server, None, context.project.study.deploy.remote, os.getenv(KEY_VARIABLE)
        )
    except InputError:
        return card
    served.require(card.declaration)
    return ModelCard(declaration=served.declaration, checksum=served.weights)
