"""Settings of a task's subtasks and of its success test."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, model_validator

from hypersim.errors import InputError, unknown_name
from hypersim.plugins import Plugin, names_plugin
from hypersim.scene.config import Angle
from hypersim.scene.rules import Names
from hypersim.settings import Settings
from hypersim.skills.table import PREDICATE_OPTIONS, PREDICATES, SKILLS

Distance = Annotated[float, Field(gt=0, le=2)]


def _name_or_plugin(kind: str, names: Collection[str]) -> BeforeValidator:
    def validate(value: Any, info: ValidationInfo) -> str | Plugin:
        if isinstance(value, str) and names_plugin(value):
            return Plugin.find(value, Path((info.context or {}).get("root", ".")))
        if isinstance(value, Plugin) or (isinstance(value, str) and value in names):
            return value
        raise unknown_name(kind, str(value), names)

    return BeforeValidator(validate)


class SubtaskSettings(Settings):
    """An approach to one object's bottleneck pose, then an interaction with it."""

    do: Annotated[Literal[*SKILLS] | Plugin, _name_or_plugin("skill", SKILLS)]  # type: ignore[valid-type]
    """A shipped skill, or your own as `module:name`."""
    target: Names
    """An object, or `object.joint` for one of its moving parts. Where several are listed, each episode draws its
    goal from them and tells the policy which."""
    moved_within: str | None = None
    """The object, or `table`, in or on which the adversary moves the target. Left out, the target is left alone."""
    moved_turn: float | None = Field(None, ge=0, le=3.15)
    """How far the adversary may turn the target from its yaw in the layout, in radians. Left out, any yaw is drawn."""
    arm: Literal["left", "right"] | None = None
    """Which of two arms does it; for `hand_over`, which receives. Left out, the arm that holds, or the nearer."""
    together: bool = False
    """Whether it runs at the same time as the subtask before it, on the other arm."""
    upright: bool = False
    """For a place or `lift`: whether what is held must end upright."""
    to: Names | None = None
    """For `push`: the object, such as a mark, to which the target is pushed."""
    within: Distance = 0.02
    """For `push` and `place_at`: how near its goal the object must end, in metres."""
    position: tuple[float, float] = (0, 0)
    """For `place_at`: x and y from the target's centre, along the target's own axes."""
    yaw: Angle | None = None
    """For `place_at`: the held object's heading from the target's. Left out, any will do."""
    height: Distance = 0.08
    """For `lift`: how far above its start the object must rise, in metres."""
    joint_position: float | None = None
    """For `open` and `turn`: where the joint must get to, in metres or radians."""
    keeps_hold: bool = False
    """For your own skill: whether the hand holds an object at its end."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """For your own skill: whatever it reads."""

    @model_validator(mode="after")
    def _keys_fit_the_skill(self) -> Self:
        if isinstance(self.do, Plugin):
            return self
        special = {"keeps_hold", "options", *(key for entry in SKILLS.values() for key in entry.keys)}
        for key in sorted(special - {"upright", *SKILLS[self.do].keys}):
            if getattr(self, key) != type(self).model_fields[key].get_default(call_default_factory=True):
                raise InputError(f"`{key}` does not apply to `{self.do}`")
        if self.do == "push" and self.to is None:
            raise InputError("`push` needs `to`, the object to which its target is pushed")
        return self

    @property
    def ends_holding(self) -> bool:
        return self.keeps_hold if isinstance(self.do, Plugin) else SKILLS[self.do].keeps_hold


class PredicateSettings(Settings):
    """One condition of a success test."""

    test: Annotated[Literal[*PREDICATES] | Plugin, _name_or_plugin("test", PREDICATES)]  # type: ignore[valid-type]
    """A shipped predicate, or your own function as `module:name`."""
    object: Names | None = None
    """What it is about. A list has one name for each goal."""
    target: Names | None = None
    """What the object is compared with."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments, such as `within` for `near`."""

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        if isinstance(self.test, Plugin):
            return self
        given = tuple(key for key in ("object", "target") if getattr(self, key))
        if given != PREDICATES[self.test]:
            raise InputError(f"`{self.test}` takes {' and '.join(f'`{key}`' for key in PREDICATES[self.test])}")
        for key, value in self.options.items():
            if key not in PREDICATE_OPTIONS.get(self.test, ()):
                raise unknown_name(f"option of `{self.test}`", key, PREDICATE_OPTIONS.get(self.test, ()))
            if not isinstance(value, int | float):
                raise InputError(f"`{key}` must be a number, not {value!r}")
        return self
