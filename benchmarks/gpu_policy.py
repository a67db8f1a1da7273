"""Trains ACT on CUDA, compact and at its original size: `python -m benchmarks.gpu_policy DATASET OUT [RESNET_FILE]`.

It needs only what `train_policy` needs, so it runs on a bare GPU node.
"""

import sys
from pathlib import Path

import torch

from hypersim.data.mixture_config import MixtureSettings
from hypersim.policy.config import FULL_ACT, PolicySettings
from hypersim.policy.train import train_policy

FULL_STEPS = 1500


def main(dataset: Path, out: Path, resnet: Path | None = None) -> None:
    full = FULL_ACT.model_copy(
        update={"steps": FULL_STEPS, "act": FULL_ACT.act.model_copy(update={"pretrained_file": resnet})}
    )
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| ACT | Parameters | Steps | A step | Samples a second | Waiting for data | Validation loss | Peak memory |")
    for name, settings in (("compact", PolicySettings()), ("original", full)):
        (out / name).mkdir(parents=True)
        torch.cuda.reset_peak_memory_stats()
        metrics = train_policy({"sim": dataset}, MixtureSettings(sim="ad_sim"), settings, 0, out / name, device="cuda")
        rate = metrics["samples_per_second"]
        print(
            f"| {name} | {metrics['parameters']:,} | {settings.steps:,} of {settings.batch_size} "
            f"| {1000 * settings.batch_size / rate:.1f} ms | {rate:,.0f} | {metrics['data_wait']:.1%} "
            f"| {metrics['validation_loss_sim']:.3f} | {torch.cuda.max_memory_allocated() / 1e9:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
