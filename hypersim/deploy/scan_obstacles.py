"""A registered scan as an obstacle: all that the arms can reach, less the robot itself and the task's objects.

Whatever is in doubt is kept. An obstacle too many blocks a motion, and one too few causes a collision.
Triangles are (N, 3, 3) arrays in the cell frame.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree
from trimesh.remesh import subdivide_to_size
from trimesh.triangles import area, cross

from hypersim.deploy.registered_scan import RegisteredScan
from hypersim.geometry.box import Box
from hypersim.geometry.transforms import apply, invert
from hypersim.mesh.build import COLLISION_FILE
from hypersim.scene.site.cut import indexed, split
from hypersim.scene.site.survey import read_surface
from hypersim.scene.workcell import Workcell
from hypersim.sim.task_setup import TaskSetup

RESOLUTION = 0.03
"""The longest edge, in metres, of a triangle that is judged by itself. Triangles this near each other are one piece."""
SCAN_ERROR = 0.03
"""How many metres a scanned surface may lie from the true one."""
LEVEL_NOISE = 0.015
"""Triangles within this many metres of the height of the work surface, or twice as many of the floor, are those."""
SPECK = 0.001
"""A loose piece of less than this many square metres is noise."""
FRINGE = 0.1
"""A piece that hangs in the air, all of it within this many metres of the scanned robot, is that robot's blur."""
TABLE_THICKNESS = 0.1
TASK_HEIGHT = 0.2
BEYOND_REACH = 0.25


def read_registered_scan(workcell_folder: Path, mesh_folder: Path) -> RegisteredScan | None:
    """A scan's whole collision mesh, or None unless the workcell is where the real robot stands."""
    workcell = Workcell.read(workcell_folder)
    if not workcell.registered:
        return None
    mesh = read_surface(mesh_folder / COLLISION_FILE)
    vertices = apply(invert(workcell.scan_from_cell), np.asarray(mesh.vertices))
    return RegisteredScan(vertices[np.asarray(mesh.triangles)], workcell.scanned_robot)


