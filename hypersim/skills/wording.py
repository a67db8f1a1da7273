"""A task's success test in words, for a person who scores physical trials."""

from collections.abc import Sequence

from hypersim.skills.config import PredicateSettings, SubtaskSettings
from hypersim.skills.sequences import sequences_of

RESULTS = {
    "pick": "{target} is held",
    "place_in": "{held} is released and at rest inside {target}",
    "place_on": "{held} is released and at rest on {target}",
    "place_at": "{held} is released and at rest at its pose on {target}",
    "insert": "{held} is released and seated on or in {target}",
    "lift": "{held} is held {height:g} cm above its start",
    "pour": "all that was in {held} lies in {target}",
    "hand_over": "only the other hand holds {held}, aloft",
    "push": "{target} is at rest within {within:g} cm of {to}",
    "press": "{target} is pressed in",
    "turn": "{target} is turned to within 10° of its goal, and released",
    "open": "{target} is open and released",
    "close": "{target} is closed and released",
}


def success_in_words(subtasks: Sequence[SubtaskSettings], success: Sequence[PredicateSettings]) -> str:
    """The conditions of success, joined by semicolons."""
    if success:
        return "; ".join(f"{_named(each.object)} {each.test} {_named(each.target)}".strip() for each in success)
    by_object = {}
    for sequence in sequences_of(subtasks):
        steps = [subtasks[index] for index in sequence.subtasks]
        lasting = [step for step in steps if step is steps[-1] or step.do == "pour"]
        # A later sequence on the same object, such as closing a drawer, replaces the earlier one.
        by_object[steps[0].target] = [_result(step, steps[0]) for step in lasting]
    return "; ".join(result for results in by_object.values() for result in results)


def _result(step: SubtaskSettings, first: SubtaskSettings) -> str:
    template = RESULTS[step.do] if isinstance(step.do, str) else f"{step.do} is done on {{target}}"
    names = {"held": _named(first.target), "target": _named(step.target), "to": _named(step.to)}
    words = template.format(**names, height=100 * step.height, within=100 * step.within)
    return f"{words}, upright" if step.upright else words


def _named(names: Sequence[str] | None) -> str:
    """A list stands for whichever of its names the trial's instruction gives."""
    return " or ".join(names or ())
