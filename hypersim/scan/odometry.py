"""A LiDAR's path from its sweeps alone, and the cloud that they make along a path."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from kiss_icp.config import KISSConfig
from kiss_icp.kiss_icp import KissICP
from kiss_icp.registration import Registration
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hypersim.geometry.transforms import from_yaw, rigid, yaw_of
from hypersim.scan.surfels import Surfels
from hypersim.scan.trajectory import Trajectory
from hypersim.scan.voxels import VoxelMeans

PASSES = 2
"""How often every sweep is registered again, to the map of them all."""
_STILL = Trajectory(np.zeros(1), np.eye(4)[None])
_SLICES = 32
"""A sweep is straightened in this many slices of time."""
_CAUCHY_WIDTHS = (0.06, 0.03, 0.02, 0.02)
"""For each Gauss-Newton step, the distance in metres at which a point's weight is halved."""
_SAMPLE = 1500
"""The points of a sweep that register it to the map."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """One turn of a LiDAR."""

    points: np.ndarray
    """(N, 3), each in the sensor's frame at its own time."""
    times: np.ndarray
    """(N,) seconds."""

    @property
    def middle(self) -> float:
        return float(self.times.min() + self.times.max()) / 2

    def thinned(self, count: int) -> "Sweep":
        """At most `count` of its points. They are drawn at random, since a stride could pick out one beam."""
        chosen = np.random.default_rng(len(self.points)).permutation(len(self.points))[:count]
        return Sweep(self.points[chosen], self.times[chosen])

    def placed(self, path: Trajectory) -> np.ndarray:
        """The (N, 3) points in the world, each moved by the path's `world_from_lidar` at its own time."""
        start = self.times.min()
        span = max(np.ptp(self.times), 1e-9)
        slices = ((self.times - start) / span * (_SLICES - 1)).round().astype(int)
        poses = path.at(start + span * np.linspace(0, 1, _SLICES))[slices]
        return np.einsum("nij,nj->ni", poses[:, :3, :3], self.points) + poses[:, :3, 3]


Sweeps = Callable[[str], Iterable[Sweep]]
"""Reads the sweeps again, in rising time; the argument says what for."""


def estimate_path(sweeps: Sweeps, voxel: float, attitude: Trajectory | None = None) -> Trajectory:
    """`world_from_lidar`, where the world is about the first sweep's frame.

    KISS-ICP matches points to points, which leaves centimetres of error indoors. Matching each sweep to the planes of
    the whole map removes most of that. Nothing closes loops, so drift of more than about 10 cm stays.
    """
    path = _kiss_icp(sweeps("Estimating the LiDAR's path"), attitude)
    for _ in range(PASSES):
        surfels = Surfels.fit(fuse(sweeps("Mapping"), path, 3 * voxel))
        tree = KDTree(surfels.centres)
        path = Trajectory(
            path.times, np.array([_register(s, path, surfels, tree) for s in sweeps("Refining the path")])
        )
    return path


def fuse(sweeps: Iterable[Sweep], path: Trajectory, voxel: float) -> np.ndarray:
    """(V, 4): the mean point of each voxel of side `voxel` that the sweeps fall in, and its count of points."""
    voxels = VoxelMeans(voxel)
    for sweep in sweeps:
        voxels.add(sweep.placed(path))
    return voxels.means()


def disagreement(sweeps: Iterable[Sweep], path: Trajectory, first: int) -> float:
    """The median distance in metres from later sweeps to the planes of the `first` ones, where they come near."""
    remaining = iter(sweeps)
    surfels = Surfels.fit(fuse((sweep.thinned(4 * _SAMPLE) for sweep in islice(remaining, first)), path, 0.1))
    tree = KDTree(surfels.centres)
    distances = []
    for sweep in remaining:
        points = sweep.thinned(_SAMPLE // 4).placed(path)
        near = np.isfinite(tree.query(points, distance_upper_bound=0.4)[0])
        distances.append(np.abs(_offsets(points[near], surfels, tree)[0]))
    return float(np.median(np.concatenate(distances))) if any(map(len, distances)) else np.nan


def _kiss_icp(sweeps: Iterable[Sweep], attitude: Trajectory | None) -> Trajectory:
    """The IMU's turn is taken out of each sweep first, which leaves the travel and the drift in heading."""
    odometry = None
    times = []
    poses = []
    turning = attitude or _STILL
    for sweep in sweeps:
        if odometry is None:
            odometry = _odometry_for(sweep)
            if attitude:
                odometry.registration = _Upright(odometry.registration)
        moving = np.ptp(sweep.times) > 0
        odometry.register_frame(sweep.placed(turning), sweep.times - sweep.times.min() if moving else np.empty(0))
        times.append((sweep.times.max(), sweep.middle))
        poses.append(odometry.last_pose)
    ends, middles = np.array(times).T
    return Trajectory(middles, Trajectory(ends, np.array(poses)).at(middles) @ turning.at(middles))


@dataclass(frozen=True)
class _Upright:
    """KISS-ICP's registration, without its tilt. A LiDAR that sees only walls matches ring to ring however it nods."""

    registration: Registration

    def align_points_to_map(self, **arguments: object) -> np.ndarray:
        pose = self.registration.align_points_to_map(**arguments)
        return from_yaw(yaw_of(pose), pose[:3, 3])


def _odometry_for(sweep: Sweep) -> KissICP:
    """Its defaults suit a car, so sizes are taken from the first sweep. One thread keeps the result repeatable."""
    reach = float(np.percentile(np.linalg.norm(sweep.points, axis=1), 90))
    return KissICP(
        KISSConfig(
            data={"max_range": max(4 * reach, 10.0), "min_range": 0.0, "deskew": True},
            mapping={"voxel_size": float(np.clip(reach / 20, 0.05, 0.5))},
            registration={"max_num_threads": 1, "max_num_iterations": 100},
            adaptive_threshold={"initial_threshold": reach / 15, "min_motion_th": 0.02},
        )
    )


def _offsets(points: np.ndarray, surfels: Surfels, tree: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """Each point's signed distance from its nearest disc's plane, and that plane's normal."""
    nearest = tree.query(points)[1]
    normals = surfels.normals[nearest]
    return ((points - surfels.centres[nearest]) * normals).sum(axis=1), normals


def _register(sweep: Sweep, path: Trajectory, surfels: Surfels, tree: KDTree) -> np.ndarray:
    """The sweep's pose at its middle, by Gauss-Newton steps on point-to-plane distances with Cauchy weights."""
    pose = path.at(np.array([sweep.middle]))[0]
    levers = sweep.thinned(_SAMPLE).placed(path) - pose[:3, 3]
    for width in _CAUCHY_WIDTHS:
        offsets, normals = _offsets(levers + pose[:3, 3], surfels, tree)
        jacobian = np.c_[np.cross(levers, normals), normals]
        weighted = jacobian.T / (1 + (offsets / width) ** 2)
        step = np.linalg.solve(weighted @ jacobian + np.eye(6), -weighted @ offsets)
        turn = Rotation.from_rotvec(step[:3]).as_matrix()
        pose = rigid(turn @ pose[:3, :3], pose[:3, 3] + step[3:])
        levers = levers @ turn.T
    return pose
