"""Writes docs/settings.md from the study's JSON schema. Run it as `python scripts/settings_reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hypersim.study.study import Study

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """\
# All settings

This page lists every setting of [`study.yaml`](study.md), with its default in the `cpu` preset. It is generated from
the study's schema by `python scripts/settings_reference.py`.

Lengths are in metres, angles in radians and times in seconds. Paths are relative to the study. In a key, `NAME` stands
for a name of your own, and `[]` for each item of a list. A setting with no default is required, unless a shipped robot
or task that `base` names supplies it.
"""
TYPE_NAMES = {"integer": "whole number", "boolean": "true or false", "string": "text", "object": "map"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

Schema = dict[str, Any]


class Reference:
    """Flattens the schema into a table for each section of the study."""

    def __init__(self) -> None:
        self._schema = Study.model_json_schema()
        self._first_listed: dict[str, str] = {}

    def page(self) -> str:
        """The Markdown text."""
        blocks = [INTRODUCTION]
        for name, section in self._schema["properties"].items():
            blocks.append(f"## `{name}`\n\n{_one_line(section.get('description', ''))}\n")
            rows = list(dict.fromkeys(self._rows_within(name, section))) or [self._row(name, section, meaning="")]
            blocks.append("\n".join(["| Setting | Takes | Default | Meaning |", "|---|---|---|---|", *rows]) + "\n")
        return "\n".join(blocks)

    def _rows_within(self, key: str, schema: Schema) -> Iterator[str]:
        """A row for each setting that can stand under `key`. A group of settings is spelt out only the first time."""
        for option in _options(schema):
            if "$ref" in option and "properties" in (group := self._resolved(option)):
                first = self._first_listed.setdefault(option["$ref"], key)
                if first != key:
                    yield f"| `{key}.*` | | | The same settings as under `{first}`. |"
                    continue
                for name, setting in group["properties"].items():
                    yield self._row(f"{key}.{name}", setting, setting.get("description", group.get("description", "")))
                    yield from self._rows_within(f"{key}.{name}", setting)
            elif "items" in option:
                yield from self._rows_within(f"{key}[]", option["items"])
            for entry in (option.get("additionalProperties"), *option.get("patternProperties", {}).values()):
                if isinstance(entry, dict):
                    yield from self._rows_within(f"{key}.NAME", entry)

    def _row(self, key: str, setting: Schema, meaning: str) -> str:
        default = setting.get("default", {})
        shown = "" if isinstance(default, dict) else f"`{json.dumps(default)}`"
        cells = (f"`{key}`", self._takes(setting), shown, _one_line(meaning))
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    def _takes(self, setting: Schema) -> str:
        return ", or ".join(dict.fromkeys(self._type(option) for option in _options(setting)))

    def _type(self, option: Schema) -> str:
        option = self._resolved(option)
        if "enum" in option or "const" in option:
            return ", ".join(f"`{value}`" for value in option.get("enum") or [option["const"]])
        if option.get("format") == "path":
            return "path"
        if "prefixItems" in option:
            return f"list of {len(option['prefixItems'])}"
        if option.get("type") == "array":
            return "list"
        bounds = [f"{sign} {option[name]:.10g}" for name, sign in BOUNDS.items() if name in option]
        name = option.get("type", "any value")
        return f"{TYPE_NAMES.get(name, name)} {' and '.join(bounds)}".strip()

    def _resolved(self, schema: Schema) -> Schema:
        return self._schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _options(schema: Schema) -> list[Schema]:
    """The alternatives of a union, or the schema itself."""
    alternatives = schema.get("anyOf") or schema.get("oneOf")
    return [option for each in alternatives for option in _options(each)] if alternatives else [schema]


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(Reference().page(), "utf-8")
