"""The bridge under real rospy and real rclpy, with a simulated robot behind the topics."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pytest

from hypersim import open as open_project
from hypersim.deploy import bridge
from hypersim.deploy.adapters import ros
from hypersim.deploy.config import RosSettings
from hypersim.deploy.robot import EquipmentFault
from hypersim.errors import HyperSimError
from hypersim.evaluation.inbox import read_inbox
from hypersim.evaluation.records import Source
from hypersim.geometry.transforms import invert, to_xyzw
from hypersim.robot.config import RobotSettings
from hypersim.robot.link_frames import link_poses
from hypersim.robot.model import load_robot
from hypersim.robot.urdf import read_urdf
from tests import isolation
from tests.data.peers import peer_python
from tests.deploy.factories import WIDE_OPEN
from tests.hypersim_assets.factories import HYPERSIM, hypersim, write_study

pytestmark = [
    pytest.mark.integration,
    pytest.mark.isolated,
    pytest.mark.skipif(not isolation.is_available(), reason="ROS is started only in a network namespace of its own"),
]

PEERS = Path(__file__).with_name("peers")
ROS1_PYTHON = os.environ.get("ROS1_PYTHON", "/usr/bin/python3")
RIGHT, LEFT = ([f"{side}_arm_joint{number}" for number in range(1, 7)] for side in ("right", "left"))
TORSO = [f"torso_joint{number}" for number in range(1, 5)]
RIGHT_FINGER, LEFT_FINGER = "right_gripper_finger_joint1", "left_gripper_finger_joint1"
PATIENT = {"stale_after": 5, "driver_timeout": 30, "lag": 2}
"""These tests share their processors with others."""


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


class Ros:
    """Starts programs under one ROS, and ends them."""

    def __init__(self, version, folder, stack):
        self.version, self.folder, self._stack = version, folder, stack
        self._python = ROS1_PYTHON if version == 1 else peer_python("ros2")
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(PEERS), *["/usr/lib/python3/dist-packages"] * (version == 1)]),
            "ROS_HOME": str(folder),
            "ROS_MASTER_URI": "http://127.0.0.1:11311",
            "ROS_IP": "127.0.0.1",
        }
        if version == 1:
            if not shutil.which("rosmaster"):
                (pytest.fail if os.environ.get("CI") else pytest.skip)("`scripts/system-packages ros1` has not run")
            self.start("master", shutil.which("rosmaster"), "--core")

    def start(self, name, *arguments, python=None, **options):
        log = self._stack.enter_context((self.folder / f"{name}.log").open("w"))
        environment = None if python else self._environment
        process = subprocess.Popen(
            [python or self._python, *map(str, arguments)], stdout=log, env=environment, **options
        )
        self._stack.callback(process.communicate)
        self._stack.callback(process.kill)
        return process

    def lines(self, name):
        return (self.folder / f"{name}.log").read_text().split("\n")[:-1]

    def start_robot(self, description, file=bridge.__file__):
        """Starts the simulated robot and the bridge, and gives the bridge's process and settings."""
        self.start("arm", PEERS / "ros_arm.py", self.version, json.dumps(description))
        process = self.start("bridge", shutil.copy(file, self.folder / "copied.py"), "--port", 0)
        listening = until(lambda: [line for line in self.lines("bridge") if line.startswith("Listening")])
        until(lambda: self.lines("arm"))
        return process, RosSettings(driver="ros", port=int(listening[0].rpartition(":")[2]), silence=1)

    def arm(self):
        return json.loads(self.lines("arm")[-1])


@pytest.fixture(params=[1, 2], ids=["rospy", "rclpy"])
def peer(request, tmp_path):
    assert [name for _, name in bridge.socket.if_nameindex()] == ["lo"]
    with ExitStack() as stack:
        yield Ros(request.param, tmp_path, stack)


def start_of(model):
    joints = dict(zip(model.groups.joint_names, model.home[model.groups.joints].tolist(), strict=True))
    return dict.fromkeys(TORSO + LEFT, 0.0) | model.settings.posture | joints


def galaxea_r1(model, size):
    """The R1's own topics, on which no joint is named."""
    topics = model.settings.ros
    return {
        "start": start_of(model) | {RIGHT_FINGER: 100.0},
        "speeds": {},
        "states": [
            (topics.arm.state, [*RIGHT, RIGHT_FINGER], False),
            (topics.gripper.state, [RIGHT_FINGER], False),
            *((topic, joints, False) for topic, joints in topics.held.items()),
        ],
        "controllers": [(topics.arm.topic, "JointState", RIGHT), (topics.gripper.topic, "Float32", [RIGHT_FINGER])],
        "images": dict.fromkeys(topics.images.values(), size),
    }


