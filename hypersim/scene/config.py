"""Settings of the work surface, the objects, their layouts and the workcell's place in a scan."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from hypersim.errors import InputError
from hypersim.plugins import Plugin
from hypersim.scan.photos.config import PrintedBoardSettings
from hypersim.scene.rules import TABLE, Constraint, Metres, dependency_order
from hypersim.settings import InputPath, Settings

MAX_OBJECTS = 200

Name = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]
Length = Annotated[float, Field(ge=0.002, le=5)]
Channel = Annotated[float, Field(ge=0, le=1)]
Angle = Annotated[float, Field(ge=-2 * math.pi, le=2 * math.pi)]
Vector = tuple[float, float, float]
UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]
Split = Literal["train", "demos", "eval", "dev", "corrections"]


class SurfaceSettings(Settings):
    """The table that the task is done on."""

    height: float = Field(0.76, ge=0.05, le=2)
    """Of its top above the floor, in metres."""
    size: tuple[Length, Length] = (0.5, 0.95)
    """Its depth away from the robot, then its width, in metres."""
    color: tuple[Channel, Channel, Channel] = (0.78, 0.72, 0.62)
    """Red, green and blue, from 0 to 1."""


class GraspSettings(Settings):
    """A grasp, in the frame of the object's file or, for a built-in model, from the middle of its underside."""

    position: Vector
    """The point midway between the fingers, in the file's own units."""
    across: Vector
    """The direction along which the fingers close."""

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if not any(self.across):
            raise InputError("`across` must not be zero")
        return self


class ObjectSettings(Settings):
    """One object of a task, or a group of them."""

    model: str | None = Field(None, min_length=1)
    """A built-in or library model, by name."""
    tag: str | None = Field(None, min_length=1)
    """Instead of `model`: each layout draws from the models with this tag."""
    prompt: str | None = Field(None, pattern=r"\w", max_length=1000)
    """Instead of `model`: the object in words. It is sought in the library, or else `library.generator` makes it."""
    length: Length | None = None
    """With `prompt`: the object's longest side in metres. A generated object needs this or `size`."""
    count: int = Field(1, ge=0, le=MAX_OBJECTS)
    """More than one makes a group, whose members are `name.0`, `name.1` and so on."""
    size: tuple[Length, Length, Length] | None = None
    """The outer size along x, y and z in metres; the model's own if left out."""
    scale: float = Field(1, ge=0.05, le=20)
    """Multiplies that size, and the model's own mass by the same factor. A small robot's `task_scale` sets it."""
    color: tuple[Channel, Channel, Channel] | None = None
    """Red, green and blue, from 0 to 1; the model's own if left out."""
    mass: float | None = Field(None, ge=0.001, le=100)
    """In kilograms; the model's own if left out."""
    friction: float | None = Field(None, ge=0, le=5)
    """A contact's coefficient is the product of its two bodies'."""
    fixed: bool = False
    """Whether physics leaves it where it is. A fixed object has a yaw of 0 unless a constraint turns it."""
    joints: dict[str, Metres] | None = None
    """The range, in metres or radians, in which each named joint starts; the others start closed. The joints of a
    library URDF move if the object is `fixed` or has this setting, and are otherwise rigid."""
    grasps: tuple[GraspSettings, ...] = Field((), max_length=100)
    """The only grasps that the expert may use. Left out, they are found from the shape."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.model, self.tag, self.prompt].count(None) != 2:
            raise InputError(
                "an object needs either `model` or `tag` or `prompt`; `model: null` removes a shipped object's model"
            )
        if self.length and (self.size or not self.prompt):
            raise InputError("`length` goes with `prompt`, and not with `size`")
        return self


class SceneSettings(Settings):
    """What stands on the work surface, and where."""

    objects: dict[Name, ObjectSettings] = Field(default_factory=dict)
    """The objects, by the names that constraints and subtasks use."""
    layout: tuple[Constraint, ...] = Field((), max_length=1000)
    """Spatial constraints, in any order. An object that has none lies anywhere on the table."""

    @model_validator(mode="after")
    def _constraints_resolve(self) -> Self:
        if TABLE in self.objects:
            raise InputError(f"{TABLE!r} is the work surface's name; give the object another")
        counts = {name: entry.count for name, entry in self.objects.items()}
        if sum(counts.values()) > MAX_OBJECTS:
            raise InputError(f"{sum(counts.values())} objects; a layout holds at most {MAX_OBJECTS}")
        dependency_order(self.layout, counts)
        return self


class ModelSettings(Settings):
    """What a library file does not say about itself."""

    tags: tuple[str, ...] = ()
    """Tags besides the names of the folders that it is in."""
    description: str = Field(default="", max_length=10_000)
    """Words by which an object's `prompt` finds it, besides its name and tags."""
    units: Literal["m", "cm", "mm", "in"] | None = None
    """The file's unit of length. Left out, it is metres, and an implausible size is refused."""
    length: Length | None = None
    """Instead of `units`: the longest side in metres, for a file without scale such as text-to-3D output."""
    up: UpAxis | None = None
    """The file's axis that points up; y for glTF and z for the rest if left out."""
    density: float = Field(default=600, ge=1, le=25_000)
    """In kg/m³, for a file that states no mass."""

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.units and self.length:
            raise InputError("give `units` or `length`, not both")
        return self


