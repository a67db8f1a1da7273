"""Settings for running policies on a robot."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from hypersim.settings import Settings


class SafetySettings(Settings):
    """What the safety layer limits, and what makes it stop."""

    joint_speed: float = Field(default=3.0, gt=0, le=10)
    """Commands are slowed to this many radians a second, or to the joint's own limit if that is lower."""
    contact_depth: float = Field(default=0.005, ge=0, le=0.02)
    """How far a target may lie inside the table, a bin or the scan, in metres. Deeper commands are cut short."""
    jump: float = Field(default=1.0, gt=0, le=3.2)
    """Stops at a target that is this many radians from where a joint is."""
    tracking_error: float = Field(default=0.2, gt=0, le=1)
    """Stops when a joint is this many radians from all that it was told within the last `lag` seconds."""
    lag: float = Field(default=0.5, gt=0, le=2)
    """Seconds that the arm may take to follow a command."""
    stale_after: float = Field(default=0.5, gt=0, le=5)
    """Stops at joint states or images older than this many seconds."""


class Ros2Settings(Settings):
    """An arm on ROS 2 topics. The defaults are the right arm of Galaxea's R1 Lite and R1 Pro."""

    driver: Literal["ros2"] = "ros2"
    """Selects this adapter."""
    arm_state: str = "/hdas/feedback_arm_right"
    """Topic of the arm's `JointState`."""
    gripper_state: str = "/hdas/feedback_gripper_right"
    """Topic of the gripper's `JointState`."""
    arm_target: str = "/motion_target/target_joint_state_arm_right"
    """Topic for the arm's target `JointState`."""
    gripper_target: str = "/motion_target/target_position_gripper_right"
    """Topic for the gripper's target `JointState`."""
    images: dict[str, str] = Field(
        default={
            "head": "/hdas/camera_head/left_raw/image_raw_color/compressed",
            "wrist": "/hdas/camera_wrist_right/color/image_raw/compressed",
        }
    )
    """Each camera's `CompressedImage` topic."""
    gripper_range: tuple[float, float] = (0.0, 100.0)
    """The driver's positions for closed and open."""


class LeRobotDriverSettings(Settings):
    """An arm behind one of LeRobot's drivers."""

    driver: Literal["lerobot"]
    """Selects this adapter."""
    robot: dict[str, JsonValue]
    """LeRobot's `RobotConfig`, with its `type`."""
    joints: tuple[str, ...] = Field(min_length=1)
    """The driver's keys for the arm's joints, in the study's order, such as `shoulder_pan.pos`."""
    units: Literal["radians", "degrees"]
    """The unit of the driver's joint positions. Positions normalised to ±100 cannot be used."""
    gripper: str = "gripper.pos"
    """The driver's key for the gripper."""
    gripper_range: tuple[float, float] = (0.0, 100.0)
    """The driver's positions for closed and open."""
    images: dict[str, str] = Field(default_factory=dict)
    """The driver's key for each camera whose name differs from the study's."""


class PythonSettings(Settings):
    """Your own implementation of `hypersim.deploy.robot.Robot`."""

    driver: Literal["python"]
    """Selects this adapter."""
    factory: str = Field(pattern=r"^[\w.]+:[\w.]+$")
    """`module:callable`, which returns the robot."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Its keyword arguments."""


class RemoteSettings(Settings):
    """How to talk to a policy server. The defaults suit `hypersim serve`."""

    state_key: str = "observation/state"
    """The request's key for the joints and gripper."""
    image_keys: dict[str, str] = Field(default_factory=dict)
    """The request's key for each camera, where it is not `observation/images/<camera>`."""
    horizon: int = Field(default=10, ge=1, le=1000)
    """At most so many actions of a reply are carried out before the next request."""
    timeout: float = Field(default=30.0, gt=0, le=600)
    """Seconds to wait for a reply."""


class DeploySettings(Settings):
    """The physical robot. Only `safety` also applies to the stand-in."""

    connection: (
        Annotated[Ros2Settings | LeRobotDriverSettings | PythonSettings, Field(discriminator="driver")] | None
    ) = None
    """How to reach it."""
    slowdown: int = Field(default=4, ge=1, le=20)
    """A physical robot follows the policy's path so many times slower than it was trained."""
    safety: SafetySettings = SafetySettings()
    """The safety layer's limits."""
    remote: RemoteSettings = RemoteSettings()
    """How to talk to policy servers."""
