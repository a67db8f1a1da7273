"""Pretrained weights from Hugging Face, pinned by checksum so that one study always starts from the same bytes."""

import json
from pathlib import Path
from typing import TypeVar

from hypersim.errors import HyperSimError, InputError
from hypersim.policy.card import WEIGHTS
from hypersim.policy.config import ActSettings, LeRobotSettings, PolicySettings
from hypersim.store.checksums import file_checksum
from hypersim.store.files import write_atomically

SHIPPED_CHECKSUMS = {"timm/resnet18.a1_in1k": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"}
LOCK_FILE = "pretrained.lock"

Network = TypeVar("Network", ActSettings, LeRobotSettings)


def download(repository: str, sha256: str | None) -> Path:
    """The `model.safetensors` of `repository` or `repository@revision`, refused if it has another checksum."""
    from huggingface_hub import hf_hub_download

    name, _, revision = repository.partition("@")
    try:
        file = Path(hf_hub_download(name, WEIGHTS, revision=revision or None))
    except Exception as error:
        raise HyperSimError(f"the pretrained weights {repository!r} could not be fetched: {error}") from error
    expected = sha256 or SHIPPED_CHECKSUMS.get(repository)
    if expected and (found := file_checksum(file)) != expected:
        raise InputError(
            f"the pretrained weights {repository!r} have the SHA-256 {found}, but are pinned to {expected}. "
            f"Name the pinned revision as `{name}@REVISION`, or accept these with `pretrained_sha256: {found}`."
        )
    return file


def pin_pretrained(settings: PolicySettings, lock: Path) -> PolicySettings:
    """The settings with the checksum of the weights that they download, if they download any.

    Where the study states none, the first download's checksum is kept in the file `lock` and holds from then on.
    """
    if settings.lerobot and not settings.lerobot.pretrained_folder:
        return settings.model_copy(update={"lerobot": _pinned(settings.lerobot, lock)})
    if settings.kind == "act" and settings.act.backbone == "resnet18" and not settings.act.pretrained_file:
        return settings.model_copy(update={"act": _pinned(settings.act, lock)})
    return settings


def _pinned(network: Network, lock: Path) -> Network:
    from filelock import FileLock

    repository = network.pretrained
    if repository is None or network.pretrained_sha256:
        return network
    checksum = SHIPPED_CHECKSUMS.get(repository) or _read_lock(lock).get(repository)
    if checksum is None:
        downloaded = file_checksum(download(repository, None))
        with FileLock(lock.with_name(f".{lock.name}.busy")):
            pins = {repository: downloaded} | _read_lock(lock)
            write_atomically(lock, json.dumps(pins, indent=2, sort_keys=True) + "\n")
        checksum = pins[repository]
    return network.model_copy(update={"pretrained_sha256": checksum})


def _read_lock(lock: Path) -> dict[str, str]:
    try:
        return dict(json.loads(lock.read_bytes())) if lock.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{lock} must hold a JSON map from repositories to checksums: {error}") from error
