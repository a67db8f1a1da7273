"""An object model from its meshes, its convex parts and where its mass lies."""

from collections.abc import Sequence

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import rigid
from hypersim.physics.masses import Masses
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.model import ObjectModel

LIGHTEST = 0.005
"""Kilograms. Contacts between a gripper and anything lighter are not solved steadily."""


def uniform(parts: Sequence[Convex], density: float) -> Masses:
    """The parts filled with one material."""
    volume = Masses.joined([Masses.of_hull(part.points) for part in parts])
    return volume.weighing(max(density * volume.total, LIGHTEST))


def assemble(
    name: str, meshes: Sequence[Mesh], parts: Sequence[Convex], masses: Masses, interior: Box | None = None
) -> ObjectModel:
    """The object, moved so that its centre of mass is the origin."""
    centre = np.round(masses.centre, 9)
    x, y, z = masses.moments.tolist()
    centred = rigid(position=-centre)
    solid = Solid(tuple(part.moved(centred) for part in parts), masses.total, (x, y, z))
    interior = interior and Box(interior.low - centre, interior.high - centre)
    return ObjectModel(name, tuple(mesh.moved(centred) for mesh in meshes), solid, interior)
