"""Convex parts of a mesh, since pybullet moves nothing else."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from hypersim.physics.solid import Convex
from hypersim.robot.geometry import small_hull
from hypersim.store.checksums import value_checksum
from hypersim.store.files import write_atomically

_DENT = 0.02
"""A mesh counts as convex if no dent is deeper than this share of its longest side."""
_SEARCH = {"threshold": 0.04, "resolution": 1000, "mcts_nodes": 8, "mcts_iterations": 30, "mcts_max_depth": 2}


def decompose(vertices: np.ndarray, faces: np.ndarray, max_parts: int, cache: Path) -> list[Convex]:
    """The mesh's hull if that is close enough, otherwise CoACD's parts; none if it has no volume."""
    if not _has_volume(vertices):
        return []
    planes = ConvexHull(vertices).equations
    depth = -(vertices[faces].mean(axis=1) @ planes[:, :3].T + planes[:, 3]).max(axis=1).min()
    convex = max_parts == 1 or depth <= _DENT * np.ptp(vertices, axis=0).max()
    hulls = [small_hull(points) for points in ([vertices] if convex else _cached(vertices, faces, max_parts, cache))]
    return [hull for hull in hulls if _has_volume(hull.points)]


def _cached(vertices: np.ndarray, faces: np.ndarray, max_parts: int, cache: Path) -> list[np.ndarray]:
    key = value_checksum([vertices.tolist(), faces.tolist(), max_parts, _SEARCH, version("coacd")])
    path = cache / "convex_parts" / f"{key}.json"
    with suppress(FileNotFoundError, ValueError):
        return [np.array(points) for points in json.loads(path.read_bytes())]
    # Open3D fails to load once CoACD's library is in the process, so it is loaded first.
    import open3d  # noqa: F401

    # isort: split
    import coacd

    coacd.set_log_level("error")
    parts = [points for points, _ in coacd.run_coacd(coacd.Mesh(vertices, faces), max_convex_hull=max_parts, **_SEARCH)]
    write_atomically(path, json.dumps([points.tolist() for points in parts]))
    return parts


def _has_volume(points: np.ndarray) -> bool:
    try:
        return ConvexHull(points).volume > 1e-12
    except QhullError:
        return False
