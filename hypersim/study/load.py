"""Reads `study.yaml` over its preset."""

from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from hypersim.errors import InputError
from hypersim.policy.config import FULL_ACT, PI0
from hypersim.study.messages import explain
from hypersim.study.study import Preset, Study
from hypersim.yaml_files import read_document

STUDY = "study.yaml"
PRESETS = Path(__file__).parent / "presets"


def load_study(path: Path) -> Study:
    """The validated study. Files that it names are relative to its folder."""
    if not path.is_file():
        raise InputError(
            f"{path.parent} has no {path.name}. Start a project with `hypersim init DIR`, or pick one with -C."
        )
    document = read_document(path)
    try:
        return make_study(document.values, path.parent)
    except ValidationError as error:
        raise explain(error, Study, document, path) from error


def make_study(values: dict[str, Any], root: Path = Path()) -> Study:
    """A study from plain values. An empty section is as good as none."""
    values = {name: value for name, value in values.items() if value is not None or name not in Study.model_fields}
    preset = values.get("preset", "cpu")
    defaults = preset_values(preset) if preset in get_args(Preset) else {}
    if isinstance(values.get("policies"), dict):
        # The study alone says which policies there are; a preset only sizes those that it knows by name.
        defaults["policies"] = {name: defaults.get("policies", {}).get(name) for name in values["policies"]}
    return Study.model_validate(_merged(defaults, values), context={"root": root, "must_exist": True})


def preset_values(preset: str) -> dict[str, Any]:
    """How a preset differs from the settings' own defaults, which are those of `cpu`."""
    if preset == "cpu":
        return {}
    values = read_document(PRESETS / f"{preset}.yaml").values
    if preset == "gpu":
        policies = {"act": FULL_ACT, "pi0": PI0}
        values["policies"] = {name: policy.model_dump(exclude_unset=True) for name, policy in policies.items()}
    return values


def _merged(default: Any, given: Any) -> Any:
    """Unlike over a shipped robot or task, a null is a value here, as in `ensemble_decay: null`."""
    if not isinstance(default, dict) or not isinstance(given, dict | None):
        return given
    return default | {name: _merged(default.get(name), value) for name, value in (given or {}).items()}
