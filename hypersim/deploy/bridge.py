"""HyperSim's bridge to a robot under ROS 1 or ROS 2.

Copy this one file to the robot, source ROS there, and run it with the Python that ROS uses (3.8 or newer):

    python3 hypersim_bridge.py

It needs nothing but ROS. HyperSim connects to it and says which topics to read and publish. The bridge interpolates
HyperSim's commands at the controller's rate, and holds the arm when HyperSim stops, disconnects or falls silent.

A message on the socket is a `HEADER`, a JSON object, and the bytes of any images.
"""

from __future__ import annotations

import argparse
import collections
import hmac
import importlib
import importlib.util
import ipaddress
import json
import math
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

MAGIC = b"HSB1"
"""Names the protocol and its version. No web page can make a browser start a request with it."""
HEADER = struct.Struct(">4sII")
MAX_JSON_BYTES = 2**20
KEY_VARIABLE = "HYPERSIM_API_KEY"
LEAST_KEY = 16
MAX_CONNECTIONS = 16
GREETING_SECONDS = 5.0
HOLD_SECONDS = 0.2
"""A hold is published for this long, since a best-effort subscriber may miss one message."""
FRESH_SECONDS = 0.2
"""Older joint states are no place to hold or start from, since the arm would be pulled back to them."""
GOAL_STEP, GOAL_SECONDS = 0.05, 0.5
"""A gripper action gets a new goal for a change of this share of its stroke, or for a lesser one after so long."""
MESSAGE_PACKAGES = {
    "JointState": "sensor_msgs",
    "Image": "sensor_msgs",
    "CompressedImage": "sensor_msgs",
    "PoseStamped": "geometry_msgs",
    "JointTrajectory": "trajectory_msgs",
    "JointTrajectoryPoint": "trajectory_msgs",
    "Float32": "std_msgs",
    "Float64MultiArray": "std_msgs",
}


def send(connection: socket.socket, message: dict[str, Any], data: bytes = b"") -> None:
    text = json.dumps(message).encode()
    connection.sendall(HEADER.pack(MAGIC, len(text), len(data)) + text + data)


def receive(connection: socket.socket, max_data_bytes: int = 0) -> tuple[dict[str, Any], bytearray]:
    """The next message and its data. Raises `OSError` if the connection ends, and `ValueError` for anything foreign."""
    magic, text_size, data_size = HEADER.unpack(_receive_exactly(connection, HEADER.size))
    if magic != MAGIC or text_size > MAX_JSON_BYTES or data_size > max_data_bytes:
        raise ValueError("the other side does not speak this version of the bridge's protocol")
    message = json.loads(_receive_exactly(connection, text_size))
    if not isinstance(message, dict):
        raise ValueError("a message is not a JSON object")
    return message, _receive_exactly(connection, data_size)


def _receive_exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise ConnectionError("the other side has closed the connection")
        rest = rest[count:]
    return data


def refusal_to_listen(host: str, key: str | None) -> str | None:
    """Why a server must not listen on this address with this key, or None if it may."""
    with suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    if len(key or "") >= LEAST_KEY:
        return None
    return (
        f"other machines can reach {host!r}, so serving on it needs a key: "
        f"set {KEY_VARIABLE} to at least {LEAST_KEY} random characters"
    )


def message_type(name: str) -> Any:
    return getattr(importlib.import_module(f"{MESSAGE_PACKAGES[name]}.msg"), name)


