"""Furniture and clutter. Each piece stands on z = 0 with its back on x = 0, centred on y, and faces +x."""

import colorsys
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hypersim.geometry import shapes
from hypersim.geometry.mesh import Color, Mesh
from hypersim.geometry.transforms import from_yaw
from hypersim.render.textures import texture

WHITE: Color = (1.0, 1.0, 1.0)
STEEL: Color = (0.3, 0.31, 0.33)
Finish = Color | np.ndarray
"""A plain colour, or a texture."""


def block(size: ArrayLike, foot: ArrayLike, finish: Finish, repeat: float = 1.0, yaw: float = 0.0) -> Mesh:
    """A box with the centre of its underside at `foot`. A texture repeats every `repeat` metres."""
    mesh = shapes.box(size).moved(from_yaw(yaw, np.add(foot, (0, 0, np.asarray(size)[2] / 2))))
    if not isinstance(finish, np.ndarray):
        return replace(mesh, color=finish)
    return replace(mesh, color=WHITE, texture=finish, uv=np.asarray(mesh.uv) / np.float32(repeat))


def placed(meshes: list[Mesh], position: ArrayLike, yaw: float = 0.0) -> list[Mesh]:
    return [mesh.moved(from_yaw(yaw, position)) for mesh in meshes]


def picture(rng: np.random.Generator, width: float, height: float, color: Color) -> list[Mesh]:
    """A framed poster."""
    sheet = block((0.004, width, height), (0.016, 0, 0.02), texture("poster", rng, color=color))
    uv = np.stack([sheet.vertices[:, 1] / width + 0.5, 1 - (sheet.vertices[:, 2] - 0.02) / height], axis=1)
    return [block((0.014, width + 0.04, height + 0.04), (0.007, 0, 0), STEEL), replace(sheet, uv=uv)]


def table(rng: np.random.Generator) -> list[Mesh]:
    """0.75 × 1.6 m and 0.76 m high, with its clutter at one end."""
    meshes = [block((0.75, 1.6, 0.035), (0.375, 0, 0.725), texture("wood", rng, color=(0.76, 0.6, 0.42)))]
    meshes += [block((0.05, 0.05, 0.725), (x, y, 0), STEEL) for x in (0.06, 0.69) for y in (-0.73, 0.73)]
    for level in range(3):
        foot = (0.22, 0.64, 0.76 + 0.035 * level)
        meshes.append(block((0.26 - 0.02 * level, 0.19, 0.035), foot, _paint(rng), yaw=rng.normal(0, 0.15)))
    return meshes + placed([_jar(rng, 0.045, 0.11)], (0.55, 0.68, 0.76))


def shelves(rng: np.random.Generator) -> list[Mesh]:
    """A bookcase, 1.3 m wide."""
    wood = texture("wood", rng, color=(0.5, 0.35, 0.22))
    meshes = [block((0.015, 1.26, 1.82), (0.008, 0, 0), wood)]
    meshes += [block((0.32, 0.025, 1.85), (0.16, y, 0), wood) for y in (-0.64, 0.64)]
    meshes += [block((0.3, 1.255, 0.025), (0.165, 0, z), wood) for z in (0.06, 0.5, 0.94, 1.38, 1.82)]
    for z in (0.085, 0.525, 0.965, 1.405):
        y, end = -0.62, rng.uniform(-0.05, 0.3)
        while y < end:
            size = rng.uniform((0.17, 0.035, 0.2), (0.25, 0.08, 0.34))
            meshes.append(block(size, (0.03 + size[0] / 2, y + size[1] / 2, z), _paint(rng)))
            y += size[1]
        meshes += placed([_jar(rng, rng.uniform(0.05, 0.08), rng.uniform(0.14, 0.3))], (0.18, 0.5, z))
    return meshes


def sofa(rng: np.random.Generator) -> list[Mesh]:
    """0.75 × 1.8 m."""
    cloth = texture("fabric", rng, color=(0.27, 0.38, 0.5))
    meshes = [block((0.72, 1.5, 0.28), (0.36, 0, 0), cloth), block((0.2, 1.5, 0.57), (0.1, 0, 0.28), cloth)]
    meshes += [block((0.75, 0.15, 0.6), (0.375, y, 0), cloth) for y in (-0.825, 0.825)]
    meshes += [block((0.55, 0.72, 0.15), (0.475, y, 0.28), cloth) for y in (-0.37, 0.37)]
    for y, kind, color in ((-0.48, "stripes", (0.9, 0.72, 0.3)), (0.45, "checks", (0.85, 0.83, 0.78))):
        meshes.append(block((0.13, 0.38, 0.34), (0.31, y, 0.43), texture(kind, rng, color=color), 0.5, 0.4 * y))
    return meshes


