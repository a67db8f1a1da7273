"""Record3D's `.r3d` file, which is a zip archive, and its "EXR + JPG sequence" export."""

import math
from functools import partial
from pathlib import Path

import lzfse
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import existing, image_size, inside, measured_depth, read_color, read_depth, read_json
from hypersim.scan.keyframes import keyframes
from hypersim.scan.lens import opencv_camera, stated_camera
from hypersim.scan.raw import ARKIT_UP, Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, quaternion_pose

MAX_COMPRESSED_BYTES = 16 * 2**20
"""The limit for one frame's depth. The largest that the app writes, from the Face ID camera, is about a tenth of it."""


class _Metadata(BaseModel):
    """The JSON file that describes a recording."""

    width: PositiveInt = Field(alias="w")
    height: PositiveInt = Field(alias="h")
    matrix: list[FiniteFloat] = Field(alias="K", min_length=9, max_length=9)
    """The first frame's intrinsic matrix, column by column."""
    intrinsics: list[tuple[float, float, float, float]] = Field([], alias="perFrameIntrinsicCoeffs")
    """Each frame's fx, fy, cx and cy, in newer versions of the app."""
    poses: list[list[float | None]] = []
    """Each frame's qx, qy, qz, qw, x, y and z: camera to world, with OpenGL axes."""

    def camera(self, number: int) -> Camera:
        first = self.matrix[0], self.matrix[4], self.matrix[6], self.matrix[7]
        fx, fy, cx, cy = self.intrinsics[number] if number < len(self.intrinsics) else first
        if not all(0 < value < math.inf for value in (fx, fy, cx, cy)):
            raise UnusableFrame("unreadable", f"frame {number}: its intrinsics are not positive")
        return opencv_camera((self.width, self.height), fx, fy, cx, cy)


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the unpacked `.r3d` file, or the folder of the sequence."""
    is_r3d = (source / "rgbd").is_dir()
    path = inside(source, "metadata" if is_r3d else "metadata.json")
    metadata = read_json(path, _Metadata)
    if not metadata.poses or (len(metadata.poses) > 1 and all(pose == metadata.poses[0] for pose in metadata.poses)):
        raise InputError(f"{path} holds no camera motion. Record3D tracks the LiDAR camera, and not the Face ID camera")

    def read_frame(number: int) -> RawFrame:
        name = f"{'rgbd' if is_r3d else 'rgb'}/{number}.jpg"
        color = existing(source, name)
        camera = (
            stated_camera(settings.intrinsics, image_size(color)) if settings.intrinsics else metadata.camera(number)
        )
        stored = np.array(metadata.poses[number], float)
        if len(stored) != 7:
            raise UnusableFrame("bad_pose", f"{name}: its pose has {len(stored)} numbers, not 7")
        if is_r3d:
            confidence = inside(source, f"rgbd/{number}.conf")
            load_depth = partial(_read_lzfse_depth, existing(source, f"rgbd/{number}.depth"), confidence, camera)
        else:
            load_depth = partial(read_depth, existing(source, f"depth/{number}.exr"))
        load_color = partial(read_color, color, name, camera, settings.exif)
        return RawFrame(name, camera, quaternion_pose(stored[:4], stored[4:], name), load_color, load_depth)

    dropped = DroppedFrames()
    frames = keyframes(dropped.usable(read_frame, range(len(metadata.poses))))
    return RawScan(source, frames, Convention(axes="opengl", depth_unit=1.0).overridden(settings), dropped, ARKIT_UP)


def _read_lzfse_depth(path: Path, confidence: Path, camera: Camera) -> np.ndarray:
    """The file holds float32 metres row by row, and no size: the image has the colour's shape."""
    data = _decompress(path)
    pixels = len(data) // 4
    width = max(round(math.sqrt(pixels * camera.width / camera.height)), 1)
    if not pixels or len(data) % (4 * width):
        raise UnusableFrame("wrong_size", f"{path}: its {len(data)} bytes are no depth image of the colour's shape")
    depth = measured_depth(np.frombuffer(data, "<f4").reshape(-1, width))
    if confidence.is_file():
        levels = np.frombuffer(_decompress(confidence), np.uint8)
        if levels.size == depth.size:
            depth[levels.reshape(depth.shape) == 0] = 0
    return depth


def _decompress(path: Path) -> bytes:
    if path.stat().st_size > MAX_COMPRESSED_BYTES:
        raise InputError(f"{path} is larger than {MAX_COMPRESSED_BYTES // 2**20} MB, the limit for one frame's depth")
    try:
        return lzfse.decompress(path.read_bytes())
    except lzfse.error as error:
        raise UnusableFrame("unreadable", f"{path}: it is not LZFSE data, or is cut short") from error
