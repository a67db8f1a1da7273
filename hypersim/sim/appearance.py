"""What the cameras see in one episode: its colours, textures and light, and where the cameras really are."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry import shapes
from hypersim.geometry.mesh import Color, Mesh
from hypersim.geometry.transforms import rigid
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.textures import random_texture
from hypersim.scene.rules import TABLE
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.scene_object import SceneObject
from hypersim.sim.task_setup import TaskSetup

FLOOR = shapes.box((12, 12, 0.02), (0.62, 0.62, 0.6)).moved(rigid(position=(0, 0, -0.01)))
TEXTURES = 24


@dataclass(frozen=True, eq=False)
class Appearance:
    """Drawables are the robot's, then the bodies', then the surroundings, which are in the cell frame."""

    drawables: list[Drawable]
    lighting: Lighting
    camera_errors: list[np.ndarray]
    """Each camera's true pose in its nominal frame."""


def sample_appearance(cell: TaskSetup, bodies: Mapping[str, SceneObject], rng: np.random.Generator) -> Appearance:
    """The same numbers are drawn with a room as without, so that datasets differ in their background alone."""
    settings, drawables = cell.randomisation, cell.robot.drawables()
    for name, body in bodies.items():
        if name == TABLE:
            top, *legs = body.model.meshes
            meshes = (_surface(top, settings, rng), *legs)
            meshes = () if cell.room and cell.room.has_table else meshes
        else:
            shift = rng.uniform(-1, 1, 3) * settings.color
            meshes = tuple(replace(mesh, color=_color(mesh.color + shift)) for mesh in body.model.meshes)
        drawables.append(Drawable(name, meshes, moves=not body.fixed))
    floor = _surface(FLOOR, settings, rng)
    drawables.append(Drawable("surroundings", (*(() if cell.room else (floor,)), *_pedestal(cell)), moves=False))
    errors = [
        rigid(Rotation.from_rotvec(turn * settings.camera_angle).as_matrix(), shift * settings.camera_position)
        for turn, shift in rng.normal(size=(len(cell.robot.cameras), 2, 3))
    ]
    return Appearance(drawables, _lighting(settings.lighting, rng), errors)


def _pedestal(cell: TaskSetup) -> tuple[Mesh, ...]:
    x, y, height = cell.cell_from_base[:3, 3]
    column = shapes.box((0.24, 0.24, height), (0.3, 0.3, 0.32)).moved(rigid(position=(x, y, height / 2)))
    return (column,) if height else ()


def _surface(mesh: Mesh, settings: RandomisationSettings, rng: np.random.Generator) -> Mesh:
    textured, which, shift = rng.random() < settings.textures, int(rng.integers(TEXTURES)), rng.uniform(-2, 2, 3)
    if textured:
        return replace(mesh, color=_color(0.95 + shift * settings.color), texture=_texture(which))
    return replace(mesh, color=_color(mesh.color + shift * settings.color))


@functools.cache
def _texture(which: int) -> np.ndarray:
    return random_texture(np.random.default_rng(which))


def _lighting(amount: float, rng: np.random.Generator) -> Lighting:
    plain = Lighting()
    direction = plain.direction + rng.uniform(-2, 2, 3) * (amount, amount, 0)
    x, y, z = (direction / np.linalg.norm(direction)).tolist()
    direct, ambient = 1 + amount * rng.uniform(-1, 1, 2)
    cast = 1 + amount * rng.uniform(-0.3, 0.3, 3)
    return Lighting((x, y, z), _color(plain.color * cast * direct), _color(plain.ambient * cast * ambient))


def _color(channels: np.ndarray) -> Color:
    red, green, blue = np.clip(channels, 0, 1).tolist()
    return red, green, blue
