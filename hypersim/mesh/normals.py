"""Shading normals that are smooth over curves and keep creases sharp."""

import numpy as np
from scipy import sparse

CREASE = np.radians(40)
"""Surfaces that meet at a sharper angle are shaded apart."""


def face_normals(triangles: np.ndarray) -> np.ndarray:
    """The (F, 3) normals of (F, 3, 3) triangles, each twice as long as its triangle's area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def corner_normals(triangles: np.ndarray, guesses: np.ndarray | None = None) -> np.ndarray:
    """(F, 3, 3) unit normals: at each corner, the mean by area of the guesses at its place that lie within a crease.

    Args:
        triangles: (F, 3, 3) corners.
        guesses: (F, 3, 3) unit normals of the corners. By default each takes its face's.
    """
    weighted = face_normals(triangles)
    own = np.repeat(unit(weighted), 3, axis=0) if guesses is None else guesses.reshape(-1, 3)
    areas = np.repeat(np.linalg.norm(weighted, axis=1), 3)
    place = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)[1]
    corners_at = sparse.csr_array((np.ones(len(place)), (place, np.arange(len(place)))))
    corners, neighbours = corners_at[place].nonzero()
    is_smooth = np.einsum("nk,nk->n", own[corners], own[neighbours]) > np.cos(CREASE)
    corners, neighbours = corners[is_smooth], neighbours[is_smooth]
    weights = sparse.csr_array((areas[neighbours], (corners, neighbours)), shape=(len(place), len(place)))
    return unit(weights @ own).reshape(-1, 3, 3)


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) vectors at length 1. One of no length points along z."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.tile((0.0, 0, 1), (len(vectors), 1)), where=lengths > 0)
