"""Reads a folder of photographs: `joints.csv`, `images/`, and optionally `camera_info.yaml` and `depth/`."""

import math
from pathlib import Path

import numpy as np

from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots, evenly, shrunk_camera
from hypersim.data.recordings.lerobot import is_dataset
from hypersim.data.recordings.motion import LIMIT_MARGIN
from hypersim.errors import InputError
from hypersim.evaluation.spreadsheets import read_tables
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe
from hypersim.robot.calibration import read_intrinsics
from hypersim.scan.files import default_depth_unit, read_color, read_depth, same_shape
from hypersim.scan.raw import UnusableFrame

JOINTS, LENS, IMAGES, DEPTH = "joints.csv", "camera_info.yaml", "images", "depth"
IMAGE_COLUMN, GRIPPER_COLUMN = "image", "gripper"
MOST_PHOTOGRAPHS = 40
"""Of more than these, an even spread is used."""
SIDE = 768


def is_photograph_folder(path: Path) -> bool:
    """Whether a path is meant as photographs, and not as a recording."""
    return (path / JOINTS).is_file() or ((path / IMAGES).is_dir() and not is_dataset(path))


def read_photographs(folder: Path, shape: RobotShape) -> Shots:
    """The folder's photographs without their lens distortion, and their depth if every one has it."""
    names, positions = _read_joints(folder / JOINTS, shape)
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
    return Shots(camera, images, depths, numbers, numbers, positions[kept])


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


def _read_joints(path: Path, shape: RobotShape) -> tuple[list[str], np.ndarray]:
    """Each row's image, and the (rows, joints) positions. Fingers that no column places are open."""
    known = {name.casefold(): name for name in (IMAGE_COLUMN, GRIPPER_COLUMN, *shape.joint_names)}
    tables = read_tables(path, lambda cells: sum(cell.strip().casefold() in known for cell in cells))
    if not tables:
        raise InputError(f"{path} is empty")
    header = [known.get(cell.strip().casefold()) for cell in tables[0].header]
    for name in (IMAGE_COLUMN, *(joint for arm in shape.arms for joint in arm.joints)):
        if name not in header:
            raise InputError(f"{path} has no column {name!r}. Its header is {', '.join(tables[0].header)[:300]}")
    columns: dict[str, list[float]] = {name: [] for name in header if name and name != IMAGE_COLUMN}
    if repeated := [name for name in columns if header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}")
    images = []
    for line, cells in tables[0].rows:
        if not any(cell.strip() for cell in cells):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"{path}, line {line}: it has more values than the header has names")
        row = dict(zip(header, (cell.strip() for cell in cells), strict=False))
        images.append(row.get(IMAGE_COLUMN, ""))
        for name, values in columns.items():
            limits = shape.limits(name) if name in shape.joint_names else (0.0, 1.0)
            values.append(_position(row.get(name, ""), limits, f"{path}, line {line}: {name}"))
    if not images:
        raise InputError(f"{path} has no rows below its header")
    measured = {name: np.array(values) for name, values in columns.items()}
    opening = measured.get(GRIPPER_COLUMN, np.ones(len(images)))
    return images, shape.positions(measured, [opening] * len(shape.arms))


def _position(text: str, limits: tuple[float, float], where: str) -> float:
    """A comma is a decimal one, since no joint's position reaches a thousand."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where} is {text[:40]!r}, which is not a number")
    lower, upper = limits
    if not lower - LIMIT_MARGIN <= value <= upper + LIMIT_MARGIN:
        raise InputError(
            f"{where} is {value:g}, and its limits are {lower:.2f} to {upper:.2f}. "
            "Joints are in radians or metres, and a gripper's opening runs from 0 to 1."
        )
    return value
