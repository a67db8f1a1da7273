"""The study's settings for reading a robot's recordings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Discriminator, Field, NonNegativeInt, PositiveFloat, Tag, model_validator

from hypersim.data.config import VideoSettings
from hypersim.errors import InputError
from hypersim.settings import InputPath, Settings

GripperRange = tuple[float, float]
EpisodePattern = NonNegativeInt | str
"""A recording's or a folder's name, an episode's number, a range such as `3-9`, or `DATASET/3` among several."""


class ColumnSelection(Settings):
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
    depth: str | None = Field(None, min_length=1)
    """The key or topic of depth on the same pixels, which only `hypersim calibrate` reads. By default it is the key
    with `_depth` after it, or the camera's topic with `aligned` or `registered` in its name."""

    @model_validator(mode="after")
    def _is_a_lens(self) -> Self:
        if self.intrinsics is None and (self.distortion or self.fisheye):
            raise InputError("distortion needs the intrinsics that it was calibrated with")
        if self.intrinsics is not None and min(self.intrinsics[:2]) <= 0:
            raise InputError("intrinsics are fx, fy, cx, cy, with positive focal lengths")
        if len(self.distortion) not in ((0, 4) if self.fisheye else (0, 4, 5, 8)):
            raise InputError("distortion has 4, 5 or 8 coefficients, or 4 for a fisheye")
        return self


def _shape(value: Any) -> str:
    """Picks a setting's form by what was typed, so that an error speaks of that form alone.

    The tags have brackets, which keep them out of error messages.
    """
    if isinstance(value, Mapping | BaseModel):
        return "[map]"
    return "[list]" if isinstance(value, list | tuple) else "[value]"


def _map_or_other(value: Any) -> str:
    return "[map]" if isinstance(value, Mapping) else "[other]"


def _list_or_other(value: Any) -> str:
    return "[list]" if isinstance(value, list | tuple) else "[other]"


_One = Annotated[ColumnSelection, Tag("[other]")]
_Several = Annotated[tuple[ColumnSelection, ...], Tag("[list]")]
Grippers = Annotated[_One | _Several, Discriminator(_list_or_other)]
GripperCommands = Annotated[
    Annotated[ColumnSelection, Tag("[map]")] | _Several | Annotated[Literal["next_state"], Tag("[value]")],
    Discriminator(_shape),
]
GripperRanges = Annotated[
    Annotated[GripperRange, Tag("[other]")] | Annotated[dict[str, GripperRange], Tag("[map]")],
    Discriminator(_map_or_other),
]
Calibrations = Annotated[
    Annotated[InputPath, Tag("[other]")] | Annotated[dict[str, InputPath], Tag("[map]")], Discriminator(_map_or_other)
]
Goals = Annotated[
    Annotated[NonNegativeInt, Tag("[other]")] | Annotated[dict[EpisodePattern, NonNegativeInt], Tag("[map]")],
    Discriminator(_map_or_other),
]


class JointConversion(Settings):
    """One joint's position in the robot's model is `sign * scale * recorded + offset`."""

    scale: PositiveFloat | None = None
    """Radians, or metres for a sliding joint, in one recorded unit. By default it follows from `angle_unit`."""
    sign: Literal[1, -1] = 1
    """-1 if the recorded joint turns the other way."""
    offset: float = 0.0
    """The model's position where the recording has zero, in radians or metres."""


class DemoSettings(Settings):
    """How recordings map to the task's robot. The defaults read a LeRobot dataset that uses the robot's names."""

    source: Literal["physical", "stand-in"] = "physical"
    """What made the recordings. A dataset that HyperSim wrote states its own source, which wins."""
    robot_type: str | None = None
    """What a LeRobot dataset calls this robot, if not by the robot's own name. Other robots' data is refused."""
    cameras: dict[str, RecordedCamera] = Field(default_factory=dict)
    """By the task's camera names; one that is left out is looked for as `observation.images.NAME`."""
    joints: tuple[ColumnSelection, ...] = Field((ColumnSelection(source="observation.state"),), min_length=1)
    """The measured joints of all the arms; several entries are joined in order."""
    gripper: Grippers = ColumnSelection(source="observation.state")
    """The measured opening: one number for each arm, named `gripper` (or `left_gripper` and so on) unless picked."""
    joint_commands: tuple[ColumnSelection, ...] | Literal["next_state"] | None = None
    """The absolute joint targets. By default the `action` column, or the next state if there is none."""
    gripper_command: GripperCommands | None = None
    """Likewise. From the next state, the command is fully open or fully closed, so that a grasp squeezes."""
    angle_unit: Literal["rad", "deg", "range_m100_100"] | None = None
    """Of the hinges and their commands: by default `rad`, or with `calibration` whichever the numbers show.
    `range_m100_100` is LeRobot's -100 to 100 of each motor's calibrated range."""
    calibration: Calibrations | None = None
    """The follower arm's file from `lerobot-calibrate`; or one for each arm, under `left` and `right`."""
    joint_conversion: dict[str, JointConversion] = Field(default_factory=dict)
    """A scale, sign and offset for joints that need their own, by the robot's names."""
    gripper_range: GripperRanges | None = None
    """The measured value when closed, then when open; or that for each arm, under `left` and `right`.
    By default it is 0 to 1, or 0 to 100 for one of LeRobot's arms."""
    gripper_command_range: GripperRanges | None = None
    """The same for the command, if it differs."""
    clock: Literal["auto", "arrival"] = "auto"
    """`auto` times a bag's messages by their headers' stamps where those are sound, and `arrival` never does."""
    exclude: tuple[EpisodePattern, ...] = ()
    """Failed episodes: a bag's name, an episode's number or a range such as `3-9`, or `DATASET/3` among several."""
    goal: Goals | None = None
    """Which of the task's goals the episodes show; or a goal for each folder, recorded prompt or range of episodes.
    A task with several goals needs it, unless the episodes have a `goal` column or the task's own instructions."""
    trim_idle: bool = True
    """Whether to drop the frames before the robot first moves and after it last does."""
    max_gap: float = Field(0.5, gt=0, le=10)
    """An episode is refused if a camera or a measurement is silent for more seconds than this."""
    video: VideoSettings = VideoSettings()
    """How frames are stored."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for stated in (self.gripper_range, self.gripper_command_range):
            ranges = stated.values() if isinstance(stated, dict) else [stated]
            if any(ends and ends[0] == ends[1] for ends in ranges):
                raise InputError("a gripper range is the value when closed, then another when open")
        if self.angle_unit == "range_m100_100" and not self.calibration:
            raise InputError("`range_m100_100` needs `calibration`, the file that says how wide each motor's range is")
        if self.angle_unit == "rad" and self.calibration:
            raise InputError("LeRobot's `calibration` is for degrees or `range_m100_100`; leave it or `angle_unit` out")
        return self
