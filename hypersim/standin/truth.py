"""How far a reconstruction of the example room is from its true surfaces. The pipeline itself never looks."""

from pathlib import Path

import numpy as np
import open3d as o3d
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, invert, rigid
from hypersim.scan.capture import Capture
from hypersim.stage import Metrics
from hypersim.standin.bag import MOUNTS, SECONDS, photograph_times, true_path
from hypersim.standin.room import SCAN_FROM_ROOM, room_triangles
from hypersim.standin.surfaces import RayCaster


def surface_distances(points: np.ndarray, scan_from_room: np.ndarray = SCAN_FROM_ROOM) -> np.ndarray:
    """Metres from each of (N, 3) points in the scan's frame to the nearest true surface."""
    room = RayCaster(room_triangles())
    return room.distance(apply(invert(scan_from_room), points))


def align_to_bag(capture: Capture, seconds: float = SECONDS) -> tuple[np.ndarray, np.ndarray]:
    """For an ingested example bag: `scan_from_room` by its cameras' poses alone, and each camera's error in metres."""
    truth = true_path(photograph_times(seconds)) @ MOUNTS["camera_optical"]
    poses = np.array([frame.view.world_from_camera for frame in capture.frames])
    roughly = truth[0] @ invert(poses[0]) @ poses
    truth = truth[np.linalg.norm(roughly[:, None] - truth, axis=(2, 3)).argmin(axis=1)]
    turn = Rotation.from_matrix((poses @ np.linalg.inv(truth))[:, :3, :3]).mean().as_matrix()
    shifts = poses[:, :3, 3] - truth[:, :3, 3] @ turn.T
    return rigid(turn, shifts.mean(axis=0)), np.linalg.norm(shifts - shifts.mean(axis=0), axis=1)


def mesh_error(path: Path, scan_from_room: np.ndarray = SCAN_FROM_ROOM) -> Metrics:
    """The distances of points spread evenly over a mesh's area, in millimetres. Nothing is aligned first."""
    mesh = o3d.io.read_triangle_mesh(path)
    if not mesh.has_triangles():
        raise InputError(f"{path} holds no triangles")
    o3d.utility.random.seed(0)
    distances = 1000 * surface_distances(np.asarray(mesh.sample_points_uniformly(100_000).points), scan_from_room)
    median, p90 = np.percentile(distances, (50, 90))
    return {"median_mm": float(median), "p90_mm": float(p90), "area_m2": mesh.get_surface_area()}
