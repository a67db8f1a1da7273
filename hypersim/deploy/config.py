"""Settings for running policies on a robot."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, PrivateAttr, model_validator

from hypersim.errors import InputError
from hypersim.plugins import Plugin
from hypersim.settings import Settings


class SlidingJointLimits(Settings):
    """The limits of an arm's prismatic joints, such as a lift or a rail, in metres."""

    speed: float = Field(default=0.25, gt=0, le=2)
    """Metres a second, or the joint's own limit if that is lower."""
    acceleration: float = Field(default=1.0, gt=0, le=20)
    """Metres a second squared."""
    jump: float = Field(default=0.2, gt=0, le=1)
    """The arm is stopped at a target that is this many metres from where the joint is."""
    tracking_error: float = Field(default=0.03, gt=0, le=0.2)
    """The arm is stopped when the joint is this many metres from all its commands of the last `lag` seconds."""


class SafetySettings(Settings):
    """What the safety layer limits, and what makes it stop the arm."""

    joint_speed: float = Field(default=3.0, gt=0, le=10)
    """Commands are slowed to this many radians a second, or to the joint's own limit if that is lower."""
    joint_acceleration: float = Field(default=5.0, gt=0, le=100)
    """Commands speed up and slow down by at most this many radians a second squared."""
    contact_depth: float = Field(default=0.005, ge=0, le=0.02)
    """How far a target may lie inside the table or a fixed object, in metres. Deeper commands are cut short."""
    jump: float = Field(default=1.0, gt=0, le=3.2)
    """The arm is stopped at a target that is this many radians from where a joint is."""
    tracking_error: float = Field(default=0.2, gt=0, le=1)
    """The arm is stopped when a joint is this many radians from all its commands of the last `lag` seconds."""
    sliding: SlidingJointLimits = SlidingJointLimits()
    """The same limits for joints that slide."""
    lag: float = Field(default=0.5, gt=0, le=2)
    """Seconds that the arm may take to follow a command."""
    stale_after: float = Field(default=0.5, gt=0, le=5)
    """Joint states or images that are older than this many seconds are a fault of the equipment."""
    driver_timeout: float = Field(default=2.0, gt=0, le=30)
    """A call to the robot's driver that takes longer than this many seconds stops the arm."""


class WorkspaceSettings(Settings):
    """A box that holds nothing but the robot and its task, in metres in the frame of the robot's base."""

    x: tuple[float, float]
    """The least and greatest distance ahead."""
    y: tuple[float, float]
    """The least and greatest distance to the left."""
    z: tuple[float, float]
    """The least and greatest height."""

    @model_validator(mode="after")
    def _is_a_box_in_metres(self) -> Self:
        for axis, (low, high) in self:
            if not -5 <= low < high <= 5:
                raise InputError(f"{axis} must be [least, greatest], in metres, and within 5 m of the base")
        return self


class RosSettings(Settings):
    """A robot under ROS 1 or ROS 2, reached through the bridge. Its topics are the description's `robot.ros`."""

    driver: Literal["ros"]
    """Selects this adapter."""
    host: str = "127.0.0.1"
    """The machine on which the bridge listens."""
    port: int = Field(default=8765, ge=1, le=65535)
    """Its port."""
    silence: float = Field(default=0.5, ge=0.2, le=5)
    """The bridge holds the arm when it has heard nothing from HyperSim for this many seconds."""


class LeRobotDriverSettings(Settings):
    """One or two arms behind one of LeRobot's drivers."""

    driver: Literal["lerobot"]
    """Selects this adapter."""
    robot: dict[str, JsonValue]
    """LeRobot's `RobotConfig`, with its `type`."""
    joints: tuple[str, ...] | None = None
    """The driver's keys for the arms' joints, in the study's order, where they are not `<joint>.pos`."""
    units: Literal["radians", "degrees"] | None = None
    """The unit of a driver's joints if its motors do not state one. Those that do are believed."""
    gripper: str | tuple[str, ...] | None = None
    """The driver's key for each gripper, where it is not `gripper.pos`, or `left_gripper.pos` and so on."""
    gripper_range: tuple[float, float] | None = None
    """The driver's positions for closed and open. By default a hinged jaw opens as far as in the description."""
    images: dict[str, str] = Field(default_factory=dict)
    """The driver's key for each camera whose name differs from the study's."""
    rest: tuple[float, ...] | None = None
    """The joints, in radians, at which the arm lies still without torque. By default, where it lay when connected."""


class PythonSettings(Settings):
    """Your own implementation of `hypersim.deploy.robot.Robot`."""

    driver: Literal["python"]
    """Selects this adapter."""
    factory: str = Field(pattern=r"^[\w.]+:[\w.]+$")
    """`module:name` of the class or function that makes the robot, in the project's folder or installed."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Its keyword arguments."""
    _root: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._root = Path((context or {}).get("root", "."))

    def load_factory(self) -> Any:
        """The factory. It is sought only now, since the study is also opened where the robot's code is absent."""
        return Plugin.find(self.factory, self._root).load()


class RetiredRos2Settings(Settings):
    """Version 0.2's adapter. A study that names it still opens, and `hypersim robot` says how to change it."""

    model_config = ConfigDict(extra="ignore")

    driver: Literal["ros2"]
    """Replace it with `ros`, and move its topics to `robot.ros`."""


class RemoteSettings(Settings):
    """How to talk to a policy server. The defaults suit `hypersim serve`, and openpi with an export's config."""

    state_key: str = "observation/state"
    """The request's key for the joints and grippers."""
    image_keys: dict[str, str] = Field(default_factory=dict)
    """The request's key for each camera, where it is not `observation/images/<camera>`."""
    horizon: int = Field(default=10, ge=1, le=1000)
    """At most so many actions of a reply are carried out before the next request."""
    timeout: float = Field(default=30.0, gt=0, le=600)
    """Seconds to wait for a reply. The request that warms the server up may take ten minutes."""


Connection = Annotated[
    RosSettings | LeRobotDriverSettings | PythonSettings | RetiredRos2Settings, Field(discriminator="driver")
]


class DeploySettings(Settings):
    """The physical robot. Only `safety` and `slowdown` also apply to the stand-in."""

    connection: Connection | None = None
    """How to reach the robot."""
    workspace: WorkspaceSettings | None = None
    """A box that the arm must stay in. A session needs it unless the robot's pose in a scan is registered."""
    scan_margin: float = Field(default=0.02, ge=0, le=0.2)
    """How many metres the arm keeps from the scan, which allows for the errors of the scan and its registration."""
    slowdown: int = Field(default=4, ge=1, le=20)
    """A physical robot follows the policy's path so many times slower than it was trained."""
    safety: SafetySettings = SafetySettings()
    """The safety layer's limits."""
    remote: RemoteSettings = RemoteSettings()
    """How to talk to policy servers."""

    @property
    def stand_in_safety(self) -> SafetySettings:
        """The limits in the policy's own time, in which the stand-in runs.

        A path that is followed `slowdown` times slower has accelerations that are smaller by its square. So with these
        limits the stand-in is sent the same path as the physical robot would be.
        """
        factor = self.slowdown**2
        sliding = self.safety.sliding.model_copy(update={"acceleration": factor * self.safety.sliding.acceleration})
        changes = {"joint_acceleration": factor * self.safety.joint_acceleration, "sliding": sliding}
        return self.safety.model_copy(update=changes)
