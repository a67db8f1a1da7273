"""Objects that the user's own text-to-3D function makes, for prompts that no model matches."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hypersim.errors import HyperSimError, InputError
from hypersim.mesh.sidecar_files import copy_with_sidecar_files
from hypersim.plugins import Plugin
from hypersim.scene.config import LibrarySettings, SceneSettings
from hypersim.scene.model_search import ModelIndex
from hypersim.stage import Metrics

MESH_FOLDER = "mesh"
SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")


def prompts_to_generate(scene: SceneSettings, library: LibrarySettings) -> dict[str, str]:
    """The prompt of each object that the generator has to make, by the object's name."""
    prompted = {name: entry for name, entry in scene.objects.items() if entry.prompt}
    if not (library.generator and prompted):
        return {}
    index = ModelIndex(library)
    return {name: entry.prompt or "" for name, entry in prompted.items() if not index.find(entry)}


def generate_object(prompt: str, generator: Plugin, options: Mapping[str, Any], out: Path) -> Metrics:
    """Calls `generator(prompt, **options)`, and keeps the mesh that it returns in the folder `out`.

    The generator returns the path of a mesh file, the bytes of a GLB file, or a trimesh `Trimesh` or `Scene`.
    """
    from hypersim.geometry.mesh_files import read_mesh_parts  # Brings SciPy, which planning does without.

    function = generator.load()
    try:
        result = function(prompt, **options)
    except Exception as error:
        raise HyperSimError(f"{generator} failed for {prompt!r}. {type(error).__name__}: {error}") from error
    folder = out / MESH_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        _keep(result, folder)
        parts = read_mesh_parts(generated_mesh(out))
    except InputError as error:
        raise InputError(f"{generator} gave no usable mesh for {prompt!r}: {error}") from error
    return {"prompt": prompt, "generator": str(generator), "faces": sum(len(part.faces) for part in parts)}


def generated_mesh(folder: Path) -> Path:
    """The mesh file in a folder that `generate_object` filled."""
    return next(path for path in sorted((folder / MESH_FOLDER).iterdir()) if path.suffix.lower() in SUFFIXES)


def _keep(result: Any, folder: Path) -> None:
    if isinstance(result, str | Path):
        if not Path(result).is_file() or Path(result).suffix.lower() not in SUFFIXES:
            raise InputError(f"it returned {result!s:.200}, which is no file ending in {', '.join(SUFFIXES)}")
        copy_with_sidecar_files(Path(result), folder)
    elif isinstance(result, bytes):
        (folder / "model.glb").write_bytes(result)
    elif hasattr(result, "export"):
        (folder / "model.glb").write_bytes(result.export(file_type="glb"))
    else:
        raise InputError(f"it returned {type(result).__name__}, and not a path, GLB bytes or a trimesh object")
