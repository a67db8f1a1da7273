"""What the cameras see in one episode: its colours, textures and light, and where the cameras really are."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry import shapes
from hypersim.geometry.mesh import Color, Mesh, as_color
from hypersim.geometry.transforms import invert, rigid
from hypersim.render.scene import UP, Drawable, Lighting
from hypersim.render.srgb import GAMMA
from hypersim.render.textures import random_texture
from hypersim.scene.rules import TABLE
from hypersim.scene.scene_object import SceneObject
from hypersim.sim.camera_defects import CameraDefects, defects_at
from hypersim.sim.config import RandomisationSettings
from hypersim.sim.repaint import random_colors, repainted
from hypersim.sim.task_setup import TaskSetup

FLOOR = shapes.box((12, 12, 0.02), (0.62, 0.62, 0.6)).moved(rigid(position=(0, 0, -0.01)))
TEXTURES = 24
"""How many textures the table and the floor draw from."""
PATTERNED_FIXTURES = 0.5
"""A repainted fixture has a texture this share as often as the table has."""
PATTERN_COLOR = (0.85, 0.85, 0.85)
PEDESTAL_WIDTH = 0.24
PEDESTAL_COLOR = (0.3, 0.3, 0.32)
PEDESTAL_GAP = 0.001
"""A pedestal stops this far short of the robot's base, so that a table which reaches under the robot hides it."""
MOST_BACKWARD = 0.01
"""A camera that is drawn farther back than this may see only the inside of its own housing."""
LIGHT_SWING = 2
"""How far the light's unit direction strays along x and y, for each unit of `randomisation.lighting`."""
COLOR_CASTS = np.array([(0.3, 0, -0.3), (0, 0.08, 0), (0.15, 0.15, 0.15)])
"""The ways in which light varies in RGB: much from warm to cool, a little from green to magenta, and in brightness."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """Drawables are the robot's, then the bodies', then the surroundings, which are in the cell frame."""

    drawables: list[Drawable]
    lighting: Lighting
    camera_errors: list[np.ndarray]
    """Each camera's true pose in its nominal frame."""
    defects: CameraDefects | None = None


def sample_appearance(cell: TaskSetup, bodies: Mapping[str, SceneObject], rng: np.random.Generator) -> Appearance:
    """Draws an episode's appearance.

    The same numbers are drawn with a room as without, so that datasets differ only in the room and its light.
    """
    settings = cell.randomisation
    drawables = [replace(link, soft_shadow=True) for link in cell.robot.drawables()]
    paint, sensor = rng.spawn(2)
    colors = random_colors(cell.task, bodies, paint) if paint.random() < settings.recolor else {}
    defects = defects_at(*sensor.uniform(0, settings.sensor, 4)) if settings.sensor else None
    for name, body in bodies.items():
        if name == TABLE:
            drawables.append(_table(cell, body, rng))
        else:
            shift = rng.uniform(-1, 1, 3) * settings.color
            meshes = tuple(replace(mesh, color=_clipped(mesh.color + shift)) for mesh in body.model.meshes)
            drawable = Drawable(name, meshes, moves=not body.fixed)
            if name in colors:
                drawable = repainted(drawable, body, colors[name], _pattern(body, settings, paint))
            drawables.append(drawable)
    floor = _vary_surface(FLOOR, settings, rng)
    surroundings = _pedestal(cell) if cell.room else (floor, *_pedestal(cell))
    drawables.append(Drawable("surroundings", surroundings, moves=False))
    errors = [_camera_error(settings, rng) for _ in cell.robot.cameras]
    usual = replace(cell.room.lighting if cell.room else Lighting(), surface_height=cell.surface.height)
    lighting = _vary_lighting(usual, settings.lighting, rng)
    return Appearance(drawables, _exposed(lighting, cell.room.headroom) if cell.room else lighting, errors, defects)


