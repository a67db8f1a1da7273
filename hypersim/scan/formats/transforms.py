"""nerfstudio's `transforms.json`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.cameras import NERFSTUDIO, FrameEntry, Transforms
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import (
    default_depth_unit,
    existing,
    image_size,
    inside,
    read_cloud,
    read_color,
    read_depth,
    read_json,
    read_mask,
)
from hypersim.scan.lens import stated_camera
from hypersim.scan.raw import DroppedFrames, RawFrame, RawScan, no_scale


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the file or its folder."""
    path = inside(source, "transforms.json") if source.is_dir() else source
    folder = path.parent
    transforms = read_json(path, Transforms)
    depth_paths = []

    def read_frame(entry: FrameEntry) -> RawFrame:
        color = _color_path(folder, entry)
        if settings.intrinsics:
            camera = stated_camera(settings.intrinsics, image_size(color))
        else:
            camera = transforms.camera(entry, path, partial(image_size, color))
        load_color = partial(read_color, color, entry.file_path, camera, settings.exif)
        frame = RawFrame(entry.file_path, camera, entry.pose(), load_color)
        if entry.mask_path:
            frame = replace(frame, mask=partial(read_mask, existing(folder, entry.mask_path)))
        if name := entry.depth_file_path or entry.depth_path:
            depth_paths.append(existing(folder, name))
            frame = replace(frame, depth=partial(read_depth, depth_paths[-1]))
        return frame

    dropped = DroppedFrames()
    frames = dropped.usable(read_frame, transforms.frames)
    unit = transforms.depth_unit_scale_factor or transforms.integer_depth_scale or default_depth_unit(depth_paths)
    convention = replace(NERFSTUDIO, depth_unit=unit).overridden(settings)
    if depth_paths or not frames:
        return RawScan(path, frames, convention, dropped)
    return RawScan(path, frames, convention, dropped, cloud=_cloud(path, transforms, settings))


def _cloud(path: Path, transforms: Transforms, settings: ScanSettings) -> np.ndarray:
    """The (N, 3) points in metres that stand in for depth images."""
    if settings.cloud:
        return read_cloud(settings.cloud)
    ways = "Give each frame a `depth_file_path`; or set `cloud` to a point cloud in metres, in the poses' frame"
    if not transforms.ply_file_path:
        raise InputError(f"{path} has no depth: no frame names a depth image, and it has no `ply_file_path`. {ways}")
    if not settings.scale:
        raise no_scale(path, f"{ways}; or set `scale` to the metres in one unit of the poses and of `ply_file_path`.")
    return read_cloud(inside(path.parent, transforms.ply_file_path)) * settings.scale


def _color_path(folder: Path, entry: FrameEntry) -> Path:
    """Blender's exporters leave the suffix out."""
    lacks_suffix = not Path(entry.file_path).suffix and not inside(folder, entry.file_path).is_file()
    return existing(folder, f"{entry.file_path}.png" if lacks_suffix else entry.file_path)
