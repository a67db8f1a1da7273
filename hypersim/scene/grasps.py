"""Two-finger grasps, sampled from an object's convex parts with no annotation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.physics.solid import Solid

SAMPLES, KEPT = 300, 60
FRICTION_CONE = math.cos(0.45)
"""A finger presses within this cosine of the surface's normal."""
TOUCHING = 0.003
"""Parts this close together along a line are one piece of material."""


@dataclass(frozen=True, eq=False)
class Grasps:
    """Pairs of opposite contacts in the object's frame, best first."""

    centres: np.ndarray
    """(N, 3)."""
    axes: np.ndarray
    """(N, 3) unit vectors from one contact to the other."""
    widths: np.ndarray
    costs: np.ndarray
    """Zero through the centre of mass and square to both faces; about one for a grasp that may twist."""


def sample_grasps(solid: Solid, widest: float) -> Grasps:
    """Shoots lines square to the surface, and keeps those that leave the material against an opposite face."""
    hulls = [ConvexHull(part.points) for part in solid.parts]
    points, axes = _lines(hulls)
    near, far, square = crossings(points, axes, [hull.equations for hull in hulls])
    rows = [
        (*(points[line] + axes[line] * (start + end) / 2), *axes[line], end - start, cosine)
        for line in range(len(points))
        for start, end, cosine in _spans(near[line], far[line], square[line])
        if end - start < widest and cosine > FRICTION_CONE
    ]
    table = np.array(rows).reshape(-1, 8)
    centres, axes, widths = table[:, :3], table[:, 3:6], table[:, 6]
    costs = np.linalg.norm(np.cross(centres, axes), axis=1) / 0.025 + np.abs((centres * axes).sum(axis=1)) / 0.06
    costs += np.arccos(np.minimum(table[:, 7], 1))
    kept: list[int] = []
    for row in np.argsort(costs.round(4), kind="stable"):
        beside = np.linalg.norm(centres[kept] - centres[row], axis=1) < 0.007
        if not (beside & (np.abs(axes[kept] @ axes[row]) > 0.96)).any():
            kept.append(row)
    kept = kept[:KEPT]
    return Grasps(centres[kept], axes[kept], widths[kept], costs[kept])


def _lines(hulls: list[ConvexHull]) -> tuple[np.ndarray, np.ndarray]:
    """Lines along face normals: through points of the surface, and through the centre of mass or just off it."""
    rng = np.random.default_rng(0)
    triangles = np.concatenate([hull.points[hull.simplices] for hull in hulls])
    normals = np.concatenate([hull.equations[:, :3] for hull in hulls])
    areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    faces = rng.choice(len(areas), SAMPLES, p=areas / areas.sum())
    points = np.einsum("nk,nkc->nc", rng.dirichlet(np.ones(3), SAMPLES), triangles[faces])
    points[: SAMPLES // 2] *= rng.choice((0, 0.5), (SAMPLES // 2, 1))
    return points, normals[faces]


def crossings(points: np.ndarray, axes: np.ndarray, planes: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Where each line enters and leaves each part (lines, parts), and how squarely (lines, parts, 2)."""
    near, far, square, lines = [], [], [], np.arange(len(points))
    for equations in planes:
        slopes = axes @ equations[:, :3].T
        slopes[np.abs(slopes) < 1e-9] = 1e-9
        distances = -(points @ equations[:, :3].T + equations[:, 3]) / slopes
        entries = np.where(slopes < 0, distances, -np.inf).argmax(axis=1)
        exits = np.where(slopes > 0, distances, np.inf).argmin(axis=1)
        near.append(distances[lines, entries])
        far.append(distances[lines, exits])
        square.append(np.abs([slopes[lines, entries], slopes[lines, exits]]).T)
    return np.stack(near, axis=1), np.stack(far, axis=1), np.stack(square, axis=1)


def _spans(near: np.ndarray, far: np.ndarray, square: np.ndarray) -> list[tuple[float, float, float]]:
    """Each piece of material along one line, and all of them together: start, end and the worse contact's cosine."""
    pieces: list[list[int]] = []
    for part in (part for part in np.argsort(near) if far[part] > near[part]):
        if not pieces or near[part] > far[pieces[-1][1]] + TOUCHING:
            pieces.append([part, part])
        elif far[part] > far[pieces[-1][1]]:
            pieces[-1][1] = part
    if len(pieces) > 1:
        pieces.append([pieces[0][0], pieces[-1][1]])
    return [(near[first], far[last], min(square[first, 0], square[last, 1])) for first, last in pieces]
