"""Calibrates a camera from a folder of photographs or from a recording, and describes the result."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hypersim.calibration.overlay import draw_overlay
from hypersim.calibration.photographs import LENS, is_photograph_folder, read_photographs
from hypersim.calibration.pose import CameraFit, fit_camera
from hypersim.calibration.recording import read_recording
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.timing import CommandTiming, fit_timing
from hypersim.data.recordings.config import DemoSettings
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot

MOST_LATENCY_ERROR = 0.02
"""The images' latency is reported only if its standard error is at most this many seconds."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was found. If `fit.weakness` is not None, only the overlay is of use."""

    link: str
    """The link that carries the camera."""
    fit: CameraFit
    overlay: np.ndarray
    """An RGB picture of the model's outline over the images."""
    lens_file: Path | None = None
    """The photographs' own calibration file."""
    image_latency: float | None = None
    """Seconds by which a recording's images are older than its joint positions."""
    timing: CommandTiming | None = None
    """How a recording's joints follow its commands."""

    @property
    def loop_delay(self) -> float | None:
        """Seconds lost from a camera to the motors. The simulator has one delay, which stands for both parts."""
        if self.timing is None:
            return None
        return max(self.timing.delay + (self.image_latency or 0.0), 0.0)

    def as_document(self) -> dict[str, Any]:
        """The content of the pose file, which a camera's `hand_eye` reads."""
        document: dict[str, Any] = {
            "link": self.link,
            "matrix": self.fit.link_from_camera.round(7).tolist(),
            "confidence": round(self.fit.confidence, 3),
            "position_error": round(self.fit.position_error, 5),
            "angle_error_degrees": round(math.degrees(self.fit.angle_error), 3),
        }
        if self.image_latency is not None:
            document["image_latency"] = round(self.image_latency, 3)
        if self.timing is not None and self.loop_delay is not None:
            document["command_delay"] = round(self.timing.delay, 3)
            document["delay"] = round(self.loop_delay, 3)
            document["servo_lag"] = {name: round(lag, 3) for name, lag in self.timing.lags.items()}
        return document


def calibrate(
    source: Path, robot: RobotSettings, camera: str, mapping: DemoSettings | None = None, cache: Path | None = None
) -> Calibration:
    """Finds a still camera's pose in its link's frame, and from a recording also the robot's delays.

    Args:
        source: A folder of photographs with `joints.csv`, a LeRobot dataset, a ROS bag or a folder of them.
        robot: The robot that the images show.
        camera: The camera's name. One that the robot lacks is taken to be fixed to the root link.
        mapping: How a recording's names and units map to the robot's.
        cache: A folder for simplified meshes.
    """
    shape = RobotShape(robot, camera, cache)
    if is_photograph_folder(source):
        scenes = [read_photographs(source, shape)]
        fit = fit_camera(shape, scenes)
        lens_file = source / LENS if (source / LENS).is_file() else None
        return Calibration(shape.camera_link, fit, draw_overlay(shape, scenes, fit.estimate), lens_file)
    model = load_robot(robot, cache)
    recording = read_recording(source, camera, model, shape, mapping or DemoSettings())
    fit = fit_camera(shape, recording.scenes, fit_latency=True)
    return Calibration(
        shape.camera_link,
        fit,
        draw_overlay(shape, recording.scenes, fit.estimate),
        image_latency=fit.estimate.latency if fit.latency_error <= MOST_LATENCY_ERROR else None,
        timing=fit_timing(recording.commanded, model.groups, robot.rate) if recording.commanded else None,
    )