def two_arms_under_ros_control():
    """A model, and a robot whose joints come by name and out of order from several publishers on one topic."""
    shuffled = LEFT[::-1]
    pose = {"topic": "/tool", "link": "right_gripper_link", "frame": "base_link"}
    topics = {
        "joint_states": ["/joint_states"],
        "arm": {"topic": "/right/joint_trajectory", "type": "JointTrajectory", "tool_pose": pose},
        "gripper": {"topic": "/right/gripper_cmd", "type": "GripperCommand", "command_range": (0, 0.1)},
        "second_arm": {"topic": "/left/commands", "type": "Float64MultiArray", "order": shuffled},
        "second_gripper": {"topic": "/left/gripper", "type": "JointState"},
        "images": {"head": "/head/image_raw", "wrist": "/wrist/compressed", "left_wrist": "/wrist/compressed"},
    }
    shipped = RobotSettings(base="r1_both")
    cameras = {name: {"resolution": (64, 48)} for name in shipped.cameras}
    model = load_robot(RobotSettings(base="r1_both", urdf=shipped.urdf, cameras=cameras, ros=topics))
    start = start_of(model) | {RIGHT_FINGER: 0.05, LEFT_FINGER: 0.05}
    poses = link_poses(read_urdf(shipped.urdf), start)
    tool = invert(poses["base_link"]) @ poses["right_gripper_link"]
    return model, {
        "start": start,
        "speeds": {RIGHT[0]: 0.1},
        "states": [
            ("/joint_states", joints, True) for joints in (RIGHT[::-1] + TORSO, [LEFT_FINGER, *LEFT, RIGHT_FINGER])
        ],
        "controllers": [
            ("/right/joint_trajectory", "JointTrajectory", None),
            ("/right/gripper_cmd", "GripperCommand", [RIGHT_FINGER]),
            ("/left/commands", "Float64MultiArray", shuffled),
            ("/left/gripper", "JointState", None),
        ],
        "images": {"/head/image_raw": (64, 48), "/wrist/compressed": (64, 48)},
        "poses": {"/tool": [*tool[:3, 3], *map(float, to_xyzw(tool))]},
    }


def test_two_arms_are_read_checked_and_driven_with_every_kind_of_message(peer, monkeypatch):
    model, description = two_arms_under_ros_control()
    _, settings = peer.start_robot(description)
    with closing(ros.RosRobot(settings, model)) as robot:
        robot.check_ready()
        assert robot.state().value == pytest.approx(model.home)
        assert [image.value[5, 5, :2].tolist() for image in robot.images().values()] == [[200, 100]] * 3
        assert peer.arm()["received"] == {}
        target = model.home + np.linspace(0, 0.3, 14)
        target[model.groups.grippers] = 0.2, 0.6
        robot.command(target)
        expected = np.where(np.arange(14) == 6, 0.4, target)  # That gripper is commanded in both fingers' travel.
        until(lambda: robot.state().value == pytest.approx(expected))
        robot.stop()
        assert peer.arm()["received"]["/right/gripper_cmd"] == 1 < peer.arm()["received"]["/left/commands"]
        with pytest.raises(EquipmentFault, match="from where the URDF puts right_gripper_link"):
            robot.check_ready()  # The published pose has not followed the joints.
    monkeypatch.setattr(ros, "FIRST_MESSAGE_SECONDS", 4)
    monkeypatch.setitem(vars(model.settings.ros.second_arm), "topic", "/left/comands")
    with closing(ros.RosRobot(settings, model)) as robot, pytest.raises(EquipmentFault, match="on /left/comands"):
        robot.check_ready()


DRIVE = """
import json, sys, time
from hypersim.deploy.adapters.ros import BridgeConnection, RosSettings
settings, setup, positions = json.loads(sys.argv[1])
connection = BridgeConnection(RosSettings(**settings), setup, None)
while True:
    state = connection.ask({"do": "state"})[0]
    if state["fault"]:
        print(state["fault"], flush=True)
        connection.tell({"do": "stop"})
    elif all(state["joints"][: len(positions)]) and not state["unheard"]:
        connection.tell({"do": "command", "positions": positions})
    time.sleep(0.1)
"""


