"""From the fused triangles to the two meshes that are kept."""

import numpy as np
import open3d as o3d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hypersim.mesh.decimate import decimated

_SPECK = 40
"""Pieces of fewer triangles are a few voxels across: noise, which would be obstacles in mid-air."""
_HEADROOM = 2.5
"""Snapping to a grid is quick and blunt, so it stops at this many times the faces that edge collapses then leave."""


def in_fixed_order(mesh: o3d.t.geometry.TriangleMesh) -> o3d.t.geometry.TriangleMesh:
    """The same coloured mesh with its vertices and faces sorted, since Open3D's threads list them in any order.

    Vertices that are equal in position and colour become one, and the triangles that this collapses are left out.
    """
    values = np.hstack([mesh.vertex.positions.numpy(), mesh.vertex.colors.numpy()])
    order = np.lexsort(values.T[::-1])
    values = values[order]
    is_new = np.concatenate([[True], (values[1:] != values[:-1]).any(axis=1)])
    new_index = np.empty(len(values), np.int32)
    new_index[order] = np.cumsum(is_new) - 1

    faces = new_index[mesh.triangle.indices.numpy()]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    # Each triangle starts at its lowest vertex and keeps its winding.
    corners = (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3
    faces = np.take_along_axis(faces, corners, axis=1)
    result = o3d.t.geometry.TriangleMesh(values[is_new, :3].copy(), faces[np.lexsort(faces.T[::-1])])
    result.vertex.colors = values[is_new, 3:].copy()
    return result


def without_specks(mesh: o3d.t.geometry.TriangleMesh) -> o3d.t.geometry.TriangleMesh:
    """The larger connected pieces, with their colours."""
    faces, count = mesh.triangle.indices.numpy(), len(mesh.vertex.positions)
    edges = coo_array((np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel())), (count, count))
    pieces, piece_of = connected_components(edges, directed=False)
    sizes = np.bincount(piece_of[faces[:, 0]], minlength=pieces)
    keep = sizes[piece_of] >= min(_SPECK, sizes.max())
    renumbered = (np.cumsum(keep, dtype=np.int32) - 1)[faces[keep[faces[:, 0]]]]
    kept = o3d.t.geometry.TriangleMesh(mesh.vertex.positions.numpy()[keep], renumbered)
    kept.vertex.colors = mesh.vertex.colors.numpy()[keep].clip(0, 1)
    return kept


def decimate(mesh: o3d.t.geometry.TriangleMesh, voxel: float, most_faces: int) -> o3d.t.geometry.TriangleMesh:
    """The collision mesh of one that was fused in voxels of this size."""
    vertices, faces = mesh.vertex.positions.numpy().astype(float), mesh.triangle.indices.numpy()
    cell = voxel * np.sqrt(len(faces) / (_HEADROOM * most_faces))
    if cell > 1.5 * voxel:
        fine = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(vertices), o3d.utility.Vector3iVector(faces))
        coarse = fine.simplify_vertex_clustering(cell)
        vertices, faces = np.array(coarse.vertices), np.array(coarse.triangles)
    vertices, faces = decimated(vertices, faces, most_faces)
    return o3d.t.geometry.TriangleMesh(vertices.astype(np.float32), faces.astype(np.int32))
