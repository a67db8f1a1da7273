"""Reads a folder of photographs: `joints.csv`, `images/`, and optionally `camera_info.yaml` and `depth/`."""

from pathlib import Path

import numpy as np

from hypersim.calibration.joint_table import read_joint_table
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots, evenly, shrunk_camera
from hypersim.data.recordings.lerobot import is_dataset
from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.robot.calibration import read_intrinsics
from hypersim.scan.files import default_depth_unit, read_color, read_depth, same_shape
from hypersim.scan.raw import UnusableFrame

JOINTS, LENS, IMAGES, DEPTH = "joints.csv", "camera_info.yaml", "images", "depth"
MOST_PHOTOGRAPHS = 40
"""Of more than these, an even spread is used."""
SIDE = 768


def is_photograph_folder(path: Path) -> bool:
    """Whether a path is meant as photographs, and not as a recording."""
    return (path / JOINTS).is_file() or ((path / IMAGES).is_dir() and not is_dataset(path))


def read_photographs(folder: Path, shape: RobotShape) -> Shots:
    """The folder's photographs without their lens distortion, and their depth if every one has it."""
    names, positions = read_joint_table(folder / JOINTS, shape)
    kept = evenly(len(names), MOST_PHOTOGRAPHS)
    files = [_image_file(folder, names[index]) for index in kept]
    lens = _read_lens(folder, shape)
    camera = shrunk_camera(lens, SIDE)
    try:
        images = np.stack([_undistorted(read_color(file, file.name, lens), file, lens, camera) for file in files])
        depths = _read_depths(folder / DEPTH, files, lens, camera)
    except UnusableFrame as error:
        raise InputError(f"{folder}: {error}") from error
    numbers = np.arange(len(files), dtype=float)
    return Shots(camera, images, depths, numbers, numbers, positions[kept], lens)


def _read_lens(folder: Path, shape: RobotShape) -> Camera:
    if (folder / LENS).is_file():
        return read_intrinsics(folder / LENS)
    if shape.camera_settings and shape.camera_settings.intrinsics:
        return read_intrinsics(shape.camera_settings.intrinsics)
    raise InputError(f"{folder} has no {LENS}, and the study gives this camera no `intrinsics`")


def _image_file(folder: Path, name: str) -> Path:
    """The table may name an image with or without its folder and its suffix."""
    for path in (folder / IMAGES / name, folder / name):
        if path.is_file():
            return path
    if path_with_suffix := _with_stem(folder / IMAGES, name):
        return path_with_suffix
    raise InputError(f"{folder / JOINTS} names the image {name!r}, which is not in {folder / IMAGES}")


def _with_stem(folder: Path, stem: str) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.stem == stem), None)


def _read_depths(folder: Path, images: list[Path], lens: Camera, camera: Camera) -> np.ndarray | None:
    """A photograph without a depth image gets an empty one."""
    files = [_with_stem(folder, image.stem) for image in images]
    if not any(files):
        return None
    unit = default_depth_unit([file for file in files if file])
    depths = np.zeros((len(files), camera.height, camera.width), np.float32)
    for index, file in enumerate(files):
        if file:
            depths[index] = unit * _undistorted(read_depth(file), file, lens, camera, nearest=True)
    return depths


def _undistorted(image: np.ndarray, file: Path, lens: Camera, camera: Camera, nearest: bool = False) -> np.ndarray:
    height, width = image.shape[:2]
    if not same_shape((width, height), lens):
        raise InputError(f"{file} is {width} × {height}, another shape than the lens's {lens.width} × {lens.height}")
    return reframe(image, lens.resized(width, height), camera, nearest)
