"""The settings of a scan that is only photographs or a video."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, model_validator

from hypersim.errors import InputError
from hypersim.settings import Settings

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
VIDEO_CONTAINERS = {".mp4": "mp4", ".mov": "mp4", ".m4v": "mp4", ".mkv": "matroska", ".webm": "matroska", ".avi": "avi"}
"""FFmpeg's name for the container that each suffix stands for."""

Pixel = tuple[NonNegativeFloat, NonNegativeFloat]


class PrintedBoardSettings(Settings):
    """A printed ChArUco board."""

    squares: tuple[Annotated[int, Field(ge=3, le=50)], Annotated[int, Field(ge=3, le=50)]]
    """Squares across, then down."""
    square: float = Field(ge=0.005, le=0.5)
    """A square's side as printed, in metres."""
    marker: float = Field(ge=0.003, le=0.5)
    """A marker's side as printed, in metres."""
    dictionary: str = Field(pattern=r"^DICT_\w+$")
    """OpenCV's name for the markers, such as DICT_4X4_50."""

    @model_validator(mode="after")
    def _marker_fits(self) -> Self:
        if self.marker >= self.square:
            raise InputError("`marker` must be smaller than `square`")
        return self


class LengthSettings(Settings):
    """A distance that was measured in the room, between two points of one photograph."""

    image: NonNegativeFloat | str
    """The photograph's file name, or the time in the video in seconds."""
    ends: tuple[Pixel, Pixel]
    """Each end as [x, y], in pixels from the top left of the full-size photograph as a viewer shows it."""
    metres: float = Field(ge=0.01, le=100)
    """The distance between the ends."""


class PhotoSettings(Settings):
    """Photographs have no scale, so one of `board` and `length` must give it."""

    board: PrintedBoardSettings | None = None
    """A board that several of the photographs show."""
    length: LengthSettings | None = None
    """A measured distance."""
    max_photos: int = Field(default=150, ge=3, le=2000)
    """Of a video or a larger folder, this many are used: the sharpest in each stretch."""

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.board and self.length:
            raise InputError("give `board` or `length`, not both")
        return self
