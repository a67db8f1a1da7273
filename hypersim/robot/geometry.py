"""A URDF's shapes as meshes to draw and as convex parts to collide."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hypersim.geometry import shapes
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, from_rpy
from hypersim.mesh.cache import cached_meshes
from hypersim.mesh.sidecar_files import with_sidecar_files
from hypersim.physics.solid import Convex
from hypersim.robot.urdf import Shape, UrdfLink

HULL_POINTS = 24
SLICE_LENGTH, MOST_SLICES = 0.015, 6
MOST_COLLISION_FACES = 100_000


def meshes_of(shape: Shape, max_faces: int, cache: Path | None = None) -> tuple[Mesh, ...]:
    """In the link's frame; a file is simplified to about `max_faces`, and kept in `cache` if there is one.

    The URDF's colour applies unless the file has a texture or several colours of its own.
    """
    if shape.path:
        changed = tuple(file.stat().st_ctime_ns for file in with_sidecar_files(shape.path))
        loaded = _load(shape.path, changed, max_faces, cache)
        meshes = tuple(mesh.stretched(np.array(shape.size)) for mesh in loaded)
    elif shape.kind == "box":
        meshes = (shapes.box(shape.size),)
    elif shape.kind == "cylinder":
        meshes = (shapes.cylinder(shape.size[0], shape.size[1]),)
    else:
        meshes = (shapes.sphere(shape.size[0]),)
    has_own_materials = len({mesh.color for mesh in meshes}) > 1 or any(mesh.texture is not None for mesh in meshes)
    if shape.color and not has_own_materials:
        red, green, blue = shape.color
        meshes = tuple(replace(mesh, color=(red, green, blue)) for mesh in meshes)
    return tuple(mesh.moved(from_rpy(shape.rpy, shape.xyz)) for mesh in meshes)


@functools.lru_cache(maxsize=128)
def _load(path: Path, changed: tuple[int, ...], max_faces: int, cache: Path | None) -> tuple[Mesh, ...]:
    """Simplifying a robot takes seconds, and every stage of a run asks for it."""
    if cache:
        return cached_meshes(path, max_faces, cache)
    from hypersim.mesh.files import load_meshes

    return load_meshes(path, max_faces)


def collision_shapes(link: UrdfLink) -> tuple[Shape, ...]:
    """A robot's link that has no collision shapes collides as it is drawn."""
    return link.collisions or link.visuals


def collision_points(link: UrdfLink) -> np.ndarray:
    """(N, 3): the vertices of all that a link collides with, in its own frame."""
    return np.concatenate([np.zeros((0, 3)), *(triangles_of(shape)[0] for shape in collision_shapes(link))])


def triangles_of(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """A shape's (V, 3) vertices in the link's frame, and its (F, 3) faces."""
    if not shape.path:
        (mesh,) = meshes_of(shape, 0)
        return mesh.vertices.astype(float), mesh.faces
    vertices, faces = _load_triangles(shape.path, shape.path.stat().st_ctime_ns)
    return apply(from_rpy(shape.rpy, shape.xyz), vertices * shape.size), faces


@functools.lru_cache(maxsize=32)
def _load_triangles(path: Path, changed: int) -> tuple[np.ndarray, np.ndarray]:
    from hypersim.mesh.files import load_triangles

    return load_triangles(path, MOST_COLLISION_FACES)


def convex_parts(shape: Shape, cut_across: np.ndarray | None = None) -> list[Convex]:
    """A shape as convex parts, in the link's frame.

    Args:
        shape: A collision shape.
        cut_across: A direction in the link's frame. A file is cut across it into slices, which follow a finger's
            concave outline.
    """
    if shape.kind == "box":
        return [Convex.of_box(shape.size, from_rpy(shape.rpy, shape.xyz))]
    vertices, faces = triangles_of(shape)
    if not shape.path or cut_across is None:
        return [small_hull(vertices)]
    return [small_hull(points) for points in _sliced(vertices, faces, cut_across)]


def _sliced(vertices: np.ndarray, faces: np.ndarray, direction: np.ndarray) -> Iterator[np.ndarray]:
    """The points of each slab: the vertices in it, and where edges cross its two sides."""
    along = vertices @ direction
    count = min(max(round(np.ptp(along) / SLICE_LENGTH), 1), MOST_SLICES)
    start, end = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    cuts = np.linspace(along.min(), along.max(), count + 1)
    crossings = []
    for cut in cuts:
        crossing = (along[start] - cut) * (along[end] - cut) < 0
        a, b = start[crossing], end[crossing]
        crossings.append(
            vertices[a] + (vertices[b] - vertices[a]) * ((cut - along[a]) / (along[b] - along[a]))[:, None]
        )
    for i in range(count):
        points = np.concatenate([vertices[(along >= cuts[i]) & (along <= cuts[i + 1])], *crossings[i : i + 2]])
        if len(points) >= 4:
            yield points


def small_hull(points: np.ndarray) -> Convex:
    """The hull of at most `HULL_POINTS` of the points, each added where it fills the largest gap."""
    directions = np.random.default_rng(0).normal(size=(3, 400))
    reach = points @ (directions / np.linalg.norm(directions, axis=0))
    chosen = [int(reach[:, 0].argmax())]
    while len(chosen) < HULL_POINTS and (gaps := reach.max(axis=0) - reach[chosen].max(axis=0)).max() > 2e-4:
        chosen.append(int(reach[:, gaps.argmax()].argmax()))
    return Convex(points[chosen])
