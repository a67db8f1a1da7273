"""Gives fixtures and clutter other colours, and spares whatever the instruction tells apart by its colour."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hypersim.geometry.mesh import Color, Mesh, as_color
from hypersim.render.scene import Drawable
from hypersim.scene.constraints import group_of
from hypersim.scene.rules import TABLE
from hypersim.scene.scene_object import SceneObject
from hypersim.sim.config import TaskSettings
from hypersim.sim.roles import clutter_of, is_known_by_color, main_color, mean_color, targets_of

NEAR_COLOR = 0.4
"""Two colours are near within this distance in sRGB, whose channels run from 0 to 1."""
COLOR_DRAWS = 32


def random_colors(task: TaskSettings, bodies: Mapping[str, SceneObject], rng: np.random.Generator) -> dict[str, Color]:
    """By name, any colour for each free fixture and each piece of clutter.

    Of the objects that the task is about, only containers are repainted, since a small goal or a handle is found
    mostly by its colour. Nothing is painted in a colour near those that are kept.
    """
    containers = {name for name, body in bodies.items() if body.model.interior} - set(targets_of(task))
    fixtures = [name for name in free_fixtures(task, bodies) if group_of(name) not in task.named_objects - containers]
    kept = [body for name, body in bodies.items() if name != TABLE and name in task.named_objects - set(fixtures)]
    reserved = np.array([main_color(body.model) for body in kept]).reshape(-1, 3)
    colors = {}
    for name in [*fixtures, *clutter_bodies(task, bodies)]:
        draws = rng.random((COLOR_DRAWS, 3))
        distances = np.linalg.norm(draws[:, None] - reserved, axis=2)
        allowed = draws[(distances >= NEAR_COLOR).all(axis=1)]
        if len(allowed):
            colors[name] = as_color(allowed[0])
    return colors


def free_fixtures(task: TaskSettings, bodies: Mapping[str, SceneObject]) -> list[str]:
    """The fixed bodies and their moving parts, apart from the table and those that are known by their colour."""
    fixtures = [body for body in bodies.values() if body.base.fixed and body.name != TABLE]
    return [body.name for body in fixtures if not is_known_by_color(body.name, main_color(body.model), task)]


def clutter_bodies(task: TaskSettings, bodies: Mapping[str, SceneObject]) -> list[str]:
    """The bodies that are clutter."""
    groups = clutter_of(task)
    return [name for name in bodies if group_of(name) in groups]


def target_colors(task: TaskSettings, bodies: Mapping[str, SceneObject]) -> np.ndarray:
    """(N, 3): the colour of each of the task's targets."""
    return np.array([main_color(bodies[name].model) for name in targets_of(task)]).reshape(-1, 3)


def repainted(drawable: Drawable, body: SceneObject, color: Color, texture: np.ndarray | None = None) -> Drawable:
    """A body's drawable with a new finish wherever it had its main colour. Details, such as handles, stay."""
    main = main_color(body.model)
    meshes = [
        finished(drawn, color, texture) if mean_color(original) == main else drawn
        for original, drawn in zip(body.model.meshes, drawable.meshes, strict=True)
    ]
    return replace(drawable, meshes=tuple(meshes))


def finished(mesh: Mesh, color: Color, texture: np.ndarray | None, repeat: float = 0.4) -> Mesh:
    """A mesh in a colour, which multiplies `texture` if there is one. That repeats every `repeat` metres."""
    coarser = mesh.coarser and finished(mesh.coarser, color, texture, repeat)
    if texture is None:
        return replace(mesh, color=color, texture=None, coarser=coarser)
    # Each vertex is projected along the axis that it faces most.
    facing = np.abs(mesh.normals).argmax(axis=1, keepdims=True)
    uv = np.take_along_axis(mesh.vertices, (facing + np.array([1, 2])) % 3, axis=1) / np.float32(repeat)
    return replace(mesh, color=color, texture=texture, uv=uv, coarser=coarser)
