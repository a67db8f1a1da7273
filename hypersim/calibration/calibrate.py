"""Calibrates a camera from a folder of photographs or from a recording, and describes the result."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hypersim.calibration.overlay import draw_overlay
from hypersim.calibration.photographs import LENS, is_photograph_folder, read_photographs
from hypersim.calibration.pose import CameraFit, fit_camera
from hypersim.calibration.recording import read_recording
from hypersim.calibration.shape import BareArm, RobotShape
from hypersim.calibration.shots import Shots
from hypersim.calibration.timing import CommandTiming, fit_timing
from hypersim.data.recordings.config import DemoSettings
from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot

MOST_LATENCY_ERROR = 0.02
"""The images' latency is reported only if its standard error is at most this many seconds."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was found. If `weakness` is not None, only the overlay is of use."""

    link: str
    """The link that carries the camera."""
    fit: CameraFit
    overlay: np.ndarray
    """An RGB picture of the model's outline over the images."""
    stated_lens: Camera
    has_depth: bool
    lens_file: Path | None = None
    """The photographs' own calibration file."""
    image_latency: float | None = None
    """Seconds by which a recording's images are older than its joint positions."""
    timing: CommandTiming | None = None
    """How a recording's joints follow its commands."""
    is_from_recording: bool = False

    @property
    def corrected_lens(self) -> Camera | None:
        """The lens with the fitted focal length, if the stated one is wrong. The pose then holds only with this one."""
        return None if self.fit.estimate.focal_scale == 1 else self.fit.estimate.lens(self.stated_lens)

    @property
    def focal_finding(self) -> str:
        """A sentence on how the focal length that fits the images compares with the stated one."""
        fitted = self.fit.focal_check.lens(self.stated_lens).fx
        error = fitted * self.fit.focal_error
        return (
            f"The focal length is stated as {self.stated_lens.fx:.1f} pixels, and measures {fitted:.1f} ± {error:.2g}."
        )

    @property
    def joint_zeros(self) -> dict[str, float]:
        """Radians by which the joints' true angles exceed their readings, if a recording shows that they do."""
        return self.fit.estimate.zeros

    @property
    def weakness(self) -> str | None:
        """Why the pose must not be used, or None if the evidence supports it."""
        if self.fit.weakness is None and self.corrected_lens and self.stated_lens.distortion:
            return (
                f"the lens is another camera's, or the images were cropped or zoomed. {self.focal_finding} Its "
                "distortion cannot be right either, so calibrate the lens again."
            )
        return self.fit.weakness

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
            **self.fit.evidence(),
            "focal_scale": round(self.fit.estimate.focal_scale, 4),
        }
        if self.joint_zeros:
            document["joint_zeros"] = {name: round(zero, 4) for name, zero in self.joint_zeros.items()}
        if self.image_latency is not None:
            document["image_latency"] = round(self.image_latency, 3)
        if self.timing is not None and self.loop_delay is not None:
            document["command_delay"] = round(self.timing.delay, 3)
            document["delay"] = round(self.loop_delay, 3)
            document["servo_lag"] = {name: round(lag, 3) for name, lag in self.timing.lags.items()}
        return document


def calibrate(
    source: Path,
    robot: RobotSettings | BareArm,
    camera: str,
    mapping: DemoSettings | None = None,
    cache: Path | None = None,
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
        lens_file = source / LENS if (source / LENS).is_file() else None
        return replace(_camera_alone(shape, scenes, fit_latency=False), lens_file=lens_file)
    if isinstance(robot, BareArm):
        raise InputError(
            f"{robot.urdf} has no gripper, so it can be calibrated from photographs but not from a recording"
        )
    model = load_robot(robot, cache)
    recording = read_recording(source, camera, model, shape, mapping or DemoSettings())
    result = _camera_alone(shape, recording.scenes, fit_latency=True)
    return replace(
        result,
        is_from_recording=True,
        image_latency=result.fit.estimate.latency if result.fit.latency_error <= MOST_LATENCY_ERROR else None,
        timing=fit_timing(recording.commanded, model.groups, robot.rate) if recording.commanded else None,
    )


def _camera_alone(shape: RobotShape, scenes: list[Shots], fit_latency: bool) -> Calibration:
    fit = fit_camera(shape, scenes, fit_latency)
    has_depth = any(shots.depths is not None for shots in scenes)
    return Calibration(
        shape.camera_link, fit, draw_overlay(shape, scenes, fit.estimate), scenes[0].stated_lens, has_depth
    )
