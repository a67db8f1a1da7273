"""The models that a task's objects can be."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.config import LibrarySettings, ObjectSettings, SceneSettings
from hypersim.scene.library import LibraryFile, index_library
from hypersim.scene.model import ObjectModel
from hypersim.scene.task_library import tags_by_model

LIMIT_SLACK = 1e-3
"""How far a stated joint position may pass a limit, which the user has seen rounded."""


def build_catalog(scene: SceneSettings, library: LibrarySettings, cache: Path) -> dict[str, ObjectModel]:
    """Each object's model under the object's name; for an object drawn by tag, each choice under `name/model`."""
    files = {} if library.folder is None else index_library(library.folder)
    for name in library.models.keys() - files.keys():
        raise InputError(f"library.models: {unknown_name('library model', name, files)}")
    tags = tags_by_model(files, library)
    catalog = {}
    for name, entry in scene.objects.items():
        try:
            models = _named(entry.model, files) if entry.model else _tagged(entry.tag or "", tags)
        except InputError as error:
            raise InputError(f"objects.{name}: {error}") from None
        for model, is_users in models:
            if is_users:
                from hypersim.scene.imported import import_model

                built = import_model(model, files[model].path, entry, library, cache)
            else:
                built = BUILT_INS[model].build(model, entry.size, entry.color)
            catalog[name if entry.model else f"{name}/{model}"] = _as_described(built, name, entry)
    return catalog


def choices(keys: Iterable[str], name: str) -> list[str]:
    """The catalog's keys for one object or group."""
    return [key for key in keys if key.partition("/")[0] == name]


def _named(model: str, files: Mapping[str, LibraryFile]) -> list[tuple[str, bool]]:
    """The model, and whether it is the library's. The library's names and tags hide the built-in ones."""
    if model not in files and (alike := [name for name, file in files.items() if file.path.stem == model]):
        raise InputError(f"several files of the library are called {model!r}; name one of {', '.join(alike)}")
    if model not in files and model not in BUILT_INS:
        raise unknown_name("model", model, {*files, *BUILT_INS})
    return [(model, model in files)]


def _tagged(tag: str, library_tags: Mapping[str, tuple[str, ...]]) -> list[tuple[str, bool]]:
    built_in_tags = {name: model.tags for name, model in BUILT_INS.items()}
    for tags, is_users in ((library_tags, True), (built_in_tags, False)):
        if models := [(name, is_users) for name in tags if tag in tags[name]]:
            return models
    raise unknown_name("tag", tag, {tag for tags in (*library_tags.values(), *built_in_tags.values()) for tag in tags})


def _as_described(model: ObjectModel, name: str, entry: ObjectSettings) -> ObjectModel:
    """The model with the study's material and grasps, after checking the joints that the study names."""
    joints = {joint.name: joint for joint in model.joints}
    for joint, (low, high) in (entry.joints or {}).items():
        if joint not in joints:
            raise InputError(f"objects.{name}.joints: {unknown_name('joint', joint, joints)}")
        least, most = joints[joint].limits
        if low < least - LIMIT_SLACK or high > most + LIMIT_SLACK:
            raise InputError(f"objects.{name}.joints: {joint!r} moves only from {least:.4g} to {most:.4g}")
    if entry.grasps:
        from hypersim.scene.grasps import with_stated_grasps

        model = with_stated_grasps(model, name, entry.grasps)
    solid = model.solid if entry.mass is None else model.solid.weighing(entry.mass)
    return replace(model, solid=solid if entry.friction is None else replace(solid, friction=entry.friction))
