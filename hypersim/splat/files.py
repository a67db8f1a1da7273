"""Gaussians on disk: the INRIA `.ply` layout, and `.splat`."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from plyfile import PlyData, PlyElement, PlyParseError
from scipy.special import logit

from hypersim.errors import InputError
from hypersim.splat.gaussians import SH_CONSTANT, Gaussians

GAUSSIANS_FILE = "gaussians.ply"
MAX_BYTES = 8 * 2**30
"""About 35 million Gaussians with all their harmonics."""

_MEAN, _COLOR = ["x", "y", "z"], ["f_dc_0", "f_dc_1", "f_dc_2"]
_SCALE, _QUAT = ["scale_0", "scale_1", "scale_2"], ["rot_0", "rot_1", "rot_2", "rot_3"]
_SPLAT = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])
_SATURATED = 30.0
"""Stands for an infinite logarithm or logit, which exporters write for a scale of 0 or an opacity of 1."""


def read_gaussians(path: Path) -> Gaussians:
    """Reads a `.ply` or `.splat` file. Gaussians with an undefined number, which no viewer draws, are left out."""
    reader = {".ply": _read_ply, ".splat": _read_splat}.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: splats must be a .ply file in the INRIA layout, or a .splat file")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 30} GiB, the limit for splats")
        gaussians = reader(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    np.maximum(gaussians.log_scales, -_SATURATED, out=gaussians.log_scales)
    np.clip(gaussians.logit_opacities, -_SATURATED, _SATURATED, out=gaussians.logit_opacities)
    finite = [np.isfinite(values).all(axis=tuple(range(1, values.ndim))) for values in vars(gaussians).values()]
    usable = np.all(finite, axis=0)
    if not usable.any():
        raise InputError(f"{path}: holds no usable Gaussians")
    return gaussians if usable.all() else gaussians.select(usable)


def write_gaussians(path: Path, gaussians: Gaussians) -> None:
    """Writes a binary `.ply` in the INRIA layout."""
    g, terms = gaussians, 3 * (gaussians.sh.shape[1] - 1)
    rest = g.sh[:, 1:].transpose(0, 2, 1).reshape(len(g), terms)
    columns = [g.means, np.zeros_like(g.means), g.sh[:, 0], rest, g.logit_opacities, g.log_scales, g.quats]
    names = [*_MEAN, "nx", "ny", "nz", *_COLOR, *_rest_names(terms), "opacity", *_SCALE, *_QUAT]
    vertices = unstructured_to_structured(np.column_stack(columns).astype("<f4"), names=names)
    PlyData([PlyElement.describe(vertices, "vertex")]).write(path)


def _rest_names(count: int) -> list[str]:
    return [f"f_rest_{i}" for i in range(count)]


def _read_ply(path: Path) -> Gaussians:
    try:
        vertices = PlyData.read(path)["vertex"].data
    except (PlyParseError, KeyError, ValueError, MemoryError) as error:
        raise InputError(f"{path}: not a whole PLY file with vertices ({error})") from error
    names = vertices.dtype.names or ()
    rest = _rest_names(sum(name.startswith("f_rest_") for name in names))
    if missing := [name for name in (*_MEAN, *_COLOR, *rest, "opacity", *_SCALE, *_QUAT) if name not in names]:
        raise InputError(
            f"{path}: its vertices lack {', '.join(missing)}, so these are not Gaussians in the INRIA layout. "
            "A point cloud, a mesh or a compressed export cannot be used as splats"
        )
    if len(rest) not in (0, 9, 24, 45):
        raise InputError(f"{path}: has {len(rest)} f_rest properties; harmonics of degree 0 to 3 have 0, 9, 24 or 45")

    def read(fields: list[str]) -> np.ndarray:
        return np.array(structured_to_unstructured(vertices[fields]), np.float32, order="C")

    channels = [[first, *rest[i * len(rest) // 3 : (i + 1) * len(rest) // 3]] for i, first in enumerate(_COLOR)]
    sh = np.stack([read(channel) for channel in channels], axis=2)
    return Gaussians(read(_MEAN), read(_SCALE), read(_QUAT), read(["opacity"])[:, 0], sh)


def _read_splat(path: Path) -> Gaussians:
    if path.stat().st_size % _SPLAT.itemsize:
        raise InputError(f"{path}: is cut short or not a .splat file, whose records have {_SPLAT.itemsize} bytes")
    records = np.fromfile(path, _SPLAT)
    rgba, quats = records["rgba"] / np.float32(255), records["quat"] / np.float32(128) - 1
    if len(records) and np.median(np.abs(np.linalg.norm(quats, axis=1) - 1)) > 0.02:
        raise InputError(f"{path}: is not a .splat file, since its rotations are not unit quaternions")
    with np.errstate(divide="ignore", invalid="ignore"):
        log_scales = np.log(records["scale"])
    sh = (rgba[:, None, :3] - 0.5) / SH_CONSTANT
    return Gaussians(records["mean"].copy(), log_scales, quats, logit(rgba[:, 3]), sh)
