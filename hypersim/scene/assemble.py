"""An object model from its meshes and convex parts: the centre of mass, mass and inertia follow from them."""

from collections.abc import Sequence

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import rigid
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.model import ObjectModel

LIGHTEST = 0.005
"""Kilograms. Contacts between a gripper and anything lighter are not solved steadily."""


def assemble(
    name: str, meshes: Sequence[Mesh], parts: Sequence[Convex], density: float, interior: Box | None = None
) -> ObjectModel:
    """A uniformly dense object, moved so that its centre of mass is the origin."""
    from trimesh.convex import convex_hull

    hulls = [convex_hull(part.points) for part in parts]
    volumes = np.array([hull.volume for hull in hulls])
    centres = np.array([hull.center_mass for hull in hulls])
    centre = np.round(volumes @ centres / volumes.sum(), 9)
    spread = volumes @ (centres - centre) ** 2
    moments = sum(np.diag(hull.moment_inertia) for hull in hulls) + spread.sum() - spread
    density = max(density, LIGHTEST / volumes.sum())
    x, y, z = (moments * density).tolist()
    centred = rigid(position=-centre)
    solid = Solid(tuple(part.moved(centred) for part in parts), float(volumes.sum() * density), (x, y, z))
    interior = interior and Box(interior.low - centre, interior.high - centre)
    return ObjectModel(name, tuple(mesh.moved(centred) for mesh in meshes), solid, interior)
