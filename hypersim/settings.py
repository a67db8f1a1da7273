"""The base of every package's settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from hypersim.errors import InputError


def _from_project(path: Path, info: ValidationInfo) -> Path:
    context = info.context or {}
    path = Path(context.get("root", ".")) / path.expanduser()
    if context.get("must_exist") and not path.exists():
        raise InputError(f"{path} does not exist")
    return path


InputPath = Annotated[Path, AfterValidator(_from_project)]
"""A user's file or folder, relative to the validation context's `root`. Versions hash its content, not its name."""


class Settings(BaseModel):
    """Frozen and strict about names. A field's docstring is its description in the study's schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def part_of(cls, wider: "Settings") -> Self:
        """The fields of this class, out of the settings of a subclass."""
        return cast(Self, cls.model_construct(**{name: getattr(wider, name) for name in cls.model_fields}))

    def versioned(self) -> dict[str, Any]:
        """The values that a version hashes. Override it where a setting cannot change what is built."""
        return dict(self)

    def input_files(self) -> Iterator[Path]:
        """The files and folders that these settings read. Override it where a file refers to others."""
        return _paths(self.versioned())


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, Settings):
        yield from value.input_files()
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(item)