def _camera_error(settings: RandomisationSettings, rng: np.random.Generator) -> np.ndarray:
    turn, shift = rng.normal(size=(2, 3))
    x, y, forward = shift * settings.camera_position
    return rigid(Rotation.from_rotvec(turn * settings.camera_angle).as_matrix(), (x, y, max(forward, -MOST_BACKWARD)))


def _table(cell: TaskSetup, table: SceneObject, rng: np.random.Generator) -> Drawable:
    """Our own table, or the top of a scanned one."""
    top, *legs = table.model.meshes
    top = _vary_surface(top, cell.randomisation, rng)
    if not (cell.room and cell.room.has_table):
        return Drawable(TABLE, (top, *legs), moves=False)
    table_from_cell = invert(table.pose)
    scanned = tuple(mesh.moved(table_from_cell) for mesh in cell.room.tabletop)
    return Drawable(TABLE, scanned, moves=False, full_size_textures=True)


def _pedestal(cell: TaskSetup) -> tuple[Mesh, ...]:
    x, y, base_height = cell.cell_from_base[:3, 3]
    if not base_height:
        return ()
    height = base_height - PEDESTAL_GAP
    width = PEDESTAL_WIDTH * cell.robot.settings.task_scale
    column = shapes.box((width, width, height), PEDESTAL_COLOR)
    return (column.moved(rigid(position=(x, y, height / 2))),)


def _vary_surface(mesh: Mesh, settings: RandomisationSettings, rng: np.random.Generator) -> Mesh:
    """A matte table top or floor, in a colour near its own or with a texture."""
    is_textured = rng.random() < settings.textures
    texture = int(rng.integers(TEXTURES))
    shift = rng.uniform(-2, 2, 3) * settings.color
    if is_textured:
        return replace(mesh, color=_clipped(0.95 + shift), texture=_texture(texture), roughness=1)
    return replace(mesh, color=_clipped(mesh.color + shift), roughness=1)


def _pattern(body: SceneObject, settings: RandomisationSettings, rng: np.random.Generator) -> np.ndarray | None:
    """A pale texture for a repainted fixture, or None if it stays plain."""
    if not body.base.fixed or rng.random() >= PATTERNED_FIXTURES * settings.textures:
        return None
    return _texture(int(rng.integers(TEXTURES)), PATTERN_COLOR)


@functools.cache
def _texture(seed: int, color: Color | None = None) -> np.ndarray:
    return random_texture(np.random.default_rng(seed), color=color)


def _vary_lighting(usual: Lighting, amount: float, rng: np.random.Generator) -> Lighting:
    """`amount` is a share of the brightness in the image. A scanned room brightens as its table does."""
    direction = usual.unit_direction + rng.uniform(-LIGHT_SWING, LIGHT_SWING, 3) * (amount, amount, 0)
    x, y, z = (direction / np.linalg.norm(direction)).tolist()
    direct_gain, ambient_gain = 1 + amount * rng.uniform(-1, 1, 2)
    color_cast = 1 + amount * rng.uniform(-1, 1, 3) @ COLOR_CASTS
    varied = replace(
        usual,
        direction=(x, y, z),
        color=as_color(usual.color * (color_cast * direct_gain) ** GAMMA),
        ambient=as_color(usual.ambient * (color_cast * ambient_gain) ** GAMMA),
    )
    return replace(varied, backdrop_gain=as_color(varied.irradiance(UP) / usual.irradiance(UP)))


def _exposed(lighting: Lighting, headroom: float) -> Lighting:
    """The light, dimmed as a camera's automatic exposure would dim it if a pale scanned table were to turn white."""
    scale = min(headroom / max(*lighting.backdrop_gain, 1), 1)
    return replace(
        lighting,
        color=as_color(np.multiply(lighting.color, scale)),
        ambient=as_color(np.multiply(lighting.ambient, scale)),
        backdrop_gain=as_color(np.multiply(lighting.backdrop_gain, scale)),
    )


def _clipped(channels: np.ndarray) -> Color:
    return as_color(np.clip(channels, 0, 1))
