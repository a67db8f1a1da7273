"""The space that a workcell needs, as boxes in the cell frame."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.box import Box
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.room import Envelope

FLOOR_NOISE = 0.05
"""Up to this many metres above its floor, the scan is taken for the floor itself."""
TOP_NOISE = 0.015
"""Up to this many metres above a table, the scan is taken for the table top itself."""
SLAB_THICKNESS = 0.08
"""Down to this many metres below a table top, the scan is taken for the table's own edge."""
OBJECT_HEIGHT = 0.3
"""The space that is kept for the task's objects, in metres above the work surface."""
TABLE_MARGIN = 0.06
"""How far a scanned table may reach past the work surface towards a robot that stands on the floor."""
_CAMERA_RADIUS = 0.06


@dataclass(frozen=True)
class ScanHeights:
    """The z of the scan's horizontal surfaces in the cell frame. Both surfaces are spared when the scan is carved."""

    floor: float = 0.0
    table: float | None = None
    """The scanned table top at the work surface, if there is one."""


@dataclass(frozen=True, eq=False)
class WorkcellSpace:
    """A robot and its work surface."""

    envelope: Envelope
    surface: SurfaceSettings
    clearance: float

    @property
    def is_table_mounted(self) -> bool:
        """Whether the robot's base is at the work surface's height, so that the robot may stand on a table."""
        return bool(self.envelope.cell_from_base[2, 3] > self.surface.height - SLAB_THICKNESS)

    def over_surface(self, low: float, high: float) -> Box:
        """The work surface's rectangle between two heights."""
        x, y = np.divide(self.surface.size, 2)
        return Box(np.array([-x, -y, low]), np.array([x, y, high]))

    def standing(self) -> list[Box]:
        """The robot's volumes that reach the floor."""
        return [box for box in self.envelope.volumes if _stands(box)]

    def reserved(self, heights: ScanHeights) -> list[Box]:
        """All that the arm may reach, with the clearance. Physics holds nothing of the scan there."""
        height = self.surface.height
        objects = self.over_surface(0 if heights.table is None else height, height + OBJECT_HEIGHT)
        return self._sparing(heights, [box.grown(self.clearance) for box in (*self.envelope.volumes, objects)])

    def occupied(self, heights: ScanHeights) -> list[Box]:
        """The reserved space within the rectangle of the robot's body and its work surface.

        The arm leaves that rectangle only at the ends of its reach. A wall that stands there stays in the pictures,
        since the hole would show in every one of them.
        """
        rectangle = bounds([self.over_surface(0, 1), *self.standing()]).grown(self.clearance)
        return _clipped(self.reserved(heights), _between_heights(rectangle, -np.inf, np.inf))

    def carved(self, heights: ScanHeights) -> list[Box]:
        """What is removed from the pictures too: the occupied space, and the cameras' sight of the work surface."""
        boxes = self.occupied(heights)
        sight_lines = self._sparing(heights, self._sight_lines())
        return boxes + [box for box in sight_lines if not any(other.contains(box.corners()).all() for other in boxes)]

    def _sight_lines(self) -> list[Box]:
        """Two boxes for each camera, which together hold the pyramid from the camera to the work surface."""
        corners = self.over_surface(self.surface.height, self.surface.height).corners()
        boxes = []
        for view in self.envelope.views:
            eye = view.world_from_camera[:3, 3]
            housing = Box(eye, eye).grown(_CAMERA_RADIUS).corners()
            for lower, upper in itertools.pairwise([corners, (corners + eye) / 2, housing]):
                boxes.append(Box.around(np.concatenate([lower, upper])))
        return boxes

    def _sparing(self, heights: ScanHeights, boxes: list[Box]) -> list[Box]:
        """The boxes, ending just above the scan's floor and table.

        A robot that leans over the work surface has a box that runs through it. Below the table top, that box is cut
        back to the robot's side of the table.
        """
        floor = heights.floor + FLOOR_NOISE
        standing = [_between_heights(box, floor, box.high[2]) for box in boxes if _stands(box)]
        boxes = standing + [box for box in boxes if not _stands(box)]
        if heights.table is None:
            return _clipped(boxes, _layer(floor, np.inf))
        top = heights.table + TOP_NOISE
        if self.is_table_mounted:
            below = _layer(floor, heights.table - SLAB_THICKNESS)
        else:
            below = _layer(floor, top, greatest_x=-self.surface.size[0] / 2 - TABLE_MARGIN)
        return _clipped(boxes, _layer(top, np.inf)) + _clipped(standing, below)


def bounds(boxes: Sequence[Box]) -> Box:
    """The smallest box that holds all of `boxes`."""
    return Box.around(np.concatenate([box.corners() for box in boxes]))


def inside_any(boxes: Sequence[Box], points: np.ndarray) -> np.ndarray:
    """Which of (N, 3) points lie in at least one of the boxes."""
    return np.any([box.contains(points) for box in boxes], axis=0)


def flattened(box: Box, height: float) -> Box:
    """The box's rectangle in plan view, at one height."""
    return _between_heights(box, height, height)


def _stands(box: Box) -> bool:
    return bool(box.low[2] < 2 * FLOOR_NOISE)


def _between_heights(box: Box, low: float, high: float) -> Box:
    return Box(np.array([*box.low[:2], low]), np.array([*box.high[:2], high]))


def _layer(low: float, high: float, greatest_x: float = np.inf) -> Box:
    return Box(np.array([-np.inf, -np.inf, low]), np.array([greatest_x, np.inf, high]))


def _clipped(boxes: list[Box], limits: Box) -> list[Box]:
    parts = (Box(np.maximum(box.low, limits.low), np.minimum(box.high, limits.high)) for box in boxes)
    return [part for part in parts if (part.size > 0).all()]
