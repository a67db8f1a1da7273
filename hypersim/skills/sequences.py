"""Sorts a task's subtasks into sequences, by following what each hand holds. This module imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hypersim.errors import InputError
from hypersim.skills.config import SubtaskSettings
from hypersim.skills.table import SKILLS

OTHER_ARM = {"left": "right", "right": "left", None: None}


@dataclass
class SubtaskSequence:
    """The subtasks from an empty hand to an empty hand: a pick with all that follows it, or one that holds nothing."""

    subtasks: list[int] = field(default_factory=list)
    arm: str | None = None
    """The arm that the study names for its first subtask."""


def sequences_of(subtasks: Sequence[SubtaskSettings]) -> list[SubtaskSequence]:
    """The sequences in the order in which they begin. Refuses a list that hands could not carry out."""
    sequences: list[SubtaskSequence] = []
    holding: dict[str | None, SubtaskSequence] = {}
    last_arm = None
    for index, subtask in enumerate(subtasks):
        where = f"subtasks[{index}] (`{subtask.do}`)"
        arm = OTHER_ARM[subtask.arm] if subtask.do == "hand_over" else subtask.arm
        if arm is None and len(holding) > 1:
            raise InputError(f"{where} must name its `arm`, since both arms hold something")
        if arm is None and holding:
            (arm,) = holding
        if arm is not None and None in holding:
            raise InputError(f"{where} names its `arm`, so the pick before it must name one too")
        if subtask.together and (
            index == 0 or arm is None or last_arm != OTHER_ARM[arm] or subtasks[index - 1].together
        ):
            raise InputError(f"{where} is `together` with the subtask before it, so the two must name different arms")
        sequence = holding.pop(arm, None)
        needs_hold = SKILLS[subtask.do].needs_hold if isinstance(subtask.do, str) else sequence is not None
        if needs_hold and sequence is None:
            raise InputError(f"{where} needs an object in the hand, so a `pick` must come before it")
        if sequence is not None and not needs_hold:
            raise InputError(f"{where} needs an empty hand, so what was picked must be placed before it")
        if sequence is None:
            sequence = SubtaskSequence(arm=arm)
            sequences.append(sequence)
        sequence.subtasks.append(index)
        last_arm = arm
        if subtask.do == "hand_over":
            arm = OTHER_ARM[arm]
            if arm in holding:
                raise InputError(f"{where} needs the {arm} hand to be empty")
        if subtask.ends_holding:
            holding[arm] = sequence
    return sequences


def stages_of(subtasks: Sequence[SubtaskSettings]) -> list[int]:
    """Each subtask's place in time. Subtasks that run together share one."""
    stages: list[int] = []
    for index, subtask in enumerate(subtasks):
        stages.append(stages[-1] if subtask.together else index)
    return stages
