"""Reads the triangles and colours of a mesh file, as they are stored."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.mesh import PLASTIC, Color
from hypersim.geometry.mtl import parse_texture_map
from hypersim.geometry.shapes import GREY

if TYPE_CHECKING:
    from PIL.Image import Image
    from trimesh import Trimesh

SUFFIXES = (".obj", ".glb", ".gltf", ".stl", ".dae", ".ply")
MAX_BYTES = 500_000_000
UNREADABLE_EXTENSIONS = ("EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_texture_basisu")
"""The kinds of glTF compression that are not read. Draco is."""
_WHITE = (1.0, 1.0, 1.0)
_GAMMA = 2.2

Required = Literal["shape", "textures", "materials"]


@dataclass(frozen=True, eq=False)
class MeshPart:
    """The triangles of one material, in the file's units and axes."""

    vertices: np.ndarray
    """(V, 3) float64."""
    faces: np.ndarray
    """(F, 3) indices of vertices."""
    color: Color = GREY
    """sRGB from 0 to 1. It multiplies the texture, if there is one."""
    uv: np.ndarray | None = None
    """(V, 2), with (0, 0) at the texture's top left corner."""
    texture: "Image | None" = None
    vertex_colors: np.ndarray | None = None
    """(V, 3) from 0 to 255, if they differ between vertices."""
    roughness: float = PLASTIC


def read_mesh_parts(path: Path, require: Required = "textures") -> list[MeshPart]:
    """Reads an OBJ, GLB, glTF, STL, COLLADA or PLY file into one part for each material.

    Args:
        path: The file. What it names must lie in its folder or below it.
        require: Which of the files that it names must exist: none for `shape`, which also reads no colours; the images
            for `textures`; and an OBJ's material file as well for `materials`.
    """
    surfaces, missing = _load(path)
    if require == "shape":
        return [MeshPart(np.asarray(surface.vertices), np.asarray(surface.faces)) for surface in surfaces]
    for name in missing:
        kind = "material file" if name.lower().endswith(".mtl") else "texture"
        if kind == "texture" or require == "materials":
            raise InputError(f"{path}: its {kind} {name!r} was sought at {path.parent / name}; copy it there")
    try:
        return [_colored_part(surface) for surface in surfaces]
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: one of its textures cannot be decoded: {error}") from error


def _load(path: Path) -> tuple[list["Trimesh"], list[str]]:
    """The file's surfaces, and the files that it names but lacks."""
    import trimesh

    missing: list[str] = []

    class Resolver(trimesh.resolvers.FilePathResolver):
        """trimesh takes a texture's options for part of its name, and silently drops a texture that it cannot find."""

        def get(self, name: str) -> bytes:
            file = parse_texture_map(name).file
            missing.append(file)
            data = super().get(file if (path.parent / file).is_file() else unquote(file))
            missing.pop()
            return data

    try:
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"a mesh is one of {', '.join(SUFFIXES)}")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        if extensions := [name for name in _required_extensions(path) if name in UNREADABLE_EXTENSIONS]:
            raise ValueError(f"it is compressed with {extensions[0]}. Export it uncompressed, or with Draco")
        scene = trimesh.load_scene(path, resolver=Resolver(str(path)), process=False)
        surfaces = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        if not all(np.isfinite(surface.triangles).all() for surface in surfaces):
            raise ValueError("some coordinates are not finite")
    except Exception as error:  # trimesh's parsers raise whatever a broken file leads them into.
        buffers = [name for name in missing if name.lower().endswith(".bin")]
        cause = f"its buffer was sought at {path.parent / buffers[0]}" if buffers else error
        raise InputError(f"{path}: cannot be read as a mesh: {cause}") from error
    surfaces = [surface for surface in surfaces if surface.area > 0]
    if not surfaces:
        raise InputError(f"{path}: holds no triangles")
    for surface in surfaces:
        if path.suffix.lower() == ".dae" and surface.units:
            surface.convert_units("meters")
    return surfaces, missing


def _required_extensions(path: Path) -> list[str]:
    """The extensions without which a glTF file cannot be read. A GLB file's JSON follows a header of 20 bytes."""
    if path.suffix.lower() == ".gltf":
        return json.loads(path.read_bytes()).get("extensionsRequired", [])
    if path.suffix.lower() != ".glb":
        return []
    with path.open("rb") as file:
        header = file.read(20)
        if len(header) < 20 or not header.startswith(b"glTF"):
            raise ValueError("it does not start as a GLB file does")
        (length,) = struct.unpack_from("<I", header, 12)
        return json.loads(file.read(min(length, MAX_BYTES))).get("extensionsRequired", [])


def _colored_part(surface: "Trimesh") -> MeshPart:
    vertices, faces = np.asarray(surface.vertices), np.asarray(surface.faces)
    visual: Any = surface.visual
    if visual.kind is None:
        return MeshPart(vertices, faces)
    if visual.kind != "texture":
        colors = np.asarray(visual.vertex_colors[:, :3])
        if np.ptp(colors, axis=0).any():
            return MeshPart(vertices, faces, _WHITE, vertex_colors=colors.astype(float))
        return MeshPart(vertices, faces, _rgb(colors[0] / 255))
    color, image = _material_of(visual)
    roughness = _roughness_of(visual.material)
    if image is None or visual.uv is None:
        return MeshPart(vertices, faces, color, roughness=roughness)
    image.load()
    # trimesh keeps an OBJ texture's whole statement as its path.
    mapping = parse_texture_map(image.info.get("file_path", ""))
    u, v = (np.nan_to_num(visual.uv[:, :2]) * mapping.scale + mapping.offset).T
    return MeshPart(vertices, faces, color, np.column_stack([u, 1 - v]), image, roughness=roughness)


def _material_of(visual: Any) -> tuple[Color, "Image | None"]:
    """A material's plain colour and its texture."""
    material = visual.material
    if hasattr(material, "baseColorTexture"):
        factor = material.baseColorFactor
        return _WHITE if factor is None else _rgb((factor[:3] / 255) ** (1 / _GAMMA)), material.baseColorTexture
    image = material.image
    if image is not None and image.size == (2, 2) and image.format is None:  # trimesh's stand-in for no material.
        return GREY, None
    return _WHITE if image is not None and visual.uv is not None else _rgb(material.diffuse[:3] / 255), image


def _roughness_of(material: Any) -> float:
    """A glTF material's roughness, or the one whose highlight is as wide as an OBJ material's exponent gives."""
    if hasattr(material, "roughnessFactor"):
        is_uniform = material.roughnessFactor is not None and material.metallicRoughnessTexture is None
        return float(np.clip(material.roughnessFactor, 0, 1)) if is_uniform else PLASTIC
    return float((2 / (material.glossiness + 2)) ** 0.25) if material.glossiness > 1 else PLASTIC


def _rgb(values: np.ndarray) -> Color:
    return float(values[0]), float(values[1]), float(values[2])
