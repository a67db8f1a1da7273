"""Settings of datasets and of imported demonstrations."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from hypersim.errors import InputError
from hypersim.settings import Settings

Source = Literal["sim", "stand-in", "physical"]


class VideoSettings(Settings):
    """How frames are stored."""

    crf: int = Field(18, ge=1, le=51)
    """H.264's constant rate factor: lower is truer and larger."""
    keyframe_interval: int = Field(10, ge=1, le=250)
    """Frames between keyframes: shorter makes other tools' random access faster, and the files larger."""
    file_seconds: float = Field(600, gt=0, le=900)
    """A file is closed once it holds this much. Past 1,000 s, float32 timestamps leave LeRobot's tolerance."""


class DatasetSettings(Settings):
    """A simulated dataset."""

    episodes: int = Field(400, ge=1, le=1_000_000)
    """Successful episodes to keep. Failed attempts are listed in the index, and replaced."""
    min_success_rate: float = Field(0.2, gt=0, lt=1)
    """Generation stops, with the reasons, once the expert's success rate is clearly under this."""
    video: VideoSettings = VideoSettings()
    """How frames are stored."""


class Columns(Settings):
    """Some numbers of a recording."""

    source: str = Field(min_length=1)
    """A LeRobot column, or a ROS topic of `JointState`, or of one of `std_msgs`' numbers or arrays."""
    pick: tuple[NonNegativeInt | str, ...] | None = Field(None, min_length=1)
    """Names or positions within it, in the robot's order. By default the robot's own names are looked for."""


class RecordedCamera(Settings):
    """Where one of the task's cameras is in a recording, and its lens."""

    source: str = Field(min_length=1)
    """A LeRobot image key, or a ROS topic of `CompressedImage` or `Image`."""
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx and cy at the recorded size, as OpenCV and ROS give them. By default, the robot's own lens."""
    distortion: tuple[float, ...] = Field((), max_length=8)
    """OpenCV's coefficients, with `intrinsics`."""
    fisheye: bool = False
    """Whether `distortion` is OpenCV's fisheye model."""

    @model_validator(mode="after")
    def _is_a_lens(self) -> Self:
        if self.intrinsics is None and (self.distortion or self.fisheye):
            raise InputError("distortion needs the intrinsics that it was calibrated with")
        if self.intrinsics is not None and min(self.intrinsics[:2]) <= 0:
            raise InputError("intrinsics are fx, fy, cx, cy, with positive focal lengths")
        if len(self.distortion) not in ((0, 4) if self.fisheye else (0, 4, 5, 8)):
            raise InputError("distortion has 4, 5 or 8 coefficients, or 4 for a fisheye")
        return self


class DemoSettings(Settings):
    """How recordings map to the task's robot. The defaults read a LeRobot dataset that uses the robot's names."""

    source: Literal["physical", "stand-in"] = "physical"
    """What made the recordings. A dataset that HyperSim wrote states its own source, which wins."""
    robot_type: str | None = None
    """What a LeRobot dataset calls this robot, if not by the robot's own name. Other robots' data is refused."""
    cameras: dict[str, RecordedCamera] = Field(default_factory=dict)
    """By the task's camera names; one that is left out is looked for as `observation.images.NAME`."""
    joints: tuple[Columns, ...] = Field((Columns(source="observation.state"),), min_length=1)
    """The measured joints; several entries are joined in order."""
    gripper: Columns = Columns(source="observation.state")
    """The measured opening: one number, named `gripper` unless picked."""
    joint_commands: tuple[Columns, ...] | Literal["next_state"] | None = None
    """The absolute joint targets. By default the `action` column, or the next state if there is none."""
    gripper_command: Columns | Literal["next_state"] | None = None
    """Likewise. From the next state, the command is fully open or fully closed, so that a grasp squeezes."""
    angle_unit: Literal["rad", "deg"] = "rad"
    """Of the joints and their commands."""
    gripper_range: tuple[float, float] = (0, 1)
    """The measured value when closed, then when open."""
    gripper_command_range: tuple[float, float] | None = None
    """The same for the command, if it differs."""
    exclude: tuple[NonNegativeInt | str, ...] = ()
    """Failed takes: a bag's name, an episode's number or a range such as `3-9`, or `DATASET/3` among several."""
    goal: NonNegativeInt | dict[str, NonNegativeInt] = 0
    """Which of the task's goals the takes show, unless they have a `goal` column; or a goal by folder name."""
    trim_idle: bool = True
    """Whether to drop the frames before the robot first moves and after it last does."""
    max_gap: float = Field(0.5, gt=0, le=10)
    """A take is refused if a camera or a measurement is silent for more seconds than this."""
    video: VideoSettings = VideoSettings()
    """How frames are stored."""

    @model_validator(mode="after")
    def _gripper_moves(self) -> Self:
        if any(ends and ends[0] == ends[1] for ends in (self.gripper_range, self.gripper_command_range)):
            raise InputError("a gripper range is the value when closed, then another when open")
        return self
