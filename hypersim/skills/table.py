"""The skills and predicates that a study can name. Reading it imports none of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SkillEntry:
    """What a task needs to know of a skill before any simulation runs."""

    classes: tuple[str, ...]
    """`module:Class` under `hypersim.skills`. A skill that uses two arms in turn has a class for each."""
    needs_hold: bool = False
    """Whether the hand must hold an object at the start."""
    keeps_hold: bool = False
    """Whether a hand holds an object at the end."""
    keys: tuple[str, ...] = ()
    """The settings of a subtask that apply to this skill and not to every other."""


SKILLS = {
    "pick": SkillEntry(("pick:Pick",), keeps_hold=True),
    "place_in": SkillEntry(("place:PlaceIn",), needs_hold=True, keys=("upright",)),
    "place_on": SkillEntry(("place:PlaceOn",), needs_hold=True, keys=("upright",)),
    "place_at": SkillEntry(("place:PlaceAt",), needs_hold=True, keys=("upright", "position", "yaw", "within")),
    "insert": SkillEntry(("insert:Insert",), needs_hold=True),
    "lift": SkillEntry(("lift:Lift",), needs_hold=True, keeps_hold=True, keys=("upright", "height")),
    "pour": SkillEntry(("pour:Pour",), needs_hold=True, keeps_hold=True),
    "hand_over": SkillEntry(("hand_over:Offer", "hand_over:Take"), needs_hold=True, keeps_hold=True),
    "push": SkillEntry(("push:Push",), keys=("to", "within")),
    "press": SkillEntry(("press:Press",)),
    "turn": SkillEntry(("move_joint:Turn",), keys=("joint_position",)),
    "open": SkillEntry(("move_joint:Open",), keys=("joint_position",)),
    "close": SkillEntry(("move_joint:Close",)),
}

PREDICATES = {
    "inside": ("object", "target"),
    "on_top": ("object", "target"),
    "around": ("object", "target"),
    "near": ("object", "target"),
    "upright": ("object",),
    "at_rest": ("object",),
    "released": ("object",),
    "held": ("object",),
    "lifted": ("object",),
    "opened": ("object",),
    "closed": ("object",),
}
"""Each is a function `is_NAME` in `predicates.py`, listed with the objects that it takes."""
PREDICATE_OPTIONS = {"near": ("within",), "lifted": ("height",), "opened": ("position",)}
"""The numbers that a study may give a predicate under `options`."""
