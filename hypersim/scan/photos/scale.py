"""The metres in one unit of a reconstruction, from a printed board or from one measured length."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from hypersim.errors import InputError
from hypersim.geometry.reframe import reframe
from hypersim.geometry.transforms import apply
from hypersim.scan.charuco import BoardDetector
from hypersim.scan.photos.config import LengthSettings, PrintedBoardSettings
from hypersim.scan.photos.geometry import PosedPhoto
from hypersim.stage import track

_FEWEST_CORNERS = 4
_LEAST_SPREAD = np.radians(2) ** 2
"""The mean squared angle by which the rays to a corner must differ for it to be triangulated."""
_MOST_BOARD_ERROR = 0.05
_SAME_SURFACE = 1.05
_END_RADIUS = 3
"""Pixels of the depth image around a length's end, from which its depth is taken."""


class MetricScale(NamedTuple):
    """A reconstruction's size."""

    metres: float
    """In one of its units."""
    error: float
    """By what share the measurements behind `metres` typically differ from each other."""


def scale_from_board(posed: Sequence[PosedPhoto], board: PrintedBoardSettings) -> MetricScale:
    """Triangulates the board's corners, and compares their distances with the printed ones."""
    detector = BoardDetector(board)
    rays: list[dict[tuple[float, ...], list[np.ndarray]]] = [defaultdict(list) for _ in detector.patterns]
    for each in track(posed, "Looking for the board"):
        pose, to_ray = each.world_from_camera, np.linalg.inv(each.view.camera.matrix)
        for found, (printed, pixels) in zip(rays, detector.detect(each.color()), strict=True):
            directions = np.column_stack([pixels, np.ones(len(pixels))]) @ (pose[:3, :3] @ to_ray).T
            for corner, direction in zip(printed, directions, strict=True):
                found[tuple(corner)].append(np.array([pose[:3, 3], direction / np.linalg.norm(direction)]))
    best = max(rays, key=lambda found: sum(map(len, found.values())))
    points = {corner: point for corner, seen in best.items() if (point := _triangulated(np.array(seen))) is not None}
    if len(points) < _FEWEST_CORNERS:
        raise InputError(
            f"no {board.squares[0]} × {board.squares[1]} ChArUco board was seen from two places in the {len(posed)} "
            f"posed photographs, which show at most {detector.most_markers} markers of {board.dictionary}. Check "
            "`photos.board.dictionary` and `.squares`, or photograph the board from nearer"
        )
    printed, measured = pdist(list(points)), pdist(list(points.values()))
    ratios = (printed / measured)[printed >= np.median(printed)]
    metres = float(np.median(ratios))
    error = float(np.median(np.abs(ratios / metres - 1)))
    if error > _MOST_BOARD_ERROR:
        raise InputError(
            f"the board's corners are {error:.0%} off their printed pattern. Check `photos.board.squares`, and that "
            "the board lay flat and did not move"
        )
    return MetricScale(metres, error)


def _triangulated(rays: np.ndarray) -> np.ndarray | None:
    """The point nearest to (N, 2, 3) rays, each an origin and a unit direction; None if they are nearly parallel."""
    origins, directions = rays[:, 0], rays[:, 1]
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    if np.linalg.eigvalsh(across.mean(axis=0))[0] < _LEAST_SPREAD:
        return None
    return np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, origins))


def scale_from_length(posed: Sequence[PosedPhoto], length: LengthSettings) -> MetricScale:
    """Places the two ends by the depth around them, and compares their distance with the stated one."""
    shown = next((each for each in posed if each.photo.shows_length), None)
    if shown is None:
        raise InputError(f"`photos.length.image`, {length.image}, could not be posed. Measure in another photograph")
    (first, first_error), (second, second_error) = (_end_point(shown, end) for end in length.ends)
    distance = float(np.linalg.norm(first - second))
    if not distance:
        raise InputError("the two `photos.length.ends` are the same point")
    return MetricScale(length.metres / distance, max(first_error, second_error))


def _end_point(shown: PosedPhoto, end: tuple[float, float]) -> tuple[np.ndarray, float]:
    """The world point at a pixel of the full-size photograph, and the relative spread of the depth around it."""
    (width, height), name = shown.photo.full_size, shown.photo.name
    if end[0] > width or end[1] > height:
        raise InputError(f"`photos.length.ends`: {list(end)} lies outside {name}, which is {width} × {height} pixels")
    # Undistorting an image of each pixel's own place tells where the end goes.
    camera = shown.view.camera
    columns, rows = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
    places = np.dstack([columns * width / camera.width, rows * height / camera.height]).astype(np.float32)
    misses = np.linalg.norm(reframe(places, shown.camera, camera) - end, axis=2)
    row, column = np.unravel_index(misses.argmin(), misses.shape)
    depth = cv2.resize(shown.depth, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
    radius = round(_END_RADIUS * camera.width / shown.depth.shape[1])
    around = depth[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
    around = around[around > 0]
    if not len(around) or misses.min() > 2 * width / camera.width:
        raise InputError(
            f"`photos.length.ends`: no depth was found at {list(end)} in {name}. Choose ends on textured surfaces that "
            "other photographs show too, away from the picture's border"
        )
    # An end on an object's outline belongs to the object, and not to what lies behind it.
    front = around[around < _SAME_SURFACE * np.quantile(around, 0.1)]
    point = camera.rays()[row, column] * np.median(front)
    return apply(shown.world_from_camera, point), float(front.std() / front.mean())
