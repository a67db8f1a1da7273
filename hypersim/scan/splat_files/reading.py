"""Reads splats in any format, and refuses those whose numbers cannot be what the format says."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from hypersim.errors import InputError
from hypersim.scan.splat_files.decoded import MAX_BYTES, DecodedSplats, sh_of_colors
from hypersim.scan.splat_files.ply import read_ply
from hypersim.scan.splat_files.sog import META_FILE, read_sog
from hypersim.scan.splat_files.spz import read_spz

_SPLAT_RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])
_SATURATED = 30.0
"""Stands for an infinite logarithm or logit, which exporters write for a scale of 0 or an opacity of 1."""
_MOST_TERMS = 16
"""Harmonics above degree 3 are left out."""
_SAMPLE = 50_000
_TOO_WIDE = 5.0
"""Gaussians whose narrower side is this many times the distance between neighbours show no surface."""
_ENOUGH_OPACITIES = 1000
"""This many different logits do not all lie between 0 and 1 by chance."""


def _read_splat(path: Path) -> DecodedSplats:
    size = _SPLAT_RECORD.itemsize
    if path.stat().st_size % size:
        raise InputError(f"{path}: is cut short or not a .splat file, whose records have {size} bytes")
    records = np.fromfile(path, _SPLAT_RECORD)
    rgba, quats = records["rgba"] / np.float32(255), records["quat"] / np.float32(128) - 1
    if len(records) and np.median(np.abs(np.linalg.norm(quats, axis=1) - 1)) > 0.02:
        raise InputError(f"{path}: is not a .splat file, since its rotations are not unit quaternions")
    with np.errstate(divide="ignore", invalid="ignore"):
        log_scales = np.log(records["scale"])
    return DecodedSplats(records["mean"].copy(), log_scales, quats, logit(rgba[:, 3]), sh_of_colors(rgba[:, :3]))


DECODERS: dict[str, Callable[[Path], DecodedSplats]] = {
    ".ply": read_ply,
    ".splat": _read_splat,
    ".spz": read_spz,
    ".sog": read_sog,
}


def read_splats(path: Path) -> DecodedSplats:
    """Decodes a file. Gaussians with an undefined number, which no viewer draws, are left out."""
    decoder = read_sog if path.name == META_FILE else DECODERS.get(path.suffix.lower())
    if decoder is None:
        raise InputError(f"{path}: splats must be a {', '.join(DECODERS)} file, or a SOG folder's {META_FILE}")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 30} GiB, the limit for splats")
        decoded = decoder(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    splats = DecodedSplats(
        decoded.means,
        np.maximum(decoded.log_scales, -_SATURATED, dtype=np.float32),
        np.asarray(decoded.quats, np.float32),
        np.clip(decoded.logit_opacities, -_SATURATED, _SATURATED, dtype=np.float32),
        np.ascontiguousarray(decoded.sh[:, :_MOST_TERMS], np.float32),
    )
    usable = np.all([np.isfinite(values).all(axis=tuple(range(1, values.ndim))) for values in splats], axis=0)
    if not usable.any():
        raise InputError(f"{path}: holds no usable Gaussians")
    return splats if usable.all() else DecodedSplats(*(values[usable] for values in splats))


def require_unactivated(splats: DecodedSplats, path: Path) -> None:
    """Refuses a PLY file that holds plain scales or opacities where the layout has their logarithms and logits."""
    sample = slice(None, None, len(splats.means) // _SAMPLE + 1)
    # The third scale may be one that we gave to a 2D Gaussian.
    sides = splats.log_scales[sample, :2]
    if sides.min() >= 0:
        places = np.unique(splats.means[sample], axis=0)
        spacing = np.median(KDTree(places).query(places, [2])[0])
        if np.median(sides.min(axis=1)) > np.log(_TOO_WIDE * spacing):
            raise InputError(
                f"{path}: its scales are not logarithms, as the INRIA layout requires: none is negative, and the "
                "Gaussians would be far wider than the distance between them. Export log(scale)"
            )
    opacities = np.unique(splats.logit_opacities[sample])
    if len(opacities) >= _ENOUGH_OPACITIES and opacities[0] >= 0 and opacities[-1] <= 1:
        raise InputError(
            f"{path}: its opacities are not logits, as the INRIA layout requires: all lie between 0 and 1. "
            "Export log(opacity / (1 - opacity))"
        )
