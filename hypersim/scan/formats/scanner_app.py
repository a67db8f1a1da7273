"""The "All Data" export of the iPhone's 3D Scanner App."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import existing, image_size, inside, read_color, read_confident_depth, read_frame_json
from hypersim.scan.lens import opencv_camera, stated_camera
from hypersim.scan.raw import ARKIT_UP, Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, rigid_pose

if TYPE_CHECKING:
    from hypersim.scan.room_mesh import RoomMesh

MESHES = ("export.obj", "export_refined.obj", "textured_output.obj")
"""The app's own meshes, which are in the poses' frame. The first that is there gives the depth, if no image does."""


class _FrameFile(BaseModel):
    """ARKit's matrices, row by row."""

    pose: list[float | None] = Field(alias="cameraPoseARFrame", min_length=16, max_length=16)
    intrinsics: list[FiniteFloat] = Field(min_length=9, max_length=9)
    projection: list[FiniteFloat] = Field(alias="projectionMatrix", min_length=16, max_length=16)

    def camera(self, name: str) -> Camera:
        """The projection gives the size that the intrinsics are for, whatever the size of the exported image."""
        fx, _, cx, _, fy, cy, *_ = self.intrinsics
        if min(fx, fy, self.projection[0], self.projection[5]) <= 0:
            raise UnusableFrame("unreadable", f"{name}: its focal length is not positive")
        width = max(round(2 * fx / self.projection[0]), 1)
        height = max(round(2 * fy / self.projection[5]), 1)
        return opencv_camera((width, height), fx, fy, cx, cy)


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the folder. The app keeps a photograph for only some frames; the others are not used."""
    photographs = sorted(path.name for path in source.glob("frame_*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photographs:
        raise InputError(f'{source} has no frame_*.jpg. Export the scan with "All Data"')
    convention = Convention(axes="opengl").overridden(settings)
    mesh = None if any(source.glob("depth_*.png")) else _read_mesh(source, convention.scale)

    def read_frame(name: str) -> RawFrame:
        number = Path(name).stem.removeprefix("frame_")
        color = existing(source, name)
        load_depth = None
        if mesh is None:
            depth = existing(source, f"depth_{number}.png")
            load_depth = partial(read_confident_depth, depth, inside(source, f"conf_{number}.png"))
        record = read_frame_json(existing(source, f"frame_{number}.json"), _FrameFile)
        camera = stated_camera(settings.intrinsics, image_size(color)) if settings.intrinsics else record.camera(name)
        pose = rigid_pose(np.array(record.pose, float).reshape(4, 4), name)
        return RawFrame(name, camera, pose, partial(read_color, color, name, camera, settings.exif), load_depth)

    dropped = DroppedFrames()
    frames = dropped.usable(read_frame, photographs)
    notes: dict[str, float | int | str] = {"depth_source": mesh.path.name} if mesh else {}
    return RawScan(source, frames, convention, dropped, ARKIT_UP, mesh=mesh, notes=notes)


def _read_mesh(source: Path, scale: float) -> "RoomMesh":
    from hypersim.scan.room_mesh import RoomMesh  # Brings Open3D, which an export with depth images does not need.

    for name in MESHES:
        if (path := inside(source, name)).is_file():
            return RoomMesh.read(path, scale, with_colors=False)
    raise InputError(f"{source} has no depth: it holds no depth_*.png, and none of the meshes {', '.join(MESHES)}")
