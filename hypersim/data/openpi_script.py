"""Trains and serves pi0 with openpi, on the HyperSim export that this file lies in.

Run it from the root of an openpi checkout, in openpi's environment:

    uv run EXPORT/openpi/pi0.py train --exp-name first
    uv run EXPORT/openpi/pi0.py serve checkpoints/hypersim/first/29999

`train` takes openpi's own options, such as `--batch-size`, and `--lora` for a low-memory fine-tune. `serve` needs
`--lora` too for such weights. The normalisation beside this file replaces `compute_norm_stats.py`.
"""

import argparse
import dataclasses
import hashlib
import json
import logging
import runpy
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
NAME = "hypersim"
IMAGE_SLOTS = ("base_0_rgb", "left_wrist_0_rgb", "right_wrist_0_rgb")
FIRST_WEIGHTS = "gs://openpi-assets/checkpoints/pi0_base/params"
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclasses.dataclass(frozen=True)
class HyperSimInputs:
    """From a request of HyperSim's client, or a repacked frame of the export, to what pi0 takes."""

    cameras: dict[str, str]
    """The camera for each of pi0's image slots that has one."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        images = {slot: _as_rgb(data[f"observation/images/{camera}"]) for slot, camera in self.cameras.items()}
        blank = np.zeros_like(next(iter(images.values())))
        inputs = {
            "state": np.array(data["observation/state"], np.float32),
            "image": {slot: images.get(slot, blank) for slot in IMAGE_SLOTS},
            "image_mask": {slot: np.bool_(slot in images) for slot in IMAGE_SLOTS},
            "prompt": data["prompt"],
        }
        if "actions" in data:
            inputs["actions"] = np.array(data["actions"], np.float32)
        return inputs


@dataclasses.dataclass(frozen=True)
class HyperSimOutputs:
    """Takes pi0's padding off its actions."""

    action_size: int

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return {"actions": np.asarray(data["actions"])[:, : self.action_size]}


def _as_rgb(image: Any) -> np.ndarray:
    """LeRobot gives (3, H, W) floats from 0 to 1, and the client (H, W, 3) uint8."""
    image = np.asarray(image)
    return image if image.dtype == np.uint8 else np.rint(255 * image).astype(np.uint8).transpose(1, 2, 0)


def read_settings() -> dict[str, Any]:
    return json.loads((HERE / "settings.json").read_text("utf-8"))


def train_config(lora: bool = False) -> Any:
    """openpi's `TrainConfig`. The model predicts joints as displacements from the state, and grippers as they are."""
    from openpi import transforms
    from openpi.models.pi0_config import Pi0Config
    from openpi.training import config, weight_loaders

    settings = read_settings()
    model = Pi0Config(action_horizon=settings["action_horizon"])
    options = {}
    if lora:
        model = dataclasses.replace(model, paligemma_variant="gemma_2b_lora", action_expert_variant="gemma_300m_lora")
        options = {"freeze_filter": model.get_freeze_filter(), "ema_decay": None}
    as_requested = {f"observation/images/{name}": f"observation.images.{name}" for name in settings["cameras"].values()}
    as_requested |= {"observation/state": "observation.state", "actions": "action", "prompt": "prompt"}
    is_joint = tuple(settings["is_joint"])
    data_transforms = transforms.Group(
        inputs=[HyperSimInputs(settings["cameras"]), transforms.DeltaActions(is_joint)],
        outputs=[transforms.AbsoluteActions(is_joint), HyperSimOutputs(len(is_joint))],
    )
    data = config.SimpleDataConfig(
        repo_id=str(HERE.parent),  # LeRobot takes an absolute path as it is.
        assets=config.AssetsConfig(assets_dir=str(HERE), asset_id=NAME),
        base_config=config.DataConfig(
            repack_transforms=transforms.Group(inputs=[transforms.RepackTransform(as_requested)]),
            action_sequence_keys=("action",),
            prompt_from_task=True,
        ),
        data_transforms=lambda _model: data_transforms,
    )
    first_weights = weight_loaders.CheckpointWeightLoader(FIRST_WEIGHTS)
    return config.TrainConfig(
        name=NAME, model=model, data=data, weight_loader=first_weights, wandb_enabled=False, **options
    )


def weights_checksum(folder: Path) -> str:
    """The checksum that `hypersim checkpoint add` gives the same folder."""
    lines = []
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in LITTER)
    for name in sorted(path.relative_to(folder).as_posix() for path in files):
        with (folder / name).open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n")
    return hashlib.sha256(json.dumps("".join(lines)).encode()).hexdigest()


def serve(config: Any, checkpoint: Path, port: int) -> None:
    """Serves on loopback, since openpi's server takes no key. It declares its robot and weights to HyperSim."""
    from openpi.policies.policy_config import create_trained_policy
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    metadata = {NAME: {"declaration": read_settings()["declaration"], "weights": weights_checksum(checkpoint)}}
    policy = create_trained_policy(config, checkpoint)
    WebsocketPolicyServer(policy=policy, host="127.0.0.1", port=port, metadata=metadata).serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    training = commands.add_parser("train", add_help=False, allow_abbrev=False)
    serving = commands.add_parser("serve")
    serving.add_argument("checkpoint", type=Path)
    serving.add_argument("--port", type=int, default=8000)
    for command in (training, serving):
        command.add_argument("--lora", action="store_true")
    arguments, openpi_options = parser.parse_known_args()
    logging.basicConfig(level=logging.INFO)
    if arguments.command == "serve":
        serve(train_config(parser.parse_args().lora), arguments.checkpoint, arguments.port)
    elif not Path("scripts/train.py").is_file():
        parser.error("run this from the root of an openpi checkout, where scripts/train.py is")
    else:
        import tyro

        config = train_config(arguments.lora)
        runpy.run_path("scripts/train.py")["main"](tyro.cli(type(config), default=config, args=openpi_options))


if __name__ == "__main__":
    main()
