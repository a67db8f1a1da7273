"""The base of every package's settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


def _from_project(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("root", ".")) / path.expanduser()


InputPath = Annotated[Path, AfterValidator(_from_project)]
"""A user's file or folder, relative to the validation context's `root`. Versions hash its content, not its name."""


class Settings(BaseModel):
    """Frozen and strict about names. A field's docstring is its description in the study's schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    def input_files(self) -> Iterator[Path]:
        """The files and folders that these settings read. Override it where a file refers to others."""
        for _, value in self:
            yield from _paths(value)


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Settings):
        yield from value.input_files()
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(item)
