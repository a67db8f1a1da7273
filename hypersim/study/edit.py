"""Changes values in a study's file and leaves every other character of it, comments included, as it is."""

import json
import re
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from hypersim.errors import InputError
from hypersim.store.files import flush
from hypersim.study.load import make_study
from hypersim.yaml_files import read_yaml

Keys = tuple[str, ...]
Value = bool | float | str | list[float] | dict[str, float]


def edit_study(path: Path, changes: Mapping[Keys, Value]) -> None:
    """Sets values in a study, adding the sections that it lacks. The file is replaced whole or not at all.

    Args:
        path: The study's file.
        changes: Each new value by the keys that lead to it, such as `("surface", "height")`.

    Raises:
        InputError: If the study would not be valid, or if another setting would change too, as through a YAML alias.
    """
    expected = read_yaml(path)
    text = path.read_bytes().decode(errors="surrogateescape")
    by_hand = "; ".join(f"`{'.'.join(keys)}: {_inline(value)}`" for keys, value in changes.items())
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        # A new key goes to the top of its section, so the last is added first.
        for keys, value in reversed(list(changes.items())):
            text = _with_value(text, keys, value)
            _set(expected, keys, value)
        draft.write_bytes(text.encode(errors="surrogateescape"))
        if read_yaml(draft) != expected:
            raise InputError("another setting would change too, as happens with a YAML alias")
        make_study(read_yaml(draft), path.parent)
        shutil.copymode(target, draft)
        flush(draft)
        draft.replace(target)
    except (ValueError, YAMLError) as error:
        raise InputError(f"{path} is unchanged, because {error}. Set these by hand: {by_hand}") from error
    finally:
        draft.unlink(missing_ok=True)


def _set(values: dict[str, Any], keys: Keys, value: Value) -> None:
    for key in keys[:-1]:
        values[key] = values.get(key) or {}
        values = values[key]
    values[keys[-1]] = value


def _with_value(text: str, keys: Keys, value: Value) -> str:
    """Follows the keys as far as the text has them, then replaces the value there or adds what is missing."""
    key_node, node = None, YAML(typ="safe", pure=True).compose(text)
    while keys and isinstance(node, MappingNode):
        entry = next((entry for entry in node.value if entry[0].value == keys[0]), None)
        if entry is None:
            break
        (key_node, node), keys = entry, keys[1:]

    if isinstance(node, MappingNode) and node.flow_style:
        after_brace = text.index("{", node.start_mark.index) + 1
        entry_text = _inline(_nested(keys, value))[1:-1] + (", " if node.value else "")
        return _spliced(text, after_brace, after_brace, entry_text)
    if key_node is None:
        indent = node.value[0][0].start_mark.column if isinstance(node, MappingNode) else 0
        return _with_lines(text, len(text), _block(keys, value, indent))
    if isinstance(node, MappingNode):
        return _with_lines(text, key_node.end_mark.index, _block(keys, value, node.value[0][0].start_mark.column))
    if isinstance(node, ScalarNode) and node.start_mark.index == node.end_mark.index:
        return _with_first_value(text, key_node, keys, value)
    if isinstance(node, SequenceNode) and isinstance(value, list) and len(value) == len(node.value):
        # Item by item and from the end, so that comments between them stay and earlier positions hold.
        for item, number in reversed(list(zip(node.value, value, strict=True))):
            text = _spliced(text, item.start_mark.index, item.end_mark.index, _inline(number))
        return text
    return _spliced(text, node.start_mark.index, node.end_mark.index, _inline(_nested(keys, value)))


def _with_first_value(text: str, key_node: Node, keys: Keys, value: Value) -> str:
    """Fills in a key that has nothing after its colon."""
    after_colon = text.index(":", key_node.end_mark.index) + 1
    ends_line = re.match(r"[ \t]*(#.*)?\r?$", text[after_colon:].partition("\n")[0])
    starts_line = not text[: key_node.start_mark.index].rpartition("\n")[2].strip(" \ufeff")
    if keys and starts_line and ends_line:
        return _with_lines(text, after_colon, _block(keys, value, key_node.start_mark.column + 2))
    return _spliced(text, after_colon, after_colon, f" {_inline(_nested(keys, value))}")


def _with_lines(text: str, position: int, lines: Sequence[str]) -> str:
    """The text with new lines after the line that holds `position`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline
    end = text.find("\n", position) + 1 or len(text)
    return _spliced(text, end, end, "".join(line + newline for line in lines))


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def _block(keys: Keys, value: Value, indent: int) -> list[str]:
    lines = [f"{' ' * (indent + 2 * depth)}{_inline(key)}:" for depth, key in enumerate(keys)]
    return [*lines[:-1], f"{lines[-1]} {_inline(value)}"]


def _nested(keys: Keys, value: Value) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _inline(value: Any) -> str:
    """A value in YAML's flow style. Text is quoted unless it is a plain word."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, str) and value.isidentifier() and value.lower() not in ("true", "false", "null"):
        return value
    return json.dumps(value)
