"""What the adapters refuse before they meet a peer. `test_ros_peers` and `test_lerobot_peer` meet the real ones."""

import ast
import json
import socket
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hypersim.deploy import bridge
from hypersim.deploy.adapters.connect import connect
from hypersim.deploy.adapters.lerobot import LeRobotRobot
from hypersim.deploy.adapters.ros import BridgeConnection
from hypersim.deploy.adapters.ros_checks import DescriptionCheck
from hypersim.deploy.config import DeploySettings, LeRobotDriverSettings, RosSettings
from hypersim.deploy.robot import EquipmentFault
from hypersim.errors import HyperSimError, InputError
from hypersim.geometry.transforms import invert, rigid
from hypersim.robot.config import RobotSettings
from hypersim.robot.link_frames import link_poses
from hypersim.robot.model import load_robot
from hypersim.robot.urdf import read_urdf
from tests.sim.factories import shipped_robot

KEY = "0123456789abcdef"


def connected(model=None, root=".", **connection):
    settings = DeploySettings.model_validate({"connection": connection or None}, context={"root": root})
    return connect(settings, model or shipped_robot())


def test_a_users_own_robot_is_made_by_a_factory_in_the_projects_folder(tmp_path):
    (tmp_path / "my_arm.py").write_text("from tests.deploy.factories import IdealRobot as Arm")
    robot = connected(root=tmp_path, driver="python", factory="my_arm:Arm", arguments={"start": [1, 2]})
    assert robot.state().value.tolist() == [1, 2]
    with pytest.raises(InputError, match="lacks part of"):
        connected(driver="python", factory="argparse:Namespace")
    with pytest.raises(InputError, match=r"set deploy\.connection"):
        connected()


def test_a_study_with_the_former_ros_adapter_opens_and_is_told_how_to_upgrade():
    with pytest.raises(InputError, match=r"driver: ros\}.*robot\.ros"):
        connected(driver="ros2", arm_state="/joint_states")


@pytest.mark.parametrize(
    ("robot", "cause"),
    [
        ({"base": "panda"}, "has no topics, and none are guessed"),
        ({"ros": {"images": {"wrist": None}}}, "unknown camera in robot.ros.images 'wrist'"),
        ({"ros": {"arm": {"state": None}}}, "does not say where to read 'right_arm_joint1'"),
        ({"ros": {"arm": {"type": "Float64MultiArray", "order": ["right_arm_joint1"]}}}, "must list right_arm_joint1"),
        ({"base": "r1_both", "ros": {"second_arm": None}}, "needs `robot.ros.second_arm`"),
    ],
)
def test_topics_that_could_drive_the_wrong_joints_are_refused_before_connecting(monkeypatch, robot, cause):
    monkeypatch.setattr(socket, "create_connection", lambda *_: pytest.fail("it would have connected"))
    with pytest.raises(InputError, match=cause):
        connected(load_robot(RobotSettings.model_validate(robot)), driver="ros")


def test_the_torso_an_idle_arm_and_the_tool_must_be_where_the_description_has_them():
    model = shipped_robot()
    check, topic = DescriptionCheck(model), model.settings.ros.arm.tool_pose
    positions = dict.fromkeys(check.held, 0.0) | model.settings.posture
    positions |= dict(zip(model.groups.joint_names, model.home, strict=False))
    poses = link_poses(read_urdf(model.settings.urdf), positions)
    published = invert(poses[topic.frame]) @ poses[topic.link]
    check.require_held_joints(positions | {"left_gripper_finger_joint1": 0.05})
    check.require_tool_pose(topic, published, positions)
    for name, position in (("torso_joint2", -0.7), ("left_arm_joint2", 0.8), ("torso_joint4", np.nan)):
        with pytest.raises(EquipmentFault, match=f"{name} is at {position:.3f}"):
            check.require_held_joints(positions | {name: position})
    with pytest.raises(EquipmentFault, match=r"220 mm and 0\.0° from where the URDF puts right_gripper_link"):
        check.require_tool_pose(topic, published @ rigid(position=(0.22, 0, 0)), positions)