class Ros1Node:
    """One session's subscribers, publishers and action clients under rospy."""

    version = 1

    @staticmethod
    def start_ros() -> None:
        importlib.import_module("rospy").init_node("hypersim_bridge", anonymous=True, disable_signals=True)

    def __init__(self) -> None:
        self._rospy = importlib.import_module("rospy")
        self._topics: list[Any] = []

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], None]) -> None:
        # Without a buffer that holds a whole image, rospy delivers ever older ones.
        options = {"queue_size": 10 if kind == "JointState" else 1, "buff_size": 2**25, "tcp_nodelay": True}
        self._topics.append(self._rospy.Subscriber(topic, message_type(kind), callback, **options))

    def publisher(self, topic: str, kind: str) -> tuple[Callable[[Any], None], Callable[[], bool]]:
        """A function that publishes, and one that says whether anyone subscribes."""
        publisher = self._rospy.Publisher(topic, message_type(kind), queue_size=1, tcp_nodelay=True)
        self._topics.append(publisher)
        return publisher.publish, lambda: publisher.get_num_connections() > 0

    def gripper_action(self, name: str) -> tuple[Any, Callable[[Any], None], Callable[[], bool]]:
        """The type of a goal, a function that sends one, and one that says whether a server listens."""
        messages = importlib.import_module("control_msgs.msg")
        client = importlib.import_module("actionlib").ActionClient(name, messages.GripperCommandAction)
        self._topics += [client.pub_goal, client.pub_cancel, client.status_sub, client.result_sub, client.feedback_sub]
        return messages.GripperCommandGoal, client.send_goal, lambda: client.pub_goal.get_num_connections() > 0

    def now(self) -> Any:
        return self._rospy.Time.now()

    def duration(self, seconds: float) -> Any:
        return self._rospy.Duration.from_sec(seconds)

    def close(self) -> None:
        for topic in self._topics:
            topic.unregister()


class Ros2Node:
    """The same under rclpy. It subscribes best-effort and publishes reliably, which suits every kind of peer."""

    version = 2

    @staticmethod
    def start_ros() -> None:
        importlib.import_module("rclpy").init(args=[])

    def __init__(self) -> None:
        self._node = importlib.import_module("rclpy").create_node(f"hypersim_bridge_{os.getpid()}")
        self._executor = importlib.import_module("rclpy.executors").SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._actions: list[Any] = []
        self._closing = threading.Event()
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()

    def subscribe(self, topic: str, kind: str, callback: Callable[[Any], None]) -> None:
        best_effort = importlib.import_module("rclpy.qos").qos_profile_sensor_data
        self._node.create_subscription(message_type(kind), topic, callback, best_effort)

    def publisher(self, topic: str, kind: str) -> tuple[Callable[[Any], None], Callable[[], bool]]:
        publisher = self._node.create_publisher(message_type(kind), topic, 1)
        return publisher.publish, lambda: publisher.get_subscription_count() > 0

    def gripper_action(self, name: str) -> tuple[Any, Callable[[Any], None], Callable[[], bool]]:
        action = importlib.import_module("control_msgs.action").GripperCommand
        client = importlib.import_module("rclpy.action").ActionClient(self._node, action, name)
        self._actions.append(client)
        return action.Goal, client.send_goal_async, client.server_is_ready

    def now(self) -> Any:
        return self._node.get_clock().now().to_msg()

    def duration(self, seconds: float) -> Any:
        return importlib.import_module("rclpy.duration").Duration(seconds=seconds).to_msg()

    def close(self) -> None:
        self._closing.set()
        self._spinner.join()
        for client in self._actions:
            client.destroy()
        self._executor.shutdown()
        self._node.destroy_node()

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.05)


class Sensors:
    """The latest joint positions, poses and images, each with the time at which it arrived."""

    def __init__(self, node: Ros1Node | Ros2Node, setup: dict[str, Any]) -> None:
        self._joints = setup["joints"]
        self._orders = setup["orders"]
        self._positions: dict[tuple[str, str], tuple[float, float]] = {}
        self._stamps: dict[tuple[str, ...], Any] = {}
        self.messages: dict[str, tuple[Any, float]] = {}
        topics = {topic: "JointState" for joint in self._joints for topic in joint["topics"]}
        for topic, kind in {**topics, **setup["topics"]}.items():
            node.subscribe(topic, kind, self._keeper(topic, kind))

    def joints(self) -> list[tuple[float, float] | None]:
        """Each joint's latest position and its age, from whichever of its topics gave it last."""
        now = time.monotonic()
        latest = []
        for joint in self._joints:
            found = [self._positions.get((topic, joint["name"])) for topic in joint["topics"]]
            newest = max(filter(None, found), key=lambda pair: pair[1], default=None)
            latest.append(newest and (newest[0], now - newest[1]))
        return latest

    def _keeper(self, topic: str, kind: str) -> Callable[[Any], None]:
        def keep(message: Any) -> None:
            # A driver that sends an old measurement again, under its old stamp, does not make it fresh.
            source = (topic, *getattr(message, "name", ()))
            stamp = message.header.stamp
            if stamp != type(stamp)() and self._stamps.get(source) == stamp:
                return
            self._stamps[source] = stamp
            now = time.monotonic()
            self.messages[topic] = message, now
            if kind == "JointState":
                for name, position in zip(self._names_in(topic, message), message.position):
                    self._positions[topic, name] = float(position), now

        return keep

    def _names_in(self, topic: str, message: Any) -> list[str]:
        """The message's own names, unless the topic is one group's alone and does not name that group's joints."""
        order = self._orders.get(topic, [])
        is_named = set(order) <= set(message.name) or len(message.name) >= len(order) > 1
        # Some drivers add a number for the gripper, or for the second finger.
        return order if not is_named and len(message.position) - len(order) in (0, 1) else list(message.name)


