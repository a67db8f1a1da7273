"""Niantic's SPZ: versions 1 to 3 are one gzip stream, and version 4 has a Zstandard stream for each attribute.

SPZ has y up and z back. Like its makers' tools, this reader turns it into the axes of a PLY export: y down, z forward.
"""

import gzip
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import zstandard
from scipy.special import logit

from hypersim.errors import InputError
from hypersim.scan.splat_files.decoded import DecodedSplats, bit_fields, from_smallest_three, require_few_gaussians

_MAGIC = b"NGSP"
_HEADER = struct.Struct("<4sIIBBBB")
_COLOR_SCALE = 0.15
_MOST_DEGREE = 4
_SH_SIGNS = np.array([1, -1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, 1], np.float32)
"""What half a turn about x does to each harmonic up to degree 3."""


class _Header(NamedTuple):
    magic: bytes
    version: int
    gaussians: int
    sh_degree: int
    fractional_bits: int
    flags: int
    streams: int

    def sizes(self) -> list[int]:
        """The bytes of all the positions, opacities, colours, scales, rotations and higher harmonics."""
        position = 6 if self.version == 1 else 9
        rotation = 3 if self.version <= 2 else 4
        return [self.gaussians * size for size in (position, 1, 3, 3, rotation, 3 * ((self.sh_degree + 1) ** 2 - 1))]


def read_spz(path: Path) -> DecodedSplats:
    """Reads an `.spz` file."""
    with path.open("rb") as file:
        is_plain = file.read(len(_MAGIC)) == _MAGIC
        file.seek(0)
        try:
            header, parts = _read_streams(file, path) if is_plain else _read_gzip(file, path)
        except (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError, struct.error) as error:
            raise InputError(f"{path}: is cut short or not an SPZ file ({error})") from error
    if [len(part) for part in parts] != header.sizes():
        raise InputError(f"{path}: is cut short, since it lacks some of its {header.gaussians} Gaussians")
    return _decoded(header, [np.frombuffer(part, np.uint8) for part in parts])


def _read_header(data: bytes, versions: Sequence[int], path: Path) -> _Header:
    header = _Header(*_HEADER.unpack(data))
    if header.magic != _MAGIC or header.sh_degree > _MOST_DEGREE:
        raise InputError(f"{path}: does not start with an SPZ header")
    if header.version not in versions:
        raise InputError(f"{path}: is SPZ version {header.version}; versions 1 to 4 can be read")
    require_few_gaussians(header.gaussians, path)
    return header


def _read_gzip(file: IO[bytes], path: Path) -> tuple[_Header, list[bytes]]:
    with gzip.open(file) as content:
        header = _read_header(content.read(_HEADER.size), (1, 2, 3), path)
        return header, [content.read(size) for size in header.sizes()]


def _read_streams(file: IO[bytes], path: Path) -> tuple[_Header, list[bytes]]:
    header = _read_header(file.read(_HEADER.size), (4,), path)
    file.seek(struct.unpack("<I", file.read(4))[0])
    table = list(struct.iter_unpack("<QQ", file.read(16 * header.streams)))
    parts = [b""] * len(header.sizes())
    for index, ((stored, _), size) in enumerate(zip(table, header.sizes(), strict=False)):
        compressed = file.read(min(stored, path.stat().st_size))
        parts[index] = zstandard.ZstdDecompressor().stream_reader(compressed).read(size)
    return header, parts


def _decoded(header: _Header, parts: Sequence[np.ndarray]) -> DecodedSplats:
    positions, opacities, colors, scales, rotations, rest = parts
    base = (colors.reshape(-1, 1, 3) / np.float32(255) - 0.5) / _COLOR_SCALE
    higher = rest.reshape(header.gaussians, (header.sh_degree + 1) ** 2 - 1, 3) / np.float32(128) - 1
    sh = np.concatenate([base, higher], axis=1)[:, : len(_SH_SIGNS)]
    return DecodedSplats(
        _positions(positions, header) * (1, -1, -1),
        scales.reshape(-1, 3) / np.float32(16) - 10,
        np.roll(_xyzw(rotations, header.version), 1, axis=1) * (1, 1, -1, -1),
        logit(opacities / np.float32(255)),
        sh * _SH_SIGNS[: sh.shape[1], None],
    )


def _positions(data: np.ndarray, header: _Header) -> np.ndarray:
    if header.version == 1:
        return data.view("<f2").reshape(-1, 3).astype(np.float32)
    low, middle, high = data.reshape(-1, 3).T
    fixed_point = low + 256.0 * middle + 65536.0 * high.astype(np.int8)
    return fixed_point.reshape(-1, 3) / 2.0**header.fractional_bits


def _xyzw(data: np.ndarray, version: int) -> np.ndarray:
    if version <= 2:
        return from_smallest_three(data.reshape(-1, 3) / 127.5 - 1, np.full(len(data) // 3, 3))
    # Two bits give the largest part's place. Each other part has a sign bit and nine bits of magnitude.
    fields = bit_fields(data.view("<u4"), (2, 1, 9, 1, 9, 1, 9))
    magnitudes = fields[:, 2::2] / (511 * np.sqrt(2))
    return from_smallest_three(np.where(fields[:, 1::2], -magnitudes, magnitudes), fields[:, 0])
