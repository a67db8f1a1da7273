"""Random furnished rooms, meshed only where a scanner saw them."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, from_rpy, from_yaw, invert, look_at, rigid
from hypersim.scene.site.cut import indexed
from hypersim.scene.site.rays import MeshCaster, rays_from
from tests.scene.factories import between, solid, write_scan

STYLES = ("handheld", "portrait", "upside down", "wrist", "rolling wrist", "floorless", "no cameras", "bare splats")
CAMERA = Camera.from_fov(64, 48, 1.2)


@dataclass
class RandomRoom:
    capture: object
    scan_from_table: np.ndarray
    """The table's frame is at the centre of its top, with y along its length."""
    half_size: np.ndarray


def scan_random_room(folder, seed, style):
    """Writes the scan of a room whose table can hold the default work surface, in a random frame."""
    rng = np.random.default_rng(seed)
    half_room = rng.uniform(1.5, 3, 2)
    half_size, height = rng.uniform((0.31, 0.55), (0.5, 0.9)), rng.uniform(0.45, 1.1)
    if rng.random() < 0.5:
        room_from_table = rigid(position=(half_room[0] - half_size[0], 0, height))
    else:
        room_from_table = from_yaw(rng.uniform(0, np.pi), (*rng.uniform(-0.2, 0.2, 2), height))
    table = apply(room_from_table, _table_with_clutter(rng, half_size, height))
    shell = solid(between((*-half_room, 0), (*half_room, rng.uniform(2.3, 3))), inward=True)
    cupboard = solid(between((-half_room[0], -1, 0), (0.45 - half_room[0], 0.3, rng.uniform(1.5, 2))))
    views = [View(CAMERA, pose) for pose in _poses(rng, style, room_from_table)]
    triangles = _seen(np.concatenate([table, shell, cupboard]), views)
    if style in ("floorless", "bare splats"):
        in_table = apply(invert(room_from_table), triangles.mean(axis=1))
        triangles = triangles[(in_table[:, 2] > -0.1) & (np.linalg.norm(in_table, axis=1) < 1.1)]
    scan_from_room = rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(size=3))
    capture = write_scan(folder, triangles, [] if style in ("no cameras", "bare splats") else views, scan_from_room)
    return RandomRoom(capture, scan_from_room @ room_from_table, half_size)


def _table_with_clutter(rng, half_size, height):
    parts = [solid(between((*-half_size, -0.03), (*half_size, 0)))]
    for corner in (half_size - 0.08) * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        parts.append(solid(between((*(corner - 0.02), -height), (*(corner + 0.02), -0.03))))
    for _ in range(rng.integers(1, 10)):
        half_thing = rng.uniform(0.02, 0.1, 2)
        thing = solid(between((*-half_thing, 0), (*half_thing, rng.uniform(0.03, 0.35))))
        parts.append(apply(from_yaw(rng.uniform(0, 3), (*rng.uniform(-1, 1, 2) * (half_size - 0.15), 0)), thing))
    x, y = -half_size[0] - 0.45, rng.uniform(-0.5, 0.1)
    seat = between((x, y, 0.4 - height), (x + 0.4, y + 0.4, 0.44 - height))
    back = between((x, y, -height), (x + 0.04, y + 0.4, 0.9 - height))
    return np.concatenate([*parts, solid(seat), solid(back)])


def _poses(rng, style, room_from_table):
    """A wrist camera looks at the table from close by. A person also looks around the room."""
    count = 24
    is_close = style in ("wrist", "rolling wrist", "floorless", "bare splats")
    rolls = {
        "portrait": np.full(count, np.pi / 2),
        "upside down": np.full(count, np.pi),
        "wrist": np.pi * rng.integers(2, size=count),
        "rolling wrist": rng.uniform(-np.pi, np.pi, count),
    }.get(style, np.zeros(count))
    for index, roll in enumerate(rolls + rng.normal(0, 0.04, count)):
        eye = (
            rng.uniform((-0.6, -0.6, 0.45), (0.1, 0.6, 0.7))
            if is_close
            else rng.uniform((-1, -0.7, 0.6), (0, 0.7, 0.9))
        )
        target = (*rng.uniform((-0.2, -0.5), (0.3, 0.5)), 0)
        if not is_close and index % 3:
            target = eye + np.array([np.cos(index), np.sin(index), rng.uniform(-0.8, 0.3)])
        yield room_from_table @ look_at(eye, target) @ from_rpy((0, 0, roll))


def _seen(triangles, views):
    """The small pieces of the triangles that some view shows."""
    vertices, faces = indexed(triangles)
    caster = MeshCaster(vertices, faces)
    is_large = np.ptp(triangles, axis=1).max(axis=1) > 1.9
    pieces = np.concatenate([_subdivided(triangles[is_large], 0.4), _subdivided(triangles[~is_large], 0.1)])
    centres, seen = pieces.mean(axis=1), np.zeros(len(pieces), bool)
    for view in views:
        eye, in_camera = view.world_from_camera[:3, 3], apply(invert(view.world_from_camera), centres)
        in_image = (np.abs(CAMERA.project(in_camera) / (64, 48) - 0.5) < 0.5).all(axis=1) & (in_camera[:, 2] > 0)
        seen |= in_image & (np.abs(caster.distances(rays_from(eye, centres - eye)) - 1) < 1e-3)
    return pieces[seen]


def _subdivided(triangles, longest_edge):
    vertices, faces = trimesh.remesh.subdivide_to_size(*indexed(triangles), longest_edge)
    return vertices[faces]
