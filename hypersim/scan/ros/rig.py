"""The sensors of a bag, and how they are mounted."""

from functools import cached_property

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.inertial import Imu
from hypersim.scan.lens import stated_camera
from hypersim.scan.ros.bag import Bag
from hypersim.scan.ros.images import IMAGE_KINDS, encoding_of, is_depth, size_of
from hypersim.scan.ros.messages import camera_of, frame_of, imu_row, pose_row, stamp
from hypersim.scan.ros.tf import TfTree
from hypersim.scan.trajectory import Trajectory

LIDAR_KINDS = ("PointCloud2", "CustomMsg")
_POSE_KINDS = ("Odometry", "PoseStamped")
_TRANSPORTS = ("compressed", "compressedDepth")


class Rig:
    """Finds each sensor's topic, calibration and place in tf. A frame is one of tf's names."""

    def __init__(self, bag: Bag, settings: ScanSettings) -> None:
        self.bag = bag
        self.settings = settings
        self._tree = TfTree(bag)
        images = {topic: bag.first(topic) for topic in _without_copies(bag.topics(*IMAGE_KINDS))}
        visible = [topic for topic, image in images.items() if not is_depth(image)]
        if images and not visible and settings.bag.image is None:
            raise bag.lacks("topic of colour images")
        colour = [topic for topic in visible if encoding_of(images[topic]) != "mono8" and "depth" not in topic.lower()]
        self.image_topic = bag.choose(settings.bag.image, "bag.image", *IMAGE_KINDS, among=colour or visible)
        self.camera_frame = self.frame(self.image_topic)
        depths = [topic for topic in images if topic not in visible]
        self._depth_topics = [topic for topic in depths if "depth" in topic.lower()] or depths

    def frame(self, topic: str) -> str:
        """The frame in which a topic's sensor measures."""
        return frame_of(self.bag.first(topic))

    @cached_property
    def depth_topic(self) -> str | None:
        """The depth images to use, or None if the LiDAR gives the depth. A depth camera's own cloud is no LiDAR."""
        stated = self.settings.bag
        lidars = [topic for topic in self.bag.topics(*LIDAR_KINDS) if not self.frame(topic).endswith("optical_frame")]
        if stated.depth is None and (stated.lidar or lidars or not self._depth_topics):
            return None
        aligned = [topic for topic in self._depth_topics if self.frame(topic) == self.camera_frame]
        return self.bag.choose(stated.depth, "bag.depth", *IMAGE_KINDS, among=aligned or self._depth_topics)

    @cached_property
    def camera(self) -> Camera:
        """The colour camera."""
        bag = self.bag
        if stated := self.settings.intrinsics:
            return stated_camera(stated, size_of(bag.first(self.image_topic)))
        if not bag.topics("CameraInfo"):
            raise InputError(f"{bag.path} has no CameraInfo topic. Set `intrinsics`")
        beside = self._infos_beside(self.image_topic)
        info = bag.choose(self.settings.bag.camera_info, "bag.camera_info", "CameraInfo", among=beside)
        return self._camera_of(info, self.image_topic)

    def own_camera(self, topic: str) -> Camera | None:
        """The camera of the `CameraInfo` beside an image topic, if it has one of its own."""
        infos = [info for info in self._infos_beside(topic) if info not in self._infos_beside(self.image_topic)]
        return self._camera_of(infos[0], topic) if len(infos) == 1 else None

    def recorded_path(self, frame: str) -> tuple[str, Trajectory] | None:
        """Where the bag's poses come from, and `world_from_frame`; or None if they are to be estimated."""
        stated = self.settings.bag.poses
        if stated == "estimate":
            return None
        if stated is not None:
            topic = self.bag.choose(stated, "bag.poses", *_POSE_KINDS)
            return topic, self._path_on_topic(topic, frame)
        if self._tree.conflict(frame) and self._tree.root_moves(frame) and not self._moves_in_tf(frame):
            raise InputError(
                f"{self.bag.path}: {self._tree.conflict(frame)}, so its poses are ambiguous. Set `bag.poses` to an "
                "Odometry or PoseStamped topic, or to `estimate`"
            )
        path = self._moves_in_tf(frame)
        return ("tf", path) if path else None

    def imu(self, frame: str) -> Imu | None:
        """The IMU's readings along the axes of `frame`. None without an IMU that tf places."""
        bag = self.bag
        stated = self.settings.bag.imu
        placed = [topic for topic in bag.topics("Imu") if self._tree.path(frame, self.frame(topic))]
        if stated == "none" or (stated is None and not placed):
            return None
        topic = bag.choose(stated, "bag.imu", "Imu", among=placed)
        frame_from_imu = self.transform(frame, self.frame(topic), "Leave `bag.imu` out")
        rows = np.array([imu_row(message) for _, message in bag.messages(topic)])
        rows = rows[np.isfinite(rows).all(axis=1) & rows[:, 4:].any(axis=1)]
        times, first = np.unique(rows[:, 0], return_index=True)
        if len(times) < 2:
            return None
        rotations = frame_from_imu.at(times)[:, :3, :3]
        rates, forces = np.einsum("nij,nkj->kni", rotations, rows[first, 1:].reshape(-1, 2, 3))
        return Imu(times, rates, forces)

    def transform(self, target: str, source: str, remedy: str) -> Trajectory:
        """`target_from_source` from tf. If tf does not join them, the error ends with `remedy`."""
        if path := self._tree.path(target, source):
            return path
        conflict = self._tree.conflict(source) or self._tree.conflict(target)
        cause = conflict or f"its frames: {', '.join(self._tree.frames) or 'none'}"
        raise InputError(f"{self.bag.path}: tf does not join {source!r} to {target!r} ({cause}). {remedy}")

    def image_times(self, topic: str) -> tuple[list[int], np.ndarray]:
        """The nanosecond at which each image was recorded, and the second at which it was taken, in rising order."""
        listed = sorted((stamp(message), recorded) for recorded, message in self.bag.messages(topic))
        times = np.array([time for time, _ in listed]) + self.settings.bag.time_offset
        return [recorded for _, recorded in listed], times

    def _moves_in_tf(self, frame: str) -> Trajectory | None:
        path = self._tree.path(self._tree.root(frame), frame)
        return path if path and len(path.times) > 1 else None

    def _path_on_topic(self, topic: str, frame: str) -> Trajectory:
        """A `PoseStamped` message names no body, so it is taken for the sensor's own pose."""
        is_odometry = self.bag.kind(topic) == "Odometry"
        rows = []
        for _, message in self.bag.messages(topic):
            pose = message.pose.pose if is_odometry else message.pose
            rows.append(pose_row(stamp(message), pose.position, pose.orientation))
        if (world_from_body := Trajectory.from_rows(np.array(rows))) is None:
            raise InputError(f"{self.bag.path}: {topic} holds no valid pose")
        body = self.bag.first(topic).child_frame_id.lstrip("/") if is_odometry else frame
        body_from_frame = self.transform(body, frame, "Set `bag.poses: estimate`")
        return Trajectory(world_from_body.times, world_from_body.poses @ body_from_frame.at(world_from_body.times))

    def _infos_beside(self, topic: str) -> list[str]:
        namespace = _base_topic(topic).rpartition("/")[0]
        return [info for info in self.bag.topics("CameraInfo") if info.rpartition("/")[0] == namespace]

    def _camera_of(self, info: str, image_topic: str) -> Camera:
        rectified = "rect" in _base_topic(image_topic).rpartition("/")[2]
        return camera_of(self.bag.first(info), f"{self.bag.path}: {info}", rectified)


def _base_topic(topic: str) -> str:
    """An image topic without the name of its transport."""
    base, _, transport = topic.rpartition("/")
    return base if transport in _TRANSPORTS else topic


def _without_copies(topics: list[str]) -> list[str]:
    """A bag may hold one camera's images both raw and compressed."""
    return [topic for topic in topics if _base_topic(topic) == topic or _base_topic(topic) not in topics]
