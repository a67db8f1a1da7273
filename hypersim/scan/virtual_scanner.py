"""Chooses the camera poses from which a room's mesh is photographed, so that together they see all of it."""

import math

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import look_at, rigid
from hypersim.scan.room_mesh import RoomMesh

CAMERA = Camera.from_fov(640, 480, math.radians(75))
VIEWS_PER_SQUARE_METRE = 0.8
FEWEST_VIEWS = 16
MOST_VIEWS = 200
ROOM_LENGTH = 3.0
"""The lengths below suit a room of at least this many metres, and shrink with a smaller scan."""
EYE_HEIGHTS = (1.0, 1.6)
"""Metres above the floor. A robot's cameras are at about these heights."""
CLEARANCE = 0.3
"""The least distance in metres from a camera to the mesh."""
PATCH = 0.3
"""The side in metres of the cubes in which it is counted how often a surface was seen."""
_GRID = 16
_HEADINGS = 8
_PITCHES = np.radians([-55, -20, 20])
_PROBE_RAYS = CAMERA.resized(16, 12).rays().reshape(-1, 3)
_MOST_BACKS = 0.1
"""A camera that sees the backs of faces in more than this share of its image is inside furniture or outside a wall."""
_LEAST_SURFACE = 0.15
_FLOOR_PERCENTILE = 3


def plan_poses(mesh: RoomMesh, up: np.ndarray) -> list[np.ndarray]:
    """4 × 4 `world_from_camera` poses for `CAMERA`. `up` is the unit vector against gravity in the mesh's frame."""
    world_from_level = Rotation.align_vectors(up, (0, 0, 1))[0].as_matrix()
    level_vertices = mesh.vertices @ world_from_level
    size_factor = min(np.ptp(level_vertices, axis=0).max() / ROOM_LENGTH, 1.0)
    areas = np.linalg.norm(mesh.area_normals(), axis=1)
    heights = level_vertices[mesh.faces, 2].mean(axis=1)
    floor = np.percentile(heights, _FLOOR_PERCENTILE, weights=areas, method="inverted_cdf")

    eyes = _grid_points(level_vertices, floor + size_factor * np.array(EYE_HEIGHTS)) @ world_from_level.T
    eyes = eyes[mesh.distances(eyes) > size_factor * CLEARANCE]
    rotations = world_from_level @ _level_rotations()
    coverage = _coverage(mesh, eyes, rotations, size_factor)
    count = np.clip(VIEWS_PER_SQUARE_METRE * areas.sum() / size_factor**2, FEWEST_VIEWS, MOST_VIEWS)
    chosen = _cover_greedily(coverage, int(count))
    if not chosen:
        raise InputError(
            f"{mesh.path}: no camera above its floor sees the front of its faces. It may be one object and no room, "
            "or its `up` may be another direction"
        )
    return [rigid(rotations[view % len(rotations)], eyes[view // len(rotations)]) for view in sorted(chosen)]


def _grid_points(level_vertices: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """(N, 3): the centres of a grid over the mesh's plan, at each height."""
    low, high = level_vertices.min(axis=0), level_vertices.max(axis=0)
    xs, ys, _ = (low + (np.arange(_GRID)[:, None] + 0.5) / _GRID * (high - low)).T
    return np.stack(np.meshgrid(xs, ys, heights, indexing="ij"), axis=-1).reshape(-1, 3)


def _level_rotations() -> np.ndarray:
    """(N, 3, 3): upright cameras that look all around, in a frame whose z is up."""
    headings = np.arange(_HEADINGS) * 2 * np.pi / _HEADINGS
    targets = [(np.cos(heading), np.sin(heading), np.tan(pitch)) for heading in headings for pitch in _PITCHES]
    return np.array([look_at((0, 0, 0), target)[:3, :3] for target in targets])


def _coverage(mesh: RoomMesh, eyes: np.ndarray, rotations: np.ndarray, size_factor: float) -> sparse.csr_array:
    """(views, patches): how well each pairing of an eye with a rotation sees each patch. Nearer is better."""
    directions = _PROBE_RAYS @ rotations.transpose(0, 2, 1)
    origins = eyes[:, None, None]
    hits = mesh.cast(origins, directions)
    on_front = np.isfinite(hits.distance) & ~hits.from_behind
    is_good_view = (hits.from_behind.mean(axis=-1) < _MOST_BACKS) & (on_front.mean(axis=-1) > _LEAST_SURFACE)
    eye, rotation, ray = np.nonzero(on_front & is_good_view[..., None])
    distances = hits.distance[eye, rotation, ray]
    points = eyes[eye] + distances[:, None] * directions[rotation, ray]
    cells = ((points - mesh.vertices.min(axis=0)) / (size_factor * PATCH)).round().astype(np.int64)
    patches = np.unique(cells @ (1, 2**20, 2**40), return_inverse=True)[1]
    patch_count = patches.max(initial=0) + 1
    views = eye * len(rotations) + rotation
    _, first = np.unique(views * patch_count + patches, return_index=True)
    quality = 1 / np.maximum(distances[first] / size_factor, 1)
    return sparse.csr_array((quality, (views[first], patches[first])), (len(eyes) * len(rotations), patch_count))


def _cover_greedily(coverage: sparse.csr_array, count: int) -> list[int]:
    """Takes, `count` times, the view that adds most. A patch is worth less each time that it is seen."""
    seen = np.zeros(coverage.shape[1])
    chosen: list[int] = []
    for _ in range(count):
        gains = coverage @ (1 / (1 + 2 * seen) ** 2)
        gains[chosen] = 0
        if not gains.any():
            break
        chosen.append(int(gains.argmax()))
        seen += coverage[[chosen[-1]]].toarray()[0]
    return chosen
