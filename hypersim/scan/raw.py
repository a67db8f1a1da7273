"""A scan as its reader found it: poses and depth in the file's own conventions, and pixels still on disk."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import invert, rigid
from hypersim.scan.config import Axes, DepthAlong, Direction, ScanSettings
from hypersim.scan.splat_files.decoded import DecodedSplats

if TYPE_CHECKING:
    from hypersim.scan.room_mesh import RoomMesh

T = TypeVar("T")

OPENGL_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
FROM_OPENCV: dict[Axes, np.ndarray] = {
    "opencv": np.eye(4),
    "opengl": OPENGL_FROM_OPENCV,
    "ros": rigid(((0, 0, 1), (-1, 0, 0), (0, -1, 0))),
}
ARKIT_UP = np.array([0.0, 1.0, 0.0])
"""The direction against gravity in the world of an iPhone's or iPad's tracking."""
FAR_FROM_ORIGIN = 500.0
"""Metres from the origin beyond which a scan is moved towards it. There, single precision resolves 0.03 mm."""
_MAX_STRETCH = 0.02
"""By how much a stored rotation may lengthen or shorten a vector through rounding."""


class UnusableFrame(InputError):
    """A fault of one frame, which is dropped and counted under `reason`."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, eq=False)
class RawFrame:
    """One photograph. Its loaders raise `UnusableFrame`."""

    name: str
    camera: Camera
    pose: np.ndarray
    """4 × 4 and rigid, as stored."""
    color: Callable[[], np.ndarray]
    """(H, W, 3) uint8 RGB, with the camera's field of view at any resolution."""
    depth: Callable[[], np.ndarray] | None = None
    """(h, w) float32 in the file's units, likewise at any resolution; zero where nothing was measured."""
    mask: Callable[[], np.ndarray] | None = None
    """(h, w) uint8, likewise at any resolution; zero where the colour and the depth are not to be used."""
    border: float = 0.0
    """The share of the image's longer side to cut from each edge, where undistorting has left it black."""
    time: float | None = None
    """The second at which a bag's image was taken."""


@dataclass
class DroppedFrames:
    """Counts the frames that were left out, by reason."""

    counts: Counter[str] = field(default_factory=Counter)
    first_messages: dict[str, str] = field(default_factory=dict)

    def add(self, fault: UnusableFrame) -> None:
        self.counts[fault.reason] += 1
        self.first_messages.setdefault(fault.reason, str(fault))

    def usable(self, read_frame: Callable[[T], RawFrame], items: Iterable[T]) -> list[RawFrame]:
        """`read_frame(item)` for each item. An item for which it raises `UnusableFrame` is counted and left out."""
        frames = []
        for item in items:
            try:
                frames.append(read_frame(item))
            except UnusableFrame as fault:
                self.add(fault)
        return frames

    def __str__(self) -> str:
        reasons = self.counts.most_common()
        return "; ".join(f"{count} dropped like {self.first_messages[reason]}" for reason, count in reasons)


@dataclass(frozen=True)
class Convention:
    """What a format's poses and depth mean. The fields are those of `ScanSettings`."""

    axes: Axes = "opencv"
    poses: Direction = "camera_to_world"
    scale: float = 1.0
    depth_unit: float = 0.001
    depth_along: DepthAlong = "axis"

    def overridden(self, settings: ScanSettings) -> "Convention":
        """This convention, except for the fields that the settings state."""
        return Convention(**{name: getattr(settings, name) or value for name, value in vars(self).items()})

    def world_from_camera(self, stored: np.ndarray) -> np.ndarray:
        """Converts a stored 4 × 4 pose to the transform from OpenCV camera axes to the world, in metres."""
        pose = (stored if self.poses == "camera_to_world" else invert(stored)) @ FROM_OPENCV[self.axes]
        return rigid(pose[:3, :3], pose[:3, 3] * self.scale)


@dataclass(frozen=True, eq=False)
class RawScan:
    """What every reader returns."""

    path: Path
    frames: list[RawFrame]
    convention: Convention
    """The format's convention, with the settings applied."""
    dropped: DroppedFrames = field(default_factory=DroppedFrames)
    up: np.ndarray | None = None
    """The direction against gravity in the scan's frame, if the scanner measured it."""
    cloud: np.ndarray | None = None
    """(N, 3) metres in the scan's frame, or (N, 4) with weights once fused. It gives every frame its depth."""
    mesh: "RoomMesh | None" = None
    """A mesh in metres in the scan's frame. Like a cloud, it gives every frame its depth."""
    drawn_from_mesh: bool = False
    """Whether the capture is the mesh alone, so that the frames are renderings of it and not photographs."""
    splats: DecodedSplats | None = None
    """The Gaussians of a capture that has no frames, in the units of its file."""
    notes: dict[str, float | int | str] = field(default_factory=dict)
    """The reader's own metrics."""

    def camera_poses(self) -> np.ndarray:
        """(N, 4, 4): each frame's `world_from_camera`."""
        return np.array([self.convention.world_from_camera(frame.pose) for frame in self.frames])


def local_origin(points: np.ndarray) -> np.ndarray:
    """(3,): a point in whole metres amid the (N, 3) points if they are in survey coordinates, and otherwise zero."""
    middle = np.median(points, axis=0)
    return middle.round() if np.abs(middle).max() > FAR_FROM_ORIGIN else np.zeros(3)


def no_scale(path: Path, ways: str) -> InputError:
    """The error for a capture whose size is unknown. `ways` says how this format can be given one."""
    return InputError(
        f"{path} has no metric scale, so a robot would stand in a room of the wrong size. {ways} To find `scale`, "
        "measure a distance in the room in metres and divide it by the same distance in the scan."
    )


def rigid_pose(matrix: np.ndarray, name: str) -> np.ndarray:
    """A stored 3 × 4 or 4 × 4 pose of the frame `name`, as 4 × 4 and with its rounding errors removed."""
    if not np.isfinite(matrix).all():
        raise UnusableFrame("bad_pose", f"{name}: its pose is not a number")
    if len(matrix) == 4 and np.abs(matrix[3, :3]).max() > 1e-4:
        raise UnusableFrame("bad_pose", f"{name}: its pose's last row is not 0 0 0 1; is the matrix transposed?")
    left, stretch, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretch - 1).max() > _MAX_STRETCH or np.linalg.det(left @ right) < 0:
        raise UnusableFrame("bad_pose", f"{name}: its pose scales or mirrors, and is no rotation")
    return rigid(left @ right, matrix[:3, 3])


def quaternion_pose(xyzw: np.ndarray, position: np.ndarray, name: str) -> np.ndarray:
    """The 4 × 4 pose of the frame `name`, from a scalar-last quaternion and a position."""
    if not (np.isfinite(position).all() and abs(np.linalg.norm(xyzw) - 1) <= _MAX_STRETCH):
        raise UnusableFrame("bad_pose", f"{name}: its pose is not a position and a unit quaternion")
    return rigid(Rotation.from_quat(xyzw).as_matrix(), position)
