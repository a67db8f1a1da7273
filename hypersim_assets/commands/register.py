"""`hypersim register`."""

from pathlib import Path

import numpy as np

from hypersim.calibration.registration.register import Registration, register_standing_robot, register_wrist_scan
from hypersim.calibration.shape import RobotShape
from hypersim.errors import InputError
from hypersim.geometry.transforms import rigid
from hypersim.lab.lab import Lab
from hypersim.pipeline.project import Project
from hypersim.scan.files import write_cloud
from hypersim.scan.stored import open_capture
from hypersim.scene.site.stated import pose_text, pose_values
from hypersim.study.edit import Keys, Value
from hypersim_assets.commands import pose_files

HEADING = "`matrix` is the robot's base in the scan's frame, in metres."
CAMERA_HEADING = "`matrix` is the camera's optical frame (x right, y down, z forward) in `link`, in metres."


def register(
    root: Path, path: Path, camera: str | None, out: Path, scan: str | None, task: str | None, apply: bool
) -> None:
    """Writes the base's pose, a picture and the scanned robot's points, and with `apply` puts them into the study."""
    pose_files.require_replaceable(out)
    project = Project(root)
    scan = project.pick_scan(scan)
    placement = project.study.scan(scan).placement
    robot = project.study.robot_for(project.pick_task(task) if task else next(iter(project.study.tasks)))
    if apply and placement.board:
        raise InputError(f"the scan {scan!r} is registered by `placement.board`. Remove that, or leave --apply out")
    if not path.exists():
        raise InputError(f"{path} does not exist")
    shape = RobotShape(robot, camera or "", project.cache)
    lab = Lab(root)
    gaussians = lab.build("scan/gaussians", scan).path
    capture = open_capture(lab.get("scan/capture", scan).path)
    if camera:
        result = register_wrist_scan(path, shape, capture, gaussians)
    else:
        result = register_standing_robot(path, shape, capture, gaussians, placement)
    picture = pose_files.save_picture_or_refuse(out, result.picture, result.fit.weakness)

    files_from_base = rigid(position=capture.origin) @ result.fit.scan_from_base
    _write_pose(out, files_from_base, result)
    cloud = out.with_suffix(".robot.ply")
    write_cloud(cloud, result.robot_cloud + capture.origin)
    print(f"Wrote {out}, and the scanned robot's points to {cloud}. Check the outline in {picture}.")
    if result.link_from_camera is not None:
        mount = out.with_suffix(".camera.yaml")
        document = {"link": shape.camera_link, "matrix": result.link_from_camera.round(7).tolist()}
        pose_files.write_document(mount, CAMERA_HEADING, document)
        print(
            f"The camera's pose on the arm was fitted too. To use it, set `robot.cameras.{camera}.hand_eye: {mount}`."
        )

    xyz, rpy = pose_values(files_from_base)
    keys = ("scans", scan, "placement")
    changes: dict[Keys, Value] = {
        (*keys, "base", "xyz"): xyz,
        (*keys, "base", "rpy"): rpy,
        (*keys, "measured"): True,
        (*keys, "robot_cloud"): pose_files.from_project(project.root, cloud),
    }
    pose_files.offer_changes(project.root, changes, apply)


def _write_pose(out: Path, files_from_base: np.ndarray, result: Registration) -> None:
    pose_files.write_document(out, HEADING, {"matrix": files_from_base.round(7).tolist()} | result.fit.evidence())
    print(f"The robot's base is at {pose_text(files_from_base)} in the scan.")
    print(result.fit.describe_evidence())
