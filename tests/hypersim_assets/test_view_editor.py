"""What `hypersim view` does with a drag and a save, without the browser."""

import numpy as np
import pytest

import hypersim
from hypersim.errors import InputError
from hypersim.geometry.transforms import from_rpy, from_yaw
from hypersim.study.edit import edit_study
from hypersim.study.load import load_study
from hypersim.viewer.editor import WorkcellEditor, inferred_cameras


def test_what_is_dragged_and_saved_is_what_is_built(project):
    lab = hypersim.open(project, workers=0)
    lines = (project / "study.yaml").read_text().splitlines()
    editor = WorkcellEditor(lab)
    assert editor.save(is_measured=False) == []
    before = editor.images()
    cell_from_wrist = editor.camera_views["wrist"].world_from_camera @ from_rpy((0.2, 0, 0), (0.02, 0, -0.03))
    editor.move_camera("wrist", cell_from_wrist)
    assert (editor.images()["head"] == before["head"]).all()
    assert (editor.images()["wrist"] != before["wrist"]).mean() > 0.2
    editor.drop_base(editor.workcell.scan_from_cell @ from_yaw(0.5, (0.1, 0, 0.05)))
    assert (editor.images()["head"] != before["head"]).mean() > 0.2

    assert editor.save(is_measured=False) == ["robot.cameras.wrist", "scans.example.placement"]
    saved = iter((project / "study.yaml").read_text().splitlines())
    assert all(line in saved for line in lines)
    built = WorkcellEditor(lab)
    assert built.workcell.scan_from_cell == pytest.approx(editor.workcell.scan_from_cell, abs=2e-3)
    assert built.camera_views["wrist"].world_from_camera == pytest.approx(cell_from_wrist, abs=1e-3)
    assert not built.workcell.registered

    built.drop_base(built.workcell.scan_from_cell @ from_yaw(0, (50, 0, 0)))
    with pytest.raises(InputError, match="neither a floor"):
        built.save(is_measured=True)


def test_a_refused_pose_opens_and_can_be_mended(project):
    study = project / "study.yaml"
    study.write_text("preset: smoke\nscans: {example: {placement: {base: {xyz: [900, 0, 0]}}}}\n")
    lab = hypersim.open(project, workers=0)
    editor = WorkcellEditor(lab)
    assert "refused" in editor.note
    editor.drop_base(editor.workcell.scan_from_cell)
    editor.save(is_measured=True)
    assert np.abs(lab.study.scan("example").placement.base.xyz).max() < 20
    assert lab.build("bin_sort/workcell").metrics["residual_mm"] < 20


def test_saving_one_inferred_camera_keeps_the_others(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text("robot: {urdf: 'python://pybullet_data/franka_panda/panda.urdf'}\n")
    robot = load_study(path).robot
    edit_study(path, inferred_cameras(path, robot) | {("robot", "cameras", "head", "position"): [1.0, 0.0, 0.5]})
    cameras = load_study(path).robot.cameras
    assert list(cameras) == list(robot.cameras)
    assert cameras["wrist"] == robot.cameras["wrist"]
    assert cameras["head"].position == (1, 0, 0.5)
