"""The shifts that change only the pictures: light, finishes, camera poses and the room."""

import colorsys
import functools
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.mesh import Color, Mesh, as_color
from hypersim.geometry.transforms import rigid
from hypersim.render.scene import UP, Drawable, Lighting
from hypersim.render.srgb import GAMMA
from hypersim.render.textures import texture
from hypersim.robustness import shifts
from hypersim.scene import furniture
from hypersim.scene.rules import TABLE
from hypersim.scene.scene_object import SceneObject
from hypersim.sim.appearance import Appearance
from hypersim.sim.config import TaskSettings
from hypersim.sim.repaint import clutter_bodies, finished, free_fixtures, repainted, target_colors, turned_hue
from hypersim.sim.roles import GREY_SATURATION

FINISH_COLORS: tuple[Color, ...] = (
    (0.72, 0.56, 0.38),
    (0.55, 0.56, 0.58),
    (0.92, 0.92, 0.9),
    (0.2, 0.2, 0.22),
    (0.42, 0.3, 0.5),
    (0.45, 0.47, 0.22),
)
"""Cardboard, grey, white, charcoal, plum and olive."""
FINISH_PATTERNS = ("bricks", "poster")
"""Datasets draw their textures from the other patterns."""
ROOMS = 5
WALL_DISTANCE, WALL_HEIGHT = 2.2, 2.0
LOWEST_LIGHT = 0.5
"""The sine of the least elevation that is preferred for the shifted light."""
WHITE = (1.0, 1.0, 1.0)


def shifted_appearance(
    usual: Appearance,
    active: Collection[str],
    task: TaskSettings,
    bodies: Mapping[str, SceneObject],
    rng: np.random.Generator,
) -> Appearance:
    """An appearance under the shifts that are on. Each shift draws the same numbers alone as among the others."""
    light, finishes, clutter, cameras, room = rng.spawn(5)
    drawables = list(usual.drawables)
    first_body = len(drawables) - len(bodies) - 1
    slots = {name: first_body + index for index, name in enumerate(bodies)}
    if "fixtures" in active:
        table = drawables[slots[TABLE]]
        finish = _finish(finishes)
        meshes = tuple(finished(mesh, WHITE, finish, repeat=0.8) for mesh in table.meshes)
        drawables[slots[TABLE]] = replace(table, meshes=meshes)
        for name in free_fixtures(task, bodies):
            drawables[slots[name]] = repainted(drawables[slots[name]], bodies[name], WHITE, _finish(finishes))
    if "clutter" in active and len(colors := target_colors(task, bodies)):
        for name in clutter_bodies(task, bodies)[::3]:
            color = _color_near(clutter.choice(colors), clutter)
            drawables[slots[name]] = repainted(drawables[slots[name]], bodies[name], color)
    if "room" in active:
        meshes = (*drawables[-1].meshes, *_other_room(int(room.integers(ROOMS))))
        drawables[-1] = Drawable(drawables[-1].name, meshes, moves=False)
    lighting = _shifted_light(usual.lighting, light) if "light" in active else usual.lighting
    errors = [
        camera_error(cameras, shifts.CAMERA_ANGLE, shifts.CAMERA_OFFSET) if "cameras" in active else error
        for error in usual.camera_errors
    ]
    return Appearance(drawables, lighting, errors)


def _shifted_light(usual: Lighting, rng: np.random.Generator) -> Lighting:
    """The work surface and the room show the stated share of their brightness in the image, whatever the direction."""
    gain = light_gain(rng)
    x, y, z = tilted(usual.unit_direction, rng).tolist()
    turned = replace(usual, direction=(x, y, z))
    lamp_gain = gain * usual.irradiance(UP) / turned.irradiance(UP)
    return replace(
        turned,
        color=as_color(usual.color * lamp_gain),
        ambient=as_color(usual.ambient * lamp_gain),
        background=as_color(usual.background * gain ** (1 / GAMMA)),
        backdrop_gain=as_color(usual.backdrop_gain * gain),
    )


def light_gain(rng: np.random.Generator) -> np.ndarray:
    """The factor on linear RGB that dims an image and makes it warm or cool."""
    warmth = rng.choice((-1, 1)) * shifts.LIGHT_CAST
    return (shifts.LIGHT_BRIGHTNESS * np.array([1 + warmth, 1, 1 - warmth])) ** GAMMA


def tilted(direction: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The unit direction to a light, turned by `LIGHT_TILT` and kept well above the horizon."""
    sideways = np.cross(direction, rng.normal(size=(32, 3)))
    sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
    directions = np.cos(shifts.LIGHT_TILT) * direction + np.sin(shifts.LIGHT_TILT) * sideways
    return directions[np.minimum(directions[:, 2], LOWEST_LIGHT).argmax()]


def camera_error(rng: np.random.Generator, angle: float, distance: float) -> np.ndarray:
    """A camera's true pose in its calibrated frame. It is never farther back, where it would see its own housing."""
    directions = rng.normal(size=(2, 3))
    directions[1, 2] = abs(directions[1, 2])
    axis, offset = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return rigid(Rotation.from_rotvec(axis * angle).as_matrix(), offset * distance)


def _color_near(color: np.ndarray, rng: np.random.Generator) -> Color:
    hue, saturation, brightness = colorsys.rgb_to_hsv(*color)
    if saturation < GREY_SATURATION:
        step = shifts.CLUTTER_GREY_STEP if brightness < 0.5 else -shifts.CLUTTER_GREY_STEP
        return colorsys.hsv_to_rgb(hue, saturation, brightness + step)
    return turned_hue(color, rng.choice((-1, 1)) * shifts.CLUTTER_HUE_DEGREES)


def _finish(rng: np.random.Generator) -> np.ndarray:
    return _finish_texture(int(rng.integers(len(FINISH_PATTERNS))), int(rng.integers(len(FINISH_COLORS))))


@functools.cache
def _finish_texture(pattern: int, color: int) -> np.ndarray:
    return texture(FINISH_PATTERNS[pattern], np.random.default_rng([pattern, color]), color=FINISH_COLORS[color])


@functools.cache
def _other_room(number: int) -> tuple[Mesh, ...]:
    """A floor, and four walls with furniture along them, around the cell's origin."""
    rng = np.random.default_rng([number, ROOMS])
    span = 2 * WALL_DISTANCE
    meshes = [furniture.block((span, span, 0.02), (0, 0, -0.02), texture("bricks", rng), repeat=rng.uniform(1, 3))]
    pieces = [furniture.shelves(rng), furniture.sofa(rng), furniture.cabinet(rng), furniture.table(rng)]
    for side, piece in enumerate(rng.permutation(len(pieces))):
        wall = [furniture.block((0.1, span, WALL_HEIGHT), (-0.05, 0, 0), texture("poster", rng), repeat=2)]
        wall += furniture.placed(pieces[piece], (0, rng.uniform(-0.4, 0.4), 0))
        wall += furniture.placed(furniture.cartons(rng, 2), (0.3, 1.4, 0))
        meshes += furniture.placed(furniture.placed(wall, (-WALL_DISTANCE, 0, 0)), (0, 0, 0), side * np.pi / 2)
    return tuple(meshes)
