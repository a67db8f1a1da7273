"""What the bridge is told to read and publish, from the topics in a robot's description."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hypersim.errors import InputError, unknown_name
from hypersim.robot.model import RobotModel
from hypersim.robot.parts import Arm
from hypersim.robot.ros_topics import ArmTopics, GripperTopics, RosTopics, ToolPoseTopic


class BridgeSetup:
    """The bridge knows joints by their index: those of the robot's state, then those that are held."""

    def __init__(self, model: RobotModel, held: Sequence[str]) -> None:
        """`held` names the URDF's joints that can move and are not commanded."""
        self._ros = _topics_of(model)
        self._model = model
        self.commanded = model.groups.state_size
        self.images = {name: self._ros.images[name] for name in model.cameras}
        self.tool_poses: list[ToolPoseTopic] = []
        self.urdf_names: list[str | None] = []
        """Each joint's name in the URDF; None for a gripper, whose position need not be a joint's."""
        self._joints: list[dict[str, Any]] = []
        self._orders = {topic: list(joints) for topic, joints in self._ros.held.items()}
        self._outputs: dict[str, dict[str, Any]] = {}
        self._state_ends = np.tile([0.0, 1.0], (self.commanded, 1))
        self._command_ends = self._state_ends.copy()
        pairs = [(self._ros.arm, self._ros.gripper), (self._ros.second_arm, self._ros.second_gripper)]
        for arm, (arm_topics, gripper_topics) in zip(model.arms, pairs, strict=False):
            if arm_topics is None or gripper_topics is None:
                raise InputError("a robot with two arms needs `robot.ros.second_arm` and `robot.ros.second_gripper`")
            self._add_arm(arm, arm_topics)
            self._add_gripper(arm, gripper_topics)
        for output in self._outputs.values():
            _put_in_order(output)
        for name in held:
            own = [topic for topic, joints in self._ros.held.items() if name in joints]
            self._add_joint(name, name, own or self._ros.joint_states)

    @property
    def optional_topics(self) -> list[str]:
        """Topics that are checked if they are published."""
        return [*self._ros.held, *(pose.topic for pose in self.tool_poses)]

    def message(self) -> dict[str, Any]:
        """The set-up as the bridge reads it."""
        topics = {pose.topic: "PoseStamped" for pose in self.tool_poses}
        for topic in self.images.values():
            topics[topic] = "CompressedImage" if topic.endswith("/compressed") else "Image"
        return {
            "version": self._ros.version,
            "rate": self._ros.rate,
            "period": 1 / self._model.settings.rate,
            "commanded": self.commanded,
            "grippers": self._model.groups.grippers,
            "joints": self._joints,
            "orders": self._orders,
            "topics": topics,
            "outputs": list(self._outputs.values()),
        }

    def to_state(self, positions: np.ndarray) -> np.ndarray:
        """The robot's state, from the positions that ROS reports."""
        closed, opened = self._state_ends.T
        return (positions - closed) / (opened - closed)

    def to_command(self, target: np.ndarray) -> np.ndarray:
        """The positions that ROS is sent for a target."""
        closed, opened = self._command_ends.T
        return closed + target * (opened - closed)

    def lacking(self, readings: Sequence[Any], seen: Mapping[str, str | None], held: Collection[str]) -> list[str]:
        """Says what the bridge has not received of the commanded joints, the `held` ones and the images."""
        problems = [f"no image came on {topic}" for topic in self.images.values() if topic not in seen]
        missing: dict[tuple[str, ...], list[str]] = {}
        for index, (joint, reading) in enumerate(zip(self._joints, readings, strict=True)):
            if reading is None and (index < self.commanded or self.urdf_names[index] in held):
                missing.setdefault(tuple(joint["topics"]), []).append(joint["name"])
        for topics, names in missing.items():
            sources = [f"{topic} gave {seen.get(topic, 'no message')}" for topic in topics]
            where = ", ".join(sources) or "`robot.ros` names no topic for them"
            problems.append(f"no position came for {', '.join(names)} ({where})")
        return problems

    def _add_arm(self, arm: Arm, topics: ArmTopics) -> None:
        names = list(topics.names or arm.group.joint_names)
        if len(names) != len(arm.group.joint_names):
            raise InputError(f"robot.ros has {len(names)} names for an arm of {len(arm.group.joint_names)} joints")
        if topics.state:
            self._orders.setdefault(topics.state, []).extend(names)
        if topics.tool_pose:
            self.tool_poses.append(topics.tool_pose)
        output = self._output(topics.topic, topics.type)
        output |= {"moves_arm": True, "order": topics.order or output.get("order")}
        for name, urdf_name in zip(names, arm.group.joint_names, strict=True):
            self._add_commanded(output, name, urdf_name, topics.state)

    def _add_gripper(self, arm: Arm, topics: GripperTopics) -> None:
        name = topics.name or arm.gripper.joint_names[0]
        self._state_ends[arm.group.gripper] = topics.range or arm.gripper.travel[0]
        self._command_ends[arm.group.gripper] = topics.command_range or self._state_ends[arm.group.gripper]
        if topics.state:
            self._orders.setdefault(topics.state, []).append(name)
        output = self._output(topics.topic, topics.type)
        output |= {"max_effort": topics.max_effort, "stroke": float(np.ptp(self._command_ends[arm.group.gripper]))}
        self._add_commanded(output, name, None, topics.state)

    def _output(self, topic: str, kind: str) -> dict[str, Any]:
        if topic not in self._outputs:
            self._outputs[topic] = {"topic": topic, "type": kind, "names": [], "joints": [], "moves_arm": False}
        elif self._outputs[topic]["type"] != kind or kind in ("Float32", "GripperCommand"):
            raise InputError(f"robot.ros uses {topic} twice, and one message cannot hold both commands")
        return self._outputs[topic]

    def _add_commanded(self, output: dict[str, Any], name: str, urdf_name: str | None, state: str | None) -> None:
        topics = [state] if state else list(self._ros.joint_states)
        if not topics:
            raise InputError(f"robot.ros does not say where to read {name!r}: give `joint_states`, or its own `state`")
        if any(joint["name"] == name and set(joint["topics"]) & set(topics) for joint in self._joints):
            raise InputError(f"robot.ros reads two joints as {name!r} from one topic")
        output["names"].append(name)
        output["joints"].append(len(self._joints))
        self._add_joint(name, urdf_name, topics)

    def _add_joint(self, name: str, urdf_name: str | None, topics: Sequence[str]) -> None:
        self._joints.append({"name": name, "topics": list(topics)})
        self.urdf_names.append(urdf_name)


def _topics_of(model: RobotModel) -> RosTopics:
    topics = model.settings.ros
    if topics is None:
        raise InputError(
            f"The description of {model.settings.name!r} has no topics, and none are guessed. State them in "
            "`robot.ros`, as docs/drivers.md shows."
        )
    if missing := sorted(set(model.cameras) - set(topics.images)):
        raise unknown_name("camera in robot.ros.images", missing[0], topics.images)
    return topics


def _put_in_order(output: dict[str, Any]) -> None:
    """Arranges an output's joints as its controller lists them."""
    if order := output.pop("order", None):
        if sorted(order) != sorted(output["names"]):
            raise InputError(f"the `order` of {output['topic']} must list {', '.join(output['names'])}, each once")
        output["joints"] = [output["joints"][output["names"].index(name)] for name in order]
        output["names"] = list(order)
