"""The part of the object library that one task uses, which is all of it that the task's versions hash."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from hypersim.errors import InputError
from hypersim.mesh.sidecar_files import with_companions
from hypersim.robot.urdf import read_urdf
from hypersim.scene.config import LibrarySettings, ModelSettings, SceneSettings
from hypersim.scene.library import LibraryFile, index_library


class TaskLibrary(LibrarySettings):
    """A library, with the models and tags that a task asks of it. Its other files change no version."""

    wanted_models: frozenset[str]
    wanted_tags: frozenset[str]

    @classmethod
    def of(cls, library: LibrarySettings, scene: SceneSettings) -> Self:
        """The library as the task with these objects sees it."""
        objects = scene.objects.values()
        return cls.model_construct(
            **dict(library),
            wanted_models=frozenset(entry.model for entry in objects if entry.model),
            wanted_tags=frozenset(entry.tag for entry in objects if entry.tag),
        )

    def versioned(self) -> dict[str, Any]:
        files = index_library(self.folder) if self.folder else {}
        tags = tags_by_model(files, self)
        used = [name for name in files if name in self.wanted_models or self.wanted_tags.intersection(tags[name])]
        if not used:
            return {}
        models = {
            name: dict(self.models.get(name, ModelSettings()))
            | {"tags": sorted(self.wanted_tags.intersection(tags[name])), "files": _files_of(files[name].path)}
            for name in used
        }
        shared = {name: getattr(self, name) for name in LibrarySettings.model_fields if name != "folder"}
        return shared | {"models": models}


def tags_by_model(files: Mapping[str, LibraryFile], library: LibrarySettings) -> dict[str, tuple[str, ...]]:
    """Each model's tags: the folders that it is in, and those that the study gives it."""
    return {name: (*file.folders, *library.models.get(name, ModelSettings()).tags) for name, file in files.items()}


def _files_of(model: Path) -> list[Path]:
    """A model's file and those that it names. A broken URDF is reported when the task is built."""
    if model.suffix.lower() == ".urdf":
        with suppress(InputError):
            return [model, *read_urdf(model).mesh_files()]
    return with_companions(model)
