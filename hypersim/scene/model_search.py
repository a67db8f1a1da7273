"""Finds the models that an object's entry asks for: by name, by tag, or in words."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hypersim.errors import InputError, unknown_name
from hypersim.scene.config import LibrarySettings, ModelSettings, ObjectSettings
from hypersim.scene.library import index_library

_FILLERS = {"a", "an", "the", "some", "any", "one", "of", "and", "with"}
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+")
"""A word or a number in `Red mug`, `025_mug`, `RedMug` or `M6Bolt`."""
_NEAREST_SHOWN = 3


@dataclass(frozen=True)
class KnownModel:
    """A model of the user's library, or a built-in one."""

    name: str
    tags: tuple[str, ...]
    description: str = ""
    path: Path | None = None
    """Its file; None for a built-in model."""

    def words(self) -> set[str]:
        return words_of(" ".join((self.name, *self.tags, self.description)))


class ModelIndex:
    """The library's models and the built-in ones. Whatever the library has hides the built-in models."""

    def __init__(self, library: LibrarySettings) -> None:
        files = index_library(library.folder) if library.folder else {}
        self.own: dict[str, KnownModel] = {}
        """The library's models by name."""
        for name, file in files.items():
            stated = library.models.get(name, ModelSettings())
            self.own[name] = KnownModel(name, (*file.folders, *stated.tags), stated.description, file.path)

    def find(self, entry: ObjectSettings) -> list[KnownModel]:
        """The models that an object can be, of which each layout draws one. Empty if there is none."""
        own = self.find_own(entry)
        if own or (entry.model and self._namesakes(entry.model)):
            return own
        return _matches(entry, self._built_in)

    def find_own(self, entry: ObjectSettings) -> list[KnownModel]:
        """Like `find`, in the library alone."""
        return _matches(entry, list(self.own.values()))

    def not_found(self, entry: ObjectSettings) -> InputError:
        """The error for an entry for which `find` gives nothing."""
        everything = [*self.own.values(), *self._built_in]
        if entry.tag:
            return unknown_name("tag", entry.tag, {tag for model in everything for tag in model.tags})
        if entry.model and (namesakes := self._namesakes(entry.model)):
            listed = ", ".join(namesakes)
            return InputError(f"several files of the library are called {entry.model!r}; name one of {listed}")
        if entry.model:
            return unknown_name("model", entry.model, {model.name for model in everything})
        wanted = words_of(entry.prompt or "")
        near = sorted((model for model in everything if wanted & model.words()), key=lambda m: len(wanted - m.words()))
        lacking = [f" {model.name} lacks: {', '.join(sorted(wanted - model.words()))}." for model in near]
        return InputError(
            f"no model's name, tags and description hold all the words of {entry.prompt!r}."
            f"{''.join(lacking[:_NEAREST_SHOWN])} Describe a model under `library.models.NAME.description`, or set "
            "`library.generator` to your own text-to-3D function; HyperSim ships none"
        )

    @cached_property
    def _built_in(self) -> list[KnownModel]:
        from hypersim.scene.builtins import BUILT_INS  # Brings SciPy, which planning does without.

        return [KnownModel(name, model.tags) for name, model in BUILT_INS.items()]

    def _namesakes(self, stem: str) -> list[str]:
        return [name for name, model in self.own.items() if model.path and model.path.stem == stem]


def words_of(text: str) -> set[str]:
    """The words that count in a search: in lower case, without plural endings, and without articles."""
    return {_stem(word.casefold()) for word in _WORD.findall(text) if word.casefold() not in _FILLERS}


def _stem(word: str) -> str:
    """A form that a noun shares with its regular plural, such as `box` for `boxes` and `bottl` for `bottles`."""
    word = re.sub(r"(?<=..)ies$", "y", word)
    return re.sub(r"(?<=..)(es|e|(?<!s)s)$", "", word)


def _matches(entry: ObjectSettings, models: list[KnownModel]) -> list[KnownModel]:
    if entry.prompt:
        return _best_matches(entry.prompt, models)
    return [model for model in models if model.name == entry.model or entry.tag in model.tags]


def _best_matches(prompt: str, models: list[KnownModel]) -> list[KnownModel]:
    """Of the models that have every word of the prompt, those with most of the words in their names.

    A name that says nothing else is better still, so that "a cup" is `cup` and not `cup_holder`.
    """
    wanted = words_of(prompt)

    def rank(model: KnownModel) -> tuple[int, bool]:
        name = {word for word in words_of(model.name.rpartition("/")[2]) if word in wanted or not word.isdecimal()}
        return len(wanted & name), name <= wanted

    matches = [model for model in models if wanted and wanted <= model.words()]
    best = max(map(rank, matches), default=None)
    return [model for model in matches if rank(model) == best]
