"""An arm on ROS 2 topics."""

import functools
import threading
import time
from typing import Any

import numpy as np

from hypersim.data.images import decode_image
from hypersim.deploy.config import Ros2Settings
from hypersim.deploy.robot import Reading
from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.robot.model import RobotModel

FIRST_MESSAGE_SECONDS = 10.0


class Ros2Robot:
    """Subscribes best-effort, which suits either kind of publisher, and publishes reliably, which suits any reader."""

    def __init__(self, settings: Ros2Settings, model: RobotModel) -> None:
        try:
            import rclpy
            from rclpy.executors import SingleThreadedExecutor
            from rclpy.qos import qos_profile_sensor_data
            from sensor_msgs.msg import CompressedImage, JointState
        except ImportError as error:
            raise HyperSimError(f"ROS 2 cannot be imported ({error}). Source its setup.bash first.") from error
        if missing := set(model.cameras) - set(settings.images):
            raise unknown_name("camera in deploy.connection.images", min(missing), settings.images)
        self.cameras = {name: mounted.sensor for name, mounted in model.cameras.items()}
        self._settings, self._joints, self._message = settings, list(model.settings.joints), JointState
        self._latest: dict[str, tuple[Any, float]] = {}
        self._context = rclpy.Context()
        rclpy.init(context=self._context)
        self._node = rclpy.create_node("hypersim", context=self._context)
        topics = {settings.arm_state: JointState, settings.gripper_state: JointState}
        topics |= {settings.images[name]: CompressedImage for name in self.cameras}
        for topic, kind in topics.items():
            self._node.create_subscription(kind, topic, functools.partial(self._keep, topic), qos_profile_sensor_data)
        self._arm = self._node.create_publisher(JointState, settings.arm_target, 1)
        self._gripper = self._node.create_publisher(JointState, settings.gripper_target, 1)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        threading.Thread(target=self._executor.spin, daemon=True).start()
        self._await(set(topics))

    def state(self) -> Reading:
        (arm, arm_age), (gripper, gripper_age) = map(
            self._read, (self._settings.arm_state, self._settings.gripper_state)
        )
        closed, opened = self._settings.gripper_range
        opening = (gripper.position[0] - closed) / (opened - closed)
        return Reading(np.array([*self._arm_positions(arm), opening]), max(arm_age, gripper_age))

    def images(self) -> dict[str, Reading]:
        messages = {name: self._read(self._settings.images[name]) for name in self.cameras}
        return {name: Reading(decode_image(message.data), age) for name, (message, age) in messages.items()}

    def command(self, target: np.ndarray) -> None:
        closed, opened = self._settings.gripper_range
        self._publish(self._arm, self._joints, target[:-1].tolist())
        self._publish(self._gripper, [], [closed + float(target[-1]) * (opened - closed)])

    def stop(self) -> None:
        """Holds the measured joints. With stale ones that would be a move back, so the last target then stands."""
        arm, age = self._read(self._settings.arm_state)
        positions = self._arm_positions(arm)
        if age < 0.1 and np.isfinite(positions).all():
            self._publish(self._arm, self._joints, positions)

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _keep(self, topic: str, message: Any) -> None:
        """A driver that sends an old measurement again, under its old stamp, does not make it fresh."""
        stamp = message.header.stamp
        repeated = topic in self._latest and self._latest[topic][0].header.stamp == stamp
        if not (repeated and (stamp.sec or stamp.nanosec)):
            self._latest[topic] = message, time.monotonic()

    def _read(self, topic: str) -> tuple[Any, float]:
        message, received = self._latest[topic]
        return message, time.monotonic() - received

    def _arm_positions(self, message: Any) -> list[float]:
        """By name, if the message names the joints; the R1's driver does not."""
        names, count = list(message.name), len(self._joints)
        if set(self._joints) <= set(names):
            return [float(message.position[names.index(joint)]) for joint in self._joints]
        if len(names) >= count or len(message.position) not in (count, count + 1):
            raise InputError(
                f"{self._settings.arm_state} gives {len(message.position)} positions named {names}, "
                f"which cannot be matched to the study's joints {self._joints}"
            )
        return [float(position) for position in message.position[:count]]

    def _publish(self, publisher: Any, names: list[str], positions: list[float]) -> None:
        message = self._message(name=names, position=positions)
        message.header.stamp = self._node.get_clock().now().to_msg()
        publisher.publish(message)

    def _await(self, topics: set[str]) -> None:
        deadline = time.monotonic() + FIRST_MESSAGE_SECONDS
        while silent := topics - set(self._latest.copy()):
            if time.monotonic() > deadline:
                self.close()
                raise HyperSimError(
                    f"no message came within {FIRST_MESSAGE_SECONDS:g} s on {', '.join(sorted(silent))}"
                )
            time.sleep(0.02)
