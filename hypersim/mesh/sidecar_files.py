"""The materials, textures and buffers that a mesh file names, found without loading it."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from hypersim.geometry.mtl import parse_texture_map

_NAMES = {
    ".obj": rb"(?m)^\s*mtllib\s+(.+?)\s*$",
    ".mtl": rb"(?mi)^\s*map_Kd\s+(.+?)\s*$",
    ".dae": rb"<init_from>\s*([^<]{1,999}?)\s*</init_from>",
    ".ply": rb"(?mi)^comment\s+TextureFile\s+(.+?)\s*$",
    ".gltf": rb'"uri"\s*:\s*"(?!data:)([^"]{1,999})"',
}
_HEAD = 2**16
"""An OBJ or PLY file names its materials before its vertices, of which there may be hundreds of megabytes."""


def with_sidecar_files(path: Path, folder: Path | None = None) -> list[Path]:
    """A mesh file, then the files that it names and that exist. Names start from the mesh's `folder`."""
    suffix, folder = path.suffix.lower(), folder or path.parent
    if suffix not in _NAMES:
        return [path]
    with path.open("rb") as file:
        names = map(os.fsdecode, re.findall(_NAMES[suffix], file.read(_HEAD if suffix in (".obj", ".ply") else -1)))
    files = [parse_texture_map(name).file for name in names]
    spellings = (Path(spelling) for name in files for spelling in (name, unquote(name)))
    options = dict.fromkeys(folder / each for name in spellings for each in (name, name.name))
    named = [option for option in options if os.path.isfile(option)]  # noqa: PTH113 (a name may be too long)
    if suffix == ".obj":
        materials = (option for option in named if option.suffix.lower() == ".mtl")
        return [path, *(found for option in materials for found in with_sidecar_files(option, folder))]
    return [path, *named]


def copy_with_sidecar_files(path: Path, folder: Path) -> None:
    """Copies a mesh file into `folder`, with those of the files that it names that lie in its own folder or below."""
    for file in with_sidecar_files(path):
        name = Path(os.path.relpath(file, path.parent))
        if file == path or (".." not in name.parts and file.resolve().is_relative_to(path.parent.resolve())):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
