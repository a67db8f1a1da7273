import sys
from collections import defaultdict
from types import SimpleNamespace as Fake

import cv2
import numpy as np
import pytest

from hypersim.deploy.adapters import lerobot, ros2
from hypersim.deploy.adapters.connect import connect
from hypersim.deploy.config import DeploySettings, LeRobotDriverSettings, Ros2Settings
from hypersim.deploy.robot import Robot
from hypersim.errors import HyperSimError, InputError
from tests.evaluation.factories import cell

TOPICS = Ros2Settings()
JOINTS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
RED_JPEG = cv2.imencode(".jpg", np.full((8, 8, 3), (0, 0, 255), np.uint8))[1].tobytes()


@pytest.fixture
def clock(monkeypatch):
    clock = Fake(now=0.0, monotonic=lambda: clock.now, sleep=lambda seconds: setattr(clock, "now", clock.now + seconds))
    for module in (ros2, lerobot):
        monkeypatch.setattr(module, "time", clock)
    return clock


def message(second=0, **fields):
    return Fake(header=Fake(stamp=Fake(sec=second, nanosec=0)), **{"name": []} | fields)


class Ros:
    """As much of rclpy as the adapter uses. A topic's `first` message arrives on subscription."""

    def __init__(self):
        self.first = {topic: message(1, data=RED_JPEG) for topic in TOPICS.images.values()}
        self.first |= {
            TOPICS.arm_state: message(1, position=[*JOINTS, -2.0]),
            TOPICS.gripper_state: message(position=[25]),
        }
        self.deliver, self.published, self.alive = {}, defaultdict(list), True

    def create_subscription(self, kind, topic, callback, qos):
        self.deliver[topic] = callback
        if topic in self.first:
            callback(self.first[topic])

    def create_publisher(self, kind, topic, qos):
        return Fake(publish=lambda sent: self.published[topic].append(sent.position))

    def get_clock(self):
        return Fake(now=lambda: Fake(to_msg=lambda: None))

    def destroy_node(self):
        self.alive = False


@pytest.fixture
def ros(monkeypatch, clock):
    node, nothing = Ros(), lambda *_, **__: None
    executor = Fake(add_node=nothing, spin=nothing, shutdown=nothing)
    for name, module in {
        "rclpy": Fake(Context=lambda: Fake(try_shutdown=nothing), init=nothing, create_node=lambda *_, **__: node),
        "rclpy.executors": Fake(SingleThreadedExecutor=lambda context: executor),
        "rclpy.qos": Fake(qos_profile_sensor_data=None),
        "sensor_msgs.msg": Fake(JointState=message, CompressedImage=message),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)
    return node


def connected(**connection):
    return connect(DeploySettings.model_validate({"connection": connection or None}), cell().robot)


def test_ros2_reads_and_commands_the_r1_s_topics(ros):
    robot = connected(driver="ros2")
    assert isinstance(robot, Robot) and not ros.published
    assert robot.state().value.tolist() == [*JOINTS, 0.25]
    assert robot.images()["wrist"].value[0, 0] == pytest.approx((255, 0, 0), abs=3)
    robot.command(np.array([0, 1, 0, 1, 0, 1, 0.5]))
    robot.stop()
    assert ros.published == {TOPICS.arm_target: [[0, 1, 0, 1, 0, 1], JOINTS], TOPICS.gripper_target: [[50]]}
    robot.close()
    assert not ros.alive


def test_ros2_takes_named_joints_by_name_and_refuses_other_names(ros):
    robot, names = connected(driver="ros2"), list(cell().robot.settings.joints)
    ros.deliver[TOPICS.arm_state](message(2, name=["torso", *names[::-1]], position=[9, *JOINTS[::-1]]))
    assert robot.state().value[:-1].tolist() == JOINTS
    ros.deliver[TOPICS.arm_state](message(3, name=list("abcdef"), position=JOINTS))
    with pytest.raises(InputError, match="cannot be matched"):
        robot.state()


def test_ros2_data_ages_even_if_it_is_sent_again_and_stale_joints_are_no_target(ros, clock):
    robot = connected(driver="ros2")
    clock.now = 2
    for topic, first in ros.first.items():
        ros.deliver[topic](first)
    assert robot.state().age == robot.images()["head"].age == 2
    robot.stop()
    assert not ros.published


def test_ros2_names_a_silent_topic(ros):
    del ros.first[TOPICS.gripper_state]
    with pytest.raises(HyperSimError, match=f"no message came .* on {TOPICS.gripper_state}"):
        connected(driver="ros2")
    assert not ros.alive


KEYS = tuple(f"joint_{number}.pos" for number in range(6))


class Driver:
    """As much of `lerobot.robots.Robot` as the adapter uses."""

    def __init__(self, use_degrees=True, calibrated=True):
        self.config, self.is_calibrated, self.is_connected, self.sent = (
            Fake(use_degrees=use_degrees),
            calibrated,
            False,
            [],
        )
        self.observation_features = dict.fromkeys(KEYS, 90.0) | {"gripper.pos": 40.0}
        self.observation_features |= {"front": np.zeros((4, 4, 3), np.uint8), "wrist": np.ones((4, 4, 3), np.uint8)}
        self.get_observation, self.send_action = self.observation_features.copy, self.sent.append

    def connect(self, calibrate):
        assert not calibrate
        self.is_connected = True

    def disconnect(self):
        self.is_connected = False


def on_lerobot(driver, **changes):
    fields = {"driver": "lerobot", "robot": {}, "joints": KEYS, "units": "degrees", "images": {"head": "front"}}
    return lerobot.LeRobotRobot(driver, LeRobotDriverSettings(**fields | changes), cell().robot)


def test_lerobot_s_degrees_and_percent_are_converted_both_ways(clock):
    robot = on_lerobot(driver := Driver())
    assert isinstance(robot, Robot) and driver.sent == []
    assert robot.state().value == pytest.approx([np.pi / 2] * 6 + [0.4])
    robot.command(np.array([np.pi / 4] * 6 + [0.1]))
    robot.stop()
    assert driver.sent == [pytest.approx(dict.fromkeys(KEYS, angle) | {"gripper.pos": 10}) for angle in (45, 90)]


def test_a_frozen_lerobot_camera_ages(clock):
    robot = on_lerobot(driver := Driver())
    robot.images()
    clock.now, driver.observation_features["wrist"] = 3, np.full((4, 4, 3), 2, np.uint8)
    assert {name: reading.age for name, reading in robot.images().items()} == {"head": 3, "wrist": 0}


@pytest.mark.parametrize(
    ("driver", "changes", "cause"),
    [
        (Driver(use_degrees=False), {}, "use_degrees"),
        (Driver(), {"units": "radians"}, "use_degrees"),
        (Driver(), {"gripper": "griper.pos"}, "Did you mean 'gripper.pos'"),
        (Driver(), {"joints": KEYS[:5]}, "5 joints are listed for an arm of 6"),
        (Driver(calibrated=False), {}, "not calibrated"),
    ],
)
def test_a_lerobot_driver_that_would_be_misread_is_refused(driver, changes, cause):
    with pytest.raises(HyperSimError, match=cause):
        on_lerobot(driver, **changes)
    assert not driver.is_connected


def test_a_user_s_own_robot_is_made_by_its_factory():
    robot = connected(driver="python", factory="tests.deploy.factories:IdealRobot", arguments={"start": JOINTS})
    assert robot.state().value.tolist() == JOINTS
    with pytest.raises(InputError, match="lacks part of"):
        connected(driver="python", factory="builtins:object")
    with pytest.raises(InputError, match=r"set deploy\.connection"):
        connected()
