"""The models that a task's objects can be."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.config import LibrarySettings, ObjectSettings, SceneSettings
from hypersim.scene.model import ObjectModel


def build_catalog(scene: SceneSettings, library: LibrarySettings, cache: Path) -> dict[str, ObjectModel]:
    """Each object's model under the object's name; for an object drawn by tag, each choice under `name/model`."""
    catalog = {}
    for name, entry in scene.objects.items():
        for model in [entry.model] if entry.model else [m for m in BUILT_INS if entry.tag in BUILT_INS[m].tags]:
            if model not in BUILT_INS:
                raise InputError(f"objects.{name}: {unknown_name('model', model, BUILT_INS)}")
            built = BUILT_INS[model].build(model, entry.size, entry.color)
            catalog[name if entry.model else f"{name}/{model}"] = _with_material(built, entry)
    return catalog


def choices(keys: Iterable[str], name: str) -> list[str]:
    """The catalog's keys for one object or group."""
    return [key for key in keys if key.partition("/")[0] == name]


def _with_material(model: ObjectModel, entry: ObjectSettings) -> ObjectModel:
    solid = model.solid if entry.mass is None else model.solid.weighing(entry.mass)
    return replace(model, solid=solid if entry.friction is None else replace(solid, friction=entry.friction))
