"""The ROS topics of a robot, which are part of its description."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hypersim.errors import InputError
from hypersim.settings import Settings

Topic = Annotated[str, Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$", max_length=255)]


class ToolPoseTopic(Settings):
    """A pose that the robot works out from its joints by itself, which is held against the URDF's kinematics."""

    topic: Topic
    """The topic of its `PoseStamped`."""
    link: str
    """The link of the URDF whose pose it is."""
    frame: str
    """The link of the URDF in whose frame it is given."""


class ArmTopics(Settings):
    """How to command an arm's joints, and where to read them."""

    topic: Topic
    """The topic of the position controller's commands."""
    type: Literal["JointState", "JointTrajectory", "Float64MultiArray"]
    """The type of its messages."""
    names: tuple[str, ...] | None = None
    """ROS's names for the arm's joints, from shoulder to wrist, where they are not the URDF's."""
    order: tuple[str, ...] | None = None
    """For `Float64MultiArray`: the controller's own `joints` parameter, which says what each number commands."""
    state: Topic | None = None
    """A `JointState` topic of this arm alone. If its messages do not name the joints, they are taken in order."""
    tool_pose: ToolPoseTopic | None = None
    """The tool's pose, if the robot publishes it."""

    @model_validator(mode="after")
    def _bare_numbers_have_an_order(self) -> Self:
        if self.type == "Float64MultiArray" and not self.order:
            raise InputError("a Float64MultiArray names no joints: copy the controller's `joints` parameter to `order`")
        return self


class GripperTopics(Settings):
    """How to command a gripper, and where to read it."""

    topic: Topic
    """The topic of its commands, or the name of its action. The arm's own topic makes one message of both."""
    type: Literal["JointState", "JointTrajectory", "Float64MultiArray", "Float32", "GripperCommand"]
    """The type of its messages; `GripperCommand` is control_msgs' action."""
    name: str | None = None
    """ROS's name for the gripper's joint, where it is not that of the first finger joint in the description."""
    state: Topic | None = None
    """A `JointState` topic of this gripper alone. If its messages do not name the joint, the first is taken."""
    range: tuple[float, float] | None = None
    """The positions that it reports when closed and when open, where they are not the first finger joint's."""
    command_range: tuple[float, float] | None = None
    """The positions that close and open it, where they are not those that it reports."""
    max_effort: float = Field(default=0, ge=0)
    """For `GripperCommand`: the goal's `max_effort`."""

    @model_validator(mode="after")
    def _ranges_have_length(self) -> Self:
        if any(ends and ends[0] == ends[1] for ends in (self.range, self.command_range)):
            raise InputError("a gripper's positions for closed and open must differ")
        return self


class RosTopics(Settings):
    """What the bridge reads and publishes for this robot. No result depends on it."""

    version: Literal[1, 2] | None = None
    """If given, a bridge under the other ROS is refused: it belongs to another robot than this description."""
    joint_states: tuple[Topic, ...] = ()
    """`JointState` topics, such as `/joint_states`. Their messages are merged by the joints' names."""
    held: dict[Topic, tuple[str, ...]] = Field(default_factory=dict)
    """`JointState` topics of joints that are not commanded, such as a torso's, each with those joints in order."""
    arm: ArmTopics
    """The first arm."""
    gripper: GripperTopics
    """Its gripper."""
    second_arm: ArmTopics | None = None
    """The arm of the description's `second_arm` or `second_stand`."""
    second_gripper: GripperTopics | None = None
    """Its gripper."""
    images: dict[str, Topic] = Field(default_factory=dict)
    """Each camera's topic: a `CompressedImage` if its name ends in `/compressed`, and otherwise an `Image`."""
    rate: float = Field(default=100, ge=5, le=1000)
    """The arm's controller is sent so many interpolated commands a second."""
