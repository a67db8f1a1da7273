"""Gives fixtures and clutter other colours, and spares whatever the instruction tells apart by its colour."""

import colorsys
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
LOOK_ALIKES, LOOK_ALIKE_DEGREES = 0.3, (20, 50)
"""This share of the clutter has a target's colour with the hue turned by an angle in this range, either way. Without
them a policy takes anything that is roughly the target's colour."""
DISTINCT_COLOR = 0.2
"""Not even a look-alike is nearer than this to a colour that is kept."""


def random_colors(task: TaskSettings, bodies: Mapping[str, SceneObject], rng: np.random.Generator) -> dict[str, Color]:
    """By name, any colour for each free fixture and each piece of clutter.

    Of the objects that the task is about, only containers are repainted, since a small goal or a handle is found
    mostly by its colour. Only some of the clutter is painted in a colour near those that are kept.
    """
    containers = {name for name, body in bodies.items() if body.model.interior} - set(targets_of(task))
    fixtures = [name for name in free_fixtures(task, bodies) if group_of(name) not in task.named_objects - containers]
    kept = [body for name, body in bodies.items() if name != TABLE and name in task.named_objects - set(fixtures)]
    reserved = np.array([main_color(body.model) for body in kept]).reshape(-1, 3)
    colors = {}
    clutter = clutter_bodies(task, bodies)
    targets = target_colors(task, bodies) if clutter else np.empty((0, 3))
    for name in [*fixtures, *clutter]:
        allowed = _apart(rng.random((COLOR_DRAWS, 3)), reserved, NEAR_COLOR)
        if name in clutter and len(targets) and rng.random() < LOOK_ALIKES:
            degrees = rng.choice((-1, 1)) * rng.uniform(*LOOK_ALIKE_DEGREES)
            look_alike = np.array([turned_hue(rng.choice(targets), degrees)])
            allowed = np.r_[_apart(look_alike, reserved, DISTINCT_COLOR), allowed]
        if len(allowed):
            colors[name] = as_color(allowed[0])
    return colors


def turned_hue(color: np.ndarray, degrees: float) -> Color:
    """A colour with its hue turned by `degrees`. Its saturation and value stay the same."""
    hue, saturation, value = colorsys.rgb_to_hsv(*color)
    return colorsys.hsv_to_rgb((hue + degrees / 360) % 1, saturation, value)


def _apart(colors: np.ndarray, others: np.ndarray, distance: float) -> np.ndarray:
    """Those of (N, 3) colours that are at least this far from all the others."""
    return colors[(np.linalg.norm(colors[:, None] - others, axis=2) >= distance).all(axis=1)]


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
