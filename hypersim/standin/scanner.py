"""A hand-held RGB-D scan of the example room."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at, rigid
from hypersim.scan.stored import CaptureWriter
from hypersim.stage import Metrics, track
from hypersim.standin.config import ExampleScanSettings
from hypersim.standin.room import SCAN_FROM_ROOM, example_room
from hypersim.standin.sensor import SCANNER, measure_depth
from hypersim.standin.tracer import Tracer

FIELD_OF_VIEW = math.radians(78)
POSITION_NOISE, ANGLE_NOISE = 0.001, math.radians(0.03)
"""The spread of the tracker's error along and about each axis."""
_LAPS = ((2.7, -0.12, 1.5), (0.15, -0.62, 1.45), (3.3, -0.95, 1.4))
"""Heading from straight outwards, pitch and height: across at the walls, out at the furniture, in at the floor."""


def scan_example_room(settings: ExampleScanSettings, out: Path) -> Metrics:
    """Writes a `transforms.json` capture, which like a real one does not say which way is up."""
    rng, tracer, writer = np.random.default_rng(settings.seed), Tracer(example_room()), CaptureWriter(out)
    camera = Camera.from_fov(settings.width, settings.height, FIELD_OF_VIEW)
    for room_from_camera in track(_walk(settings.frames, rng), "Scanning the example room", settings.frames):
        picture = tracer.trace(View(camera, room_from_camera))
        color = SCANNER.develop(picture.light, SCANNER.wanted_gain(picture.light), rng)
        error = rigid(Rotation.from_rotvec(rng.normal(0, ANGLE_NOISE, 3)).as_matrix(), rng.normal(0, POSITION_NOISE, 3))
        reported = View(camera, SCAN_FROM_ROOM @ room_from_camera @ error)
        writer.add(reported, color, measure_depth(picture.depth, camera, rng))
    writer.finish()
    return {"frames": len(writer)}


def _walk(frames: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for progress in np.arange(frames) * len(_LAPS) / frames:
        lap = int(progress)
        (turn, pitch, height), angle = _LAPS[lap], 2 * math.pi * progress + 0.4 * lap
        eye = rng.normal((0.85 * math.cos(angle), 1.25 * math.sin(angle), height), 0.03)
        heading, pitch = angle + turn + rng.normal(0, 0.04), pitch + rng.normal(0, 0.04)
        forward = np.array([math.cos(heading), math.sin(heading), math.tan(pitch)])
        yield look_at(eye, eye + forward, rng.normal((0, 0, 1), 0.02))
