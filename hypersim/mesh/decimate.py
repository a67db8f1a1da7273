"""Welds meshes and reduces their number of triangles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Triangles = tuple[np.ndarray, np.ndarray]
"""(V, 3) vertices and (F, 3) faces."""

_DENSE = 50_000
"""A mesh of more triangles than this is snapped to a fine grid first, which is far quicker than collapsing edges."""
_SLACK = 1.1
"""A result may have this many times the triangles that were asked for."""
_BORDER_WEIGHT = 4.0
"""How much more it costs to move an open border, where one material meets the next, than to move a surface."""


def welded(vertices: np.ndarray, faces: np.ndarray) -> Triangles:
    """The same triangles with one vertex at each place, and none that has collapsed."""
    from trimesh.grouping import unique_rows

    first, inverse = unique_rows((vertices - vertices.mean(axis=0)) / max(np.ptp(vertices), 1e-30), digits=6)
    faces = inverse[faces]
    return vertices[first], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def decimated(vertices: np.ndarray, faces: np.ndarray, max_faces: int) -> Triangles:
    """About `max_faces` triangles at most, by collapsing edges; a mesh too tangled for that is snapped to a grid."""
    if len(faces) <= max_faces:
        return vertices, faces
    mesh = _open3d_mesh(vertices, faces)
    enough = max(_DENSE, 8 * max_faces)
    voxel = np.sqrt(4 * mesh.get_surface_area() / enough)
    while True:
        if len(mesh.triangles) > enough:
            mesh = _clustered(mesh, voxel)
        mesh = _collapsed(mesh, max_faces, 1.0)
        if not len(mesh.triangles):
            return vertices, faces
        vertices, faces = np.array(mesh.vertices), np.array(mesh.triangles)
        if len(faces) <= _SLACK * max_faces:
            return vertices, faces
        enough, voxel = 0, voxel * 1.4


def decimated_together(parts: Sequence[Triangles], max_faces: int) -> list[Triangles]:
    """Several welded parts with about `max_faces` in all, spent where they keep the most shape. A part may vanish."""
    import open3d as o3d

    total = sum(len(faces) for _, faces in parts)
    enough = max(_DENSE, 8 * max_faces)
    if total > enough:
        parts = [_thinned(part, enough / total) for part in parts]
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    mesh = _open3d_mesh(
        np.concatenate([vertices for vertices, _ in parts]),
        np.concatenate([faces + start for (_, faces), start in zip(parts, starts, strict=False)]),
    )
    # Each vertex carries its part's number as its colour. No edge joins two parts, so the numbers never mix.
    numbers = np.repeat(np.arange(len(parts), dtype=float), np.diff(starts))
    mesh.vertex_colors = o3d.utility.Vector3dVector(np.column_stack([numbers] * 3))
    mesh = _collapsed(mesh, max_faces, _BORDER_WEIGHT)
    vertices, faces = np.array(mesh.vertices), np.array(mesh.triangles)
    owners = np.asarray(mesh.vertex_colors)[faces[:, 0], 0].round()
    results = [_compact(vertices, faces[owners == number]) for number in range(len(parts))]
    if len(faces) <= _SLACK * max_faces:
        return results
    return [decimated(*part, len(part[1]) * max_faces // len(faces) + 1) for part in results]


def _thinned(part: Triangles, share: float) -> Triangles:
    mesh = _open3d_mesh(*part)
    mesh = _clustered(mesh, np.sqrt(mesh.get_surface_area() / (share * len(part[1]))))
    return np.array(mesh.vertices), np.array(mesh.triangles)


def _compact(vertices: np.ndarray, faces: np.ndarray) -> Triangles:
    used, indices = np.unique(faces, return_inverse=True)
    return vertices[used], indices.reshape(-1, 3)


def _open3d_mesh(vertices: np.ndarray, faces: np.ndarray) -> Any:
    import open3d as o3d

    return o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(vertices), o3d.utility.Vector3iVector(faces))


def _clustered(mesh: Any, voxel: float) -> Any:
    import open3d as o3d

    return mesh.simplify_vertex_clustering(voxel, o3d.geometry.SimplificationContraction.Quadric)


def _collapsed(mesh: Any, max_faces: int, border_weight: float) -> Any:
    mesh = mesh.simplify_quadric_decimation(max_faces, boundary_weight=border_weight)
    return mesh.remove_degenerate_triangles().remove_duplicated_triangles().remove_unreferenced_vertices()
