"""Settings of a task, of the adversary, and of what varies from episode to episode."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hypersim.errors import InputError, unknown_name
from hypersim.scene.config import SceneSettings
from hypersim.scene.rules import TABLE, Gap, Names
from hypersim.settings import Settings
from hypersim.shipped import start_from_shipped

TASKS = Path(__file__).parent / "tasks"
Share = Annotated[float, Field(ge=0, le=1)]


class SubtaskSettings(Settings):
    """An approach to one object's bottleneck pose, then an interaction with it."""

    do: Literal["pick", "place_in", "place_on"]
    """Pick the target up, or put what is held into the target or on top of it."""
    target: Names
    """An object. Where several are listed, each episode draws its goal from them and tells the policy which."""
    moved_within: str | None = None
    """The object, or `table`, in or on which the adversary moves the target. Left out, the target is left alone."""
    upright: bool = False
    """Whether what is placed must stand upright."""


class TaskSettings(SceneSettings):
    """Objects, their layout and what to do with them."""

    base: str | None = None
    """A shipped task to start from: `bin_sort`, `cup_place` or `stack`. Maps are merged and lists replaced."""
    instruction: str = Field(min_length=1, max_length=500)
    """The prompt of policies that take one. `{goal}` stands for the last subtask's target."""
    subtasks: Annotated[tuple[SubtaskSettings, ...], Field(min_length=2, max_length=20)]
    """Picks, each followed by a place."""
    bottleneck: float = Field(0.06, gt=0, le=0.5)
    """The radius of the hemisphere around a target at which the approach ends."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_base(cls, values: Any) -> Any:
        return start_from_shipped(values, TASKS, "task")

    @model_validator(mode="after")
    def _subtasks_make_sense(self) -> Self:
        if [subtask.do == "pick" for subtask in self.subtasks] != [True, False] * (len(self.subtasks) // 2):
            raise InputError("subtasks must be picks, each followed by one `place_in` or `place_on`")
        if len({len(subtask.target) for subtask in self.subtasks} - {1}) > 1:
            raise InputError("subtasks that list several targets must list the same number")
        single = [name for name, entry in self.objects.items() if entry.count == 1]
        for subtask in self.subtasks:
            for name in subtask.target:
                if name not in single:
                    raise unknown_name("single object", name, single)
                if subtask.do == "pick" and self.objects[name].fixed:
                    raise InputError(f"{name!r} is fixed, so it cannot be picked")
            if subtask.moved_within not in (None, TABLE, *single):
                raise unknown_name("single object", str(subtask.moved_within), [TABLE, *single])
        picks, places = self.subtasks[::2], self.subtasks[1::2]
        picked = [name for pick in picks for name in pick.target]
        if len(set(picked)) < len(picked):
            raise InputError("an object is picked twice; success is judged on where each one ends")
        if any(set(pick.target) & set(place.target) for pick, place in zip(picks, places, strict=True)):
            raise InputError("an object cannot be placed in or on itself")
        return self

    @property
    def goals(self) -> int:
        """How many goals the policy may be given."""
        return max(len(subtask.target) for subtask in self.subtasks)

    @property
    def instructions(self) -> list[str]:
        """The prompt for each goal."""
        last = self.subtasks[-1].target
        return [self.instruction.replace("{goal}", last[n % len(last)].replace("_", " ")) for n in range(self.goals)]


class AdversarySettings(Settings):
    """How the target is moved when the tool reaches its bottleneck pose."""

    most: int = Field(3, ge=1, le=3)
    """An adversarial episode has from one to this many moves."""
    shift: Gap = (0.02, 0.2)
    """The least and the greatest move along each of x and y, in either direction. Any yaw is drawn."""
    clearance: float = Field(0.02, ge=0, le=0.2)
    """The least distance from the moved target to the objects beside it."""


class RandomisationSettings(Settings):
    """What is drawn anew for each layout, alike in all three datasets. Zero turns a variation off."""

    lighting: Share = 0.35
    """How far the light's direction, strength and colour stray."""
    color: Share = 0.08
    """How far each channel of an object's colour strays. The table's and floor's stray twice as far."""
    textures: Share = 0.5
    """The share of episodes in which the table and the floor have a random texture."""
    camera_position: float = Field(0.004, ge=0, le=0.1)
    """The standard deviation of a camera's position on each axis."""
    camera_angle: float = Field(0.012, ge=0, le=0.3)
    """The standard deviation of a camera's turn about each axis."""
    friction: float = Field(0.25, ge=0, le=0.9)
    """Each object's friction is scaled by up to this fraction either way."""
    mass: float = Field(0.3, ge=0, le=0.9)
    """Each object's mass is scaled by up to this fraction either way."""
    push: float = Field(0.03, ge=0, le=0.2)
    """Now and then the expert's joints are pushed by about this many radians, so that the data shows corrections."""
    fumble: Share = 0.2
    """The share of the expert's episodes in which the gripper once shuts by itself, so that the data shows retries."""

    @classmethod
    def none(cls) -> Self:
        """The settings with every variation turned off."""
        return cls.model_validate(dict.fromkeys(cls.model_fields, 0))
