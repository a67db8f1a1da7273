"""Pictures by which a user judges a placed workcell before any dataset is made in it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.scan.capture import Frame
from hypersim.scene.config import SurfaceSettings
from hypersim.sim.still_scene import StillScene, at_width

CAMERAS_FILE, PHOTOGRAPH_FILE = "cameras.png", "photograph.png"
_WIDTH = 480
_CANDIDATE_FRAMES = 12
"""Only this many frames, those that face the work surface best, have their depth read to see if it is hidden."""
_HIDDEN_BY = 0.15
"""A point is hidden where the measured depth is this many metres short of it."""


def save_camera_frames(scene: StillScene, out: Path) -> None:
    """Writes `cameras.png`: each camera's first frame, drawn large and then at the size that a policy sees."""
    names, views = list(scene.camera_views), list(scene.camera_views.values())
    if not views:
        return
    large = scene.render([View(at_width(view.camera, _WIDTH), view.world_from_camera) for view in views])
    rows, labels = [], []
    for name, sharp, small in zip(names, large, scene.render(views), strict=True):
        height, width, _ = small.shape
        rows.append([sharp, cv2.resize(small, (_WIDTH, len(sharp)), interpolation=cv2.INTER_NEAREST)])
        labels.append(f"The first frame of the camera '{name}'. On the right it is {width} x {height}, as in datasets.")
    save_png(out / CAMERAS_FILE, contact_sheet(rows, labels))


def save_photograph_comparison(
    scene: StillScene, frames: Sequence[Frame], scan_from_cell: np.ndarray, surface: SurfaceSettings, out: Path
) -> None:
    """Writes `photograph.png`: the scan's best photograph of the work surface, beside the same view rendered."""
    if not frames:
        return
    frame = _best_frame(frames, scan_from_cell, surface)
    camera = at_width(frame.view.camera, _WIDTH)
    cell_from_camera = invert(scan_from_cell) @ frame.view.world_from_camera
    photograph = cv2.resize(frame.color(), (camera.width, camera.height), interpolation=cv2.INTER_AREA)
    pair = [photograph, *scene.render([View(camera, cell_from_camera)])]
    is_upside_down = cell_from_camera[2, 1] > 0
    if is_upside_down:
        pair = [np.rot90(image, 2) for image in pair]
    label = "A photograph of the scan, and the same view rendered with the workcell in it."
    save_png(out / PHOTOGRAPH_FILE, contact_sheet([pair], [label]))


def _best_frame(frames: Sequence[Frame], scan_from_cell: np.ndarray, surface: SurfaceSettings) -> Frame:
    """The frame in which the work surface is most complete and largest."""
    x, y = np.meshgrid(*(np.linspace(-side / 2, side / 2, 9) for side in surface.size))
    points = apply(scan_from_cell, np.column_stack([x.ravel(), y.ravel(), np.full(x.size, surface.height)]))

    def merit(frame: Frame, depth: np.ndarray | None = None) -> float:
        camera = frame.view.camera
        in_camera = apply(invert(frame.view.world_from_camera), points)
        in_camera = in_camera[in_camera[:, 2] > 0]
        pixels = camera.project(in_camera)
        is_shown = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
        distances = in_camera[is_shown, 2]
        if depth is not None:
            columns, rows = pixels[is_shown].astype(int).T
            measured = depth[rows, columns]
            distances = distances[(measured == 0) | (measured > distances - _HIDDEN_BY)]
        return float(np.sum(1 / np.maximum(distances, 1)))

    facing = sorted(frames, key=merit, reverse=True)[:_CANDIDATE_FRAMES]
    return max(facing, key=lambda frame: merit(frame, frame.depth()))
