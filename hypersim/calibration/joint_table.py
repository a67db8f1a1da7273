"""Reads a sheet of the robot's joint positions, with a row for each image or posture."""

import math
import unicodedata
from pathlib import Path

import numpy as np

from hypersim.calibration.shape import RobotShape
from hypersim.data.recordings.motion import LIMIT_MARGIN
from hypersim.errors import InputError
from hypersim.evaluation.spreadsheets import read_tables

IMAGE_COLUMN, GRIPPER_COLUMN = "image", "gripper"


def read_joint_table(path: Path, shape: RobotShape, with_images: bool = True) -> tuple[list[str], np.ndarray]:
    """Each row's image, and the (rows, joints) positions. Fingers that no column places are open."""
    known = {name.casefold(): name for name in (IMAGE_COLUMN, GRIPPER_COLUMN, *shape.joint_names)}
    tables = read_tables(path, lambda cells: sum(cell.strip().casefold() in known for cell in cells))
    if not tables:
        raise InputError(f"{path} is empty")
    header = [known.get(cell.strip().casefold()) for cell in tables[0].header]
    for name in (IMAGE_COLUMN, *shape.arm_joints) if with_images else shape.arm_joints:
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
        value = float(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where} is {text[:40]!r}, which is not a number")
    lower, upper = limits
    if upper - lower > math.tau - LIMIT_MARGIN:
        # Descriptions often limit to one turn a joint that can make two, as a Universal Robots arm's can.
        lower, upper = min(lower, -math.tau), max(upper, math.tau)
    if not lower - LIMIT_MARGIN <= value <= upper + LIMIT_MARGIN:
        raise InputError(
            f"{where} is {value:g}, and its limits are {lower:.2f} to {upper:.2f}. "
            "Joints are in radians or metres, and a gripper's opening runs from 0 to 1."
        )
    return value
