"""Users' mesh files as meshes to draw, each with coarser levels of detail, and as bare triangles."""

from pathlib import Path

import numpy as np

from hypersim.geometry.mesh import Mesh, with_coarser
from hypersim.geometry.mesh_files import read_mesh_parts
from hypersim.mesh.decimate import Triangles, decimated, decimated_together, welded
from hypersim.mesh.rebake import OriginalSurface

COARSENING = 3
"""Each level of detail has this many times fewer triangles than the one before."""
FEWEST_FACES = 150
"""No level is made with fewer."""


def load_meshes(path: Path, max_faces: int) -> tuple[Mesh, ...]:
    """One mesh for each of a file's materials, in the file's units and axes.

    Args:
        path: A file that `read_mesh_parts` reads.
        max_faces: About the most triangles of all the meshes together. Each mesh's `coarser` forms have fewer.
    """
    parts = read_mesh_parts(path)
    originals = [OriginalSurface(part) for part in parts]
    levels = []
    faces = sum(len(part.faces) for part in parts)
    if faces <= max_faces:
        levels.append([original.mesh() for original in originals])
    shapes = [welded(part.vertices, part.faces) for part in parts]
    budget = faces // COARSENING if levels else max_faces
    while not levels or budget >= FEWEST_FACES:
        shapes = decimated_together(shapes, budget)
        levels.append([original.simplified(*shape) for original, shape in zip(originals, shapes, strict=True)])
        budget //= COARSENING
    return tuple(with_coarser(forms) for forms in zip(*levels, strict=True) if len(forms[0].faces))


def load_triangles(path: Path, max_faces: int) -> Triangles:
    """The file's shape alone, as welded vertices and faces."""
    triangles = np.concatenate([part.vertices[part.faces] for part in read_mesh_parts(path, require="shape")])
    vertices, faces = welded(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
    return decimated(vertices, faces, max_faces)
