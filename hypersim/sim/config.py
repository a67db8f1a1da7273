"""Settings of a task, of the adversary, and of what varies from episode to episode."""

import itertools
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hypersim.errors import InputError, unknown_name
from hypersim.robot.config import MODELS
from hypersim.scene.config import SceneSettings, Split
from hypersim.scene.rules import TABLE, Constraint, Gap, dependency_order
from hypersim.settings import Settings
from hypersim.shipped import shipped_names, start_from_shipped
from hypersim.skills.config import PredicateSettings, SubtaskSettings
from hypersim.skills.sequences import sequences_of

TASKS = Path(__file__).parent / "tasks"
Share = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=1)]


class TaskSettings(SceneSettings):
    """Objects, their layout and what to do with them."""

    base: str | None = None
    """A shipped task to start from; `hypersim tasks` lists them. Maps are merged and lists replaced."""
    instruction: str = Field(min_length=1, max_length=500)
    """The prompt of policies that take one. `{goal}` stands for the target that the episode drew from a list."""
    subtasks: Annotated[tuple[SubtaskSettings, ...], Field(min_length=1, max_length=40)]
    """The skills that the task is made of."""
    train_layout: tuple[Constraint, ...] = Field((), max_length=1000)
    """Further constraints for generated datasets alone, to train on fewer starts than the trials have."""
    order: Literal["listed", "any"] = "listed"
    """With `any`, whichever object is nearest goes next, through the subtasks from its pick to its place."""
    success: tuple[PredicateSettings, ...] = Field((), max_length=100)
    """Conditions that must all hold. Left out, every subtask's result must."""
    bottleneck: float = Field(0.06, gt=0, le=0.5)
    """The radius of the hemisphere around a target at which the approach ends."""
    robot: str | None = None
    """For a task that needs two arms: the shipped robot that does it if the study's robot has only one."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_base(cls, values: Any) -> Any:
        return start_from_shipped(values, TASKS, "task")

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        single = [name for name, entry in self.objects.items() if entry.count == 1]
        if len({len(names) for names in self._name_lists()} - {1}) > 1:
            raise InputError("subtasks that list several targets must list the same number")
        holders = [(subtask.moved_within,) for subtask in self.subtasks if subtask.moved_within]
        for name in itertools.chain(*self._name_lists(), *holders):
            if name.partition(".")[0] not in (TABLE, *single):
                raise unknown_name("single object", name, [TABLE, *single])
        if self.robot is not None and self.robot not in shipped_names(MODELS):
            raise unknown_name("robot", self.robot, shipped_names(MODELS))
        return self

    @model_validator(mode="after")
    def _train_layout_resolves(self) -> Self:
        dependency_order(self.scene("train").layout, {name: entry.count for name, entry in self.objects.items()})
        return self

    @model_validator(mode="after")
    def _subtasks_make_sense(self) -> Self:
        sequences = [[self.subtasks[index] for index in run.subtasks] for run in sequences_of(self.subtasks)]
        for goal in range(self.goals):
            picked = set()
            for first, *rest in sequences:
                name = _drawn(first.target, goal)
                if first.do == "pick" and name in picked and not first.together:
                    raise InputError(f"{name!r} is picked twice; success is judged on where each object ends")
                if first.do == "pick":
                    picked.add(name)
                self._check_sequence(first, rest, goal)
        for (before, *_), (after, *_) in itertools.pairwise(sequences):
            if before.target == after.target and {before.do, after.do} <= {"open", "close", "turn"}:
                raise InputError(
                    f"`{after.do}` at once undoes `{before.do}`, and success is judged on how the scene ends"
                )
        for subtask in self.subtasks:
            if subtask.moved_within and (subtask.do in ("lift", "hand_over") or TABLE in subtask.target):
                raise InputError("the adversary cannot move the table or what is held; remove that `moved_within`")
        return self

    def _check_sequence(self, first: SubtaskSettings, rest: list[SubtaskSettings], goal: int) -> None:
        name = _drawn(first.target, goal)
        if first.do in ("pick", "push") and (name not in self.objects or self.objects[name].fixed):
            raise InputError(f"{name!r} is fixed, so `{first.do}` cannot move it")
        for subtask in rest:
            is_itself = _drawn(subtask.target, goal) == name
            if subtask.do in ("lift", "hand_over") and not is_itself:
                raise InputError(f"the target of `{subtask.do}` is what the hand holds, which is {name!r}")
            if is_itself and subtask.do in ("place_in", "place_on", "place_at", "insert", "pour"):
                raise InputError("an object cannot be placed in or on itself")

    def _name_lists(self) -> list[tuple[str, ...]]:
        lists = [names for subtask in self.subtasks for names in (subtask.target, subtask.to)]
        lists += [names for predicate in self.success for names in (predicate.object, predicate.target)]
        return [names for names in lists if names]

    def scene(self, split: Split) -> SceneSettings:
        """The objects, and the constraints that the layouts of one split meet."""
        layout = self.layout + self.train_layout if split in ("train", "corrections") else self.layout
        return SceneSettings.part_of(self).model_copy(update={"layout": layout})

    @property
    def named_objects(self) -> set[str]:
        """The objects that a subtask or the success test is about, in any goal."""
        return {name.partition(".")[0] for names in self._name_lists() for name in names}

    @property
    def goals(self) -> int:
        """How many goals the policy may be given."""
        return max(map(len, self._name_lists()))

    @property
    def arm_count(self) -> int:
        """How many arms the task needs."""
        named = {subtask.arm for subtask in self.subtasks} - {None}
        return 2 if len(named) == 2 or any(subtask.do == "hand_over" for subtask in self.subtasks) else 1

    @property
    def instructions(self) -> list[str]:
        """The prompt for each goal. `{goal}` is the last name that differs between goals, or else the last target."""
        differing = [
            names for each in self.subtasks for names in (each.target, each.to) if names and len(set(names)) > 1
        ]
        names = differing[-1] if differing else self.subtasks[-1].target
        return [self.instruction.replace("{goal}", _drawn(names, goal).replace("_", " ")) for goal in range(self.goals)]

    def targets(self, goal: int) -> list[str]:
        """The name of each subtask's target, for one goal."""
        return [_drawn(subtask.target, goal) for subtask in self.subtasks]


