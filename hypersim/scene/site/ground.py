"""Which way is up in a scan, and where its floor and table tops are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, from_yaw, invert
from hypersim.scene.site.survey import FACING, Survey, fit_level, upright

_LEAST_LEVEL = 0.04
"""Square metres."""
_FLOOR_AREA, _FLOOR_DROP = 2.0, 0.9
"""The lowest level is a floor, and not a table, if it is this large or this far below the cameras."""


@dataclass(frozen=True, eq=False)
class Ground:
    """A frame whose z is up and zero on the lowest large level, and whose x and y run along the walls."""

    scan_from_ground: np.ndarray
    survey: Survey
    """In that frame."""
    has_floor: bool
    tops: dict[float, float]
    """The area of each level that is not the floor, by its z."""


def find_ground(survey: Survey, views: Sequence[View], up: np.ndarray | None) -> Ground:
    """`up` need only be within a few degrees, since the lowest level's own plane refines it."""
    frame = upright(find_up(survey, views) if up is None else up, survey.points.mean(axis=0))
    for _ in range(2):
        local = survey.moved(invert(frame))
        levels = local.levels(_LEAST_LEVEL)
        if not levels:
            raise InputError("the scan shows no floor and no table top. If it has one, state `placement.up`")
        lowest = min(z for z, area in levels.items() if area >= 0.15 * max(levels.values()))
        points = local.on_level(lowest)
        frame = frame @ fit_level(points, points[:, :2].mean(axis=0))
    normals = survey.normals @ frame[:3, :3]
    frame = frame @ from_yaw(np.angle(((normals[:, 0] + 1j * normals[:, 1]) ** 4).sum()) / 4)
    local = survey.moved(invert(frame))
    drop = np.median([apply(invert(frame), view.world_from_camera[:3, 3])[2] for view in views] or [0])
    has_floor = bool(len(local.on_level(0)) * local.area >= _FLOOR_AREA or drop >= _FLOOR_DROP)
    least = 0.15 if has_floor else -0.05
    tops = {z: area for z, area in local.levels(_LEAST_LEVEL).items() if z > least}
    return Ground(frame, local, has_floor, tops)


def find_up(survey: Survey, views: Sequence[View]) -> np.ndarray:
    """Of the directions that much of the scan faces, the likeliest to be up.

    Much faces up, and most of what a room holds is in its lower half. People also hold a camera level: the
    image's rows, or more rarely its columns, stay horizontal as they turn.
    """
    few = survey.select(np.arange(0, len(survey.points), len(survey.points) // 20_000 + 1))
    rotations = np.array([view.world_from_camera[:3, :3] for view in views]).reshape(-1, 3, 3)

    def likelihood(direction: np.ndarray) -> float:
        heights = few.points @ direction
        low, high = np.percentile(heights, [1, 99])
        score = (few.normals @ direction > FACING).mean() * ((high - heights.mean() + 0.01) / (high - low + 0.01)) ** 2
        if not len(rotations):
            return score
        rows, columns, _ = (direction @ rotations).T
        landscape, portrait = (np.exp(-np.mean(axis**2) / 0.25**2) for axis in (rows, columns))
        upright_share, one_way_share = (columns < 0.15).mean(), max((rows < 0.15).mean(), (rows > -0.15).mean())
        return score * (landscape * upright_share**8 + 0.1 * portrait * one_way_share**8 + 1e-3)

    return max(_common_directions(few.normals), key=likelihood)


def _common_directions(normals: np.ndarray, count: int = 8) -> list[np.ndarray]:
    """The modes of the normals, by mean shift."""
    modes: list[np.ndarray] = []
    while len(normals) and len(modes) < count:
        seeds = normals[:: len(normals) // 200 + 1]
        mode = seeds[(seeds @ normals.T > FACING).sum(axis=1).argmax()]
        for angle in np.radians([20, 20, 10, 10, 5]):
            if (near := normals @ mode > np.cos(angle)).any():
                total = normals[near].sum(axis=0)
                mode = total / np.linalg.norm(total)
        modes.append(mode)
        normals = normals[normals @ mode < np.cos(np.radians(30))]
    return modes
