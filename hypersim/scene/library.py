"""Finds a user's object files by name or tag."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hypersim.errors import InputError
from hypersim.robot.urdf import read_urdf
from hypersim.store.checksums import files_under

SUFFIXES = (".obj", ".glb", ".gltf", ".stl", ".urdf")


@dataclass(frozen=True)
class LibraryFile:
    """A model's file."""

    path: Path
    folders: tuple[str, ...]
    """Those between the library's and the file."""


def index_library(folder: Path) -> dict[str, LibraryFile]:
    """Each model under its file's stem or, where that is not unique, its path without or with the suffix.

    A mesh that a URDF uses is part of that model, and not one of its own.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: the object library is not a folder")
    found = {PurePosixPath(name): path for name, path in files_under(folder).items() if path.suffix.lower() in SUFFIXES}
    parts = {path.resolve() for path in urdf_meshes(folder)}
    visible = {name: path for name, path in found.items() if not any(part.startswith(".") for part in name.parts)}
    spellings = {
        name: (name.stem, str(name.with_suffix("")), str(name))
        for name, path in visible.items()
        if path.resolve() not in parts
    }
    uses = Counter(spelling for options in spellings.values() for spelling in set(options))
    return {
        min(options, key=lambda spelling: uses[spelling] > 1): LibraryFile(found[name], name.parts[:-1])
        for name, options in spellings.items()
    }


def urdf_meshes(folder: Path) -> list[Path]:
    """The meshes that the folder's URDFs name. A broken URDF is reported only if a task uses it."""
    meshes = []
    for path in files_under(folder).values():
        if path.suffix.lower() == ".urdf":
            with suppress(InputError):
                meshes += read_urdf(path).mesh_files()
    return meshes
