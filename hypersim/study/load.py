"""Reads `study.yaml` over its preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from hypersim.errors import InputError
from hypersim.study.messages import explain
from hypersim.study.preset import Preset, preset_values
from hypersim.study.study import Study
from hypersim.yaml_files import Location, read_document

STUDY = "study.yaml"
CACHE = Path(".hypersim/cache")
"""In a project's folder."""
PRESET_POLICIES = ("act", "pi0")
"""The names under which presets size policies."""


def load_study(path: Path) -> Study:
    """The validated study. Files that it names are relative to its folder."""
    if not path.is_file():
        raise InputError(
            f"{path.parent} has no {path.name}. Start a project with `hypersim init DIR`, or pick one with -C."
        )
    document = read_document(path)
    try:
        return make_study(document.values, path.parent, document.copies)
    except ValidationError as error:
        raise explain(error, Study, document, path) from error


def make_study(values: dict[str, Any], root: Path = Path(), copies: Mapping[Location, Location] | None = None) -> Study:
    """A study from plain values. An empty section is as good as none. `copies` is as in `Document`."""
    values = {name: value for name, value in values.items() if value is not None or name not in Study.model_fields}
    preset = values.get("preset", "cpu")
    defaults = preset_values(preset) if preset in get_args(Preset) else {}
    policies = values.get("policies")
    if isinstance(policies, dict):
        # The study alone says which policies there are; a preset only sizes them.
        sizes = defaults.get("policies", {})
        defaults["policies"] = {name: sizes.get(_family(name, policies, copies or {})) for name in policies}
    if isinstance(tasks := values.get("tasks"), dict):
        # So it is with tasks. One that names its own `base` or `subtasks` takes nothing from the preset.
        own = [name for name, task in tasks.items() if isinstance(task, dict) and task.keys() & {"base", "subtasks"}]
        defaults["tasks"] = {name: None if name in own else defaults.get("tasks", {}).get(name) for name in tasks}
    cache = root / CACHE if (root / STUDY).is_file() else None
    return Study.model_validate(_merged(defaults, values), context={"root": root, "must_exist": True, "cache": cache})


def _family(name: str, policies: Mapping[str, Any], copies: Mapping[Location, Location]) -> str | None:
    """Which of a preset's policies sizes this one, so that a copy with another seed is the same network."""
    if name in PRESET_POLICIES:
        return name
    entry = policies[name] if isinstance(policies[name], dict) else {}
    lerobot = entry.get("lerobot")
    if isinstance(lerobot, dict) and "name" in lerobot:
        return "pi0" if lerobot["name"] == "pi0" else None
    match copies.get(("policies", name)):
        case ("policies", str(original)):
            return _family(original, policies, copies)
    return "act"


def _merged(default: Any, given: Any) -> Any:
    """Unlike over a shipped robot or task, a null is a value here, as in `ensemble_decay: null`."""
    if not isinstance(default, dict) or not isinstance(given, dict | None):
        return given
    return default | {name: _merged(default.get(name), value) for name, value in (given or {}).items()}
