"""The commented study that `hypersim init` writes. Its text is the settings' own docstrings."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from hypersim.errors import InputError
from hypersim.study.load import STUDY, make_study
from hypersim.study.study import Study

SCHEMA = "study.schema.json"
HEADER = f"""\
# yaml-language-server: $schema={SCHEMA}
#
# A HyperSim study. It runs as it is: `hypersim run`.
# Commented settings show the preset's values; remove the `# ` before one to change it.
# Lengths are in metres, angles in radians and times in seconds. Paths are relative to this file.
"""
SHOWN = {"robot": ("base", "image_size", "rate"), "tasks": ("base",)}
"""Sections whose other settings come from a shipped description."""


def start_project(folder: Path, preset: str) -> Path:
    """Writes a study, its schema and an empty inbox. An existing study is never replaced."""
    text = study_text(preset)
    try:
        (folder / "inbox").mkdir(parents=True, exist_ok=True)
        if (folder / STUDY).exists():
            raise InputError(f"{folder / STUDY} exists already. Edit it, or give another folder.")
        (folder / SCHEMA).write_text(schema_text(), "utf-8")
        (folder / STUDY).write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"cannot start a project in {folder}: {error.strerror}") from error
    return folder / STUDY


def schema_text() -> str:
    """The study's JSON schema, for editors. Nothing is required in it where a preset or a `base` supplies values."""
    schema = Study.model_json_schema()
    for name, definition in schema["$defs"].items():
        if name in ("RobotSettings", "TaskSettings", "CameraSettings", "GripperSettings", "FrameSettings"):
            definition.pop("required", None)
    for section in [schema["properties"][name] for name in Study.model_fields if name != "preset"]:
        if "additionalProperties" in section:
            section["additionalProperties"] = {"anyOf": [section["additionalProperties"], {"type": "null"}]}
        shape = {key: section.pop(key) for key in list(section) if key not in ("description", "title")}
        shape.pop("default", None)
        section["anyOf"] = [shape, {"type": "null"}]
    return json.dumps(schema, indent=1) + "\n"


def study_text(preset: str) -> str:
    study = make_study({"preset": preset})
    study = study.model_copy(update={"layouts": study.layout_counts})
    blocks = [HEADER]
    for name, value in study:
        lines = list(_comment(Study.model_fields[name].description, ""))
        if isinstance(value, BaseModel):
            lines += [f"{name}:", *_settings(value, "  ", SHOWN.get(name))]
        elif isinstance(value, dict):
            lines.append(f"{name}:")
            for key, entry in value.items():
                lines += [f"  {key}:", *_settings(entry, "    ", SHOWN.get(name))]
        else:
            lines.append(f"{name}: {value}")
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _settings(settings: BaseModel, indent: str, shown: tuple[str, ...] | None = None, depth: int = 0) -> Iterator[str]:
    """Each setting as a comment, after its description as a doubled one."""
    values, inner = settings.model_dump(mode="json"), "  " * depth
    for name in shown or values:
        yield from _comment(type(settings).model_fields[name].description, f"{indent}#", inner)
        if isinstance(value := getattr(settings, name), BaseModel):
            yield f"{indent}# {inner}{name}:"
            yield from _settings(value, indent, depth=depth + 1)
        else:
            yield f"{indent}# {inner}{name}: {json.dumps(values[name])}"


def _comment(text: str | None, before: str, inner: str = "") -> list[str]:
    prefix = f"{before}# {inner}"
    return textwrap.wrap(" ".join((text or "").split()), 120, initial_indent=prefix, subsequent_indent=prefix)
