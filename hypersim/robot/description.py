"""Reads a robot's description file, whichever of URDF, xacro and MJCF it is."""

from collections.abc import Mapping
from pathlib import Path

from hypersim.robot.urdf import Urdf, has_xacro, naming_file, parse_urdf, read_xml

XacroArguments = Mapping[str, bool | int | float | str]


def read_description(path: Path, arguments: XacroArguments | None = None) -> Urdf:
    """A robot's links and joints.

    Args:
        path: A URDF, xacro or MJCF file. Its content decides which, and not its name.
        arguments: Values for a xacro file's `<xacro:arg>` elements.
    """
    with naming_file(path):
        top = read_xml(path)
        if top.tag not in ("robot", "mujoco"):
            raise ValueError(f"it begins with <{top.tag}>; a URDF or xacro begins with <robot>, and MJCF with <mujoco>")
        if top.tag == "robot" and has_xacro(top):
            from hypersim.robot.xacro_file import read_xacro

            return read_xacro(path, arguments or {})
        if arguments:
            raise ValueError("it is not a xacro file, so it takes no `xacro_args`")
        if top.tag == "mujoco":
            from hypersim.robot.mjcf import read_mjcf

            return read_mjcf(path)
        return parse_urdf(top, path)
