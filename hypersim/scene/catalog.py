"""The models that a task's objects can be."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings, SceneSettings
from hypersim.scene.generated import generated_mesh
from hypersim.scene.model import ObjectModel
from hypersim.scene.model_search import KnownModel, ModelIndex

LIMIT_SLACK = 1e-3
"""How far a stated joint position may pass a limit, which the user has seen rounded."""


def build_catalog(
    scene: SceneSettings, library: LibrarySettings, cache: Path, generated: Mapping[str, Path] | None = None
) -> dict[str, ObjectModel]:
    """Each object's model under the object's name; for an object that layouts draw, each choice under `name/model`.

    Args:
        scene: The task's objects.
        library: The user's own models.
        cache: The folder that keeps simplified meshes and convex parts.
        generated: For each object that the user's generator made, the folder that `generate_object` filled.
    """
    index = ModelIndex(library)
    for name in library.models.keys() - index.own.keys():
        raise InputError(f"library.models: {unknown_name('library model', name, index.own)}")
    catalog = {}
    for name, entry in scene.objects.items():
        models = index.find(entry)
        for model in models:
            settings = library.models.get(model.name, ModelSettings())
            key = f"{name}/{model.name}" if entry.tag or len(models) > 1 else name
            catalog[key] = _as_described(_build(model, entry, settings, library, cache), name, entry)
        if models:
            continue
        if not (entry.prompt and library.generator):
            raise InputError(f"objects.{name}: {index.not_found(entry)}")
        if not (entry.length or entry.size):
            raise InputError(f"objects.{name}: a generated mesh has no scale. Set the object's `length` in metres")
        if name not in (generated or {}):
            raise InputError(f"objects.{name} is generated, and kept in a project: use `hypersim.open(PROJECT).env`")
        model = KnownModel(name, (), path=generated_mesh((generated or {})[name]))
        built = _build(model, entry, ModelSettings(up=library.generator_up), library, cache)
        catalog[name] = _as_described(built, name, entry)
    return catalog


def choices(keys: Iterable[str], name: str) -> list[str]:
    """The catalog's keys for one object or group."""
    return [key for key in keys if key.partition("/")[0] == name]


def _build(
    model: KnownModel, entry: ObjectSettings, settings: ModelSettings, library: LibrarySettings, cache: Path
) -> ObjectModel:
    if model.path is None:
        built_in = BUILT_INS[model.name]
        size = entry.size
        if entry.length:
            x, y, z = (side * entry.length / max(built_in.size) for side in built_in.size)
            size = x, y, z
        return built_in.build(model.name, size, entry.color)
    from hypersim.scene.imported import import_model  # Brings trimesh and CoACD, which built-in models do not need.

    if entry.length:
        settings = settings.model_copy(update={"length": entry.length, "units": None})
    library = library.model_copy(update={"models": {model.name: settings}})
    return import_model(model.name, model.path, entry, library, cache)


def _as_described(model: ObjectModel, name: str, entry: ObjectSettings) -> ObjectModel:
    """The model with the study's material and grasps, after checking the joints that the study names."""
    joints = {joint.name: joint.scaled(entry.scale) for joint in model.joints}
    for joint, (low, high) in (entry.joints or {}).items():
        if joint not in joints:
            raise InputError(f"objects.{name}.joints: {unknown_name('joint', joint, joints)}")
        least, most = joints[joint].limits
        if low < least - LIMIT_SLACK or high > most + LIMIT_SLACK:
            raise InputError(f"objects.{name}.joints: {joint!r} moves only from {least:.4g} to {most:.4g}")
    if entry.grasps:
        from hypersim.scene.grasps import with_stated_grasps

        model = with_stated_grasps(model, name, entry.grasps)
    mass = entry.mass or model.solid.mass * entry.scale
    model = model.scaled(entry.scale)
    solid = model.solid.weighing(mass)
    return replace(model, solid=solid if entry.friction is None else replace(solid, friction=entry.friction))
