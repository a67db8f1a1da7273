"""A URDF's shapes as meshes to draw and as convex parts to collide."""

from dataclasses import replace

import numpy as np

from hypersim.geometry import shapes
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import from_rpy
from hypersim.physics.solid import Convex
from hypersim.robot.urdf import Shape

HULL_POINTS = 32


def meshes_of(shape: Shape, max_faces: int) -> tuple[Mesh, ...]:
    """In the link's frame; a file is simplified to about `max_faces`."""
    if shape.path:
        from hypersim.mesh.files import load_meshes

        meshes = tuple(mesh.stretched(np.array(shape.size)) for mesh in load_meshes(shape.path, max_faces))
    elif shape.kind == "box":
        meshes = (shapes.box(shape.size),)
    elif shape.kind == "cylinder":
        meshes = (shapes.cylinder(shape.size[0], shape.size[1]),)
    else:
        meshes = (shapes.sphere(shape.size[0]),)
    if shape.color:
        red, green, blue = shape.color
        meshes = tuple(replace(mesh, color=(red, green, blue)) for mesh in meshes)
    return tuple(mesh.moved(from_rpy(shape.rpy, shape.xyz)) for mesh in meshes)


def convex_of(shape: Shape) -> Convex:
    """In the link's frame; anything but a box becomes a hull of a few points."""
    if shape.kind == "box":
        return Convex.of_box(shape.size, from_rpy(shape.rpy, shape.xyz))
    return small_hull(np.concatenate([mesh.vertices for mesh in meshes_of(shape, 2000)]).astype(float))


def small_hull(points: np.ndarray) -> Convex:
    """The hull of at most `HULL_POINTS` of the points, each added where it fills the largest gap."""
    directions = np.random.default_rng(0).normal(size=(3, 400))
    reach = points @ (directions / np.linalg.norm(directions, axis=0))
    chosen = [int(reach[:, 0].argmax())]
    while len(chosen) < HULL_POINTS and (gaps := reach.max(axis=0) - reach[chosen].max(axis=0)).max() > 2e-4:
        chosen.append(int(reach[:, gaps.argmax()].argmax()))
    return Convex(points[chosen])
