"""Turns pydantic's errors into ones that give the key, the line and the nearest valid name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hypersim.errors import InputError, unknown_name
from hypersim.yaml_files import Document, Location

MAX_SHOWN = 10


class SettingError(InputError):
    """Raised by a validator that compares sections, to say which setting is at fault."""

    def __init__(self, location: Location, problem: object) -> None:
        super().__init__(str(problem))
        self.location = location


def explain(error: ValidationError, model: type[BaseModel], document: Document, path: Path) -> InputError:
    lines = list(dict.fromkeys(_line(details, model, document, path) for details in _causes(error)))
    more = [f"... and {len(lines) - MAX_SHOWN} more"] if len(lines) > MAX_SHOWN else []
    return InputError("\n".join(lines[:MAX_SHOWN] + more))


def _causes(error: ValidationError) -> list[ErrorDetails]:
    """Leaves out a list's complaint that it is too short when that is only because its items were refused."""
    errors = error.errors(include_url=False)
    parents = {details["loc"][:length] for details in errors for length in range(len(details["loc"]))}
    return [details for details in errors if details["type"] != "too_short" or details["loc"] not in parents]


def _line(details: ErrorDetails, model: type[BaseModel], document: Document, path: Path) -> str:
    location = (*details["loc"], *getattr(details.get("ctx", {}).get("error"), "location", ()))
    found, line = document.find(location)
    steps = found if found[-1:] == location[-1:] else [step for step in location if "[" not in str(step)]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    return ": ".join(filter(None, [f"{path}, line {line}" if line else str(path), key, _problem(details, model)]))


def _problem(details: ErrorDetails, model: type[BaseModel]) -> str:
    given, context = details["input"], details.get("ctx", {})
    match details["type"]:
        case "extra_forbidden":
            return str(unknown_name("setting", str(details["loc"][-1]), _names_at(model, details["loc"][:-1])))
        case "literal_error" if isinstance(given, str) and "'" in context["expected"]:
            return str(unknown_name("value", given, re.findall(r"'([^']*)'", context["expected"])))
        case "value_error":
            return str(context["error"])
        case "missing":
            return "this is required"
        case "model_type" | "dict_type":
            return f"expected settings as `name: value`, not {given!r:.60}"
        case "tuple_type":
            return f"expected a list such as [a, b], not {given!r:.60}"
    message = details["msg"][0].lower() + details["msg"][1:]
    return message if isinstance(given, dict | list) else f"{message}, not {given!r:.60}"


def _names_at(model: type[BaseModel], location: Location) -> set[str]:
    """The settings that may stand at a location. Steps that are list positions or users' names change nothing."""
    models = [model]
    for step in location:
        fields = [each.model_fields[str(step)] for each in models if step in each.model_fields]
        inner = [found for field in fields for found in models_in(field.annotation)]
        models = inner or [each for each in models if each.__name__ == step] or models
    return {name for each in models for name in each.model_fields}


def models_in(annotation: object) -> Iterator[type[BaseModel]]:
    """The outermost models in a type."""
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
