"""Safetensors files. Weights that do not load in full are an error, never a partly random network."""

import itertools
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, load_file, save_file
from torch import Tensor, nn

from hypersim.errors import InputError


def read_weights(source: Path | bytes) -> dict[str, Tensor]:
    """The tensors of a file, or of its bytes."""
    try:
        return load(source) if isinstance(source, bytes) else load_file(source)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{_named(source)} cannot be read as safetensors: {error}") from error


def save_weights(network: nn.Module, file: Path) -> None:
    """Writes each tensor once, however many layers share it."""
    tensors = network.state_dict(keep_vars=True)
    save_file({names[0]: tensors[names[0]].detach().contiguous() for names in _aliases(tensors)}, file)


def load_weights(network: nn.Module, source: Path | bytes, unused: tuple[str, ...] = ()) -> None:
    """Fills all of `network`. Only tensors whose names start with one of `unused` may be left over."""
    fill(network, {name: t for name, t in read_weights(source).items() if not name.startswith(unused)}, _named(source))


def fill(network: nn.Module, given: dict[str, Tensor], subject: str) -> None:
    """Copies `given` into `network`, if the two match tensor for tensor."""
    try:
        missing, unknown = map(set, network.load_state_dict(given, strict=False))
    except RuntimeError as error:
        raise InputError(f"{subject} does not fit the network: {str(error).splitlines()[1].strip()}") from error
    absent = {names[0] for names in _aliases(network.state_dict(keep_vars=True)) if missing.issuperset(names)}
    problems = (("missing", absent), ("unknown", unknown))
    if found := [f"{len(names)} tensors are {kind}, such as {min(names)}" for kind, names in problems if names]:
        raise InputError(f"{subject} does not fit the network: {'; '.join(found)}")


def _aliases(tensors: dict[str, Tensor]) -> list[list[str]]:
    def identity(name: str) -> int:
        return id(tensors[name])

    return [list(names) for _, names in itertools.groupby(sorted(tensors, key=identity), identity)]


def _named(source: Path | bytes) -> str:
    return "the checkpoint" if isinstance(source, bytes) else str(source)
