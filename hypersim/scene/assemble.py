"""An object model from its meshes, its convex parts and where its mass lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hypersim.geometry.box import Box
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import rigid
from hypersim.physics.masses import Masses
from hypersim.physics.solid import Convex, Solid
from hypersim.scene.model import ObjectJoint, ObjectModel

LIGHTEST = 0.005
"""Kilograms. Contacts between a gripper and anything lighter are not solved steadily."""


def uniform(parts: Sequence[Convex], density: float) -> Masses:
    """The parts filled with one material."""
    volume = Masses.joined([Masses.of_hull(part.points) for part in parts])
    return volume.weighing(max(density * volume.total, LIGHTEST))


def assemble(
    name: str,
    meshes: Sequence[Mesh],
    parts: Sequence[Convex],
    masses: Masses,
    interior: Box | None = None,
    joints: Sequence[ObjectJoint] = (),
) -> ObjectModel:
    """The object, moved so that its centre of mass is the origin. All the arguments are in one frame."""
    centre = np.round(masses.centre, 9)
    x, y, z = masses.moments.tolist()
    centred = rigid(position=-centre)
    return ObjectModel(
        name,
        tuple(mesh.moved(centred) for mesh in meshes),
        Solid(tuple(part.moved(centred) for part in parts), masses.total, (x, y, z)),
        interior and Box(interior.low - centre, interior.high - centre),
        tuple(replace(joint, origin=joint.origin - centre, centre=joint.centre - centre) for joint in joints),
        object_from_source=centred,
    )


def source_position(model: ObjectModel) -> np.ndarray:
    """Where the centre of mass of a model that `assemble` has just made lay, in the frame of its arguments."""
    return -model.object_from_source[:3, 3]
