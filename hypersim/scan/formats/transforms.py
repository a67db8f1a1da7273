"""nerfstudio's `transforms.json`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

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
from hypersim.scan.raw import Dropped, RawFrame, RawScan, UnusableFrame, no_scale


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is the file or its folder."""
    path = inside(source, "transforms.json") if source.is_dir() else source
    transforms, shots, depths, dropped = read_json(path, Transforms), [], [], Dropped()
    for entry in transforms.frames:
        try:
            color = _color_path(path.parent, entry)
            size = partial(image_size, color)
            stated = settings.intrinsics
            camera = stated_camera(stated, size()) if stated else transforms.camera(entry, path, size)
            load_color = partial(read_color, color, entry.file_path, camera, settings.exif)
            shot = RawFrame(entry.file_path, camera, entry.pose(), load_color)
            if name := entry.depth_file_path or entry.depth_path:
                depths.append(existing(path.parent, name))
                mask = existing(path.parent, entry.mask_path) if entry.mask_path else None
                shot = replace(shot, depth=partial(_masked_depth, depths[-1], mask))
            shots.append(shot)
        except UnusableFrame as fault:
            dropped.add(fault)
    unit = transforms.depth_unit_scale_factor or transforms.integer_depth_scale or default_depth_unit(depths)
    convention = replace(NERFSTUDIO, depth_unit=unit).overridden(settings)
    if depths or not shots:
        return RawScan(path, shots, convention, dropped)
    if settings.cloud:
        cloud = read_cloud(settings.cloud)
    elif settings.scale and transforms.ply_file_path:
        cloud = read_cloud(inside(path.parent, transforms.ply_file_path)) * settings.scale
    else:
        raise no_scale(
            path,
            "Give each frame a `depth_file_path`; or set `cloud` to a point cloud in metres, in the poses' frame; or "
            "set `scale` to the metres in one unit of the poses and of the points in `ply_file_path`.",
        )
    return RawScan(path, shots, convention, dropped, cloud=cloud)


def _color_path(folder: Path, entry: FrameEntry) -> Path:
    """Blender's exporters leave the suffix out."""
    bare = not Path(entry.file_path).suffix and not inside(folder, entry.file_path).is_file()
    return existing(folder, entry.file_path + (".png" if bare else ""))


def _masked_depth(path: Path, mask: Path | None) -> np.ndarray:
    depth = read_depth(path)
    return depth if mask is None else depth * (read_mask(mask, depth.shape) > 0)
