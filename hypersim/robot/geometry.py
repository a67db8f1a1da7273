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
from hypersim.mesh.sidecar_files import with_companions
from hypersim.physics.solid import Convex
from hypersim.robot.urdf import Shape

HULL_POINTS = 24


def meshes_of(shape: Shape, max_faces: int, cache: Path | None = None) -> tuple[Mesh, ...]:
    """In the link's frame; a file is simplified to about `max_faces`, and kept in `cache` if there is one.

    The URDF's colour applies unless the file has a texture or several colours of its own.
    """
    if shape.path:
        changed = tuple(file.stat().st_ctime_ns for file in with_companions(shape.path))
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


def convex_parts(shape: Shape, slices: int = 1) -> list[Convex]:
    """In the link's frame. A file is cut across its length into `slices`, which follow a finger's concave outline."""
    pose = from_rpy(shape.rpy, shape.xyz)
    if shape.kind == "box":
        return [Convex.of_box(shape.size, pose)]
    if not shape.path:
        return [small_hull(meshes_of(shape, 0)[0].vertices.astype(float))]
    from hypersim.mesh.files import load_triangles

    vertices, faces = load_triangles(shape.path, 100_000)
    return [small_hull(apply(pose, points)) for points in _sliced(vertices * shape.size, faces, slices)]


def _sliced(vertices: np.ndarray, faces: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The points of each slab: the vertices in it, and where edges cross its two sides."""
    along = vertices[:, np.ptp(vertices, axis=0).argmax()]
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
