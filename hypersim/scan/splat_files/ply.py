"""Splats in PLY files: the INRIA layout, its variants for 2DGS and RGB colours, and PlayCanvas's compressed one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from plyfile import PlyData, PlyElement, PlyParseError
from scipy.special import logit

from hypersim.errors import InputError
from hypersim.scan.splat_files.decoded import DecodedSplats, bit_fields, from_smallest_three, sh_of_colors

_MEAN = ["x", "y", "z"]
_COLOR, _RGB = ["f_dc_0", "f_dc_1", "f_dc_2"], ["red", "green", "blue"]
_SCALE, _QUAT = ["scale_0", "scale_1", "scale_2"], ["rot_0", "rot_1", "rot_2", "rot_3"]
_FLATNESS = 0.01
"""The thickness that a 2D Gaussian is given, as a share of its narrower side."""
_CHUNK = 256
"""In a compressed file, this many Gaussians share the ranges over which their numbers are quantised."""
_SH_RANGE = 8.0


def read_ply(path: Path) -> DecodedSplats:
    """Reads any of the layouts."""
    try:
        ply = PlyData.read(path)
        vertices = ply["vertex"].data
    except (PlyParseError, KeyError, ValueError, MemoryError) as error:
        raise InputError(f"{path}: not a whole PLY file with vertices ({error})") from error
    if "packed_position" in _names(vertices):
        return _decompressed(ply, path)
    has_rgb = _COLOR[0] not in _names(vertices) and _RGB[0] in _names(vertices)
    required = [*_MEAN, *(_RGB if has_rgb else _COLOR), "opacity", *_SCALE[:2], *_QUAT]
    if missing := [name for name in required if name not in _names(vertices)]:
        raise InputError(
            f"{path}: its vertices lack {', '.join(missing)}, so they are not Gaussian splats. If the file is a plain "
            "point cloud, name it in the `cloud` setting of a capture with posed photographs"
        )
    base = sh_of_colors(_rgb(vertices)) if has_rgb else _columns(vertices, _COLOR, path)[:, None]
    log_scales = _columns(vertices, [name for name in _SCALE if name in _names(vertices)], path)
    if log_scales.shape[1] == 2:
        log_scales = np.column_stack([log_scales, log_scales.min(axis=1) + np.float32(np.log(_FLATNESS))])
    return DecodedSplats(
        _columns(vertices, _MEAN, path, np.float64),
        log_scales,
        _columns(vertices, _QUAT, path),
        _columns(vertices, ["opacity"], path)[:, 0],
        np.concatenate([base, _higher_harmonics(vertices, path)], axis=1),
    )


def write_ply(path: Path, splats: DecodedSplats) -> None:
    """Writes a binary file of float32 in the INRIA layout."""
    count, terms = len(splats.means), 3 * (splats.sh.shape[1] - 1)
    rest = splats.sh[:, 1:].transpose(0, 2, 1).reshape(count, terms)
    normals = np.zeros((count, 3), np.float32)
    columns = [splats.means, normals, splats.sh[:, 0], rest, splats.logit_opacities[:, None]]
    values = np.concatenate([*columns, splats.log_scales, splats.quats], axis=1, dtype="<f4")
    names = [*_MEAN, "nx", "ny", "nz", *_COLOR, *_rest_names(terms), "opacity", *_SCALE, *_QUAT]
    PlyData([PlyElement.describe(unstructured_to_structured(values, names=names), "vertex")]).write(path)


def _names(records: np.ndarray) -> tuple[str, ...]:
    return records.dtype.names or ()


def _rest_names(count: int) -> list[str]:
    return [f"f_rest_{i}" for i in range(count)]


def _columns(records: np.ndarray, names: Sequence[str], path: Path, dtype: type = np.float32) -> np.ndarray:
    """(N, len(names))."""
    if missing := [name for name in names if name not in _names(records) or records.dtype[name].kind == "O"]:
        raise InputError(f"{path}: lacks the numbers {', '.join(missing)}")
    if not names:
        return np.zeros((len(records), 0), dtype)
    return np.array(structured_to_unstructured(records[list(names)]), dtype, order="C")


def _rgb(vertices: np.ndarray) -> np.ndarray:
    """(N, 3) with white at 1. Integers span their type, and floats run to 1 or to 255."""
    colors = np.column_stack([vertices[name] for name in _RGB])
    if colors.dtype == np.uint16:
        return colors / 65535
    is_bytes = colors.dtype.kind in "iu" or np.nanmean(colors) > 2
    return colors / 255 if is_bytes else colors


def _higher_harmonics(records: np.ndarray, path: Path) -> np.ndarray:
    """(N, terms, 3). The file has all of red's coefficients, then green's, then blue's."""
    count = sum(name.startswith("f_rest_") for name in _names(records))
    if count not in (0, 9, 24, 45, 72):
        raise InputError(f"{path}: has {count} f_rest properties; harmonics of degree 0 to 4 have 0, 9, 24, 45 or 72")
    return _columns(records, _rest_names(count), path).reshape(len(records), 3, count // 3).transpose(0, 2, 1)


def _decompressed(ply: PlyData, path: Path) -> DecodedSplats:
    vertices = ply["vertex"].data
    if "chunk" not in ply or len(ply["chunk"].data) * _CHUNK < len(vertices):
        raise InputError(f"{path}: its compressed Gaussians need one `chunk` for every {_CHUNK} of them")
    chunks, chunk_of = ply["chunk"].data, np.arange(len(vertices)) // _CHUNK
    packed = [f"packed_{part}" for part in ("position", "rotation", "scale", "color")]
    position, rotation, scale, color = _columns(vertices, packed, path, np.uint32).T

    def shares(words: np.ndarray, widths: tuple[int, ...]) -> np.ndarray:
        return bit_fields(words, widths) / (2 ** np.array(widths) - 1)

    def in_range(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
        low = _columns(chunks, [f"min_{name}" for name in names], path, np.float64)[chunk_of]
        high = _columns(chunks, [f"max_{name}" for name in names], path, np.float64)[chunk_of]
        return low + (high - low) * values

    rgba = shares(color, (8, 8, 8, 8))
    # Older files have no ranges for colour.
    sh = sh_of_colors(in_range(rgba[:, :3], "rgb") if "min_r" in _names(chunks) else rgba[:, :3])
    if "sh" in ply:
        if len(ply["sh"].data) != len(vertices):
            raise InputError(f"{path}: has {len(vertices)} Gaussians, but harmonics for {len(ply['sh'].data)}")
        sh = np.concatenate([sh, ((_higher_harmonics(ply["sh"].data, path) + 0.5) / 256 - 0.5) * _SH_RANGE], axis=1)
    return DecodedSplats(
        in_range(shares(position, (11, 10, 11)), _MEAN),
        in_range(shares(scale, (11, 10, 11)), ["scale_x", "scale_y", "scale_z"]),
        from_smallest_three((shares(rotation, (10, 10, 10)) - 0.5) * np.sqrt(2), rotation >> 30),
        logit(rgba[:, 3]),
        sh,
    )
