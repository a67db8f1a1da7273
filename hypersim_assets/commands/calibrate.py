"""`hypersim calibrate`."""

import math
from pathlib import Path

import numpy as np

from hypersim.calibration.calibrate import Calibration
from hypersim.calibration.calibrate import calibrate as calibrate_camera
from hypersim.calibration.shape import BareArm
from hypersim.calibration.timing import CommandTiming
from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.pipeline.project import Project
from hypersim.sim.config import RandomisationSettings
from hypersim.study.edit import Keys, Value
from hypersim.study.load import CACHE, STUDY
from hypersim.yaml_files import read_yaml
from hypersim_assets.commands import pose_files

HEADING = "`matrix` is the camera's optical frame (x right, y down, z forward) in `link`. Metres, radians and seconds."
LENS_HEADING = "The stated lens, with the focal length that `hypersim calibrate` fitted."
SPREAD = 0.02
"""Seconds either side of a fitted delay or lag, where the study has no spread of its own."""


def calibrate(root: Path, path: Path, camera: str, out: Path, task: str | None, apply: bool) -> None:
    """Writes a camera's pose and an overlay, and with `apply` puts what was found into the study."""
    pose_files.require_replaceable(out)
    try:
        project = Project(root)
    except InputError:
        if apply or not (arm := _bare_arm(root)):
            raise
        _write_results(calibrate_camera(path, arm, camera, cache=root / CACHE), camera, out)
        print("The robot's description has no gripper. Add one to it before the study can use this pose.")
        return
    study = project.study
    task = project.pick_task(task) if task else next(iter(study.demos or study.tasks))
    if apply and study.robot_for(task) != study.robot:
        raise InputError(f"the task {task!r} has a robot of its own, so --apply cannot set its camera in the study")
    result = calibrate_camera(path, study.robot_for(task), camera, study.demos.get(task), project.cache)
    _write_results(result, camera, out)
    changes = _camera_changes(project, task, result, camera, out)
    if result.timing is not None and result.loop_delay is not None:
        changes |= timing_changes(study.randomisation, result.loop_delay, result.timing)
    pose_files.offer_changes(project.root, changes, apply)


def _bare_arm(root: Path) -> BareArm | None:
    """The study's robot, if the study cannot be used because the robot's description has no gripper."""
    values = read_yaml(root / STUDY) if (root / STUDY).is_file() else {}
    return BareArm.of_section(values.get("robot"), root)


def _write_results(result: Calibration, camera: str, out: Path) -> None:
    picture = pose_files.save_picture_or_refuse(out, result.overlay, result.weakness)
    pose_files.write_document(out, HEADING, result.as_document())
    _print_findings(result, camera)
    if lens := result.corrected_lens:
        fx, fy, cx, cy = _opencv_intrinsics(lens)
        document = {"width": lens.width, "height": lens.height, "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "d": []}
        pose_files.write_document(_lens_file(out), LENS_HEADING, document)
        print(f"WARNING: {result.focal_finding} The pose holds only with the corrected lens, {_lens_file(out)}.")
    print(f"Wrote {out}. Check the outline in {picture}.")


def _print_findings(result: Calibration, camera: str) -> None:
    fit = result.fit
    x, y, z = fit.link_from_camera[:3, 3]
    print(f"The camera {camera!r} is at ({x:.4f}, {y:.4f}, {z:.4f}) m in {result.link!r}.")
    print(fit.describe_evidence())
    if not result.corrected_lens:
        print(result.focal_finding)
    if fit.is_focal_in_doubt:
        print("WARNING: the images are too few to confirm or to correct it. A wrong one moves the pose.")
    if result.has_depth and not fit.estimate.depth_images:
        print("The depth was not used: it does not lie on the colour's pixels, or is in another unit.")
    if not fit.estimate.with_hand:
        print("The images do not show the model's hand, so it was left out.")
    if result.joint_zeros:
        zeros = ", ".join(f"{name} {math.degrees(zero):+.1f}°" for name, zero in result.joint_zeros.items())
        print(f"The joints are not where they read, and the pose allows for it. Add to the readings: {zeros}.")
    if result.image_latency is not None:
        print(f"The images are {1000 * result.image_latency:.0f} ms older than the joint positions.")
    if result.timing is not None:
        lags = ", ".join(f"{name} {1000 * lag:.0f}" for name, lag in result.timing.lags.items())
        print(f"Commands take {1000 * result.timing.delay:.0f} ms more than one frame. Lags in ms: {lags}.")
    elif result.image_latency is not None:
        print("The recording has no commands that the joints follow, so their delay and lag were not fitted.")


def _camera_changes(project: Project, task: str, result: Calibration, camera: str, out: Path) -> dict[Keys, Value]:
    """The other cameras are named too, since listing one camera of an inferred robot drops those left out."""
    links = {name: settings.link for name, settings in project.study.robot.cameras.items()} | {camera: result.link}
    changes: dict[Keys, Value] = {("robot", "cameras", name, "link"): link for name, link in links.items()}
    changes["robot", "cameras", camera, "hand_eye"] = pose_files.from_project(project.root, out)
    if lens_file := _lens_file(out) if result.corrected_lens else result.lens_file:
        changes["robot", "cameras", camera, "intrinsics"] = pose_files.from_project(project.root, lens_file)
    recorded = project.study.demos[task].cameras.get(camera) if task in project.study.demos else None
    if result.corrected_lens and result.is_from_recording and recorded and recorded.intrinsics:
        changes["demos", task, "cameras", camera, "intrinsics"] = _opencv_intrinsics(result.corrected_lens)
    return changes


def timing_changes(stated: RandomisationSettings, delay: float, timing: CommandTiming) -> dict[Keys, Value]:
    """The settings that centre the simulator's draws on a fitted delay and lags.

    No draw is negative, so a spread that reached below zero would shift their mean, and is narrowed. A joint that did
    not move keeps the lag that the study gives it by name, or else gets the others' median.
    """
    lags = timing.lags
    named = stated.servo_lag if isinstance(stated.servo_lag, dict) else {}
    centres = dict.fromkeys(timing.idle_joints, float(np.median(list(lags.values())))) | named | lags
    centres = {name: round(lag, 3) for name, lag in centres.items()}
    least_lag = min(centres[name] for name in (*lags, *timing.idle_joints))
    changes: dict[Keys, Value] = {
        ("randomisation", "delay"): round(delay, 3),
        ("randomisation", "delay_spread"): min(stated.delay_spread or SPREAD, round(delay, 3)),
        ("randomisation", "servo_lag_spread"): min(stated.servo_lag_spread or SPREAD, least_lag),
    }
    if named:
        return changes | {("randomisation", "servo_lag", name): lag for name, lag in centres.items()}
    return changes | {("randomisation", "servo_lag"): centres}


def _lens_file(out: Path) -> Path:
    return out.with_suffix(".lens.yaml")


def _opencv_intrinsics(lens: Camera) -> list[float]:
    """fx, fy, cx and cy, with the first pixel's centre at zero."""
    return [round(value, 3) for value in (lens.fx, lens.fy, lens.cx - 0.5, lens.cy - 0.5)]
