"""A YAML file as plain values, with the line of each one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from hypersim.errors import InputError

MAX_BYTES = 2**19
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""Counted with aliases expanded, since a few lines of them can stand for billions of values."""

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    """A file's settings, and the line on which each one starts."""

    values: dict[str, Any]
    lines: dict[Location, int]
    copies: dict[Location, Location]
    """For a mapping that is an alias or has a merge key (`<<`), where the mapping that it starts from stands."""

    def find(self, location: Location) -> tuple[Location, int | None]:
        """As much of a location as the file holds, skipping steps that it does not spell, and that part's line."""
        found: Location = ()
        for step in location:
            if (*found, step) in self.lines:
                found = (*found, step)
        return found, self.lines.get(found)


def read_yaml(path: Path) -> dict[str, Any]:
    """The settings in a YAML file. Raises `InputError`, with the line, if it cannot be read."""
    return read_document(path).values


def read_document(path: Path) -> Document:
    """Reads YAML 1.2. Keys and dates stay text, so that `2024-05-01` can name a scan."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1024} KiB, which no file of settings needs")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    reader = _Reader(path, yaml)
    try:
        root = yaml.compose(text)
        values = reader.read(root, ()) if root else None
    except YAMLError as error:
        raise InputError(_syntax_message(path, error)) from error
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold settings as `name: value`, one a line")
    return Document(values or {}, reader.lines, reader.copies)


class _Reader:
    def __init__(self, path: Path, yaml: YAML) -> None:
        self._path = path
        self._constructor = yaml.constructor
        self._count = 0
        self._first_seen: dict[int, Location] = {}
        self.lines: dict[Location, int] = {}
        self.copies: dict[Location, Location] = {}

    def read(self, node: Node, location: Location) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or len(location) > MAX_DEPTH:
            raise self._error(node, f"the aliases expand to over {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, MappingNode):
            return self._mapping(node, location)
        if isinstance(node, SequenceNode):
            return [self._entry(item, item, (*location, index)) for index, item in enumerate(node.value)]
        if str(node.tag).endswith(":timestamp"):
            return node.value
        try:
            return self._constructor.construct_object(node)
        except (ValueError, KeyError) as error:
            raise self._error(node, f"cannot read {node.value[:40]!r}") from error

    def _mapping(self, node: MappingNode, location: Location) -> dict[str, Any]:
        original = self._first_seen.setdefault(id(node), location)
        if original != location:
            self.copies.setdefault(location[:-1] if location[-1] == "<<" else location, original)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._error(key, "a key must be a name")
            if key.value in own:
                raise self._error(
                    key, f"{key.value!r} is given twice, first on line {self.lines[*location, key.value]}"
                )
            if str(key.tag).endswith(":merge"):
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(base, MappingNode):
                        raise self._error(key, "`<<` merges only mappings")
                    merged = self.read(base, (*location, "<<")) | merged
            else:
                own[key.value] = self._entry(key, value, (*location, key.value))
        return merged | own

    def _entry(self, start: Node, value: Node, location: Location) -> Any:
        self.lines[location] = start.start_mark.line + 1
        return self.read(value, location)

    def _error(self, node: Node, problem: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")


def _syntax_message(path: Path, error: YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return f"{path} is not UTF-8 text: {str(error).splitlines()[0]}"
    problem = " ".join(str(part) for part in (getattr(error, "context", None), getattr(error, "problem", None)) if part)
    hint = ". Indent with spaces, not tabs" if "'\\t'" in problem else ""
    # A no-break space after a colon joins two lines, and the parser stumbles only on the second.
    if ":\N{NO-BREAK SPACE}" in (mark.buffer or ""):
        hint = ". The file has a no-break space after a colon; retype it as a plain one"
    return f"{path}, line {mark.line + 1}: {problem}{hint}"
