"""LeRobot's own SO-101 driver, in its own environment, against simulated servos on a serial line."""

import functools
import json
import math
import os
import pickle
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hypersim.deploy import campaign
from hypersim.deploy.config import DeploySettings, LeRobotDriverSettings
from hypersim.errors import HyperSimError
from hypersim.evaluation.config import EvaluationSettings
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scene.catalog import build_catalog
from hypersim.sim.task_setup import TaskSetup
from hypersim.study.load import make_study
from tests.data.peers import ROOT, peer_python
from tests.deploy.factories import WIDE_OPEN, Person
from tests.deploy.motor_bus import MotorBus
from tests.evaluation.factories import Scripted, entry_of
from tests.sim.factories import make_layouts

pytestmark = pytest.mark.integration

RANGES = {
    "shoulder_pan": (760, 3290),
    "shoulder_lift": (850, 3220),
    "elbow_flex": (880, 3100),
    "wrist_flex": (860, 3190),
    "wrist_roll": (0, 4095),
    "gripper": (2030, 3490),
}
CALIBRATION = {
    name: {"id": index, "drive_mode": 0, "homing_offset": 0, "range_min": low, "range_max": high}
    for index, (name, (low, high)) in enumerate(RANGES.items(), 1)
}
FOLDED = np.array([0, -1.72, 1.66, 1.1, -1.5])


def steps_of(joints):
    """The servos' positions for the arm's joints, whose zeros are at the middle of their ranges."""
    return [
        round(np.mean(ends) + angle * 4095 / math.tau) for ends, angle in zip(RANGES.values(), joints, strict=False)
    ]


@functools.cache
def so101():
    cameras = {name: {"resolution": (128, 72)} for name in ("head", "wrist")}
    return load_robot(RobotSettings(base="so101", cameras=cameras))


class AdapterInPeer:
    """Our adapter, running beside LeRobot."""

    def __init__(self, folder):
        reading, writing = os.pipe()
        self._process = subprocess.Popen(
            [peer_python("lerobot"), Path(__file__).with_name("peers") / "lerobot_adapter.py", str(writing)],
            stdin=subprocess.PIPE,
            pass_fds=[writing],
            env=os.environ | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", "HF_HOME": str(folder)},
        )
        os.close(writing)
        self._replies, self._folder = os.fdopen(reading, "rb"), folder
        self.cameras, self.commands = {name: camera.sensor for name, camera in so101().cameras.items()}, []
        for method in ("state", "images", "command", "stop", "close", "rest_joints", "would_fall"):
            setattr(self, method, functools.partial(self._call, method))

    def connect(self, bus, calibration=CALIBRATION, use_degrees=True, **settings):
        (self._folder / "arm.json").write_text(json.dumps(calibration))
        robot = {"type": "so101_follower", "port": bus.port, "id": "arm", "calibration_dir": str(self._folder)}
        (arm,) = so101().arms
        # LeRobot's environment has no physics, so it gets only what the adapter reads of the model.
        chain = SimpleNamespace(links=[SimpleNamespace(slides=link.slides) for link in arm.chain.links])
        gripper = SimpleNamespace(strokes=arm.gripper.strokes)
        model = SimpleNamespace(
            groups=so101().groups,
            cameras={name: SimpleNamespace(sensor=sensor) for name, sensor in self.cameras.items()},
            arms=[SimpleNamespace(group=arm.group, home=arm.home, chain=chain, gripper=gripper)],
        )
        robot |= {"use_degrees": use_degrees}
        self._call("connect", LeRobotDriverSettings(driver="lerobot", robot=robot, **settings), model)

    def end(self):
        self._process.communicate(timeout=60)
        self._replies.close()

    def _call(self, method, *arguments):
        pickle.dump((method, arguments), self._process.stdin)
        self._process.stdin.flush()
        reply = pickle.load(self._replies)
        if isinstance(reply, Exception):
            raise reply
        return reply


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    adapter = AdapterInPeer(tmp_path_factory.mktemp("lerobot"))
    yield adapter
    adapter.end()


@pytest.fixture
def bus():
    with closing(MotorBus(CALIBRATION, dict(zip(RANGES, [*steps_of(FOLDED), 2030], strict=True)))) as bus:
        yield bus


@pytest.mark.parametrize("use_degrees", [True, False])
def test_degrees_and_normalised_positions_are_the_same_radians(robot, bus, use_degrees):
    robot.connect(bus, use_degrees=use_degrees, units="degrees")
    assert bus.has_torque and bus.steps[:5] == steps_of(FOLDED)
    assert robot.state().value == pytest.approx([*FOLDED, 0], abs=0.002)
    robot.command(so101().home)
    assert robot.state().value == pytest.approx(so101().home, abs=0.003)
    assert bus.steps[:5] == pytest.approx(steps_of(so101().home[:5]), abs=1)
    assert (bus.steps[5] - 2030) * math.tau / 4095 == pytest.approx(so101().arms[0].gripper.strokes[0], abs=0.002)
    robot.close()


def test_the_torque_of_a_raised_arm_is_cut_neither_by_closing_nor_by_connecting_again(robot, bus):
    robot.connect(bus)
    robot.command(so101().home)
    robot.close()
    with pytest.raises(HyperSimError, match="Support the arm"):
        robot.connect(bus)
    assert (bus.has_torque, bus.torque_cuts) == (True, [])


def test_another_arms_calibration_file_is_refused_before_any_torque(robot, bus):
    with pytest.raises(HyperSimError, match=r"not calibrated as .*arm\.json says"):
        robot.connect(bus, CALIBRATION | {"elbow_flex": CALIBRATION["elbow_flex"] | {"range_min": 700}})
    assert not bus.has_torque


def test_a_session_unfolds_the_arm_runs_a_policy_and_parks_before_the_torque_is_cut(robot, bus, tmp_path, monkeypatch):
    monkeypatch.setattr(campaign, "write_booklet", lambda *arguments: tmp_path / "index.html")
    study = make_study({"robot": {"base": "so101"}}, tmp_path)
    task = study.tasks["bin_sort"]
    catalog = build_catalog(task, study.library, tmp_path)
    cell = TaskSetup(so101(), task, catalog, study.surface, adversary=study.adversary)
    robot.connect(bus)
    policy = Scripted([so101().home + 0.2 * np.eye(6)[0]], so101().declaration())
    progress = campaign.run_campaign(
        cell,
        make_layouts(cell, 1),
        {"turn": entry_of(policy)},
        {},
        tmp_path,
        EvaluationSettings(physical_trials=1, attempt_seconds=0.1),
        DeploySettings(workspace=WIDE_OPEN | {"z": (-0.1, 1)}, safety={"driver_timeout": 30, "stale_after": 5}),
        robot=robot,
        console=Person(robot),
    )
    assert progress.recorded == 2
    assert policy.seen[-1].state[0] == pytest.approx(so101().home[0] + 0.2, abs=0.01)
    assert not bus.has_torque
    assert np.abs(np.array(bus.torque_cuts)[:, :5] - steps_of(FOLDED)).max() < 10
