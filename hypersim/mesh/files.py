"""Users' mesh files as meshes that are light enough to draw."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hypersim.errors import InputError
from hypersim.geometry.mesh import Color, Mesh
from hypersim.geometry.shapes import GREY
from hypersim.mesh.rebake import Paint, rebake

if TYPE_CHECKING:
    from trimesh import Trimesh

SUFFIXES = (".obj", ".glb", ".gltf", ".stl", ".dae", ".ply")
MAX_BYTES = 500_000_000
MAX_TEXTURE = 1024
CREASE = np.radians(40)
"""Faces that meet at a sharper angle are shaded apart."""
_FEWEST_FACES = 12
_DENSE = 50_000


def load_meshes(path: Path, max_faces: int) -> tuple[Mesh, ...]:
    """One mesh for each of the file's materials, in its own units and axes, with about `max_faces` in all at most."""
    surfaces, missing = _read(path)
    if textures := [name for name in missing if not name.lower().endswith(".mtl")]:
        raise InputError(f"{path}: its texture {textures[0]!r} is not in its folder; copy it there")
    share = max_faces / sum(len(surface.faces) for surface in surfaces)
    return tuple(_drawable(surface, max(round(len(surface.faces) * share), _FEWEST_FACES)) for surface in surfaces)


def load_triangles(path: Path, max_faces: int) -> tuple[np.ndarray, np.ndarray]:
    """The file's shape alone, as welded vertices and faces."""
    triangles = np.concatenate([surface.triangles for surface in _read(path)[0]])
    vertices, faces = welded(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
    return decimated(vertices, faces, max_faces)


def welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same triangles with one vertex at each place, and none that has collapsed."""
    from trimesh.grouping import unique_rows

    first, inverse = unique_rows((vertices - vertices.mean(axis=0)) / max(np.ptp(vertices), 1e-30), digits=6)
    faces = inverse[faces]
    return vertices[first], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def decimated(vertices: np.ndarray, faces: np.ndarray, max_faces: int) -> tuple[np.ndarray, np.ndarray]:
    """About `max_faces` triangles at most, by collapsing edges; a mesh too tangled for that is snapped to a grid."""
    if len(faces) <= max_faces:
        return vertices, faces
    import open3d as o3d

    mesh = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(vertices), o3d.utility.Vector3iVector(faces))
    enough = max(_DENSE, 8 * max_faces)
    voxel = np.sqrt(4 * mesh.get_surface_area() / enough)
    while True:
        if len(mesh.triangles) > enough:
            mesh = mesh.simplify_vertex_clustering(voxel, o3d.geometry.SimplificationContraction.Quadric)
        mesh = mesh.simplify_quadric_decimation(max_faces).remove_degenerate_triangles().remove_duplicated_triangles()
        if not len(mesh.triangles):
            return vertices, faces
        vertices, faces = np.array(mesh.remove_unreferenced_vertices().vertices), np.array(mesh.triangles)
        if len(faces) <= 1.1 * max_faces:
            return vertices, faces
        enough, voxel = 0, voxel * 1.4


def _read(path: Path) -> tuple[list["Trimesh"], list[str]]:
    """The file's surfaces, and the files that it names but lacks."""
    import trimesh

    missing: list[str] = []

    class Resolver(trimesh.resolvers.FilePathResolver):
        """trimesh drops a texture that it cannot find without a word."""

        def get(self, name: str) -> bytes:
            missing.append(name)
            data = super().get(name.replace("\\", "/"))
            missing.pop()
            return data

    try:
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"a mesh is one of {', '.join(SUFFIXES)}")
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        scene = trimesh.load_scene(path, resolver=Resolver(str(path)), process=False)
        surfaces = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        if not all(np.isfinite(surface.triangles).all() for surface in surfaces):
            raise ValueError("some coordinates are not finite")
    except Exception as error:  # trimesh's parsers raise whatever a broken file leads them into.
        raise InputError(f"{path}: cannot be read as a mesh: {error}") from error
    surfaces = [surface for surface in surfaces if surface.area > 0]
    if not surfaces:
        raise InputError(f"{path}: holds no triangles")
    for surface in surfaces:
        if path.suffix.lower() == ".dae" and surface.units:
            surface.convert_units("meters")
    return surfaces, missing


def _drawable(surface: "Trimesh", max_faces: int) -> Mesh:
    color, paint = _appearance(surface.visual)
    original = np.asarray(surface.vertices), np.asarray(surface.faces)
    heavy = len(original[1]) > max_faces
    vertices, faces = decimated(*welded(*original), max_faces) if heavy else original
    uv = texture = None
    if paint is not None and paint.texture is not None and not heavy:
        uv, texture = paint.values[faces], paint.texture
    elif paint is not None:
        uv, texture = rebake(*original, paint, vertices[faces])
    columns = [vertices[faces], _corner_normals(vertices[faces]).round(4), *([] if uv is None else [uv])]
    corners = np.concatenate(columns, axis=-1, dtype=np.float32)
    rows, indices = np.unique(corners.reshape(-1, corners.shape[-1]), axis=0, return_inverse=True)
    positions, normals, coordinates = (np.ascontiguousarray(part) for part in np.split(rows, [3, 6], axis=1))
    faces = indices.reshape(-1, 3).astype(np.int32)
    return Mesh(positions, faces, normals, color, None if uv is None else coordinates, texture)


def _appearance(visual: Any) -> tuple[Color, Paint | None]:
    """The plain colour, and what varies over the surface if anything does."""
    white = (1.0, 1.0, 1.0)
    if visual.kind is None:
        return GREY, None
    if visual.kind != "texture":
        colors = visual.vertex_colors[:, :3]
        return (white, Paint(colors.astype(float))) if np.ptp(colors, axis=0).any() else (_rgb(colors[0] / 255), None)
    material = visual.material
    if hasattr(material, "baseColorTexture"):
        image, factor = material.baseColorTexture, material.baseColorFactor
        color = white if factor is None else _rgb((factor[:3] / 255) ** (1 / 2.2))
    else:
        image = material.image
        if image is not None and image.size == (2, 2) and image.format is None:  # trimesh's stand-in for no material.
            return GREY, None
        color = white if image is not None and visual.uv is not None else _rgb(material.diffuse[:3] / 255)
    if image is None or visual.uv is None:
        return color, None
    image = image.convert("RGB")
    image.thumbnail((MAX_TEXTURE, MAX_TEXTURE))
    return color, Paint(np.nan_to_num(visual.uv[:, :2]) * (1, -1) + (0, 1), np.array(image))


def _rgb(values: np.ndarray) -> Color:
    return float(values[0]), float(values[1]), float(values[2])


def _corner_normals(triangles: np.ndarray) -> np.ndarray:
    """(F, 3, 3): at each corner, the mean by area of the faces there that no crease divides from its own."""
    weighted = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    unit = _unit(weighted)
    place = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)[1]
    corner = np.arange(len(place))
    faces_at = sparse.csr_array((np.ones(len(place)), (place, corner // 3)))
    corners, neighbours = faces_at[place].nonzero()
    smooth = (unit[corners // 3] * unit[neighbours]).sum(axis=1) > np.cos(CREASE)
    sums = np.zeros((len(place), 3))
    np.add.at(sums, corners[smooth], weighted[neighbours[smooth]])
    return _unit(sums).reshape(-1, 3, 3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.tile((0.0, 0, 1), (len(vectors), 1)), where=lengths > 0)
