"""The camera, LiDAR and IMU of a bag, and how they are mounted."""

import io
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import invert
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import image_size
from hypersim.scan.inertial import Imu
from hypersim.scan.lens import stated_camera
from hypersim.scan.odometry import Sweep
from hypersim.scan.raw import rigid_pose
from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.messages import camera_of, frame_of, imu_row, points_of, pose_row, stamp
from hypersim.scan.ros.tf import Tree
from hypersim.scan.trajectory import Trajectory

_IMAGES = ("Image", "CompressedImage")


class Rig:
    """Every path that it gives or takes is `world_from_lidar`."""

    def __init__(self, bag: Bag, settings: ScanSettings) -> None:
        self._bag, self._settings, self._tree = bag, settings, Tree(bag)
        colour = [topic for topic in bag.topics(*_IMAGES) if "depth" not in topic.lower()]
        self.image = bag.choose(settings.bag.image, "bag.image", *_IMAGES, among=colour)
        self.lidar = bag.choose(settings.bag.lidar, "bag.lidar", "PointCloud2")
        self._lidar_frame = frame_of(bag.first(self.lidar))

    @cached_property
    def camera(self) -> Camera:
        bag, name = self._bag, self.image.removesuffix("/compressed")
        if stated := self._settings.intrinsics:
            image = bag.first(self.image)
            size = (image.width, image.height) if hasattr(image, "width") else image_size(io.BytesIO(image.data))
            return stated_camera(stated, size)
        if not bag.topics("CameraInfo"):
            raise InputError(f"{bag.path} has no CameraInfo topic. Set `intrinsics`")
        beside = [topic for topic in bag.topics("CameraInfo") if topic.rpartition("/")[0] == name.rpartition("/")[0]]
        topic = bag.choose(self._settings.bag.camera_info, "bag.camera_info", "CameraInfo", among=beside)
        return camera_of(bag.first(topic), f"{bag.path}: {topic}", rectified="rect" in name.rpartition("/")[2])

    @cached_property
    def lidar_from_camera(self) -> Trajectory:
        if stated := self._settings.bag.camera_from_lidar:
            return Trajectory(
                np.zeros(1), invert(rigid_pose(np.reshape(stated, (3, 4)), "bag.camera_from_lidar"))[None]
            )
        camera = frame_of(self._bag.first(self.image))
        return self._joined(self._lidar_frame, camera, "Set `bag.camera_from_lidar`")

    def sweeps(self) -> Iterator[Sweep]:
        """In rising time, less those that are nearly empty."""
        limits, last = self._settings.bag, -np.inf
        for _, message in self._bag.messages(self.lidar):
            points, times = points_of(message, f"{self._bag.path}: {self.lidar}")
            ranges = np.linalg.norm(points, axis=1)
            kept = (ranges > limits.min_range) & (ranges < limits.max_range)
            sweep = Sweep(points[kept], times[kept])
            if len(sweep.points) >= 100 and sweep.middle > last:
                last = sweep.middle
                yield sweep

    def recorded_path(self) -> tuple[str, Trajectory] | None:
        """The poses that the bag holds and their source, unless they are to be estimated."""
        bag, stated = self._bag, self._settings.bag.poses
        if stated == "estimate":
            return None
        if stated is None:
            path = self._tree.path(self._tree.ancestry(self._lidar_frame)[-1], self._lidar_frame)
            return ("tf", path) if path and len(path.times) > 1 else None
        topic = bag.choose(stated, "bag.poses", "Odometry")
        rows = [pose_row(stamp(m), m.pose.pose.position, m.pose.pose.orientation) for _, m in bag.messages(topic)]
        if (body := Trajectory.from_rows(np.array(rows))) is None:
            raise InputError(f"{bag.path}: {topic} holds no valid pose")
        frame = bag.first(topic).child_frame_id.lstrip("/")
        mount = self._joined(frame, self._lidar_frame, "Set `bag.poses: estimate`")
        return topic, Trajectory(body.times, body.poses @ mount.at(body.times))

    def imu(self) -> Imu | None:
        """Along the LiDAR's axes. None without an IMU that tf places."""
        bag, stated, lidar = self._bag, self._settings.bag.imu, self._lidar_frame
        placed = [topic for topic in bag.topics("Imu") if self._tree.path(lidar, frame_of(bag.first(topic)))]
        if stated == "none" or (stated is None and not placed):
            return None
        topic = bag.choose(stated, "bag.imu", "Imu", among=placed)
        mount = self._joined(lidar, frame_of(bag.first(topic)), "Leave `bag.imu` out")
        rows = np.array([imu_row(message) for _, message in bag.messages(topic)])
        rows = rows[np.isfinite(rows).all(axis=1) & rows[:, 4:].any(axis=1)]
        times, first = np.unique(rows[:, 0], return_index=True)
        if len(times) < 2:
            return None
        rates, forces = np.einsum("nij,nkj->kni", mount.at(times)[:, :3, :3], rows[first, 1:].reshape(-1, 2, 3))
        return Imu(times, rates, forces)

    def _joined(self, target: str, source: str, remedy: str) -> Trajectory:
        if path := self._tree.path(target, source):
            return path
        frames = ", ".join(self._tree.frames) or "none"
        raise InputError(
            f"{self._bag.path}: tf does not join {source!r} to {target!r} (its frames: {frames}). {remedy}"
        )
