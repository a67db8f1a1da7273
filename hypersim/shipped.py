"""Settings that start from a description that ships with the package."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hypersim.errors import unknown_name
from hypersim.yaml_files import read_yaml


def shipped_names(folder: Path) -> list[str]:
    """The descriptions in a folder."""
    return sorted(path.stem for path in folder.glob("*.yaml"))


def start_from_shipped(values: Any, folder: Path, kind: str) -> Any:
    """`values` laid over the description that their `base` names, if they name one."""
    if not isinstance(values, Mapping) or values.get("base") is None:
        return values
    if values["base"] not in shipped_names(folder):
        raise unknown_name(kind, str(values["base"]), shipped_names(folder))
    description = read_yaml(folder / f"{values['base']}.yaml")
    return overlay(start_from_shipped(description, folder, kind), values)


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge key by key, a null removes its key, and anything else replaces what was there."""
    merged = dict(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = overlay(merged[key], value)
        else:
            merged[key] = value
    return merged
