"""A small workcell with an arm that moves, seen by a still camera and by one on the arm."""

from dataclasses import replace

import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.shapes import box, cylinder, sphere
from hypersim.geometry.transforms import from_rpy, look_at, rigid
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.textures import texture

SMALL_MAP = RenderSettings(shadow_texel=0.005, shadow_span=1.4)
FLAT = Lighting((0, 0, -1), color=(0, 0, 0), ambient=(1, 1, 1), ambient_gradient=((0, 0, 0),) * 3, background=(0, 0, 0))
ON_A_TABLE = Lighting(surface_height=0.76)


def draw(meshes, view, poses=None, lighting=None, quality=SMALL_MAP, kind=RasterRenderer, backdrop=None):
    """One picture with a body for each mesh. By default a face towards the camera shows its own colour."""
    renderer = kind(quality, backdrop)
    renderer.set_scene([Drawable(f"body {index}", (mesh,)) for index, mesh in enumerate(meshes)], lighting or FLAT)
    return renderer.render(np.array(poses or [np.eye(4)] * len(meshes)), [view])[0]


def square(side, color=(1, 1, 1), texture=None):
    uv = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    vertices = np.c_[(uv - 0.5) * side, np.zeros(4)].astype(np.float32)
    normals = np.tile(np.float32([0, 0, 1]), (4, 1))
    return Mesh(vertices, np.array([(0, 1, 2), (0, 2, 3)]), normals, color, uv, texture, roughness=1)


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean((a.astype(float) - b) ** 2), 1e-9))


def open_bin(color):
    walls = [((0.3, 0.3, 0.01), (0, 0, 0.005))]
    for side in (-0.145, 0.145):
        walls += [((0.01, 0.28, 0.11), (side, 0, 0.065)), ((0.3, 0.01, 0.11), (0, side, 0.065))]
    return tuple(box(size, color).moved(rigid(position=centre)) for size, centre in walls)


def workcell(links=3, sides=12, floor=True):
    """Drawables, and a function that gives their poses and the two views at a time from 0 to 1."""
    rng = np.random.default_rng(0)
    table = replace(box((0.5, 0.95, 0.04), (1, 1, 1)), texture=texture("wood", rng))
    ball = replace(sphere(0.03, (1, 1, 1), sides), texture=texture("poster", rng, 48))
    still = [(table,), *(open_bin(color) for color in ((0.2, 0.4, 0.8), (0.8, 0.8, 0.8), (0.3, 0.7, 0.4)))]
    places = [(0, 0, 0.74), (0, -0.31, 0.76), (0, 0, 0.76), (0, 0.31, 0.76)]
    still += [(replace(ball, uv=ball.uv * 8),), (box((0.05, 0.03, 0.03), (0.9, 0.1, 0.1)),)]
    places += [(0.05, 0.06, 0.8), (-0.02, -0.05, 0.785)]
    if floor:
        still.append((replace(box((12, 12, 0.02), (1, 1, 1)), texture=texture("tiles", rng)),))
        places.append((0, 0, -0.01))
    link = (cylinder(0.03, 0.5 / links, (0.9, 0.9, 0.9), sides), sphere(0.035, (0.2, 0.2, 0.2), sides))
    fingers = tuple(
        box((0.015, 0.01, 0.1), (0.3, 0.3, 0.3)).moved(rigid(position=(0, y, -0.05))) for y in (-0.03, 0.03)
    )
    drawables = [Drawable(f"still {index}", meshes, moves=False) for index, meshes in enumerate(still)]
    drawables += [Drawable("fingers", fingers)]
    drawables += [Drawable(f"link {index}", link, soft_shadow=True) for index in range(links)]

    def at(time, width=96, height=72):
        hand = from_rpy(
            (0.3 * time, -0.4, time), (-0.03, 0.25 * np.cos(3 * time) - 0.1, 1.08 - 0.15 * np.sin(3 * time))
        )
        arm = [hand @ rigid(position=(0, 0, 0.5 * (index + 0.5) / links)) for index in range(links)]
        poses = np.array([*(rigid(position=place) for place in places), hand, *arm])
        head = View(Camera.from_fov(width, height, 1.15), look_at((-0.45, 0, 1.5), (0, 0, 0.8)))
        wrist = View(Camera.from_fov(width, height, 1.5), hand @ look_at((0.04, 0, -0.02), (0, 0, -0.2), (1, 0, 0)))
        return poses, [head, wrist]

    return drawables, at
