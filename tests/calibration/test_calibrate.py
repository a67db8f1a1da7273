import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from ruamel.yaml import YAML

from hypersim.calibration.calibrate import calibrate
from hypersim.geometry.transforms import invert
from hypersim.pipeline.project import Project
from hypersim.robot.calibration import read_hand_eye, read_intrinsics
from hypersim.robot.model import load_robot
from hypersim.robustness.shifts import SERVO_LAG
from hypersim.standin.config import StandInSettings
from hypersim.standin.driver import record_demonstrations
from hypersim.standin.renderer import RoomRenderer
from hypersim.standin.robot import StandInRobot
from hypersim_assets.cli import main
from tests.calibration.factories import pose_error, write_photographs
from tests.sim.factories import make_cell, make_layouts, shipped_robot


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    return folder, write_photographs(folder, shipped_robot("so101"), np.random.default_rng(2), 6, 192, depth=True)


def run(project, robot, *arguments):
    (project / "study.yaml").write_text(f"robot: {{base: {robot}}}  # mine\ntasks: {{bin_sort: }}\n")
    return main(["-C", str(project), "calibrate", *map(str, arguments), "--out", str(project / "pose.yaml")])


def test_photographs_place_a_new_camera_in_the_study(photographs, tmp_path):
    folder, base_from_camera = photographs
    assert run(tmp_path, "so101", folder, "--camera", "side", "--apply") == 0
    robot = load_robot(Project(tmp_path).study.robot)
    assert set(robot.cameras) == {"head", "wrist", "side"}
    assert robot.cameras["side"].sensor.width == 192
    millimetres, degrees = pose_error(
        robot.views(robot.link_poses(robot.home))["side"].world_from_camera, base_from_camera
    )
    assert millimetres < 3 and degrees < 0.3
    assert (tmp_path / "pose.overlay.png").is_file()
    assert "# mine" in (tmp_path / "study.yaml").read_text()


def test_joints_that_belong_to_other_photographs_are_refused(photographs, tmp_path, capsys):
    folder = shutil.copytree(photographs[0], tmp_path / "photographs")
    header, *rows = (folder / "joints.csv").read_text().splitlines()
    names, angles = zip(*(row.split(",", 1) for row in rows), strict=True)
    shifted = map(",".join, zip(names, angles[1:] + angles[:1], strict=True))
    (folder / "joints.csv").write_text("\n".join([header, *shifted]))
    assert run(tmp_path, "so101", folder, "--camera", "side") == 1
    assert "no pose was written" in capsys.readouterr().err
    assert (tmp_path / "pose.refused.png").is_file()
    assert not (tmp_path / "pose.yaml").exists()


@pytest.mark.integration
def test_a_wrong_focal_length_is_corrected_also_for_an_arm_without_a_gripper(photographs, tmp_path, capsys):
    folder = shutil.copytree(photographs[0], tmp_path / "photographs")
    lens = json.loads((folder / "camera_info.yaml").read_text())
    focal = lens["k"][0]
    lens["k"][0] = lens["k"][4] = 1.25 * focal
    (folder / "camera_info.yaml").write_text(json.dumps(lens))
    description = ElementTree.fromstring(shipped_robot("so101").settings.urdf.read_text().replace("gripper", "flange"))
    description.find("joint[@name='flange']").set("type", "fixed")
    ElementTree.ElementTree(description).write(tmp_path / "bare.urdf")
    (tmp_path / "study.yaml").write_text("robot: {urdf: bare.urdf}\n")
    out = tmp_path / "pose.yaml"
    assert main(["-C", str(tmp_path), "calibrate", str(folder), "--camera", "side", "--out", str(out)]) == 0
    printed = capsys.readouterr().out
    assert "corrected lens" in printed and "no gripper" in printed
    assert read_intrinsics(tmp_path / "pose.lens.yaml").fx == pytest.approx(focal, rel=0.02)
    assert pose_error(read_hand_eye(out), photographs[1])[0] < 15


def test_a_camera_that_moves_is_refused(photographs, tmp_path, capsys):
    assert run(tmp_path, "so101", photographs[0], "--camera", "wrist") == 1
    assert "stands still" in capsys.readouterr().err


def test_a_file_that_is_no_pose_is_not_replaced(photographs, tmp_path):
    (tmp_path / "pose.yaml").write_text("notes: mine")
    assert run(tmp_path, "so101", photographs[0], "--camera", "side") == 1
    assert (tmp_path / "pose.yaml").read_text() == "notes: mine"


@pytest.mark.integration
def test_a_recording_of_the_stand_in_gives_its_camera_and_delay(tmp_path, capsys):
    cell, settings = make_cell(), StandInSettings(seed=5, latency=0.18)
    record_demonstrations(cell, make_layouts(cell, 4), None, settings, 2, tmp_path / "recording")
    assert run(tmp_path, "r1", tmp_path / "recording", "--camera", "head", "--apply") == 0
    assert "hand" not in capsys.readouterr().out.replace("hand_eye", "")
    study = Project(tmp_path).study
    stand_in = StandInRobot(cell, None, settings)
    stand_in.reset(make_layouts(cell, 1)[0])
    stated, found = (robot.cameras["head"].link_from_camera for robot in (cell.robot, load_robot(study.robot)))
    true = stated @ RoomRenderer(np.eye(4), settings).calibration_error(0)
    # No image tells the first joint's zero from a turn of the camera about it, so the link that it moves is the datum.
    as_read, in_truth = (cell.robot.link_poses(cell.robot.home + off)[1] for off in (0, stand_in.simulation.zero_error))
    millimetres, degrees = pose_error(invert(as_read) @ found, invert(in_truth) @ true)
    # A pixel of these images spans about a degree.
    assert millimetres < 3 and degrees < 0.6
    assert study.randomisation.delay == pytest.approx(settings.latency, abs=0.02)
    assert list(study.randomisation.servo_lag.values()) == pytest.approx([SERVO_LAG] * 6, abs=0.02)


@pytest.mark.integration
@pytest.mark.parametrize("parts", [["images", "depth"], ["images"]])
def test_a_real_arm_without_its_gripper_is_found_near_the_reference(real_data, tmp_path, parts):
    source = real_data / "photos" / "xarm7"
    for name in ["joints.csv", "camera_info.yaml", *parts]:
        (tmp_path / name).symlink_to(source / name)
    urdf = real_data / "robots/xarm/xarm_description/urdf/xarm_device.urdf.xacro"
    (tmp_path / "study.yaml").write_text(f"robot: {{urdf: '{urdf}'}}\ntasks: {{bin_sort: }}\n")
    fit = calibrate(tmp_path, Project(tmp_path).study.robot, "head").fit
    reference = np.array(YAML(typ="safe").load(source / "reference_pose.yaml")["matrix"])
    millimetres, degrees = pose_error(fit.link_from_camera, reference)
    assert fit.weakness is None and not fit.estimate.with_hand
    assert millimetres < 15 and degrees < 1
