"""The one training loop, for every policy and mixture."""

import contextlib
import math
import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hypersim.data.mixture import demonstrations_source, open_mixture
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.sampler import Sampler
from hypersim.errors import HyperSimError
from hypersim.policy.card import WEIGHTS, read_card
from hypersim.policy.checkpoint import build_model, save_checkpoint
from hypersim.policy.config import PolicySettings
from hypersim.policy.device import mixed_precision, one_thread, pick_device
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.trainer import PolicyTrainer
from hypersim.policy.weights import load_weights
from hypersim.stage import Metrics, scratch, track

Log = Callable[[int, dict[str, float]], None]
"""Is given a step's number and the curves' values there. After a kill, the last steps may be given again."""

CURVE_POINTS = 50
VALIDATE_EVERY = 5
"""The validation loss is computed at every so many points of the curves."""
VALIDATION_BATCHES = 4
NORMALISATION_SAMPLES = 8192
SAVE_SECONDS = 30.0
SAVE_SHARE = 0.02
"""The largest share of a training's time that is spent on saving its state."""


def train_policy(
    datasets: Mapping[str, Path],
    mixture: MixtureSettings,
    settings: PolicySettings,
    seed: int,
    out: Path,
    log: Log | None = None,
    device: str = "auto",
    decoding_threads: int = 1,
    start_from: Path | None = None,
) -> Metrics:
    """Trains a policy on a mixture, and writes its checkpoint to the folder `out`.

    `datasets` holds the folder of each of `mixture.parts`. Every step's batch and noise depend on the seed and the step
    alone, and torch runs on one thread. So on one CPU the weights are the same bytes, however many cores are free and
    however often the training is killed and resumed.

    `start_from` is a checkpoint of the same network, whose weights and normalisation the training goes on from.
    """
    place = pick_device(device)
    opened = time.perf_counter()
    domains = open_mixture(datasets, mixture)
    declaration = domains[0].dataset.declaration.model_copy(update={"action": settings.action})
    sampler = Sampler(
        domains,
        settings.action,
        settings.chunk,
        scratch(out),
        seed,
        settings.cache_gb * 1e9,
        settings.frame_reuse,
        decoding_threads,
    )
    own_randomness = torch.random.fork_rng(devices=[place] if place.type == "cuda" else [])
    with contextlib.closing(sampler), own_randomness, one_thread():
        saved = scratch(out) / "trainer.pt"
        sample = None
        if not saved.exists():
            sample = sampler.batch(sampler.draw(np.random.default_rng(seed), NORMALISATION_SAMPLES), images=False)
        opening_seconds = time.perf_counter() - opened
        torch.manual_seed(seed)
        config = ModelConfig(declaration, settings, sampler.goals, sampler.instructions)
        model = build_model(config).to(place)
        if sample:
            model.prepare(sample)
        if start_from:
            load_weights(model, start_from / WEIGHTS)
        trainer = PolicyTrainer(model, settings, place)
        if saved.exists():
            trainer.restore(saved)
        metrics = _run(trainer, sampler, settings, seed, saved, log or (lambda step, values: None), opening_seconds)
    demos_source = demonstrations_source([domain.dataset for domain in domains])
    if start_from and (earlier_source := read_card(start_from).demos_source):
        demos_source = "stand-in" if demos_source == "stand-in" else earlier_source
    card = save_checkpoint(model, config, demos_source, out)
    shutil.rmtree(scratch(out))
    return {
        **{name.replace("/", "_"): value for name, value in metrics.items()},
        **{f"{domain.name}_episodes": len(domain.train) for domain in domains},
        "steps": settings.steps,
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "device": place.type,
        "checksum": card.checksum,
        "demos_source": demos_source,
    }


def _run(
    trainer: PolicyTrainer,
    sampler: Sampler,
    settings: PolicySettings,
    seed: int,
    saved: Path,
    log: Log,
    opening_seconds: float,
) -> dict[str, float]:
    steps = range(trainer.step, settings.steps)
    interval = math.ceil(settings.steps / CURVE_POINTS)
    totals: dict[str, Tensor] = {}
    counted, waited, values = 0, 0.0, {}
    started = asked = time.perf_counter()
    next_save = started + SAVE_SECONDS
    trainer.model.train()
    for batch in track(sampler.batches(steps, settings.batch_size), "Training", settings.steps, steps.start):
        waited += time.perf_counter() - asked
        _seed_step(seed, trainer.step)
        totals = {name: totals.get(name, 0) + loss for name, loss in trainer.learn(batch).items()}
        counted += 1
        finished = trainer.step == settings.steps
        if finished:
            trainer.adopt_average()
        if finished or trainer.step % interval == 0:
            values = {name: float(total) / counted for name, total in totals.items()}
            totals, counted = {}, 0
            if not math.isfinite(values["loss"]):
                raise HyperSimError(f"the loss is {values['loss']} at step {trainer.step}; lower the learning rate")
            values |= _realised_shares(trainer, sampler)
            if finished or trainer.step % (interval * VALIDATE_EVERY) == 0:
                values |= _losses_by_domain(trainer.model, sampler, settings.batch_size)
            log(trainer.step, values | {"learning_rate": trainer.learning_rate})
        asked = time.perf_counter()
        if asked >= next_save and not finished:
            trainer.save(saved)
            spent, asked = time.perf_counter() - asked, time.perf_counter()
            next_save = asked + max(SAVE_SECONDS, spent / SAVE_SHARE)
    elapsed = time.perf_counter() - started
    return values | {
        "samples_per_second": len(steps) * settings.batch_size / elapsed,
        "data_wait": (opening_seconds + waited) / (opening_seconds + elapsed),
    }


def _realised_shares(trainer: PolicyTrainer, sampler: Sampler) -> dict[str, float]:
    """The share of the samples so far that came from simulation, and from each dataset where there are several."""
    counts = trainer.samples_by_domain
    shares = {domain: counts[index] / counts.total() for index, domain in enumerate(sampler.domains)}
    by_name = {f"share/{domain.name}": share for domain, share in shares.items()} if len(shares) > 1 else {}
    return by_name | {"sim_share": sum(share for domain, share in shares.items() if domain.simulated)}


def _seed_step(seed: int, step: int) -> None:
    value = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
    torch.default_generator.manual_seed(value)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(value)


def _losses_by_domain(model: Model, sampler: Sampler, batch_size: int) -> dict[str, float]:
    """Each domain's loss, on the same frames each time. One with no episode to spare gets a `training_loss`."""
    values = {}
    model.eval()
    with torch.no_grad(), mixed_precision(next(model.parameters()).device):
        for domain in sampler.domains:
            frames = sampler.monitored[domain.name]
            _seed_step(0, 0)
            chosen = np.linspace(frames[0], frames[-1], VALIDATION_BATCHES * batch_size).astype(int)
            losses = [model.losses(sampler.batch(part))["loss"].item() for part in np.split(chosen, VALIDATION_BATCHES)]
            values[f"{'validation' if domain.validation else 'training'}_loss/{domain.name}"] = float(np.mean(losses))
    model.train()
    return values