def scan_obstacles(
    cell: TaskSetup, scan: RegisteredScan, sink: float
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The vertices and faces that the arms must keep from, and the triangles that were left out of them.

    Args:
        cell: The robot at its task.
        scan: The whole scan.
        sink: How far below the work surface the scanned table top is put. That cancels the margin kept from the scan,
            so that the fingers can touch the table, and no noise in its top gets in their way.
    """
    whole = split(scan.triangles, _reach(cell))[0]
    if not len(whole):
        return (np.zeros((0, 3)), np.zeros((0, 3), int)), whole
    corners = np.arange(3 * len(whole)).reshape(-1, 3)
    vertices, faces, parents = subdivide_to_size(whole.reshape(-1, 3), corners, RESOLUTION, 20, return_index=True)
    small = vertices[faces]
    on_table = _is_level_with(small, cell.surface.height)
    home = _link_points(cell)
    from_robot, _ = KDTree(scan.robot_points).query(small.mean(axis=1), distance_upper_bound=FRINGE)
    left_out = (_inside_any(small, home[0]) | (from_robot < SCAN_ERROR)) & ~on_table
    # The table's top and underside would join all that stands on it into one piece.
    tops = small[..., 2].max(axis=1) - cell.surface.height
    in_table = (tops > -TABLE_THICKNESS) & (tops <= LEVEL_NOISE)
    for piece in _pieces(small, ~in_table & ~left_out):
        is_speck = area(small[piece]).sum() < SPECK
        is_fringe = _is_fringe(small[piece], from_robot[piece], cell)
        left_out[piece] = (
            is_speck or is_fringe or _is_task_object(small[piece], cell) or _is_arm(small[piece], cell, home)
        )
    # Large triangles stay whole where all their parts share one fate, which keeps the mesh light.
    uneven = np.bincount(parents, on_table, len(whole)) % np.bincount(parents, minlength=len(whole)).clip(1) > 0
    is_divided = uneven | (np.bincount(parents, left_out, len(whole)) > 0)
    kept = np.concatenate([whole[~is_divided], small[is_divided[parents] & ~left_out]])
    normals = cross(kept)
    is_upright = np.abs(normals[:, 2]) < np.linalg.norm(normals[:, :2], axis=1)
    is_table_top = _is_level_with(kept, cell.surface.height) & (~is_upright | _is_over_surface(kept, cell))
    kept[is_table_top, :, 2] = cell.surface.height - sink
    return (indexed(kept) if len(kept) else (np.zeros((0, 3)), np.zeros((0, 3), int))), small[left_out]


def stands_in_the_task(triangles: np.ndarray, cell: TaskSetup) -> bool:
    """Whether any of an obstacle's triangles lies on the work surface, or low above it."""
    x, y = np.divide(cell.surface.size, 2)
    height = cell.surface.height
    return bool(len(split(triangles, Box(np.array([-x, -y, height]), np.array([x, y, height + TASK_HEIGHT])))[0]))


def _is_over_surface(triangles: np.ndarray, cell: TaskSetup) -> np.ndarray:
    return (np.abs(triangles[..., :2]) < np.divide(cell.surface.size, 2) + SCAN_ERROR).all(axis=(1, 2))


def _reach(cell: TaskSetup) -> Box:
    """A box around all that any arm can reach, above the floor."""
    corners = []
    for shoulder, length in _shoulders(cell):
        corners += [shoulder - length - BEYOND_REACH, shoulder + length + BEYOND_REACH]
    box = Box.around(np.array(corners))
    return Box(np.array([*box.low[:2], max(box.low[2], 2 * LEVEL_NOISE)]), box.high)


def _shoulders(cell: TaskSetup) -> Iterator[tuple[np.ndarray, float]]:
    """Where each arm's first joint is, and an upper bound of the distance from there to its tool."""
    for arm in cell.robot.arms:
        links = arm.chain.links[: len(arm.home)]
        offsets = [link.parent_from_joint[:3, 3] for link in links[1:]] + [arm.chain.wrist_from_tool[:3, 3]]
        travel = sum(max(map(abs, link.limits)) for link in links if link.slides)
        shoulder = apply(cell.cell_from_base, links[0].parent_from_joint[:3, 3])
        yield shoulder, float(np.linalg.norm(offsets, axis=1).sum()) + travel


def _link_points(cell: TaskSetup) -> list[list[np.ndarray]]:
    """For the robot's body and then each moving link at home, the points of each of its shapes."""
    robot = cell.robot
    poses = cell.cell_from_base @ robot.link_poses(robot.home)
    solids = [robot.body, *(link.solid for link in robot.links)]
    return [
        [apply(pose, part.points) for part in solid.parts] + [apply(pose, mesh.vertices) for mesh in meshes]
        for pose, solid, meshes in zip(poses, solids, robot.meshes, strict=True)
    ]


def _is_level_with(triangles: np.ndarray, height: float) -> np.ndarray:
    return (np.abs(triangles[..., 2] - height) <= LEVEL_NOISE).all(axis=1)


def _inside_any(triangles: np.ndarray, shapes: Iterable[np.ndarray]) -> np.ndarray:
    """Which triangles have their centre in the convex hull of one of the shapes, or within the scan's error of it."""
    centres = triangles.mean(axis=1)
    inside = np.zeros(len(centres), bool)
    for points in shapes:
        near = np.flatnonzero(Box.around(points).grown(SCAN_ERROR).contains(centres) & ~inside)
        if len(near) and len(points) > 3:
            planes = ConvexHull(points, qhull_options="QJ").equations
            inside[near] = (centres[near] @ planes[:, :3].T + planes[:, 3]).max(axis=1) <= SCAN_ERROR
    return inside


def _is_fringe(piece: np.ndarray, from_robot: np.ndarray, cell: TaskSetup) -> bool:
    """Whether a piece is what is left of the scanned robot once the triangles on its own surface have gone."""
    is_in_the_air = piece[..., 2].min() > cell.surface.height + 2 * SCAN_ERROR
    return bool(is_in_the_air and (from_robot < FRINGE).all())


def _pieces(triangles: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """The indices of each connected piece of the chosen triangles."""
    indices = np.flatnonzero(chosen)
    if not len(indices):
        return []
    voxels = ((triangles[indices] - triangles.min(axis=(0, 1))) / RESOLUTION).astype(int)
    occupied = np.zeros(voxels.max(axis=(0, 1)) + 1, bool)
    occupied[tuple(voxels.reshape(-1, 3).T)] = True
    labels = ndimage.label(occupied, np.ones((3, 3, 3)))[0][tuple(voxels[:, 0].T)]
    return [indices[members] for (members,) in ndimage.value_indices(labels).values()]


def _is_task_object(piece: np.ndarray, cell: TaskSetup) -> bool:
    """Whether a piece stands by itself on the work surface, and is no taller than the task's objects can be.

    Such things are set out anew for each trial, and the fixed ones are then guarded where the set-up puts them.
    """
    sizes = np.array([Box.around(model.whole(()).solid.points).size for model in cell.catalog.values()])
    heights = piece[..., 2] - cell.surface.height
    is_on_surface = _is_over_surface(piece, cell).all() and heights.min() > -LEVEL_NOISE - RESOLUTION
    return bool(is_on_surface and heights.max() < sizes[:, 2].max() + SCAN_ERROR)


def _is_arm(piece: np.ndarray, cell: TaskSetup, home: list[list[np.ndarray]]) -> bool:
    """Whether a piece lies all inside the arms at home, or hangs from a shoulder and is no larger than an arm."""
    if _inside_any(piece, (shape for link in home[1:] for shape in link)).all():
        return True
    first = 1
    for arm, (shoulder, length) in zip(cell.robot.arms, _shoulders(cell), strict=True):
        links = [link for link in home[first : first + len(arm.chain.links)] if link]
        first += len(arm.chain.links)
        is_in_reach = np.linalg.norm(piece - shoulder, axis=2).max() < length + 2 * SCAN_ERROR
        if links and is_in_reach and _inside_any(piece, links[0]).any():
            skin = sum(ConvexHull(np.concatenate(link), qhull_options="QJ").area for link in links)
            return bool(area(piece).sum() < 1.5 * skin)
    return False
