"""Safetensors files. Weights that do not load in full are an error, never a partly random network."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, load_file, save_file
from torch import Tensor, nn

from hypersim.errors import InputError


def read_weights(source: Path | bytes) -> dict[str, Tensor]:
    """The tensors of a file, or of its bytes. A file is mapped, so its tensors take no memory until they are read."""
    try:
        return load(source) if isinstance(source, bytes) else load_file(source)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{_named(source)} cannot be read as safetensors: {error}") from error


def save_weights(network: nn.Module, file: Path) -> None:
    """Writes each tensor once, however many layers share it."""
    tensors = network.state_dict(keep_vars=True)
    save_file({names[0]: tensors[names[0]].detach().contiguous() for names in _aliases(tensors)}, file)


def load_weights(network: nn.Module, source: Path | bytes, unused: tuple[str, ...] = ()) -> None:
    """Fills all of `network`. Only tensors whose names start with one of `unused` may be left over.

    A file is read one tensor at a time, so loading needs the network's memory and that of its largest tensor.
    """
    given = {name: tensor for name, tensor in read_weights(source).items() if not name.startswith(unused)}
    fill(network, given, _named(source), None if isinstance(source, bytes) else functools.partial(_read_one, source))


def fill(
    network: nn.Module, given: dict[str, Tensor], subject: str, read: Callable[[str], Tensor] | None = None
) -> None:
    """Copies `given` into `network`, if the two match tensor for tensor. `read` may supply the values by name."""
    targets = network.state_dict(keep_vars=True)
    _require_match(targets, given, subject)
    with torch.no_grad():
        for name, tensor in given.items():
            targets[name].copy_(read(name) if read else tensor)


def _read_one(file: Path, name: str) -> Tensor:
    """A tensor in a mapping of its own, whose pages are given back as soon as it is dropped."""
    with safe_open(file, "pt") as tensors:
        return tensors.get_tensor(name)


def _require_match(targets: dict[str, Tensor], given: dict[str, Tensor], subject: str) -> None:
    for name in sorted(targets.keys() & given.keys()):
        if given[name].shape != targets[name].shape:
            shapes = f"{tuple(given[name].shape)}, not {tuple(targets[name].shape)}"
            raise InputError(f"{subject} does not fit the network: size mismatch for {name}, which is {shapes}")
    missing = targets.keys() - given.keys()
    unknown = given.keys() - targets.keys()
    absent = {names[0] for names in _aliases(targets) if missing.issuperset(names)}
    problems = (("missing", absent), ("unknown", unknown))
    if found := [f"{len(names)} tensors are {kind}, such as {min(names)}" for kind, names in problems if names]:
        raise InputError(f"{subject} does not fit the network: {'; '.join(found)}")


def _aliases(tensors: dict[str, Tensor]) -> list[list[str]]:
    def identity(name: str) -> int:
        return id(tensors[name])

    return [list(names) for _, names in itertools.groupby(sorted(tensors, key=identity), identity)]


def _named(source: Path | bytes) -> str:
    return "the checkpoint" if isinstance(source, bytes) else str(source)
