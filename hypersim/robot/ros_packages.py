"""Finds the files that a URDF names as `package://PACKAGE/PATH`, without ROS."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

SCHEME = "package://"
WORKSPACE_LEVELS = 4
"""Other packages are sought beside and below so many of the folders above a URDF."""
EXPORT_LEVELS = 2
"""A URDF that was copied out of its package has its meshes in its own folder or in the one above."""


def resolve_package_names(names: Iterable[str], urdf: Path) -> dict[str, Path]:
    """The file that each `package://` name stands for. Names that stand for none are left out.

    A file is taken only from the package that its name gives. If there is no such package, the folder of the URDF may
    be a renamed copy of it, unless that folder is another package or the same path is also asked of another.
    """
    wanted: dict[str, set[str]] = defaultdict(set)
    for name in names:
        package, _, path = name.removeprefix(SCHEME).partition("/")
        wanted[package].add(path)
    homes = {package: list(package_folders(package, urdf)) for package in wanted}
    taken = {folder for folders in homes.values() for folder in folders}
    copies = []
    for folder in _folders_above(urdf)[:EXPORT_LEVELS]:
        if folder in taken or _declared_name(folder):
            break
        copies.append(folder)
    found = {}
    for package, paths in wanted.items():
        for path in paths:
            asked_of_others = any(path in wanted[other] for other in wanted if other != package)
            folders = homes[package] or ([] if asked_of_others else copies)
            if file := next(filter(Path.is_file, (folder / path.lstrip("/") for folder in folders)), None):
                found[f"{SCHEME}{package}/{path}"] = file
    return found


def package_folders(package: str, near: Path) -> Iterator[Path]:
    """The folders that are this ROS package: those nearest to a file first, then those of a sourced workspace.

    A folder is the package that its `package.xml` names, or without that file the package of its own name. Last come
    the folders of this name whose `package.xml` gives another, as in some installed collections of robots.
    """
    above = _folders_above(near)
    candidates = [*above]
    for level, folder in enumerate(above):
        candidates.append(folder / package)
        if level < WORKSPACE_LEVELS and folder != folder.parent:
            for child in _subfolders(folder):
                candidates += [child, child / package]
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for prefix in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            candidates += [Path(prefix), Path(prefix, below, package)]
    renamed = []
    for folder in filter(os.path.isdir, dict.fromkeys(candidates)):
        if (_declared_name(folder) or folder.name) == package:
            yield folder
        elif folder.name == package:
            renamed.append(folder)
    yield from renamed


def _folders_above(file: Path) -> list[Path]:
    return list(Path(os.path.normpath(file.absolute())).parents)


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(Path(entry.path) for entry in os.scandir(folder) if entry.is_dir())
    return []


def _declared_name(folder: Path) -> str | None:
    with suppress(OSError, ElementTree.ParseError):
        return (ElementTree.parse(folder / "package.xml").findtext("name") or "").strip() or None
    return None
