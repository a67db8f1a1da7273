"""What each constraint means: the convex set of positions that it leaves to an object of a given outline.

Composing constraints is intersecting their sets, and checking one is asking whether a position is in its set.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import shapely

from hypersim.geometry.transforms import apply, from_yaw, yaw_of
from hypersim.scene import halfplanes
from hypersim.scene.footprint import Region, hull, support_region
from hypersim.scene.halfplanes import EVERYWHERE, band
from hypersim.scene.layout import Placement
from hypersim.scene.model import ObjectModel
from hypersim.scene.rules import AtEdge, Beside, Diagonal, Obstacles, OnSurface, Pose2D, Rule, Within

Direction = tuple[int, int]
LEFT, RIGHT, FRONT, BACK = (0, 1), (0, -1), (-1, 0), (1, 0)


@dataclass(frozen=True, eq=False)
class PosedObject:
    """An object at a pose, with what constraints ask of it."""

    placement: Placement
    model: ObjectModel
    """Already scaled."""

    @property
    def pose(self) -> np.ndarray:
        return self.placement.cell_from_object

    @property
    def centre(self) -> np.ndarray:
        return self.pose[:2, 3]

    @cached_property
    def points(self) -> np.ndarray:
        return apply(self.pose, self.model.solid.points)

    @cached_property
    def heights(self) -> tuple[float, float]:
        """Of its lowest and highest points."""
        return float(self.points[:, 2].min()), float(self.points[:, 2].max())

    @cached_property
    def outline(self) -> shapely.Polygon:
        """Seen from above, with the space that its moving parts need."""
        return hull(np.r_[self.points, apply(self.pose, self.model.swept)])

    @cached_property
    def shape(self) -> np.ndarray:
        """The outline's (K, 2) corners, from the centre."""
        return shapely.get_coordinates(self.outline) - self.centre

    @cached_property
    def region(self) -> Region:
        return support_region(self.model, self.pose)


Bodies = Mapping[str, PosedObject]


def inside(body: PosedObject, holder: PosedObject, margin: float = 0.0) -> np.ndarray:
    """The positions that keep the whole outline `margin` inside the holder's region."""
    normals, offsets = holder.region.edges
    return np.column_stack([normals, offsets - margin - (body.shape @ normals.T).max(axis=0)])


def _anywhere(arguments: object, body: PosedObject, others: Bodies) -> np.ndarray:
    return EVERYWHERE


def _posed(arguments: Pose2D, body: PosedObject, others: Bodies) -> np.ndarray:
    spans = zip(np.eye(2), (arguments.x, arguments.y), others[arguments.reference].centre, strict=True)
    return np.concatenate([EVERYWHERE, *(band(axis, at + span[0], at + span[1]) for axis, span, at in spans if span)])


def _within(arguments: Within, body: PosedObject, others: Bodies) -> np.ndarray:
    return inside(body, others[arguments.reference], arguments.margin)


def _on_surface(arguments: OnSurface, body: PosedObject, others: Bodies) -> np.ndarray:
    holder, planes = others[arguments.reference], _within(arguments, body, others)
    if holder.model.interior is not None or len(halfplanes.corners(inside(body, holder))):
        return planes
    x, y = holder.region.outline.centroid.coords[0]
    return np.concatenate([band(BACK, x, x), band(LEFT, y, y)])


def _at_edge(side: Direction, arguments: AtEdge, body: PosedObject, others: Bodies) -> np.ndarray:
    """The edge of a turned reference is the one that faces most nearly that way."""
    holder = others[arguments.reference]
    skew = (yaw_of(holder.pose) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    outward = from_yaw(skew)[:2, :2] @ side
    touching = (holder.region.corners @ outward).max() - (body.shape @ outward).max()
    near = band(outward, touching - arguments.gap[1], touching - arguments.gap[0])
    return np.concatenate([_within(arguments, body, others), near])


def _past(sides: tuple[Direction, ...], arguments: Diagonal, body: PosedObject, others: Bodies) -> np.ndarray:
    neighbour, (low, high) = others[arguments.reference], arguments.gap
    touching = [(neighbour.points[:, :2] @ side).max() - (body.shape @ side).min() for side in sides]
    return np.concatenate([band(side, at + low, at + high) for side, at in zip(sides, touching, strict=True)])


def _beside(side: Direction, arguments: Beside, body: PosedObject, others: Bodies) -> np.ndarray:
    neighbour, along = others[arguments.reference], np.abs(side[::-1])
    extent = neighbour.shape @ along
    low, high = arguments.offset or ((0, 0) if body.placement.fixed else (extent.min(), extent.max()))
    middle = neighbour.centre @ along
    return np.concatenate([_past((side,), arguments, body, others), band(along, middle + low, middle + high)])


def _among_obstacles(arguments: Obstacles, body: PosedObject, others: Bodies) -> np.ndarray:
    planes = _within(arguments, body, others)
    if arguments.within is None or group_of(body.placement.name) == arguments.object:
        return planes
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = normals @ others[arguments.object].centre + arguments.within * np.cos(np.pi / 16)
    return np.concatenate([planes, np.column_stack([normals, offsets])])


POSITIONS: dict[str, Callable[[Any, PosedObject, Bodies], np.ndarray]] = {
    "scale": _anywhere,
    "pose2D": _posed,
    "pose3D": _posed,
    "place_on_surface": _on_surface,
    "place_left_edge": partial(_at_edge, LEFT),
    "place_right_edge": partial(_at_edge, RIGHT),
    "place_top_edge": partial(_at_edge, BACK),
    "place_bottom_edge": partial(_at_edge, FRONT),
    "place_to_left": partial(_beside, LEFT),
    "place_to_right": partial(_beside, RIGHT),
    "place_in_front": partial(_beside, FRONT),
    "place_behind": partial(_beside, BACK),
    "place_front_left": partial(_past, (FRONT, LEFT)),
    "place_front_right": partial(_past, (FRONT, RIGHT)),
    "place_back_left": partial(_past, (BACK, LEFT)),
    "place_back_right": partial(_past, (BACK, RIGHT)),
    "random_placement": _within,
    "no_overlapping": _within,
    "with_obstacles": _among_obstacles,
}


def positions(rule: Rule, body: PosedObject, others: Bodies) -> np.ndarray:
    """Where the rule lets the body's centre be, at the body's present orientation and scale."""
    return POSITIONS[rule.name](rule.arguments, body, others)


def group_of(name: str) -> str:
    """The study's name for an object of a layout: `clutter` for `clutter.2`."""
    return name.partition(".")[0]
