"""Registers the robot's base in a reconstructed scan, in either of two ways, and describes the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hypersim.calibration.registration.base_fit import BaseFit
from hypersim.calibration.registration.depth_views import DepthView, PosedRobot, points_of, views_of_splats
from hypersim.calibration.registration.frame_joints import frame_postures, still_posture
from hypersim.calibration.registration.picture import draw_registration
from hypersim.calibration.registration.standing import StandingRobot
from hypersim.calibration.registration.wrist import fit_wrist_scan
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import evenly, shrunk_camera
from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert
from hypersim.robot.calibration import mount_of
from hypersim.scan.capture import Capture, Frame
from hypersim.scan.voxels import VoxelMeans
from hypersim.scene.config import PlacementSettings
from hypersim.splat.fit.targets import spread_out
from hypersim.splat.frames import fitted_frames

MOST_FRAMES = 200
SHOWN_FRAMES = 9
CLOUD_SPACING = 0.01
CLOUD_SIDE = 96
LEAST_HAND_CONFIDENCE = 0.5
"""The model's hand is taken to be in the scan if this share of the depth on it agrees."""


@dataclass(frozen=True, eq=False)
class Registration:
    """What was found, in the capture's own frame. If `fit.weakness` is not None, only the picture is of use."""

    fit: BaseFit
    picture: np.ndarray
    robot_cloud: np.ndarray
    """(N, 3): points on all that the scan may show of the robot."""
    link_from_camera: np.ndarray | None = None
    """The wrist camera's pose in its link, if that was fitted too."""


def register_standing_robot(
    joints: Path, shape: RobotShape, capture: Capture, gaussians_folder: Path, placement: PlacementSettings
) -> Registration:
    """Finds the robot in a scan that shows it. The hand is left out of the fit, since it is so often another one.

    Args:
        joints: A sheet or a ROS bag with the posture in which the robot was scanned.
        shape: The robot.
        capture: The scan.
        gaussians_folder: Its splats and its frames' corrected poses.
        placement: May say which way is up, and roughly where the base is.
    """
    base_from_links = shape.poses_in_base(still_posture(joints, shape)[None])[0]
    frames = spread_out(fitted_frames(capture, gaussians_folder), MOST_FRAMES)
    views = [DepthView.of(frame) for frame in frames] or views_of_splats(capture, gaussians_folder)
    arm = PosedRobot(shape, shape.faces(with_hand=False), base_from_links)
    standing = StandingRobot(arm, views)
    up = capture.up if placement.up is None else np.array(placement.up)
    fit = standing.locate(up, placement.base.xyz - capture.origin if placement.base else None)

    whole = replace(arm, faces=shape.faces(with_hand=True))
    hand = replace(arm, faces=np.setdiff1d(whole.faces, arm.faces))
    robot = whole if standing.agreeing_share(hand, fit.scan_from_base) >= LEAST_HAND_CONFIDENCE else arm
    shown = standing.best_views(fit.scan_from_base, SHOWN_FRAMES) or views[:SHOWN_FRAMES]
    picture = draw_registration([(view, robot) for view in shown], fit.scan_from_base)
    return Registration(fit, picture, apply(fit.scan_from_base, robot.outer_surface(CLOUD_SPACING).points))


def register_wrist_scan(joints: Path, shape: RobotShape, capture: Capture, gaussians_folder: Path) -> Registration:
    """Finds the base from the path of the camera that took the scan, which is the one that `shape` was made for.

    Args:
        joints: A sheet with a row for each frame, or a ROS bag.
        shape: The robot, and the link that carries the camera.
        capture: The scan.
        gaussians_folder: Its frames' corrected poses.
    """
    if shape.camera_settings is None or not set(shape.joints_that_carry_camera()) & set(shape.arm_joints):
        raise InputError(
            "--camera must name the camera that took the scan, and `robot.cameras` must give it a `link` on the arm"
        )
    postures = frame_postures(joints, shape, fitted_frames(capture, gaussians_folder))
    frames, positions = list(postures), np.array(list(postures.values()))
    scan_from_cameras = np.array([frame.view.world_from_camera for frame in frames])
    base_from_links = shape.camera_link_poses(positions)
    known_mount = mount_of(shape.camera_settings, on_base=False) if shape.camera_settings.hand_eye else None
    fit, mount = fit_wrist_scan(scan_from_cameras, base_from_links, known_mount)

    robots = [PosedRobot(shape, shape.faces(with_hand=True), poses) for poses in shape.poses_in_base(positions)]
    paths = np.stack([invert(fit.scan_from_base) @ scan_from_cameras, base_from_links @ mount])[..., :3, 3]
    shown = [(DepthView.of(frames[index]), robots[index]) for index in evenly(len(frames), SHOWN_FRAMES)]
    picture = draw_registration(shown, fit.scan_from_base, paths)
    cloud = _seen_by_own_camera(frames, robots, fit.scan_from_base)
    return Registration(fit, picture, cloud, mount if known_mount is None else None)


def _seen_by_own_camera(
    frames: Sequence[Frame], robots: Sequence[PosedRobot], scan_from_base: np.ndarray
) -> np.ndarray:
    """(N, 3): the parts of the robot that are in any frame, each in that frame's posture, and the first posture."""
    cloud = VoxelMeans(CLOUD_SPACING)
    cloud.add(apply(scan_from_base, robots[0].outer_surface(CLOUD_SPACING).points))
    for frame, robot in zip(frames, robots, strict=True):
        view = View(shrunk_camera(frame.view.camera, CLOUD_SIDE), frame.view.world_from_camera)
        cloud.add(points_of(view, robot.draw(view, scan_from_base)[1]))
    return cloud.means()[:, :3]
