"""An object in a running simulation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hypersim.geometry.transforms import apply
from hypersim.physics.world import World
from hypersim.scene.footprint import Region, support_region
from hypersim.scene.model import ObjectModel


class SceneObject:
    """A model in the physics world; `place` is where it is now."""

    def __init__(self, world: World, model: ObjectModel, pose: np.ndarray, fixed: bool) -> None:
        self.world, self.model, self.fixed = world, model, fixed
        self.id = world.add(model.solid, pose, fixed)
        self.place = ObjectState(model, pose)

    @property
    def pose(self) -> np.ndarray:
        return self.place.pose

    def refresh(self) -> None:
        """Catches up with the physics."""
        if not self.fixed:
            self.place = ObjectState(self.model, self.world.pose(self.id))

    def move(self, pose: np.ndarray) -> None:
        """Puts it somewhere else, at rest."""
        self.world.move(self.id, pose)
        self.place = ObjectState(self.model, pose)


@dataclass(frozen=True, eq=False)
class ObjectState:
    """A model at one pose in the cell frame."""

    model: ObjectModel
    pose: np.ndarray

    @property
    def position(self) -> np.ndarray:
        return self.pose[:3, 3]

    @cached_property
    def points(self) -> np.ndarray:
        return apply(self.pose, self.model.solid.points)

    @cached_property
    def bottom(self) -> float:
        return float(self.points[:, 2].min())

    @cached_property
    def top(self) -> float:
        return float(self.points[:, 2].max())

    @cached_property
    def region(self) -> Region:
        """Where others can stand: a container's floor, or the top."""
        return support_region(self.model, self.pose)

    def edge_distances(self, point: np.ndarray) -> np.ndarray:
        """How far inside each of the region's edges a point lies, seen from above."""
        normals, offsets = self.region.edges
        return offsets - normals @ point[:2]
