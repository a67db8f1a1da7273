"""Cuts the scan's mesh down to the obstacles around a workcell. Triangles are (F, 3, 3), in the cell frame."""

import itertools
from collections.abc import Sequence

import numpy as np
from trimesh.intersections import slice_faces_plane

from hypersim.geometry.box import Box
from hypersim.mesh.decimate import decimated, welded
from hypersim.scene.site.space import FLOOR_NOISE, TOP_NOISE, ScanHeights, WorkcellSpace, bounds

MAX_FACES = 3000
_REACH = 0.5
"""How far beyond the robot's own space its arm or a dropped object is taken to stray."""
_TABLE_SUNK = 0.002


def obstacles(
    triangles: np.ndarray, space: WorkcellSpace, heights: ScanHeights, carved: Sequence[Box]
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces that physics is given: the scan near the workcell, less the space that the robot needs.

    The floor and the work surface are left out, since physics has exact ones.
    """
    reserved = space.reserved(heights)
    around = bounds(reserved).grown(_REACH)
    above_floors = max(heights.floor, 0) + FLOOR_NOISE
    near = split(triangles, Box(np.array([*around.low[:2], above_floors]), around.high))[0]
    if len(near):
        vertices, faces = decimated(*indexed(near), MAX_FACES)
        near = vertices[faces]
    removed = [*carved, *reserved, *space.envelope.volumes]
    if heights.table is not None:
        # The table around the work surface is made flat, and no bump of it may reach an object on the work surface.
        is_on_top = np.abs(near[..., 2] - heights.table) <= TOP_NOISE + 0.001
        near[is_on_top, 2] = heights.table - _TABLE_SUNK
        removed.append(space.over_surface(heights.table - 2 * TOP_NOISE, space.surface.height + 2 * TOP_NOISE))
    return indexed(outside(near, removed))


def indexed(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The triangles as (V, 3) shared vertices and (F, 3) faces."""
    if not len(triangles):
        return np.zeros((0, 3)), np.zeros((0, 3), int)
    return welded(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))


def outside(triangles: np.ndarray, boxes: Sequence[Box]) -> np.ndarray:
    """The parts of the triangles that lie in none of the boxes."""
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
