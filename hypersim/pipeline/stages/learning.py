"""From layouts and recordings to a checkpoint."""

from pathlib import Path

from hypersim.pipeline.context import StageContext
from hypersim.stage import Metrics


def layouts(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.catalog import build_catalog
    from hypersim.scene.layouts import generate_layouts

    catalog = build_catalog(work["scene"], work["library"], work.project.cache)
    split, count = work["split"], work["count"]
    return generate_layouts(work["scene"], catalog, work["surface"], split, count, work["seed"], out, work.compute)


def all_layouts(work: StageContext, out: Path) -> Metrics:
    from hypersim.scene.catalog import build_catalog
    from hypersim.scene.layouts import SPLITS, join_layouts

    catalog = build_catalog(work["scene"], work["library"], work.project.cache)
    return join_layouts({split: work.input(split) for split in SPLITS}, catalog, work["surface"], out)


def dataset(work: StageContext, out: Path) -> Metrics:
    from hypersim.data.generate import generate_dataset

    adversarial = "adversary" in work.status.settings
    # The rate at which generation gives up changes no episode, so it is not among the versioned settings.
    settings = work.project.study.dataset.model_copy(update=work["dataset"])
    return generate_dataset(work.cell(), work.layouts("train"), adversarial, settings, out, work.compute)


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


def checkpoint(work: StageContext, out: Path) -> Metrics:
    from hypersim.policy.train import train_policy

    sim, demos = work.optional_input("sim"), work.optional_input("demos")
    return train_policy(sim, demos, work["mixture"], work["policy"], work["seed"], out, work.log, work.device)
