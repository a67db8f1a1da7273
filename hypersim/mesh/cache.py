"""Simplified meshes on disk, since simplifying a robot takes seconds and every command would do it again."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hypersim.geometry.mesh import Mesh, as_color, with_coarser
from hypersim.mesh.sidecar_files import with_sidecar_files
from hypersim.store.checksums import file_checksum, value_checksum
from hypersim.store.files import write_atomically

REVISION = 2
"""Raised when `load_meshes` gives other meshes for the same file."""


def cached_meshes(path: Path, max_faces: int, cache: Path) -> tuple[Mesh, ...]:
    """`load_meshes`, done once for the content of a file and of its textures."""
    content = [(file.name, file_checksum(file)) for file in with_sidecar_files(path)]
    key = value_checksum([content, max_faces, REVISION, version("hypersim"), version("trimesh")])
    stored = cache / "meshes" / f"{key}.npz"
    with suppress(FileNotFoundError, BadZipFile, ValueError, EOFError), np.load(stored) as arrays:
        return _unpacked(arrays)
    from hypersim.mesh.files import load_meshes

    meshes, packed = load_meshes(path, max_faces), io.BytesIO()
    np.savez(packed, **_packed(meshes))
    write_atomically(stored, packed.getvalue())
    return meshes


def _packed(meshes: Sequence[Mesh]) -> dict[str, Any]:
    """The meshes' fields, each under "mesh number/level of detail/name"."""
    arrays: dict[str, Any] = {}
    for number, finest in enumerate(meshes):
        mesh: Mesh | None = finest
        level = 0
        while mesh:
            fields = {name: value for name, value in vars(mesh).items() if name != "coarser" and value is not None}
            arrays |= {f"{number}/{level}/{name}": value for name, value in fields.items()}
            mesh, level = mesh.coarser, level + 1
    return arrays


def _unpacked(arrays: Mapping[str, np.ndarray]) -> tuple[Mesh, ...]:
    fields: dict[str, dict[str, dict[str, Any]]] = {}
    for key, values in arrays.items():
        number, level, name = key.split("/")
        value: Any = values if values.ndim else float(values)
        fields.setdefault(number, {}).setdefault(level, {})[name] = as_color(value) if name == "color" else value
    return tuple(with_coarser([Mesh(**each) for each in levels.values()]) for levels in fields.values())
