"""Users' mesh files as meshes that are light enough to draw."""

from pathlib import Path

import numpy as np
from scipy import sparse

from hypersim.geometry.mesh import Mesh
from hypersim.geometry.mesh_files import MeshPart, read_mesh_parts
from hypersim.mesh.rebake import Paint, rebake

MAX_TEXTURE = 1024
CREASE = np.radians(40)
"""Faces that meet at a sharper angle are shaded apart."""
_FEWEST_FACES = 12
_DENSE = 50_000


def load_meshes(path: Path, max_faces: int) -> tuple[Mesh, ...]:
    """One mesh for each of the file's materials, in its own units and axes, with about `max_faces` in all at most."""
    parts = read_mesh_parts(path)
    share = max_faces / sum(len(part.faces) for part in parts)
    return tuple(_drawable(part, max(round(len(part.faces) * share), _FEWEST_FACES)) for part in parts)


def load_triangles(path: Path, max_faces: int) -> tuple[np.ndarray, np.ndarray]:
    """The file's shape alone, as welded vertices and faces."""
    triangles = np.concatenate([part.vertices[part.faces] for part in read_mesh_parts(path, require="shape")])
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


def _drawable(part: MeshPart, max_faces: int) -> Mesh:
    paint = _paint(part)
    original = part.vertices, part.faces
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
    return Mesh(positions, faces, normals, part.color, None if uv is None else coordinates, texture)


def _paint(part: MeshPart) -> Paint | None:
    """What varies over the part's surface, if anything does."""
    if part.texture is None or part.uv is None:
        return None if part.vertex_colors is None else Paint(part.vertex_colors)
    image = part.texture.convert("RGB")
    image.thumbnail((MAX_TEXTURE, MAX_TEXTURE))
    return Paint(part.uv, np.array(image))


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
