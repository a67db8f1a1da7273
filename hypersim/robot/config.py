"""A robot as the study describes it: a URDF, xacro or MJCF file, and what that file cannot say."""

import math
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hypersim.errors import InputError
from hypersim.robot.description import read_description
from hypersim.robot.ros_topics import RosTopics
from hypersim.settings import InputPath, Settings
from hypersim.shipped import start_from_shipped

MODELS = Path(__file__).parent / "models"
Triple = tuple[float, float, float]
Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=16, le=2048, multiple_of=2)]
Degrees = Annotated[float, Field(gt=1, lt=170)]


class FrameSettings(Settings):
    """A frame fixed to a link."""

    link: str
    """A link of the URDF."""
    position: Triple = (0, 0, 0)
    """In the link's frame."""
    rpy: Triple = (0, 0, 0)
    """Roll, pitch and yaw from the link's frame, in radians."""


class CameraSettings(FrameSettings):
    """A camera's optical frame (x right, y down, z forward), its lens, and the part of its image that is used."""

    resolution: tuple[Annotated[int, Field(ge=16, le=16384)], Annotated[int, Field(ge=16, le=16384)]] = (1280, 720)
    """The sensor's width and height."""
    fov_degrees: tuple[Degrees, Degrees] = (87, 58)
    """The sensor's horizontal and vertical fields of view."""
    intrinsics: InputPath | None = None
    """A ROS or OpenCV calibration file; it replaces `resolution` and `fov_degrees`."""
    hand_eye: InputPath | None = None
    """A file with the optical frame's pose in `link`; it replaces `position` and `rpy`."""
    crop: tuple[Fraction, Fraction, Fraction, Fraction] = (0, 0, 1, 1)
    """Left, top, right and bottom, as fractions. The largest centred part with `image_size`'s shape is kept."""

    @model_validator(mode="after")
    def _crop_has_area(self) -> Self:
        if self.crop[0] >= self.crop[2] or self.crop[1] >= self.crop[3]:
            raise InputError(f"crop {self.crop} is empty; it is left, top, right, bottom")
        return self


class GripperSettings(Settings):
    """A two-finger gripper with sliding, hinged or linkage fingers. One of the two may be a fixed jaw."""

    joints: Annotated[dict[str, tuple[float, float]], Field(min_length=1)]
    """Each finger joint's position when closed and when open. They move together."""
    width: float = Field(gt=0, le=0.5)
    """The gap between the open fingers."""
    force: float = Field(15, gt=0)
    """What each finger joint's motor gives at most, in N, or in N m for a hinge."""
    friction: float = Field(1.5, gt=0, le=3)
    """Of the finger pads."""


class ArmSettings(Settings):
    """An arm and its gripper, among the joints of the robot's URDF."""

    joints: Annotated[tuple[str, ...], Field(min_length=1, max_length=12)]
    """The arm's joints, from shoulder to wrist."""
    home: tuple[float, ...]
    """Where they start: with the tool above the work surface, pointing down."""
    gripper: GripperSettings
    """The fingers."""
    tool: FrameSettings
    """The tool centre point, between the pads: x points to the fingertips and y along the fingers' stroke."""

    @model_validator(mode="after")
    def _home_fits_joints(self) -> Self:
        if len(self.home) != len(self.joints):
            raise InputError(f"home has {len(self.home)} values for {len(self.joints)} joints")
        return self


class RobotSettings(ArmSettings):
    """One or two arms, their grippers and the cameras."""

    base: str | None = None
    """A shipped robot to start from: `r1` (the default without a `urdf`), `r1_left`, `r1_both`, `panda` or `so101`."""
    name: str
    """Datasets and checkpoints carry it; robots with other names do not share policies."""
    urdf: InputPath
    """The robot's URDF, xacro or MJCF file. Without `base`, every setting that is left out is inferred from it."""
    xacro_args: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Values for a xacro file's arguments, such as `{dof: 6}`."""
    posture: dict[str, float] = Field(default_factory=dict)
    """Where other joints are held; those left out are at zero."""
    speed: float = Field(2.5, gt=0)
    """The joints' speed limit, where the URDF's is higher."""
    stand: tuple[float, float]
    """The base's x and y from the centre of the work surface. The robot faces +x."""
    heading: float = Field(0, ge=-math.tau, le=math.tau)
    """How far the base is turned about the vertical, in radians, for a robot whose own +x is not its front."""
    task_scale: float = Field(1, ge=0.2, le=1)
    """The size of the shipped tasks and of the default work surface, for a small arm or gripper. 1 is full size."""
    second_arm: ArmSettings | None = None
    """Another arm of the same URDF, which moves at the same time as the first."""
    second_stand: tuple[float, float] | None = None
    """Where a copy of the whole robot stands, like `stand`. The names of its joints and cameras begin `second_`."""
    mount: Literal["floor", "surface"] = "floor"
    """Whether the base is on the floor, or on a pedestal level with the work surface."""
    cameras: Annotated[dict[Annotated[str, Field(pattern=r"^\w+$")], CameraSettings], Field(min_length=1, max_length=8)]
    """By name."""
    image_size: tuple[Side, Side] = (96, 72)
    """The width and height of the images that datasets hold and policies see."""
    rate: int = Field(10, ge=5, le=60)
    """Frames and actions a second."""
    ros: RosTopics | None = None
    """The topics through which `deploy.connection: {driver: ros}` reads and drives the robot."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_base(cls, values: Any) -> Any:
        if isinstance(values, dict) and "urdf" not in values:
            values = {"base": "r1"} | values
        described = start_from_shipped(values, MODELS, "robot")
        if isinstance(values, dict) and ("urdf" in values or "joints" in values):
            # A shipped robot's topics must never drive another model, or another of its arms.
            described = {**described, "ros": values.get("ros")}
        return described

    @field_validator("urdf", mode="before")
    @classmethod
    def _find_in_package(cls, path: Any) -> Any:
        return package_file(path)

    @model_validator(mode="after")
    def _at_most_two_arms(self) -> Self:
        if self.second_arm and self.second_stand:
            raise InputError("give `second_arm` or `second_stand`, not both: at most two arms move")
        return self

    @property
    def arm_count(self) -> int:
        return 2 if self.second_arm or self.second_stand else 1

    def versioned(self) -> dict[str, Any]:
        return {name: value for name, value in super().versioned().items() if name != "ros"}

    def input_files(self) -> Iterator[Path]:
        yield from super().input_files()
        urdf = read_description(self.urdf, self.xacro_args)
        yield from urdf.includes
        yield from urdf.mesh_files()


def package_file(path: Any) -> Any:
    """The file of an installed package that `python://package/file` names. Any other value is kept."""
    if not isinstance(path, str) or not path.startswith("python://"):
        return path
    package, _, file = path.removeprefix("python://").partition("/")
    spec = find_spec(package) if package.isidentifier() else None
    if spec is None or spec.origin is None:
        raise InputError(f"{path}: the package {package!r} is not installed")
    return Path(spec.origin).parent / file
