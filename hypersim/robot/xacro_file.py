"""Expands a xacro file with ROS's own `xacro` package, without ROS."""

import functools
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

import xacro
from xacro import substitution_args

from hypersim.errors import unknown_name
from hypersim.robot.ros_packages import SCHEME, package_folders
from hypersim.robot.urdf import Urdf, parse_urdf, read_xml

_EXPANDING = threading.Lock()
"""xacro keeps its state in globals."""


def read_xacro(path: Path, arguments: Mapping[str, object]) -> Urdf:
    """The robot that a xacro file describes, given values for its `<xacro:arg>` elements."""
    # xacro expands the robot's name before it has read the defaults, so plain ones are given to it beforehand.
    defaults = {name: text for name, text in argument_defaults(path).items() if "$" not in text}
    texts = defaults | {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in arguments.items()
    }
    # xacro has no hook for `$(find PACKAGE)`, for which it would import ROS.
    find = functools.partial(_find_package, path)
    with _EXPANDING, mock.patch.object(substitution_args, "_eval_find", find):
        try:
            document = xacro.process_file(str(path), mappings=texts)
        except (xacro.XacroException, substitution_args.SubstitutionException, ExpatError, RecursionError) as error:
            raise ValueError(f"xacro cannot expand it: {error}{_advice(error)}") from error
        includes = tuple(sorted({Path(name) for name in xacro.all_includes}))
    sources = "".join(file.read_text("utf-8", "replace") for file in (path, *includes))
    for name in arguments:
        if f"arg {name})" not in sources and f'"{name}"' not in sources and f"'{name}'" not in sources:
            raise unknown_name("xacro argument", name, argument_defaults(path))
    return replace(parse_urdf(ElementTree.fromstring(document.toxml()), path), includes=includes)


def argument_defaults(path: Path) -> dict[str, str]:
    """The arguments that a description file declares itself, with their defaults. Only a xacro file has any."""
    declared = [element for element in read_xml(path).iter() if "xacro" in element.tag and element.tag.endswith("}arg")]
    return {element.get("name", ""): element.attrib["default"] for element in declared if "default" in element.attrib}


def _find_package(near: Path, package: str) -> str:
    """A package's folder. Makers name packages that only Gazebo needs, so a missing one fails only when it is read."""
    folder = next(package_folders(package, near), None)
    return str(folder) if folder else f"{SCHEME}{package}"


def _advice(error: Exception) -> str:
    if SCHEME in str(error):
        return ". Put that package beside this file's own package"
    if "substitution argument" in str(error):
        return ". Give its value under `robot.xacro_args`"
    return ""
