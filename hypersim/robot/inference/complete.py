"""Completes a study's `robot` section from its description file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from hypersim.robot.config import RobotSettings, package_file
from hypersim.robot.inference.cache import inferred_description
from hypersim.shipped import overlay

GUIDING = ("xacro_args", "joints", "gripper", "tool", "posture", "home", "mount", "stand", "heading", "task_scale")
"""The settings that inference builds on, where the study states them."""


def complete_robot(values: Any, context: Mapping[str, Any]) -> Any:
    """The section, with whatever it leaves out inferred. One that is complete, or starts from a `base`, is kept.

    Args:
        values: The section as the study gives it.
        context: The validation context. `root` is the project's folder, and `cache` keeps what was inferred.
    """
    if not isinstance(values, dict) or not isinstance(values.get("urdf"), str | Path) or values.get("base"):
        return values
    values = overlay({}, values)
    if not _lacks_settings(values, context):
        return values
    path = Path(context.get("root", ".")) / Path(package_file(values["urdf"])).expanduser()
    stated = {name: values[name] for name in GUIDING if name in values}
    inferred = inferred_description(path, stated, context.get("cache"))
    cameras = values.get("cameras", {})
    if any(camera is not None for camera in cameras.values()):
        inferred["cameras"] = {name: camera for name, camera in inferred["cameras"].items() if name in cameras}
    return overlay(inferred, values)


def _lacks_settings(values: dict[str, Any], context: Mapping[str, Any]) -> bool:
    """Whether a required setting is missing. Any other mistake is raised, since inference could not build on it."""
    if isinstance(cameras := values.get("cameras"), dict):
        # A null removes a default camera.
        values = overlay({}, values | {"cameras": overlay({}, cameras) or None})
    try:
        RobotSettings.model_validate(values, context=context)
    except ValidationError as error:
        if mistakes := [details for details in error.errors() if details["type"] != "missing"]:
            raise ValidationError.from_exception_data(error.title, cast(Any, mistakes)) from None
        return True
    return False
