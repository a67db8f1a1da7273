"""A capture's frames as the fit corrected them: their poses, exposures and the registration of their depth."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply
from hypersim.scan.capture import Capture, Frame
from hypersim.splat.inpainting import completed_depth

FRAMES_FILE = "frames.json"

_INVERSION_STEPS = 3
_LANDING_PIXELS = 1.5
"""A measurement that lands farther than this from a pixel is not its depth: the depth camera could not see there."""


@dataclass(frozen=True, eq=False)
class DepthRegistration:
    """Where a frame's depth image was really taken from, when that is not quite the colour camera."""

    color_from_depth: np.ndarray = field(default_factory=lambda: np.eye(4))
    """4 × 4, from the depth camera's optical frame to the colour camera's."""
    ray_scale: float = 1.0
    """The colour camera's focal length over the depth camera's."""

    def register(self, depth: np.ndarray, camera: Camera) -> np.ndarray:
        """An (H, W) depth image as the colour `camera` would have measured it; zero where nothing was measured."""
        is_identity = self.ray_scale == 1 and np.array_equal(self.color_from_depth, np.eye(4))
        if is_identity or not depth.any():
            return depth
        rays = camera.rays() * np.array([self.ray_scale, self.ray_scale, 1], np.float32)
        filled = np.where(depth > 0, depth, completed_depth(depth))
        points = apply(self.color_from_depth.astype(np.float32), rays * filled[..., None])
        landing = (camera.project(points) - 0.5).astype(np.float32)

        # Each colour pixel looks for the depth pixel that lands on it, by fixed-point iteration.
        pixels = np.dstack(np.meshgrid(np.arange(camera.width), np.arange(camera.height))).astype(np.float32)
        source = pixels
        for _ in range(_INVERSION_STEPS):
            source = np.rint(source) + pixels - _nearest(landing, source, cv2.BORDER_REPLICATE)
        missed = np.abs(_nearest(landing, source, cv2.BORDER_REPLICATE) - pixels)
        has_landed = np.maximum(missed[..., 0], missed[..., 1]) < _LANDING_PIXELS
        measured = np.where(depth > 0, points[..., 2], np.float32(0))
        return np.where(has_landed, _nearest(measured, source, cv2.BORDER_CONSTANT), np.float32(0))


def _nearest(image: np.ndarray, pixels: np.ndarray, border: int) -> np.ndarray:
    return cv2.remap(image, pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST, borderMode=border)


@dataclass(frozen=True, eq=False)
class FrameCorrection:
    """What the fit found out about one frame."""

    index: int
    """The frame's place in the capture."""
    world_from_camera: np.ndarray
    """4 × 4: the colour camera's pose among the Gaussians."""
    gain: np.ndarray
    """(3,) RGB."""
    offset: np.ndarray
    """(3,) RGB."""
    registration: DepthRegistration


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedFrame(Frame):
    """A frame at its corrected pose. With white at 1, its photograph is `gain` × the splats' colour + `offset`."""

    gain: np.ndarray = field(default_factory=lambda: np.ones(3))
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    registration: DepthRegistration = field(default_factory=DepthRegistration)

    def depth(self) -> np.ndarray:
        """(H, W) float32 metres along z, registered to the colour; zero where there is no measurement."""
        return self.registration.register(super().depth(), self.view.camera)

    def balanced_color(self) -> np.ndarray:
        """(H, W, 3) float32 RGB with white near 1: the photograph in the splats' exposure and white balance."""
        scale, shift = 1 / (255 * self.gain), self.offset / self.gain
        return self.color() * scale.astype(np.float32) - shift.astype(np.float32)


def write_corrections(folder: Path, corrections: Sequence[FrameCorrection]) -> None:
    """Writes `frames.json` beside the Gaussians."""
    entries = [
        {
            "index": each.index,
            "world_from_camera": each.world_from_camera.tolist(),
            "gain": each.gain.tolist(),
            "offset": each.offset.tolist(),
            "color_from_depth": each.registration.color_from_depth.tolist(),
            "ray_scale": each.registration.ray_scale,
        }
        for each in corrections
    ]
    (folder / FRAMES_FILE).write_text(json.dumps({"frames": entries}))


def fitted_frames(capture: Capture, gaussians_folder: Path) -> list[FittedFrame]:
    """The frames of `capture` that the Gaussians in a `scan/gaussians` artifact were fitted to, in their order.

    An artifact without `frames.json` corrected nothing, so it gives all the frames as they were captured.
    """
    path = gaussians_folder / FRAMES_FILE
    if not path.exists():
        return [FittedFrame(**vars(frame)) for frame in capture.frames]
    frames = []
    for entry in json.loads(path.read_text())["frames"]:
        frame = capture.frames[entry["index"]]
        moved = replace(frame, view=View(frame.view.camera, np.array(entry["world_from_camera"])))
        registration = DepthRegistration(np.array(entry["color_from_depth"]), entry["ray_scale"])
        gain, offset = np.array(entry["gain"]), np.array(entry["offset"])
        frames.append(FittedFrame(**vars(moved), gain=gain, offset=offset, registration=registration))
    return frames
