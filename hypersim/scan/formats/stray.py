"""A dataset of the Stray Scanner app, as its maker describes it in `docs/format.md` of the app's repository."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import existing, inside, read_confident_depth
from hypersim.scan.keyframes import keyframes
from hypersim.scan.lens import opencv_camera, stated_camera
from hypersim.scan.raw import ARKIT_UP, Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, quaternion_pose
from hypersim.scan.tables import TextTable
from hypersim.scan.video import VideoFrames

POSITION = ("x", "y", "z")
QUATERNION = ("qx", "qy", "qz", "qw")
INTRINSICS = ("fx", "fy", "cx", "cy")
"""Newer versions of the app write these for each frame. Older ones write only `camera_matrix.csv`."""

_Row = dict[str, float]


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the folder. The app has already turned ARKit's camera axes to OpenCV's."""
    rows = _read_odometry(inside(source, "odometry.csv"))
    depth_folder = inside(source, "depth")
    depth_suffix = ".npy" if any(depth_folder.glob("*.npy")) else ".png"
    if not any(depth_folder.glob(f"*{depth_suffix}")):
        raise InputError(f"{depth_folder} is missing or empty. Stray Scanner records depth only on a device with LiDAR")
    video = VideoFrames(inside(source, "rgb.mp4"))

    @cache
    def shared_intrinsics() -> tuple[float, ...]:
        return _read_camera_matrix(inside(source, "camera_matrix.csv"))

    def camera_of(row: _Row, name: str) -> Camera:
        if settings.intrinsics:
            return stated_camera(settings.intrinsics, video.size)
        fx, fy, cx, cy = [row[key] for key in INTRINSICS] if "fx" in row else shared_intrinsics()
        width, height = video.size
        if not (0 < fx < np.inf and 0 < fy < np.inf and abs(cx / width - 0.5) < 0.1 and abs(cy / height - 0.5) < 0.1):
            raise UnusableFrame("wrong_size", f"{name}: its intrinsics are not for a video of {width} × {height}")
        return opencv_camera(video.size, fx, fy, cx, cy)

    def read_frame(row: _Row) -> RawFrame:
        if not 0 <= row["frame"] < len(video):
            raise UnusableFrame("missing_file", f"{source / 'rgb.mp4'} has no frame {row['frame']:.0f}")
        number = int(row["frame"])
        name = f"frame {number}"
        pose = quaternion_pose(
            np.array([row[key] for key in QUATERNION]), np.array([row[key] for key in POSITION]), name
        )
        depth = existing(source, f"depth/{number:06d}{depth_suffix}")
        load_depth = partial(read_confident_depth, depth, inside(source, f"confidence/{number:06d}.png"))
        return RawFrame(name, camera_of(row, name), pose, partial(video.rgb, number), load_depth)

    dropped = DroppedFrames()
    frames = keyframes(dropped.usable(read_frame, sorted(rows, key=lambda row: row["frame"])))
    return RawScan(source, frames, Convention().overridden(settings), dropped, ARKIT_UP)


def _read_odometry(path: Path) -> list[_Row]:
    """Each row by the names in the heading. The app's first versions wrote only the pose, with no heading."""
    table = TextTable.read(path)
    required = (*POSITION, *QUATERNION)
    heading = next((fields for fields in table.headings if set(required) & set(fields)), [])
    if not heading and all(len(fields) == len(required) for fields in table.rows.values()):
        heading = list(required)
    if table.rows and (missing := [name for name in required if name not in heading]):
        raise InputError(f"{path} has no values under {missing[0]!r}. The app's heading is `timestamp, frame, x, ...`")
    optional = ("frame", *INTRINSICS) if set(INTRINSICS) <= set(heading) else ("frame",)
    names = (*required, *(name for name in optional if name in heading))
    values = table.numbers(names, [heading.index(name) for name in names if name in heading])
    return [{"frame": index} | dict(zip(names, row, strict=True)) for index, row in enumerate(values.tolist())]


def _read_camera_matrix(path: Path) -> tuple[float, ...]:
    """Returns fx, fy, cx and cy."""
    matrix = TextTable.read(path).numbers(("column 1", "column 2", "column 3"))
    if len(matrix) != 3:
        raise InputError(f"{path} must hold the three rows of an intrinsic matrix, and holds {len(matrix)}")
    return matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]
