"""A scan as its reader found it: poses and depth in the file's own conventions, and pixels still on disk."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import invert, rigid
from hypersim.scan.config import Axes, Direction, ScanSettings

OPENGL_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
FROM_OPENCV: dict[Axes, np.ndarray] = {
    "opencv": np.eye(4),
    "opengl": OPENGL_FROM_OPENCV,
    "ros": rigid(((0, 0, 1), (-1, 0, 0), (0, -1, 0))),
}


class UnusableFrame(InputError):
    """A fault of one frame, which is dropped and counted under `reason`."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass
class Dropped:
    """The frames left out so far."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)
    """The first message for each reason."""

    def add(self, fault: UnusableFrame) -> None:
        self.counts[fault.reason] += 1
        self.first.setdefault(fault.reason, str(fault))

    def __str__(self) -> str:
        return "; ".join(f"{count} dropped like {self.first[reason]}" for reason, count in self.counts.most_common())


@dataclass(frozen=True)
class Convention:
    """What a format's numbers mean."""

    axes: Axes = "opencv"
    poses: Direction = "camera_to_world"
    scale: float = 1.0
    depth_unit: float = 0.001

    def overridden(self, settings: ScanSettings) -> "Convention":
        """This convention, but for what the settings state."""
        return Convention(**{name: getattr(settings, name) or value for name, value in vars(self).items()})

    def world_from_camera(self, stored: np.ndarray) -> np.ndarray:
        """A stored pose as OpenCV axes to the world, in metres."""
        pose = (stored if self.poses == "camera_to_world" else invert(stored)) @ FROM_OPENCV[self.axes]
        return rigid(pose[:3, :3], pose[:3, 3] * self.scale)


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


@dataclass(frozen=True, eq=False)
class RawScan:
    """What every reader returns."""

    path: Path
    shots: list[RawFrame]
    convention: Convention
    """With the settings applied."""
    dropped: Dropped = field(default_factory=Dropped)
    up: np.ndarray | None = None
    cloud: np.ndarray | None = None
    """(N, 3) metres in the scan's frame, or (N, 4) with weights once fused. It gives every shot its depth."""
    splats: Path | None = None
    notes: dict[str, float | int | str] = field(default_factory=dict)
    """The reader's own metrics."""


def no_scale(path: Path, ways: str) -> InputError:
    """The refusal of a capture whose size is unknown."""
    return InputError(
        f"{path} has no metric scale, so a robot would stand in a room of the wrong size. {ways} To find `scale`, "
        "measure a distance in the room in metres and divide it by the same distance in the scan."
    )


def rigid_pose(matrix: np.ndarray, name: str) -> np.ndarray:
    """A stored 3 × 4 or 4 × 4 pose with its rounding errors removed."""
    if not np.isfinite(matrix).all():
        raise UnusableFrame("bad_pose", f"{name}: its pose is not a number")
    if len(matrix) == 4 and np.abs(matrix[3, :3]).max() > 1e-4:
        raise UnusableFrame("bad_pose", f"{name}: its pose's last row is not 0 0 0 1; is the matrix transposed?")
    left, stretch, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretch - 1).max() > 0.02 or np.linalg.det(left @ right) < 0:
        raise UnusableFrame("bad_pose", f"{name}: its pose scales or mirrors, and is no rotation")
    return rigid(left @ right, matrix[:3, 3])