def cabinet(rng: np.random.Generator) -> list[Mesh]:
    """A chest of drawers with jars on it, 0.45 × 1.2 m."""
    meshes = [
        block((0.43, 1.2, 0.87), (0.215, 0, 0), (0.55, 0.57, 0.56)),
        block((0.46, 1.24, 0.03), (0.23, 0, 0.87), texture("speckle", rng, color=(0.4, 0.4, 0.42))),
    ]
    for y in (-0.3, 0.3):
        for z in (0.08, 0.34, 0.6):
            meshes.append(block((0.016, 0.57, 0.24), (0.438, y, z), (0.84, 0.85, 0.8)))
            meshes.append(block((0.02, 0.18, 0.022), (0.456, y, z + 0.16), STEEL))
    for y in (-0.45, -0.22, 0.05):
        meshes += placed([_jar(rng, rng.uniform(0.05, 0.08), rng.uniform(0.12, 0.28))], (rng.uniform(0.1, 0.3), y, 0.9))
    return [*meshes, block((0.25, 0.36, 0.18), (0.22, 0.36, 0.9), (0.15, 0.35, 0.65), yaw=0.15)]


def cartons(rng: np.random.Generator, count: int) -> list[Mesh]:
    """A pile of taped cardboard boxes."""
    card, meshes, z = texture("plaster", rng, color=(0.7, 0.54, 0.35)), [], 0.0
    for level in range(count):
        size, yaw = np.array((0.44, 0.5, 0.32)) * 0.85**level, rng.normal(0, 0.15)
        meshes.append(block(size, (0.28, 0, z), card, yaw=yaw))
        meshes.append(block((size[0] + 0.002, 0.06, size[2] + 0.001), (0.28, 0, z), (0.5, 0.36, 0.2), yaw=yaw))
        z += size[2]
    return meshes


def plant(rng: np.random.Generator) -> list[Mesh]:
    """A clipped shrub in a pot."""
    leaves = texture("speckle", rng, color=(0.25, 0.48, 0.2))
    meshes = [shapes.lathe([(0, 0), (0.13, 0), (0.18, 0.36), (0, 0.36)], (0.7, 0.38, 0.25), 20)]
    meshes += placed([shapes.cylinder(0.025, 0.4, (0.35, 0.25, 0.15))], (0, 0, 0.55))
    for _ in range(6):
        crown = replace(shapes.sphere(rng.uniform(0.11, 0.17), WHITE, 14), texture=leaves)
        meshes += placed([crown], rng.uniform((-0.1, -0.1, 0.75), (0.1, 0.1, 1.15)))
    return placed(meshes, (0.3, 0, 0))


def door(rng: np.random.Generator) -> list[Mesh]:
    return [
        block((0.022, 1.04, 2.11), (0.011, 0, 0), (0.92, 0.92, 0.9)),
        block((0.03, 0.9, 2.03), (0.02, 0, 0.01), texture("wood", rng, color=(0.62, 0.44, 0.28)), 1.5),
        block((0.04, 0.14, 0.025), (0.055, 0.34, 1.02), STEEL),
    ]


def window(rng: np.random.Generator) -> list[Mesh]:
    """With its blind drawn."""
    return [
        block((0.1, 1.5, 0.04), (0.05, 0, 0), (0.93, 0.93, 0.9)),
        block((0.03, 1.4, 1.15), (0.015, 0, 0.04), (0.93, 0.93, 0.9)),
        block((0.01, 1.26, 1.03), (0.035, 0, 0.1), texture("stripes", rng, color=(0.72, 0.82, 0.92))),
    ]


def _jar(rng: np.random.Generator, radius: float, height: float) -> Mesh:
    neck = radius * rng.uniform(0.4, 0.9)
    outline = [(0, 0), (radius, 0), (radius, 0.7 * height), (neck, 0.85 * height), (neck, height), (0, height)]
    return shapes.lathe(outline, _paint(rng), 16)


def _paint(rng: np.random.Generator) -> Color:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.25, 0.75), rng.uniform(0.35, 0.9))
