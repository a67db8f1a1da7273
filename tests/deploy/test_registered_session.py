"""From a scan that shows the robot to recorded trials, through the command line, with a simulated arm."""

import numpy as np
import pytest

from hypersim import open as open_project
from hypersim.deploy import campaign
from hypersim.deploy.scan_obstacles import read_registered_scan
from hypersim.evaluation.inbox import read_inbox
from hypersim.evaluation.records import Source
from hypersim.geometry import shapes
from hypersim.geometry.transforms import apply, invert, rigid
from hypersim.pipeline.project import Project
from hypersim.robot.calibration import read_hand_eye
from hypersim.robot.model import load_robot
from hypersim.scene.workcell import Workcell, cleared_splats
from hypersim.sim.task_setup import arm_points
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim_assets.cli import main
from tests.calibration.factories import pose_error, room_with_table, walk_around, write_scan
from tests.deploy.factories import IdealRobot, Person
from tests.hypersim_assets.factories import write_study
from tests.scene.factories import between
from tests.sim.factories import shipped_robot

CHECKPOINT = "stack/checkpoint/swing/unknown"
POLICY = """
class Swing:
    def __init__(self, declaration):
        pass

    def act(self, observation):
        return observation.state + [0.1, 0, 0, 0, 0, 0, 0, 0]
"""
CABINET = between((-0.3, 0.36, 0.76), (0.2, 0.56, 1.35))
"""It stands beside the work surface, where the policy swings the arm."""


@pytest.mark.integration
def test_a_session_on_a_registered_scan_keeps_from_the_room_and_not_from_the_scanned_robot(tmp_path, monkeypatch, rng):
    model = shipped_robot("panda")
    meshes, cell_from_base = room_with_table(model)
    room = [*meshes, shapes.box(CABINET.size).moved(rigid(position=CABINET.centre))], cell_from_base
    scanned = model.home + np.array([-2, 0.3, 0, 0.5, 0, 0, 0, 0])
    cameras = walk_around(model, scanned, rng, 8, 5.5) + walk_around(model, model.home, rng, 8, 5.5)
    truth = write_scan(tmp_path / "scan", model, [scanned] * 16, cameras, rng, room=room)

    root = write_study(
        tmp_path / "project",
        robot={"base": "panda"},
        tasks={"stack": None},
        gaussians={"image_size": 160, "max_gaussians": 40_000, "spacing": 1},
        mesh={"image_size": 160, "resolution": 64, "collision_faces": 20_000},
        external_policies={"swing": {"python": "swinging:Swing"}},
        evaluation={"physical_trials": 1, "attempt_seconds": 1.2},
        deploy={"slowdown": 1, "safety": {"stale_after": 5, "driver_timeout": 30, "lag": 2}},
        runtime={"workers": 1},
    )
    (root / "swinging.py").write_text(POLICY)
    lab = open_project(root, workers=0)
    lab.add_scan(tmp_path / "scan", "lab")
    lab.build("scan/gaussians")
    command = ["-C", str(root)]
    assert (
        main([*command, "register", str(tmp_path / "scan/joints.csv"), "--out", str(root / "base.yaml"), "--apply"])
        == 0
    )
    millimetres, degrees = pose_error(read_hand_eye(root / "base.yaml", np.inf), truth)
    assert millimetres < 10 and degrees < 1

    for asset in ("stack/workcell", "stack/eval_layouts", CHECKPOINT):
        lab.build(asset)
    workcell = Workcell.read(lab.get("stack/workcell").path)
    splats = read_gaussians(lab.get("scan/gaussians").path / GAUSSIANS_FILE)
    arm = between((-3, -3, 0.9), (3, -0.36, 1.8))
    arm = between(
        *np.clip([arm.low, arm.high], *np.percentile(arm_points(model, cell_from_base, scanned), [0, 100], 0))
    )
    in_cell = invert(workcell.scan_from_cell)
    assert arm.contains(apply(in_cell, splats.means)).sum() > 100
    assert not arm.contains(apply(in_cell, cleared_splats(workcell, splats, None).means)).any()
    assert not arm.contains(workcell.vertices).any()
    scan = read_registered_scan(lab.get("stack/workcell").path, lab.get("scan/mesh").path)
    assert arm.contains(scan.triangles).any()

    # The arm starts where it was scanned, so it could not go home if its own image were an obstacle.
    robot = IdealRobot(scanned, load_robot(Project(root).study.robot))
    operator = Person(robot)
    monkeypatch.setattr(campaign, "connect", lambda *_: robot)
    monkeypatch.setattr(campaign, "Terminal", lambda: operator)
    assert main([*command, "robot", CHECKPOINT]) == 0, operator.heard
    assert [row.trial.source for row in read_inbox(root / "trials").rows] == [Source.PHYSICAL] * 2, operator.heard
    assert any("the scan (" in text for text in operator.heard)
    points = np.concatenate([arm_points(model, cell_from_base, state) for state in robot.commands])
    assert CABINET.grown(0.08).contains(points).any()
    assert not CABINET.contains(points).any()