class Output:
    """One topic or action, which commands some of the joints."""

    def __init__(self, node: Ros1Node | Ros2Node, setup: dict[str, Any], tick_seconds: float) -> None:
        self.topic = setup["topic"]
        self._node = node
        self._setup = setup
        self._tick_seconds = tick_seconds
        self._goal = math.inf
        self._goal_time = -math.inf
        if setup["type"] == "GripperCommand":
            self._type, self._send, self.is_heard = node.gripper_action(self.topic)
        else:
            self._type = message_type(setup["type"])
            self._send, self.is_heard = node.publisher(self.topic, setup["type"])
        self.moves_arm = setup["moves_arm"]

    def publish(self, command: list[float]) -> None:
        kind, message = self._setup["type"], self._type()
        positions = [command[index] for index in self._setup["joints"]]
        if kind == "JointState":
            message.header.stamp = self._node.now()
            message.name = self._setup["names"]
            message.position = positions
        elif kind == "JointTrajectory":
            point = message_type("JointTrajectoryPoint")(positions=positions)
            point.time_from_start = self._node.duration(2 * self._tick_seconds)
            message.joint_names = self._setup["names"]
            message.points = [point]  # A header without a stamp means "start now".
        elif kind == "GripperCommand":
            if not self._is_new_goal(positions[0]):
                return
            message.command.position = positions[0]
            message.command.max_effort = float(self._setup["max_effort"])
        else:
            message.data = positions[0] if kind == "Float32" else positions
        self._send(message)

    def _is_new_goal(self, position: float) -> bool:
        """Each goal pre-empts the last, so a stream of them would keep some grippers from ever closing."""
        change = abs(position - self._goal) / self._setup["stroke"]
        is_settled = time.monotonic() - self._goal_time > GOAL_SECONDS
        if change < (GOAL_STEP / 5 if is_settled else GOAL_STEP):
            return False
        self._goal, self._goal_time = position, time.monotonic()
        return True


class Interpolator:
    """Joins commands with straight lines, and averages those over one period, which leaves no jump in velocity."""

    def __init__(self, start: list[float], period: float, rate: float) -> None:
        self._origin = self._target = start
        self._began = -math.inf
        self._period = period
        self._window = collections.deque([start], maxlen=max(1, round(period * rate)))
        self._window.extend([start] * (self._window.maxlen or 0))

    def aim(self, target: list[float], now: float) -> None:
        self._origin, self._target, self._began = self._on_line(now), target, now

    def sample(self, now: float) -> list[float]:
        self._window.append(self._on_line(now))
        return [sum(values) / len(self._window) for values in zip(*self._window)]

    def _on_line(self, now: float) -> list[float]:
        share = min((now - self._began) / self._period, 1.0)
        return [origin + share * (target - origin) for origin, target in zip(self._origin, self._target)]


