"""The "All Data" export of the iPhone's 3D Scanner App."""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import existing, image_size, inside, read_color, read_depth, read_json, read_mask
from hypersim.scan.lens import stated_camera
from hypersim.scan.raw import Convention, Dropped, RawFrame, RawScan, UnusableFrame, rigid_pose


class _Record(BaseModel):
    """ARKit's matrices, row by row."""

    pose: list[float | None] = Field(alias="cameraPoseARFrame", min_length=16, max_length=16)
    intrinsics: list[FiniteFloat] = Field(min_length=9, max_length=9)
    projection: list[FiniteFloat] = Field(alias="projectionMatrix", min_length=16, max_length=16)

    def camera(self, name: str) -> Camera:
        """The projection gives the size that the intrinsics are for, whatever the size of the exported image."""
        fx, _, cx, _, fy, cy, *_ = self.intrinsics
        if min(fx, fy, self.projection[0], self.projection[5]) <= 0:
            raise UnusableFrame("unreadable", f"{name}: its focal length is not positive")
        width, height = round(2 * fx / self.projection[0]), round(2 * fy / self.projection[5])
        return Camera(max(width, 1), max(height, 1), fx, fy, cx + 0.5, cy + 0.5)


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the folder. The app keeps a photograph for only some frames; the others are not used."""
    shots, dropped = [], Dropped()
    photographs = sorted(path for path in source.glob("frame_*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photographs:
        raise InputError(f'{source} has no frame_*.jpg. Export the scan with "All Data"')
    for photograph in photographs:
        try:
            shots.append(_shot(source, photograph.name, photograph.stem.removeprefix("frame_"), settings))
        except UnusableFrame as fault:
            dropped.add(fault)
    return RawScan(source, shots, Convention(axes="opengl").overridden(settings), dropped, up=np.array([0.0, 1.0, 0.0]))


def _shot(folder: Path, name: str, number: str, settings: ScanSettings) -> RawFrame:
    color, depth = existing(folder, name), existing(folder, f"depth_{number}.png")
    path = existing(folder, f"frame_{number}.json")
    try:
        record = read_json(path, _Record)
    except InputError as error:
        raise UnusableFrame("unreadable", str(error)) from error
    camera = stated_camera(settings.intrinsics, image_size(color)) if settings.intrinsics else record.camera(name)
    return RawFrame(
        name,
        camera,
        rigid_pose(np.array(record.pose, float).reshape(4, 4), name),
        partial(read_color, color, name, camera, settings.exif),
        partial(_confident_depth, depth, inside(folder, f"conf_{number}.png")),
    )


def _confident_depth(path: Path, confidence: Path) -> np.ndarray:
    """ARKit's lowest confidence marks depth that it guessed, mostly in mid-air beside edges."""
    depth = read_depth(path)
    return depth * (read_mask(confidence, depth.shape) > 0) if confidence.is_file() else depth
