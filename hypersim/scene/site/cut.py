"""Cuts the scan's mesh down to the obstacles around a workcell. Triangles are (F, 3, 3), in the cell frame."""

import itertools
from collections.abc import Sequence

import numpy as np
from trimesh.intersections import slice_faces_plane

from hypersim.geometry.box import Box
from hypersim.mesh.files import decimated, welded
from hypersim.scene.site.footprint import FLOOR_NOISE, TOP_NOISE, Footprint

MAX_FACES = 3000
_REACH = 0.5
"""How far beyond the robot's own space its arm or a dropped object is taken to stray."""


def obstacles(
    triangles: np.ndarray, needs: Footprint, has_table: bool, carved: Sequence[Box]
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces. The floor and the work surface are left out, since physics has exact ones."""
    around = Box.around(np.concatenate([box.corners() for box in needs.space(has_table)])).grown(_REACH)
    near = split(triangles, Box(np.array([*around.low[:2], FLOOR_NOISE]), around.high))[0]
    if len(near):
        vertices, faces = decimated(*indexed(near), MAX_FACES)
        near = vertices[faces]
    height = needs.surface.height
    if has_table:
        near[..., 2][np.abs(near[..., 2] - height) <= TOP_NOISE + 0.001] = height - 0.002
        carved = [*carved, needs.over_surface(height - 0.03, height + 0.03)]
    near = outside(near, [*carved, *needs.envelope.volumes])
    return indexed(near) if len(near) else (np.zeros((0, 3)), np.zeros((0, 3), int))


def indexed(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return welded(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))


def outside(triangles: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    for box in boxes:
        triangles = split(triangles, box)[1]
    return triangles


def split(triangles: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The parts inside a box, and the parts outside it."""
    touching = ((triangles.max(axis=1) > box.low) & (triangles.min(axis=1) < box.high)).all(axis=1)
    inner, outer = triangles[touching], [triangles[~touching]]
    for axis, (sign, corner) in itertools.product(np.eye(3), ((-1, box.low), (1, box.high))):
        outer.append(_beyond(inner, sign * axis, corner))
        inner = _beyond(inner, -sign * axis, corner)
    return inner, np.concatenate(outer)


def _beyond(triangles: np.ndarray, normal: np.ndarray, origin: np.ndarray) -> np.ndarray:
    if not len(triangles):
        return triangles
    faces = np.arange(3 * len(triangles)).reshape(-1, 3)
    vertices, faces, _ = slice_faces_plane(triangles.reshape(-1, 3), faces, normal, origin)
    return vertices[faces].reshape(-1, 3, 3)