class BridgeSession:
    """Serves one HyperSim. The first joints of its set-up are those of a command, and the rest are only read."""

    def __init__(self, node: Ros1Node | Ros2Node, setup: dict[str, Any]) -> None:
        self._setup = setup
        self._sensors = Sensors(node, setup)
        self._outputs = [Output(node, output, 1 / setup["rate"]) for output in setup["outputs"]]
        self._lock = threading.RLock()
        self._motion: Interpolator | None = None
        self._command: list[float] = []
        self._holding_until = -math.inf
        self._fault: str | None = None
        self._heard = time.monotonic()
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._tick_until_closed, daemon=True)
        self._ticker.start()

    def serve(self, connection: socket.socket) -> None:
        while True:
            message, _ = receive(connection)
            self._heard = time.monotonic()
            if message["do"] == "command":
                self._aim([float(position) for position in message["positions"]])
            elif message["do"] == "stop":
                self.hold()
                self._fault = None
            elif message["do"] == "state":
                send(connection, self._state())
            elif message["do"] == "images":
                send(connection, *self._images())

    def hold(self, fault: str | None = None) -> None:
        """Keeps a moving arm where it is measured, and its gripper as it was told. A fault lasts until a `stop`."""
        with self._lock:
            if self._motion is None:
                return
            self._motion, self._fault = None, fault
            self._command = self._measured(self._command) or self._command
            self._holding_until = time.monotonic() + HOLD_SECONDS
            self._publish(self._command, arms=True)
        if fault:
            print(f"Holding the arm: {fault}.", flush=True)

    def close(self) -> None:
        self.hold()
        time.sleep(max(self._holding_until - time.monotonic(), 0))
        self._closing.set()
        self._ticker.join()

    def _aim(self, target: list[float]) -> None:
        if len(target) != self._setup["commanded"] or not all(map(math.isfinite, target)):
            raise ValueError("a command is not one finite number for each joint")
        with self._lock:
            if self._fault or self._closing.is_set():
                return  # Commands that were held up on the way must not start the arm again.
            if self._motion is None:
                start = self._measured(target)
                if start is None:
                    self._fault = "the joint states are too old to start from"
                    return
                self._command = start
                self._motion = Interpolator(start, self._setup["period"], self._setup["rate"])
            self._motion.aim(target, time.monotonic())
            self._publish(target, arms=False)

    def _measured(self, command: list[float]) -> list[float] | None:
        """The command with the arms' joints as they are measured, or None if those are not known."""
        measured = list(command)
        for index, reading in enumerate(self._sensors.joints()[: len(command)]):
            if index not in self._setup["grippers"]:
                if reading is None or reading[1] > FRESH_SECONDS or not math.isfinite(reading[0]):
                    return None
                measured[index] = reading[0]
        return measured

    def _publish(self, command: list[float], arms: bool) -> None:
        for output in self._outputs:
            if output.moves_arm == arms:
                output.publish(command)

    def _unheard(self) -> list[str]:
        return [output.topic for output in self._outputs if not output.is_heard()]

    def _tick_until_closed(self) -> None:
        tick_seconds = 1 / self._setup["rate"]
        while not self._closing.wait(tick_seconds - time.monotonic() % tick_seconds):
            with self._lock:
                now = time.monotonic()
                if now - self._heard > self._setup["silence"]:
                    self.hold("HyperSim fell silent")
                if self._motion:
                    self._command = self._motion.sample(now)
                if self._motion or now < self._holding_until:
                    self._publish(self._command, arms=True)

    def _state(self) -> dict[str, Any]:
        unheard = self._unheard()
        if unheard:
            self.hold(f"nothing listens on {unheard[0]} any more")
        now = time.monotonic()
        poses = {}
        seen: dict[str, str | None] = {}
        for topic, (message, arrived) in self._sensors.messages.copy().items():
            seen[topic] = None
            if hasattr(message, "pose"):
                at, turn = message.pose.position, message.pose.orientation
                poses[topic] = [at.x, at.y, at.z], [turn.x, turn.y, turn.z, turn.w], now - arrived
            elif hasattr(message, "position"):
                seen[topic] = f"{len(message.position)} positions named {list(message.name)}"
        joints = self._sensors.joints()
        return {"joints": joints, "poses": poses, "seen": seen, "unheard": unheard, "fault": self._fault}

    def _images(self) -> tuple[dict[str, Any], bytes]:
        images, data = {}, []
        for topic, (message, arrived) in self._sensors.messages.copy().items():
            if hasattr(message, "data"):
                keys = ("format", "encoding", "width", "height", "step")
                fields = {key: getattr(message, key) for key in keys if hasattr(message, key)}
                data.append(bytes(message.data))
                images[topic] = {"fields": fields, "size": len(data[-1]), "age": time.monotonic() - arrived}
        return {"images": images}, b"".join(data)


