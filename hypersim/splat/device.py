"""The choice between our CPU rasteriser and gsplat."""

import functools
import importlib.util
import shutil

from hypersim.errors import HyperSimError, unknown_name


def choose_device(device: str) -> str:
    """`cpu`, or the CUDA device to run gsplat on. `auto` takes CUDA where gsplat works."""
    if device == "auto":
        return "cuda" if _has_gsplat() else "cpu"
    if device.partition(":")[0] not in ("cpu", "cuda"):
        raise unknown_name("device", device, ("auto", "cpu", "cuda"))
    if device != "cpu" and not _has_gsplat():
        raise HyperSimError(
            f"splats cannot run on {device}: that needs an NVIDIA driver, a CUDA build of torch, and gsplat with "
            "either its compiled extension or nvcc"
        )
    return device


@functools.cache
def _has_gsplat() -> bool:
    """Imports nothing on a machine without an NVIDIA driver. With one, the first call may compile gsplat."""
    if not shutil.which("nvidia-smi") or not importlib.util.find_spec("gsplat"):
        return False
    import torch

    if not torch.cuda.is_available():
        return False
    from gsplat.cuda._backend import _C

    return _C is not None
