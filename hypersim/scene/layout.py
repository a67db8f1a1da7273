"""Where a task's objects start.

Poses are in the cell frame. Its origin is on the floor below the centre of the work surface; x points away from
the robot, y to the robot's left and z up.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hypersim.scene.model import ObjectModel


@dataclass(frozen=True, eq=False)
class Placement:
    """One object in a layout."""

    name: str
    """Its name in the study; the members of a group are `name.0`, `name.1` and so on."""
    model: str
    """Its key in the task's catalog."""
    cell_from_object: np.ndarray
    scale: float = 1.0
    fixed: bool = False
    """Whether physics leaves it where it is."""
    joints: tuple[float, ...] = ()
    """The position of each of its model's joints."""

    def whole_model(self, catalog: Mapping[str, "ObjectModel"]) -> "ObjectModel":
        """Its model at its scale, as one rigid piece with its joints where they start."""
        return catalog[self.model].scaled(self.scale).whole(self.joints)


@dataclass(frozen=True, eq=False)
class Layout:
    """The start of one episode or trial."""

    index: int
    seed: int
    """Seeds all that happens on this layout. No two layouts share one, in any split."""
    placements: tuple[Placement, ...]