class Bridge:
    """Admits one HyperSim at a time."""

    def __init__(self, node_type: type[Ros1Node] | type[Ros2Node], key: str | None) -> None:
        self._node_type = node_type
        self._key = key
        self._connections = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._in_use = threading.Lock()
        self._session: BridgeSession | None = None

    def serve_forever(self, listener: socket.socket) -> None:
        try:
            while True:
                connection, _ = listener.accept()
                if self._connections.acquire(blocking=False):
                    threading.Thread(target=self._handle, args=(connection,), daemon=True).start()
                else:
                    connection.close()
        finally:
            if self._session:
                self._session.close()

    def _handle(self, connection: socket.socket) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(GREETING_SECONDS)
            greeting, _ = receive(connection)
            given = str(greeting.get("key") or "").encode(errors="replace")
            if self._key and not hmac.compare_digest(given, self._key.encode()):
                raise PermissionError(f"{KEY_VARIABLE} is not the bridge's key")
            if not self._in_use.acquire(timeout=2 * HOLD_SECONDS + 1):
                raise PermissionError("another HyperSim is connected to it")
            try:
                self._run_session(connection, greeting["setup"])
            finally:
                self._in_use.release()
        except Exception as error:
            print(f"A connection has ended: {error}", flush=True)
            with suppress(OSError):
                send(connection, {"error": f"{error}"})
        finally:
            connection.close()
            self._connections.release()

    def _run_session(self, connection: socket.socket, setup: dict[str, Any]) -> None:
        if setup["version"] not in (None, self._node_type.version):
            raise ValueError(
                f"it runs ROS {self._node_type.version}, but the topics in the robot's description are those of a "
                f"robot under ROS {setup['version']}. That is another model: describe yours under `robot`"
            )
        node = self._node_type()
        try:
            self._session = BridgeSession(node, setup)
            print("HyperSim has connected.", flush=True)
            send(connection, {})
            # A HyperSim whose machine has vanished never closes its connection.
            connection.settimeout(GREETING_SECONDS + 10 * setup["silence"])
            self._session.serve(connection)
        finally:
            if self._session:
                self._session.close()
            self._session = None
            node.close()


def main() -> None:
    parser = argparse.ArgumentParser(description="Lets HyperSim read and drive a robot under ROS 1 or ROS 2.")
    parser.add_argument("--host", default="127.0.0.1", help=f"Any address but loopback needs a key in {KEY_VARIABLE}.")
    parser.add_argument("--port", type=int, default=8765)
    arguments = parser.parse_args()
    key = os.environ.get(KEY_VARIABLE)
    refusal = refusal_to_listen(arguments.host, key)
    if refusal:
        sys.exit(refusal)
    installed = [version for version, name in (("2", "rclpy"), ("1", "rospy")) if importlib.util.find_spec(name)]
    if not installed:
        sys.exit(f"{sys.executable} has neither rclpy nor rospy. Source ROS's setup.bash, and use ROS's own Python.")
    version = os.environ.get("ROS_VERSION") if len(installed) > 1 else installed[0]
    node_type: type[Ros1Node] | type[Ros2Node] = Ros1Node if version == "1" else Ros2Node
    try:
        family = socket.AF_INET6 if ":" in arguments.host else socket.AF_INET
        listener = socket.create_server((arguments.host, arguments.port), family=family)
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on {arguments.host}:{arguments.port}: {error}")
    node_type.start_ros()
    # ROS's own handlers would shut it down before the hold could be published.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print(f"Listening under ROS {node_type.version} on {arguments.host}:{listener.getsockname()[1]}", flush=True)
    with listener, suppress(KeyboardInterrupt):
        Bridge(node_type, key).serve_forever(listener)


if __name__ == "__main__":
    main()
