import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at
from hypersim.scan.capture import Capture, Frame
from hypersim.splat.fit.discs import Discs
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.table import from_rows

VIEW = View(Camera(64, 48, 50, 54, 30, 25), look_at((0.3, -2.0, 0.5), (0, 0, 0)))


def cloud(rng, count=400, degree=1, size=0.08, extent=1.5):
    """Gaussians of all shapes and opacities, some beside and behind `VIEW`."""
    arrays = (
        rng.uniform(-extent, extent, (count, 3)) * (1, 1.5, 1),
        rng.normal(np.log(size), 0.7, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.normal(0, 3, count),
        rng.normal(0, 0.7, (count, (degree + 1) ** 2, 3)),
    )
    return Gaussians(*(values.astype(np.float32) for values in arrays))


CAMERA = Camera.from_fov(64, 48, 1.2)
ROOM = np.array([1.5, 1.2, 1.0])
"""Half the sides of a room around the origin."""


def wall_color(points):
    return 0.45 + 0.25 * np.sin(points @ np.array([[7, 2, 4], [3, 8, 1], [2, 3, 9.0]]))


def from_walls(points):
    """How far points are from the room's surfaces."""
    return np.abs((np.abs(points) - ROOM).max(axis=1))


def room_views(count=12):
    """A walk past one corner."""
    angles = np.linspace(0.2, 1.3, count)
    eyes = np.column_stack([-0.5 * np.sin(angles), -0.5 * np.cos(angles), 0.2 * np.sin(5 * angles)])
    return [
        View(CAMERA, look_at(eye, (2 * np.cos(a), 2 * np.sin(a), -0.8))) for eye, a in zip(eyes, angles, strict=True)
    ]


_GRAIN = np.random.default_rng(0).random((64, 64, 64), np.float32)


def grainy_color(points):
    """A texture of blots from 4 to 25 cm across, in which no two places look alike."""
    layers = [
        map_coordinates(_GRAIN, np.moveaxis(points, -1, 0) / size, order=1, mode="grid-wrap")
        for size in (0.04, 0.1, 0.25)
    ]
    return (0.1 + 0.8 * np.clip(0.5 + 0.7 * (sum(layers) - 1.5), 0, 1))[..., None] * (1.0, 0.9, 0.8)


def photograph(view, paint=wall_color):
    """The exact colour and depth of the room."""
    eye, rays = view.world_from_camera[:3, 3], view.camera.rays() @ view.world_from_camera[:3, :3].T
    depth = ((np.sign(rays) * ROOM - eye) / rays).min(axis=2)
    return paint(eye + rays * depth[..., None]), depth


def scan_room(folder, spoil=lambda index, view, color, depth: (view, color, depth), count=12):
    """A capture of the room. `spoil` gives each frame its faults."""
    frames = []
    for index, true_view in enumerate(room_views(count)):
        view, color, depth = spoil(index, true_view, *photograph(true_view))
        frames.append(Frame(view, folder / f"color{index}.png", folder / f"depth{index}.png"))
        cv2.imwrite(frames[-1].color_path, np.rint(color[..., ::-1].clip(0, 1) * 255).astype(np.uint8))
        cv2.imwrite(frames[-1].depth_path, np.rint(depth * 1000).astype(np.uint16))
    return Capture(tuple(frames))


def box_of_discs(half_sides=ROOM, count=40):
    """Gaussians on all six faces of a box."""
    parts = []
    for axis in range(3):
        for side in (-1, 1):
            u, v = np.meshgrid(*[np.linspace(-1, 1, count)] * 2)
            points = np.roll(np.column_stack([np.full(u.size, side), u.ravel(), v.ravel()]), axis, 1) * half_sides
            spacings = np.full(u.size, 2.5 * max(half_sides) / count)
            parts.append(Discs(points, np.tile(np.eye(3)[axis], (u.size, 1)), wall_color(points), spacings).rows(0))
    return from_rows(np.concatenate(parts))