def test_the_arm_is_held_when_either_side_is_killed_or_hypersim_falls_silent(peer):
    model, description = two_arms_under_ros_control()
    bridge_process, settings = peer.start_robot(description)
    far = model.home + 5 * np.eye(14)[0]

    def ahead():
        """How far the slow joint's goal is ahead of it."""
        arm = peer.arm()
        return arm["goals"][RIGHT[0]] - arm["positions"][RIGHT[0]]

    def comes_to_rest_after(event):
        until(lambda: ahead() > 1)
        event()
        until(lambda: abs(ahead()) < 1e-9)
        assert peer.arm()["positions"][RIGHT[0]] < far[0] - 1

    setup = ros.BridgeSetup(model, [])
    arguments = json.dumps([settings.model_dump(), setup.message(), setup.to_command(far).tolist()])
    client = peer.start("client", "-c", DRIVE, arguments, python=sys.executable)
    comes_to_rest_after(lambda: client.send_signal(signal.SIGSTOP))
    client.send_signal(signal.SIGCONT)
    comes_to_rest_after(client.kill)
    assert "HyperSim fell silent" in peer.lines("client")
    with closing(ros.RosRobot(settings, model)) as robot:
        robot.command(far)
        comes_to_rest_after(bridge_process.terminate)
        bridge_process.wait()
        with pytest.raises(HyperSimError, match=r"bridge at .* was lost"):
            robot.state()


CHECKPOINT = "bin_sort/checkpoint/turn/unknown"
POLICY = """
class Turn:
    def __init__(self, declaration):
        pass

    def act(self, observation):
        return observation.state + [0, 0, 0, 0, 0, 0.04, 0]
"""


def converse(command, answer):
    """Runs a command in a terminal, and types what `answer` gives for its last line. Returns its status and output."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    heard, answered = "", 0
    try:
        with suppress(OSError):
            while select.select([ours], [], [], 300)[0]:
                heard += os.read(ours, 65536).decode(errors="replace")
                if typed := answer(heard[answered:]):
                    answered = len(heard)
                    os.write(ours, typed.encode())
        return process.wait(30), heard
    finally:
        process.kill()
        os.close(ours)


def test_a_whole_session_is_recorded_and_killing_the_bridge_ends_the_next(peer):
    root = write_study(peer.folder / "project")
    (root / "turning.py").write_text(POLICY)
    model = load_robot(RobotSettings())
    description = galaxea_r1(model, (1280, 720))
    description["start"][RIGHT[5]] += 0.2
    hypersim(root, "bridge", peer.folder / "written.py")
    bridge_process, settings = peer.start_robot(description, peer.folder / "written.py")
    write_study(
        root,
        robot={"ros": {"version": peer.version}},
        external_policies={"turn": {"python": "turning:Turn"}},
        evaluation={"physical_trials": 2, "attempt_seconds": 0.1},
        deploy={"connection": settings.model_dump(), "workspace": WIDE_OPEN, "slowdown": 2, "safety": PATIENT},
    )
    for asset in (CHECKPOINT, "bin_sort/eval_layouts"):
        open_project(root).build(asset)
    answers = {"go, or quit: ": "go", "/none] ": "none", "[yes/no] ": "yes", "/place] ": "place"}

    def operator(heard):
        if "Running." in heard and len(read_inbox(root / "trials").rows) == 3:
            bridge_process.kill()
        return next((f"{typed}\n" for ending, typed in answers.items() if heard.endswith(ending)), None)

    status, heard = converse([HYPERSIM, "-C", root, "robot", CHECKPOINT], operator)
    trials = [row.trial for row in read_inbox(root / "trials").rows]
    assert (status, len(trials)) == (1, 3), heard
    assert {(trial.source, trial.frames) for trial in trials} == {(Source.PHYSICAL, 6)}, heard
    assert len(list(root.glob("trials/bin_sort/physical/*/*.mp4"))) == 3
    assert "will go home" in heard and "was lost" in heard and "Traceback" not in heard
    fingers = [json.loads(line)["positions"][RIGHT_FINGER] for line in peer.lines("arm")]
    assert (min(fingers), max(fingers)) == (0, 100)
    arm = until(lambda: (latest := peer.arm())["goals"] == pytest.approx(latest["positions"]) and latest)
    assert arm["received"][model.settings.ros.arm.topic] > 100
