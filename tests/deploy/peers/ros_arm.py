"""A simulated robot behind real rospy or rclpy topics. Run by ROS's own Python as `ros_arm.py VERSION JSON`.

Its joints move towards their last commands at a limited speed. Each tick prints the positions and the goals as JSON.
"""

import json
import struct
import sys
import threading
import time
import zlib

from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CompressedImage, Image, JointState
from std_msgs.msg import Float32, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

VERSION, ROBOT = int(sys.argv[1]), json.loads(sys.argv[2])
RATE, TICKS_AN_IMAGE = 30, 3
positions, goals, received = dict(ROBOT["start"]), dict(ROBOT["start"]), {}

if VERSION == 1:
    import actionlib
    import rospy
    from control_msgs.msg import GripperCommandAction

    rospy.init_node("arm", anonymous=True)
    now = rospy.Time.now

    def publisher(topic, kind):
        return rospy.Publisher(topic, kind, queue_size=2, tcp_nodelay=True)

    def subscribe(topic, kind, callback):
        rospy.Subscriber(topic, kind, callback, tcp_nodelay=True)

    def serve_action(name, callback):
        server = actionlib.ActionServer(
            name, GripperCommandAction, lambda handle: (callback(handle.get_goal()), handle.set_accepted()), None, False
        )
        server.start()
else:
    import rclpy
    from control_msgs.action import GripperCommand
    from rclpy.action import ActionServer
    from rclpy.qos import qos_profile_sensor_data

    rclpy.init()
    node = rclpy.create_node("arm")

    def now():
        return node.get_clock().now().to_msg()

    def publisher(topic, kind):
        return node.create_publisher(kind, topic, qos_profile_sensor_data if kind is JointState else 1)

    def subscribe(topic, kind, callback):
        node.create_subscription(kind, topic, callback, 1)

    def serve_action(name, callback):
        def execute(handle):
            callback(handle.request)
            handle.succeed()
            return GripperCommand.Result()

        ActionServer(node, GripperCommand, name, execute)


def add_controller(topic, kind, joints):
    def command(message):
        if kind == "JointTrajectory":
            named = zip(message.joint_names, message.points[-1].positions)
        elif kind == "JointState":
            named = zip(joints or message.name, message.position)
        elif kind == "GripperCommand":
            named = [(joints[0], message.command.position)]
        else:
            named = zip(joints, [message.data] if kind == "Float32" else message.data)
        goals.update(named)
        received[topic] = received.get(topic, 0) + 1

    if kind == "GripperCommand":
        serve_action(topic, command)
    else:
        types = (JointState, JointTrajectory, Float32, Float64MultiArray)
        subscribe(topic, next(each for each in types if each.__name__ == kind), command)


def image(topic, width, height, shade):
    """Orange, with a little blue that changes from image to image."""
    if not topic.endswith("/compressed"):
        pixels = bytes([shade, 100, 200]) * (width * height)
        return Image(width=width, height=height, step=3 * width, encoding="bgr8", data=pixels)

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 3, 0, 0, 0))
    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    chunks = header + chunk(b"PLTE" + bytes([200, 100, shade])) + chunk(b"IDAT" + rows) + chunk(b"IEND")
    return CompressedImage(format="png", data=b"\x89PNG\r\n\x1a\n" + chunks)


def publish(to, message):
    message.header.stamp = now()
    to.publish(message)


for controller in ROBOT["controllers"]:
    add_controller(*controller)
states = [(publisher(topic, JointState), joints, named) for topic, joints, named in ROBOT["states"]]
cameras = {
    topic: (publisher(topic, CompressedImage if topic.endswith("/compressed") else Image), size)
    for topic, size in ROBOT["images"].items()
}
poses = [(publisher(topic, PoseStamped), pose) for topic, pose in ROBOT.get("poses", {}).items()]
if VERSION == 2:
    threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()

last = time.monotonic()
for tick in range(10**9):
    time.sleep(1 / RATE)
    seconds, last = time.monotonic() - last, time.monotonic()
    for name, position in positions.items():
        step = ROBOT["speeds"].get(name, 1000) * seconds
        positions[name] += min(max(goals[name] - position, -step), step)
    for to, joints, named in states:
        publish(to, JointState(name=joints if named else [], position=[float(positions[name]) for name in joints]))
    if tick % TICKS_AN_IMAGE == 0:
        for topic, (to, size) in cameras.items():
            publish(to, image(topic, *size, tick % 16))
    for to, pose in poses:
        message = PoseStamped()
        at, turn = message.pose.position, message.pose.orientation
        at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = pose
        publish(to, message)
    print(json.dumps({"positions": positions, "goals": dict(goals), "received": dict(received)}), flush=True)
