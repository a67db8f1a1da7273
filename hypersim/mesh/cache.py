"""Simplified meshes on disk, since simplifying a robot takes seconds and every command would do it again."""

import io
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hypersim.geometry.mesh import Mesh
from hypersim.mesh.sidecar_files import with_companions
from hypersim.store.checksums import file_checksum, value_checksum
from hypersim.store.files import write_atomically


def cached_meshes(path: Path, max_faces: int, cache: Path) -> tuple[Mesh, ...]:
    """`load_meshes`, done once for the content of a file and of its textures."""
    content = [(file.name, file_checksum(file)) for file in with_companions(path)]
    stored = cache / "meshes" / f"{value_checksum([content, max_faces, *map(version, ('hypersim', 'trimesh'))])}.npz"
    with suppress(FileNotFoundError, BadZipFile, ValueError, EOFError), np.load(stored) as arrays:
        fields: dict[str, dict] = {}
        for key, values in arrays.items():
            number, name = key.split("/")
            fields.setdefault(number, {})[name] = tuple(values.tolist()) if name == "color" else values
        return tuple(Mesh(**each) for each in fields.values())
    from hypersim.mesh.files import load_meshes

    meshes, packed = load_meshes(path, max_faces), io.BytesIO()
    named = {f"{number}/{name}": values for number, mesh in enumerate(meshes) for name, values in vars(mesh).items()}
    np.savez(packed, **{key: values for key, values in named.items() if values is not None})
    write_atomically(stored, packed.getvalue())
    return meshes
