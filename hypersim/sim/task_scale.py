"""Shrinks a shipped task for a small arm or gripper. Whatever the study states itself keeps its size."""

from collections.abc import Mapping
from typing import Any

from hypersim.shipped import overlay, start_from_shipped
from hypersim.sim.config import TASKS, TaskSettings

LENGTHS = {"x", "y", "z", "gap", "offset", "margin", "clearance", "within", "position", "height", "bottleneck"}
"""The keys of constraints, subtasks and predicates whose values are in metres."""
SLIDING_MODELS = {"cabinet", "button"}
"""The built-in models whose joint positions are in metres. The others' are angles."""
OWN_SIZE = {"model", "tag", "prompt", "size", "length"}
"""An object for which the study gives one of these is not shrunk."""


def scaled_task(values: Mapping[str, Any], scale: float) -> dict[str, Any]:
    """A task's settings, with the shipped task that their `base` names filled in at `scale` times its size."""
    shipped = start_from_shipped({"base": values["base"]}, TASKS, "task")
    shipped.setdefault("bottleneck", TaskSettings.model_fields["bottleneck"].default)
    task = _with_scaled_lengths(shipped, scale)
    stated = values.get("objects")
    for name, entry in task["objects"].items():
        changes = stated.get(name) if isinstance(stated, dict) else None
        if isinstance(changes, dict) and OWN_SIZE & changes.keys():
            continue
        entry["scale"] = scale
        if entry.get("model") in SLIDING_MODELS:
            entry["joints"] = {joint: _times(span, scale) for joint, span in entry.get("joints", {}).items()} or None
            for subtask in task["subtasks"]:
                if subtask["target"] == name and "joint_position" in subtask:
                    subtask["joint_position"] = _times(subtask["joint_position"], scale)
    return overlay(task, values) | {"base": None}


def _with_scaled_lengths(value: Any, scale: float) -> Any:
    if isinstance(value, list):
        return [_with_scaled_lengths(item, scale) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _times(item, scale) if key in LENGTHS else _with_scaled_lengths(item, scale) for key, item in value.items()
    }


def _times(length: float | list[float], scale: float) -> Any:
    return [_times(each, scale) for each in length] if isinstance(length, list) else round(length * scale, 5)
