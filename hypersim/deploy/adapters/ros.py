"""A robot under ROS 1 or ROS 2, reached through `hypersim.deploy.bridge`."""

import logging
import socket
import threading
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from hypersim.deploy import bridge
from hypersim.deploy.adapters.ros_checks import DescriptionCheck
from hypersim.deploy.adapters.ros_setup import BridgeSetup
from hypersim.deploy.config import RosSettings
from hypersim.deploy.robot import EquipmentFault, Reading
from hypersim.errors import HyperSimError
from hypersim.geometry.transforms import from_xyzw
from hypersim.robot.model import RobotModel
from hypersim.scan.raw import UnusableFrame
from hypersim.scan.ros.images import color_of

logger = logging.getLogger(__name__)

FIRST_MESSAGE_SECONDS = 10.0
OPTIONAL_SECONDS = 2.0
"""How long a topic that need not be published is waited for."""
REPLY_SECONDS = 10.0
MAX_IMAGE_BYTES = 256 * 2**20
POSE_SECONDS = 2.0
"""An older tool pose need not be that of the present joints."""


class BridgeConnection:
    """A connection to the bridge, which tells it several times a second that HyperSim is alive."""

    def __init__(self, settings: RosSettings, setup: dict[str, Any], key: str | None) -> None:
        self._name = f"the ROS bridge at {settings.host}:{settings.port}"
        try:
            self._socket = socket.create_connection((settings.host, settings.port), REPLY_SECONDS)
        except OSError as error:
            raise HyperSimError(
                f"cannot connect to {self._name}: {error}. `hypersim bridge` writes the file to run on the robot."
            ) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sending = threading.Lock()
        self._asking = threading.Lock()
        self._closed = threading.Event()
        self.ask({"key": key, "setup": setup | {"silence": settings.silence}})
        threading.Thread(target=self._beat, args=(settings.silence / 5,), daemon=True).start()

    def tell(self, message: dict[str, Any]) -> None:
        """Sends a message that has no reply. It does not wait for another thread's question to be answered."""
        try:
            with self._sending:
                bridge.send(self._socket, message)
        except OSError as error:
            raise self._lost(error) from error

    def ask(self, message: dict[str, Any]) -> tuple[dict[str, Any], bytearray]:
        """Sends a message, and gives the reply with its data."""
        with self._asking:
            self.tell(message)
            try:
                reply, data = bridge.receive(self._socket, MAX_IMAGE_BYTES)
            except (OSError, ValueError) as error:
                raise self._lost(error) from error
        if "error" in reply:
            self.close()
            raise HyperSimError(f"{self._name} refuses: {str(reply['error'])[:1000]}")
        return reply, data

    def close(self) -> None:
        self._closed.set()
        self._socket.close()

    def _lost(self, error: Exception) -> HyperSimError:
        self.close()
        return HyperSimError(f"the connection to {self._name} was lost: {error}")

    def _beat(self, seconds: float) -> None:
        with suppress(HyperSimError):
            while not self._closed.wait(seconds):
                self.tell({"do": "nothing"})


class RosRobot:
    """A `SelfCheckingRobot` on the topics of its description. Ages count from when the bridge got a message."""

    def __init__(self, settings: RosSettings, model: RobotModel, key: str | None = None) -> None:
        self.cameras = {name: mounted.sensor for name, mounted in model.cameras.items()}
        self._description = DescriptionCheck(model)
        self._setup = BridgeSetup(model, self._description.held)
        self._connection = BridgeConnection(settings, self._setup.message(), key)
        try:
            self._await_first_messages()
        except BaseException:
            self.close()
            raise

    def state(self) -> Reading:
        asked = time.monotonic()
        readings = self._ask_state()["joints"][: self._setup.commanded]
        positions, ages = np.array(readings, float).T
        return Reading(self._setup.to_state(positions), ages.max() + time.monotonic() - asked)

    def images(self) -> dict[str, Reading]:
        asked = time.monotonic()
        reply, data = self._connection.ask({"do": "images"})
        delay = time.monotonic() - asked
        by_topic, start = {}, 0
        for topic, image in reply["images"].items():
            message = SimpleNamespace(**image["fields"], data=np.frombuffer(data, np.uint8, image["size"], start))
            start += image["size"]
            try:
                by_topic[topic] = Reading(color_of(message, topic), image["age"] + delay)
            except UnusableFrame as error:
                raise EquipmentFault(str(error)) from error
        return {name: by_topic[topic] for name, topic in self._setup.images.items()}

    def command(self, target: np.ndarray) -> None:
        self._connection.tell({"do": "command", "positions": self._setup.to_command(target).tolist()})

    def stop(self) -> None:
        """Has the bridge hold the measured joints and keep the grip. The reply to a question shows that it has."""
        self._connection.tell({"do": "stop"})
        self._connection.ask({"do": "state"})

    def close(self) -> None:
        self._connection.close()

    def check_ready(self) -> None:
        """Requires a subscriber for every command, the held joints in place, and the tool where the URDF puts it."""
        self._connection.tell({"do": "stop"})
        reply = self._ask_state()
        if reply["unheard"]:
            raise EquipmentFault(
                f"nothing listens on {', '.join(reply['unheard'])}. Is the controller on, with that message type?"
            )
        readings = zip(self._setup.urdf_names, reply["joints"], strict=True)
        positions = {name: reading[0] for name, reading in readings if name and reading}
        self._description.require_held_joints(positions)
        for pose in self._setup.tool_poses:
            if pose.topic in reply["poses"]:
                position, quaternion, age = reply["poses"][pose.topic]
                if age < POSE_SECONDS:
                    self._description.require_tool_pose(pose, from_xyzw(quaternion, position), positions)

    def _ask_state(self) -> dict[str, Any]:
        reply, _ = self._connection.ask({"do": "state"})
        if reply["fault"]:
            raise EquipmentFault(f"the bridge has held the arm, because {reply['fault']}")
        return reply

    def _await_first_messages(self) -> None:
        start = time.monotonic()
        while True:
            reply = self._ask_state()
            waited = time.monotonic() - start
            lacking = self._setup.lacking(reply["joints"], reply["seen"], self._description.required)
            unpublished = [topic for topic in self._setup.optional_topics if topic not in reply["seen"]]
            is_complete = not (lacking or reply["unheard"])
            if waited > FIRST_MESSAGE_SECONDS or (is_complete and (not unpublished or waited > OPTIONAL_SECONDS)):
                break
            time.sleep(0.05)
        if lacking:
            raise HyperSimError(f"Within {FIRST_MESSAGE_SECONDS:g} s, " + "; ".join(lacking) + ".")
        for topic in unpublished:
            logger.warning("Nothing is published on %s, so it is not checked against the robot's description.", topic)
