"""Two-finger grasps, sampled from an object's convex parts with no annotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply
from hypersim.physics.solid import Solid
from hypersim.scene.config import GraspSettings
from hypersim.scene.model import ObjectModel

SAMPLES, KEPT = 300, 60
FRICTION_CONE = math.cos(0.45)
"""A finger presses within this cosine of the surface's normal."""
TOUCHING = 0.003
"""Parts this close together along a line are one piece of material."""
TWISTING_LEVER, TIPPING_LEVER = 0.025, 0.06
"""A grasp costs one more for each such distance from the centre of mass: across its axis, and along it."""
SAME_SPOT, SAME_DIRECTION = 0.007, 0.96
PINCH_DEPTH = 0.014
"""How far below a rim the fingers take hold of it."""
STATED_MISS = 0.02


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
    slants: np.ndarray
    """The angle between the axis and the less square of the two faces."""

    def select(self, rows: np.ndarray) -> "Grasps":
        return Grasps(self.centres[rows], self.axes[rows], self.widths[rows], self.costs[rows], self.slants[rows])


def sample_grasps(solid: Solid, widest: float) -> Grasps:
    """The best grasps near the centre of mass, along lines that are square to the surface."""
    hulls = _hulls(solid)
    rng = np.random.default_rng(0)
    points, axes, _ = _surface_samples(hulls, rng)
    points[: SAMPLES // 2] *= rng.choice((0, 0.5), (SAMPLES // 2, 1))
    return _distinct(_grasps_along(hulls, points, axes, widest), KEPT)


def sample_part_grasps(solid: Solid, widest: float, up: np.ndarray | None = None) -> Grasps:
    """Grasps all over the object, such as on its rim, its handles and its ends, however far from its centre.

    Given `up`, in the object's frame, they lie just under the top of each convex part, where fingers can reach.
    """
    hulls = _hulls(solid)
    points, axes, parts = _surface_samples(hulls, np.random.default_rng(0), by_area=False)
    middles = np.array([hull.points[hull.vertices].mean(axis=0) for hull in hulls])[parts]
    points[::3] = middles[::3]
    if up is not None:
        heights = [hull.points @ up for hull in hulls]
        wanted = np.array([height.max() - min(PINCH_DEPTH, np.ptp(height) / 2) for height in heights])[parts]
        points += np.outer(wanted - points @ up, up)
    return _distinct(_grasps_along(hulls, points, axes, widest), SAMPLES)


def stated_grasps(model: ObjectModel) -> Grasps:
    """The user's grasps that close on this model, with the width of the material that lies between the fingers."""
    centres, axes = model.grasps[:, 0], model.grasps[:, 1]
    near, far, square = crossings(centres, axes, [hull.equations for hull in _hulls(model.solid)])
    rows = []
    for line in range(len(centres)):
        spans = _spans(near[line], far[line], square[line])
        start, end, _ = min(spans, key=lambda span: abs(span[0] + span[1]), default=(np.inf, np.inf, 0))
        if abs(start + end) / 2 < STATED_MISS:
            rows.append((*(centres[line] + axes[line] * (start + end) / 2), *axes[line], end - start, 0.0))
    table = np.array(rows).reshape(-1, 8)
    return Grasps(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7], table[:, 7])


def with_stated_grasps(model: ObjectModel, name: str, grasps: Sequence[GraspSettings]) -> ObjectModel:
    """The model with each of the study's grasps on the base or the moving part that it closes on."""
    centres = apply(model.object_from_source, np.array([grasp.position for grasp in grasps], float))
    axes = np.array([grasp.across for grasp in grasps], float) @ model.object_from_source[:3, :3].T
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    used = np.zeros(len(grasps), bool)

    def with_its_own(part: ObjectModel, origin: np.ndarray) -> ObjectModel:
        lines = np.stack([centres - origin, axes], axis=1)
        hits = np.array([len(stated_grasps(replace(part, grasps=line[None])).widths) > 0 for line in lines])
        used[hits] = True
        return replace(part, grasps=lines[hits])

    joints = tuple(replace(joint, part=with_its_own(joint.part, joint.centre)) for joint in model.joints)
    model = replace(with_its_own(model, np.zeros(3)), joints=joints)
    if not used.all():
        raise InputError(
            f"objects.{name}.grasps[{used.argmin()}]: fingers that close there find nothing within "
            f"{100 * STATED_MISS:g} cm of being midway between them. `position` is in the frame and units of the "
            "model's file, or for a built-in model in metres from the middle of its underside"
        )
    return model


def _hulls(solid: Solid) -> list[ConvexHull]:
    return [ConvexHull(part.points) for part in solid.parts]


def _surface_samples(
    hulls: list[ConvexHull], rng: np.random.Generator, by_area: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points of the surface, their normals and their parts. Unless `by_area`, a small part gets as many as a large."""
    triangles = np.concatenate([hull.points[hull.simplices] for hull in hulls])
    normals = np.concatenate([hull.equations[:, :3] for hull in hulls])
    parts = np.repeat(np.arange(len(hulls)), [len(hull.simplices) for hull in hulls])
    weights = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    if not by_area:
        weights /= np.bincount(parts, weights)[parts]
    faces = rng.choice(len(weights), SAMPLES, p=weights / weights.sum())
    points = np.einsum("nk,nkc->nc", rng.dirichlet(np.ones(3), SAMPLES), triangles[faces])
    return points, normals[faces], parts[faces]


def _grasps_along(hulls: list[ConvexHull], points: np.ndarray, axes: np.ndarray, widest: float) -> Grasps:
    """Each span of material on these lines that fits between the fingers and has opposite faces."""
    near, far, square = crossings(points, axes, [hull.equations for hull in hulls])
    rows = [
        (*(points[line] + axes[line] * (start + end) / 2), *axes[line], end - start, cosine)
        for line in range(len(points))
        for start, end, cosine in _spans(near[line], far[line], square[line])
        if end - start < widest and cosine > FRICTION_CONE
    ]
    table = np.array(rows).reshape(-1, 8)
    centres, axes, widths = table[:, :3], table[:, 3:6], table[:, 6]
    slants = np.arccos(np.minimum(table[:, 7], 1))
    twisting = np.linalg.norm(np.cross(centres, axes), axis=1) / TWISTING_LEVER
    tipping = np.abs((centres * axes).sum(axis=1)) / TIPPING_LEVER
    return Grasps(centres, axes, widths, twisting + tipping + slants, slants)


def _distinct(grasps: Grasps, most: int) -> Grasps:
    """The cheapest of each cluster of similar grasps."""
    kept: list[int] = []
    for row in np.argsort(grasps.costs.round(4), kind="stable"):
        beside = np.linalg.norm(grasps.centres[kept] - grasps.centres[row], axis=1) < SAME_SPOT
        parallel = np.abs(grasps.axes[kept] @ grasps.axes[row]) > SAME_DIRECTION
        if not (beside & parallel).any():
            kept.append(row)
    return grasps.select(np.array(kept[:most], int))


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