def test_the_bridge_is_python_3_8_and_imports_only_the_standard_library():
    tree = ast.parse(Path(bridge.__file__).read_text(), feature_version=(3, 8))
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert {module.partition(".")[0] for module in modules} <= set(bridge.sys.stdlib_module_names)


def test_the_bridge_listens_beyond_loopback_only_with_a_key(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would have listened"))
    monkeypatch.setattr("sys.argv", ["bridge", "--host", "0.0.0.0"])
    monkeypatch.setenv(bridge.KEY_VARIABLE, "short")
    with pytest.raises(SystemExit, match="needs a key"):
        bridge.main()


@contextmanager
def bridge_without_topics():
    class Node:
        version = 2

        def close(self):
            pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=bridge.Bridge(Node, KEY).serve_forever, args=(listener,), daemon=True).start()
        yield RosSettings(driver="ros", port=listener.getsockname()[1])


def test_the_bridge_admits_one_hypersim_with_its_key_and_its_ros():
    setup = {"version": None, "rate": 10, "joints": [], "orders": {}, "topics": {}, "outputs": []}
    with bridge_without_topics() as settings:
        for key, changes, cause in ((None, {}, "not the bridge's key"), (KEY, {"version": 1}, "another model")):
            with pytest.raises(HyperSimError, match=cause):
                BridgeConnection(settings, setup | changes, key)
        with socket.create_connection((settings.host, settings.port)) as browser:
            browser.sendall(b"POST / HTTP/1.1\r\n\r\n"[: bridge.HEADER.size])
            assert "protocol" in json.dumps(bridge.receive(browser)[0])
        first = BridgeConnection(settings, setup, KEY)
        with pytest.raises(HyperSimError, match="another HyperSim"):
            BridgeConnection(settings, setup, KEY)
        first.close()


def test_interpolated_commands_accelerate_no_harder_than_the_commands_themselves():
    commands = np.r_[0, 0, np.cumsum([0.05, 0.1, 0.15, 0.1, 0.05, 0, 0, 0])]
    interpolator, samples = bridge.Interpolator([0.0], period=0.1, rate=100), []
    for tick in range(10 * len(commands)):
        if tick % 10 == 0:
            interpolator.aim([commands[tick // 10]], tick / 100)
        samples += interpolator.sample(tick / 100)
    assert np.abs(np.diff(samples, 2)).max() * 100**2 == pytest.approx(5)
    assert samples[-1] == pytest.approx(commands[-1])


def driver_without_motors(**config):
    """As much of a LeRobot driver as the adapter uses, of a kind that states no units."""
    observation = {f"{name}.pos": 0.5 for name in shipped_robot().groups.names} | {"head": None, "wrist": None}
    return SimpleNamespace(
        config=SimpleNamespace(**config),
        observation_features=observation,
        get_observation=observation.copy,
        send_action=observation.update,
        connect=lambda calibrate: None,
        is_calibrated=True,
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "set deploy.connection.units"),
        ({"units": "radians", "gripper": "griper.pos"}, "Did you mean 'gripper.pos'"),
        ({"units": "radians", "joints": ["a.pos"]}, "lists 1 joints and 1 grippers, for a robot with 6 and 1"),
    ],
)
def test_a_lerobot_driver_that_would_be_misread_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        LeRobotRobot(
            driver_without_motors(), LeRobotDriverSettings(driver="lerobot", robot={}, **changes), shipped_robot()
        )


@pytest.mark.parametrize(("config", "falls"), [({}, True), ({"disable_torque_on_disconnect": True}, False)])
def test_only_a_driver_that_always_cuts_its_torque_lets_an_unparked_arm_fall(config, falls):
    settings = LeRobotDriverSettings(driver="lerobot", robot={}, units="radians")
    robot = LeRobotRobot(driver_without_motors(**config), settings, shipped_robot())
    assert not robot.would_fall()
    robot.command(np.ones(7))
    assert robot.would_fall() == falls
