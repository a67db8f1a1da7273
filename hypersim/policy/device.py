"""Where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hypersim.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. A GPU that was asked for and is not there is an error."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}; use auto, cpu, cuda or cuda:N") from error
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} was asked for, and torch sees {torch.cuda.device_count()} GPUs")
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def one_thread() -> Iterator[None]:
    """Runs torch on one thread, because the order of its sums, and so the last bits, depend on their number."""
    before = torch.get_num_threads()
    if before == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
