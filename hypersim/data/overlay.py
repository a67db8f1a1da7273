"""The robot's outline, drawn from its recorded joints over the recorded images, which exposes bad calibration."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hypersim.data.checks import Verdict
from hypersim.data.reader import Dataset
from hypersim.geometry.camera import Camera
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Lighting
from hypersim.render.sheet import contact_sheet, save_png

if TYPE_CHECKING:
    from hypersim.robot.model import RobotModel

EPISODES, FRAMES = 4, 6
SEARCH_DEGREES = 12
CLEARLY_BETTER = 1.1
MIN_FIT = 0.02
"""Of the outline's fit with itself."""
MIN_OUTLINE_PIXELS = 100
_SILHOUETTE = Lighting(color=(0, 0, 0), ambient=(0, 0, 0), background=(1, 1, 1))


def overlay_robot(robot: "RobotModel", demos: Path, png: Path, tolerance_degrees: float = 3.0) -> Verdict:
    """Writes the picture, and fails if the images' edges fit the outline clearly better once it is moved.

    Two pixels are always tolerated. A camera that hardly sees the robot cannot be judged, and the message says so.
    """
    dataset = Dataset(demos)
    robot.declaration().require(dataset.declaration, str(demos))
    shots = _shots(robot, dataset)
    rows = {name: [_drawn(*shot) for shot in taken[:: len(taken) // FRAMES]] for name, taken in shots.items()}
    save_png(png, contact_sheet(list(rows.values()), [f"{name}: the model's outline in green" for name in rows]))
    cameras = dataset.declaration.cameras
    allowed = {name: max(tolerance_degrees, math.degrees(2 / camera.fx)) for name, camera in cameras.items()}
    offsets = {name: _offset(taken, cameras[name], allowed[name]) for name, taken in shots.items()}
    passed = all(offset is None or offset <= allowed[name] for name, offset in offsets.items())
    message = "; ".join(f"{name} {_finding(offset)}" for name, offset in offsets.items())
    return Verdict(passed, message, {f"{name}_offset_degrees": x for name, x in offsets.items() if x != math.inf})


def _finding(offset: float | None) -> str:
    if offset is None:
        return "hardly sees the arm"
    return "shows no arm near where the model has it" if offset == math.inf else f"is off by about {offset:.1f}°"


def _shots(robot: "RobotModel", dataset: Dataset) -> dict[str, list[tuple[np.ndarray, np.ndarray]]]:
    """By camera, recorded images with the share of each pixel that the arm covers.

    The body is left out, since the table and the bins, which hide it, are not in the recordings' model.
    """
    renderer = RasterRenderer(RenderSettings())
    renderer.set_scene(robot.drawables()[1:], _SILHOUETTE)
    shots: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in robot.cameras}
    for index in np.linspace(0, len(dataset) - 1, min(EPISODES, len(dataset))).astype(int):
        episode = dataset.episode(index)
        for frame in np.linspace(0, len(episode) - 1, FRAMES).astype(int):
            poses = robot.link_poses(episode.state[frame])
            views = robot.views(poses)
            for name, drawn in zip(views, renderer.render(poses[1:], list(views.values())), strict=True):
                shots[name].append((episode.images[name][frame], 1 - drawn[..., 1].astype(np.float32) / 255))
    return shots


def _offset(shots: list[tuple[np.ndarray, np.ndarray]], camera: Camera, tolerance_degrees: float) -> float | None:
    """The angle of the shift that best lays the outlines along the images' edges; infinite if none does."""
    outline = np.concatenate([camera.rays()[np.abs(_gradient(cover)).max(-1) > 0.25] for _, cover in shots])
    if len(outline) < MIN_OUTLINE_PIXELS:
        return None
    reach = math.ceil(camera.fx * math.tan(math.radians(SEARCH_DEGREES)))
    fit = np.zeros((2 * reach + 1, 2 * reach + 1))
    for image, cover in shots:
        edges = np.mean([_directions(channel.astype(np.float32) / 255) for channel in cv2.split(image)], axis=0)
        padded = np.pad(edges, ((reach, reach), (reach, reach), (0, 0)))
        fit += cv2.matchTemplate(padded, _directions(cover), cv2.TM_CCORR)
    if fit.max() < MIN_FIT * sum(np.square(_directions(cover)).sum() for _, cover in shots):
        return math.inf
    down, right = np.indices(fit.shape) - reach
    centre = outline.mean(0)
    moved = centre + np.stack([right / camera.fx, down / camera.fy, np.zeros(fit.shape)], -1)
    angles = np.degrees(np.arctan2(np.linalg.norm(np.cross(moved, centre), axis=-1), moved @ centre))
    near = np.where(angles <= tolerance_degrees, fit, -np.inf)
    return float(angles.flat[(fit if fit.max() > CLEARLY_BETTER * near.max() else near).argmax()])


def _gradient(image: np.ndarray) -> np.ndarray:
    return np.stack([cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))], -1)


def _directions(image: np.ndarray) -> np.ndarray:
    """Edges as vectors at twice their angle, so that dark on light matches light on dark; strong ones saturate."""
    x, y = cv2.split(_gradient(image))
    return np.stack([x * x - y * y, 2 * x * y], -1) / (x * x + y * y + 0.05**2)[..., None]


def _drawn(image: np.ndarray, cover: np.ndarray) -> np.ndarray:
    zoom = max(1, 288 // image.shape[1])
    picture = image.repeat(zoom, 0).repeat(zoom, 1)
    inside = (cv2.resize(cover, None, fx=zoom, fy=zoom) > 0.5).astype(np.uint8)
    picture[inside > cv2.erode(inside, np.ones((3, 3), np.uint8))] = (0, 255, 0)
    return picture