def _drawn(names: tuple[str, ...], goal: int) -> str:
    return names[goal % len(names)]


class AdversarySettings(Settings):
    """How the target is moved when the tool reaches its bottleneck pose."""

    most: int = Field(3, ge=1, le=3)
    """An adversarial episode has from one to this many moves."""
    shift: Gap = (0.02, 0.2)
    """The least and the greatest move along each of x and y, in either direction. Any yaw is drawn."""
    clearance: float = Field(0.02, ge=0, le=0.2)
    """The least distance from the moved target to the objects beside it."""
    spared: Share = 0.25
    """The share of an adversarial dataset's episodes that have only nudges. Without them no episode would show a grasp
    where the layout puts the target, which the moves may seldom reach."""
    late: Share = 0.7
    """The share of an episode's second and third moves that wait until the tool has almost arrived, so that the data
    shows a hand that is about to close on nothing. The paper's all come at the bottleneck pose, as a trial's does."""
    nudges: int = Field(2, ge=0, le=5)
    """After those moves, the target is this often nudged as the tool nears it: by less than the least `shift`, and
    turned by up to 45 degrees. The data then shows small corrections. The paper has no nudges, and nor has a trial."""


class RandomisationSettings(Settings):
    """What is drawn anew for each layout, alike in all three datasets. Zero turns a variation off."""

    lighting: Share = 0.6
    """How far the light's direction, strength and colour stray."""
    color: Share = 0.08
    """How far each channel of an object's colour strays. The table's and floor's stray twice as far."""
    recolor: Share = 0.8
    """The share of episodes in which fixtures and clutter take random colours. Only some of the clutter gets one near
    a target's. What the task is about keeps its colour, unless it is a fixed container that the task does not tell
    apart by colour."""
    textures: Share = 0.5
    """The share of episodes in which the table and the floor have a random texture. Half as many of the repainted
    fixtures have one."""
    camera_position: float = Field(0.008, ge=0, le=0.1)
    """The standard deviation of a camera's position on each axis."""
    camera_angle: float = Field(0.028, ge=0, le=0.3)
    """The standard deviation of a camera's turn about each axis."""
    sensor: Share = 0
    """How bad the cameras may be. At 1, an episode may keep only 0.4 of its saturation, and have motion blur over 3% of
    the image's width, noise of 8 levels and JPEG of quality 60."""
    table_offset: float = Field(0.02, ge=0, le=0.05)
    """The table and all on it are up to this far from their place, along each of x and y."""
    table_height: float = Field(0.015, ge=0, le=0.03)
    """The table is up to this much higher or lower."""
    friction: float = Field(0.25, ge=0, le=0.9)
    """Each object's friction is scaled by up to this fraction either way."""
    mass: float = Field(0.3, ge=0, le=0.9)
    """Each object's mass is scaled by up to this fraction either way."""
    delay: Seconds = 0
    """The middle of the range of seconds by which commands reach the motors late."""
    delay_spread: Seconds = 0.08
    """The delay is drawn evenly from this far either side of `delay`, and is never negative."""
    servo_lag: Seconds | dict[str, Seconds] = 0.0
    """The middle of the range of the servos' time constants in seconds: one for all the arm's joints, or one for each
    joint or gripper that is named."""
    servo_lag_spread: Seconds = 0.08
    """Each arm joint's lag is drawn evenly from this far either side of `servo_lag`, and is never negative."""
    push: float = Field(0.05, ge=0, le=0.2)
    """Now and then the expert's joints are pushed by about this many radians, so that the data shows corrections.
    A hand that is on its way to a grasp is then also narrowed. A fifth of it jolts the arm as the fingers close."""
    fumble: Share = 0.2
    """The share of the expert's episodes in which the gripper once shuts by itself, so that the data shows retries."""

    @classmethod
    def none(cls) -> Self:
        """The settings with every variation turned off."""
        return cls.model_validate(dict.fromkeys(cls.model_fields, 0))
