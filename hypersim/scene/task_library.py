"""The part of the object library that one task uses, which is all of it that the task's versions hash."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hypersim.errors import InputError
from hypersim.mesh.sidecar_files import with_sidecar_files
from hypersim.robot.urdf import read_urdf
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings, SceneSettings
from hypersim.scene.model_search import ModelIndex

_UNVERSIONED = ("folder", "models", "generator", "generator_options")
"""A generated object is an asset of its own, whose version holds the generator."""


class TaskLibrary(LibrarySettings):
    """A library, with the objects that a task asks of it. Its other files change no version."""

    wanted: dict[str, ObjectSettings]

    @classmethod
    def of(cls, library: LibrarySettings, scene: SceneSettings) -> "TaskLibrary":
        """The library as the task with these objects sees it."""
        return cls.model_construct(**dict(library), wanted=scene.objects)

    def versioned(self) -> dict[str, Any]:
        index = ModelIndex(self)
        found = {name: index.find_own(entry) for name, entry in self.wanted.items()}
        files = {model.name: model.path for models in found.values() for model in models if model.path}
        may_generate = self.generator and any(entry.prompt for entry in self.wanted.values())
        if not (files or may_generate):
            return {}
        models = {
            name: self.models.get(name, ModelSettings()).model_dump(exclude={"tags", "description"})
            | {"files": _files_of(path)}
            for name, path in files.items()
        }
        shared = {name: getattr(self, name) for name in LibrarySettings.model_fields if name not in _UNVERSIONED}
        choices = {name: [model.name for model in options] for name, options in found.items()}
        return shared | {"models": models, "choices": choices}


def _files_of(model: Path) -> list[Path]:
    """A model's file and those that it names. A broken URDF is reported when the task is built."""
    if model.suffix.lower() == ".urdf":
        with suppress(InputError):
            return [model, *read_urdf(model).mesh_files()]
    return with_sidecar_files(model)