class LibrarySettings(Settings):
    """The user's own objects."""

    folder: InputPath | None = None
    """A folder of OBJ, GLB, STL and URDF files. A file's name is its model's, and its folders' names are tags."""
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    """Units, axes and tags, by model name."""
    generator: Plugin | None = None
    """Your own function from a prompt to a mesh, as `module:name`, for prompts that no model matches."""
    generator_options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the generator."""
    generator_up: UpAxis = "y"
    """The axis that points up in the generator's meshes."""
    max_faces: int = Field(20_000, ge=50, le=200_000)
    """A heavier model is simplified to about this many triangles for the nearest views. Distant ones draw fewer."""
    max_parts: int = Field(12, ge=1, le=64)
    """A concave mesh collides as at most this many convex parts."""


class LayoutSettings(Settings):
    """How many layouts each split holds."""

    train: int = Field(1040, ge=1, le=2_000_000)
    """For generated datasets. Each failed attempt uses one up, so it must exceed the number of episodes."""
    demos: int = Field(60, ge=0, le=100_000)
    """For the stand-in robot's demonstrations."""
    eval: int = Field(100, ge=1, le=100_000)
    """For trials."""


class PoseSettings(Settings):
    """A pose, as in URDF."""

    xyz: Vector = (0, 0, 0)
    """In metres."""
    rpy: tuple[Angle, Angle, Angle] = (0, 0, 0)
    """Roll, pitch and yaw about the fixed x, y and z axes, in radians."""


class BoardSettings(PrintedBoardSettings):
    """A printed ChArUco board that the scan saw, at a measured pose from the robot's base."""

    pose: PoseSettings
    """The board in the robot's base frame: origin at the print's bottom left corner, x right, y up the page, z out."""


class BoxSettings(Settings):
    """A box in the cell frame, whose origin is on the floor below the centre of the work surface."""

    low: Vector
    """Its least x, y and z."""
    high: Vector
    """Its greatest x, y and z."""

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise InputError("`low` must be below `high` on each axis")
        return self


class PlacementSettings(Settings):
    """Where the workcell stands in one scan. Without `base` or `board`, the best pose is searched for."""

    surface: Literal["auto", "own", "scanned"] = "auto"
    """`auto` works on a table of the scan if one will do, and otherwise brings HyperSim's own. `scanned` and `own`
    allow only the one or the other."""
    base: PoseSettings | None = None
    """The robot's base in the scan's frame."""
    board: BoardSettings | None = None
    """A board that ties the robot's base to the scan."""
    measured: bool = True
    """Whether the real robot stands at the `base` or `board` pose. If not, the pose only chooses a background: it is
    not refused for missing the scan, and no physical session relies on it."""
    up: Vector | None = None
    """The direction against gravity in the scan's frame, should the one found be wrong."""
    robot_cloud: InputPath | None = None
    """Points on a robot that the scan shows, as a `.ply` in the scan's frame. `hypersim register` writes them. What
    lies near them is cleared from the pictures and from physics, and is no obstacle in a physical session."""
    carve: tuple[BoxSettings, ...] = Field((), max_length=100)
    """More to remove from the scan, such as a robot's cables or a tripod."""
    clearance: float = Field(0.04, ge=0.01, le=0.5)
    """The least distance between the scan and the space that the robot needs, in metres."""
    min_coverage: float = Field(0.0, ge=0, le=1)
    """A searched pose is refused if less of its cameras' background than this was scanned."""
    max_residual: float = Field(0.02, gt=0, le=0.5)
    """A `base` or `board` pose is refused if it misses the scan by more than this, in metres."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.base and self.board:
            raise InputError("give `base` or `board`, not both")
        if self.up is not None and not any(self.up):
            raise InputError("`up` must not be zero")
        return self
