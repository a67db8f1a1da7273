"""A COLMAP project, which has no scale until depth images, a registered cloud or a setting give it one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pycolmap

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import apply
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import default_depth_unit, existing, inside, read_cloud, read_color, read_depth
from hypersim.scan.lens import stated_camera, with_distortion
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, RawScan, UnusableFrame, no_scale, rigid_pose
from hypersim.scan.sparse import depth_between, depth_ratios

COLMAP = Convention(poses="world_to_camera")
PINHOLES = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
FISHEYES = ("SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "OPENCV_FISHEYE")
"""The camera models whose extra parameters are a leading part of OpenCV's."""


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` holds `images/`, the sparse model and perhaps `depth/` or `cloud.ply`."""
    model = _model(source)
    dropped = DroppedFrames()
    frames = []
    features = []
    depths = []
    for image in sorted(model.images.values(), key=lambda image: image.name):
        try:
            frame = _read_frame(source, image, settings)
        except UnusableFrame as fault:
            dropped.add(fault)
            continue
        if path := _depth_path(source, image.name):
            frame = replace(frame, depth=partial(read_depth, path))
            depths.append(path)
        frames.append(frame)
        features.append(partial(_features, model, image.image_id, frame.pose))
    scan = RawScan(source, frames, replace(COLMAP, depth_unit=default_depth_unit(depths)).overridden(settings), dropped)
    if not frames:
        return scan
    if depths:
        scale = settings.scale or _scale_from_depth(scan, features)
        return replace(scan, convention=replace(scan.convention, scale=scale), notes={"scale": scale})
    if settings.cloud or inside(source, "cloud.ply").is_file():
        return replace(scan, cloud=read_cloud(settings.cloud or inside(source, "cloud.ply")))
    if settings.scale is None:
        raise no_scale(
            source,
            "Put each image's depth in depth/, under its own name as .png or .npy; or add cloud.ply, in metres and in "
            "the model's frame; or set `scale` to the metres in one unit of the model.",
        )
    pairs = zip(frames, features, strict=True)
    frames = [replace(frame, depth=partial(depth_between, frame.camera, seen)) for frame, seen in pairs]
    convention = replace(scan.convention, depth_unit=settings.scale)
    return replace(scan, frames=frames, convention=convention, notes={"depth_source": "sparse points"})


def _model(source: Path) -> pycolmap.Reconstruction:
    """The largest model, where the mapper made several."""
    places = ("sparse/*/", "sparse/", "colmap/sparse/*/", "")
    lists = [path for place in places for suffix in ("bin", "txt") for path in source.glob(f"{place}images.{suffix}")]
    if not lists:
        raise InputError(f"{source} has no COLMAP model: images.bin or images.txt is missing")
    folder = max(sorted(lists), key=lambda path: path.stat().st_size).parent
    for path in (*folder.glob("*.bin"), *folder.glob("*.txt")):
        inside(source, path.relative_to(source).as_posix())
    try:
        return pycolmap.Reconstruction(folder)
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(f"{folder} is not a readable COLMAP model: {error}") from error


def _read_frame(source: Path, image: pycolmap.Image, settings: ScanSettings) -> RawFrame:
    if not image.has_pose or image.camera is None:
        raise UnusableFrame("bad_pose", f"{image.name}: COLMAP did not register it")
    lens, stated = image.camera, settings.intrinsics
    camera = stated_camera(stated, (lens.width, lens.height)) if stated else camera_of(lens, source)
    color = partial(read_color, existing(source, f"images/{image.name}"), image.name, camera, settings.exif)
    return RawFrame(image.name, camera, rigid_pose(image.cam_from_world().matrix(), image.name), color)


def camera_of(lens: pycolmap.Camera, source: Path) -> Camera:
    """One of COLMAP's cameras, from the capture `source`, as ours."""
    kind = lens.model.name
    if kind not in PINHOLES + FISHEYES:
        raise InputError(f"{source}: the camera model {kind} is not supported. Run `colmap image_undistorter` first")
    (fx, _, cx), (_, fy, cy), _ = lens.calibration_matrix().tolist()
    extra = lens.params[lens.extra_params_idxs()].tolist()
    return with_distortion(Camera(lens.width, lens.height, fx, fy, cx, cy), extra, kind in FISHEYES)


def _depth_path(source: Path, name: str) -> Path | None:
    stems = [f"{folder}/{stem}" for folder in ("depth", "depths") for stem in (Path(name).with_suffix(""), name)]
    paths = (inside(source, stem + suffix) for stem in stems for suffix in (".png", ".npy", ".tiff", ".tif"))
    return next((path for path in paths if path.is_file()), None)


def _features(model: pycolmap.Reconstruction, image: int, camera_from_world: np.ndarray) -> np.ndarray:
    """(N, 3): the pixel and the depth, in the model's units, of each point that an image saw."""
    seen = model.image(image).get_observation_points2D()
    points = np.reshape([model.point3D(feature.point3D_id).xyz for feature in seen], (-1, 3))
    rows = np.c_[np.reshape([feature.xy for feature in seen], (-1, 2)), apply(camera_from_world, points)[:, 2]]
    return rows[rows[:, 2] > 0]


def _scale_from_depth(scan: RawScan, features: list[partial[np.ndarray]]) -> float:
    step = max(len(features) // 40, 1)
    pairs = zip(scan.frames[::step], features[::step], strict=True)
    ratios = np.concatenate([depth_ratios(frame, seen()) for frame, seen in pairs])
    if len(ratios) < 20:
        raise no_scale(scan.path, "Too few of its points fall on measured depth. Set `scale`, to 1 if it is in metres.")
    median = float(np.median(ratios))
    if np.median(np.abs(ratios / median - 1)) > 0.05:
        raise no_scale(scan.path, "Its depth images are not proportional to its points; are they predicted or inverse?")
    return median * scan.convention.depth_unit
