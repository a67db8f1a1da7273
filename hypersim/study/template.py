"""The short study that `hypersim init` writes, and the schema that lists every setting."""

import json
from pathlib import Path

from hypersim.errors import InputError
from hypersim.study.load import STUDY, make_study
from hypersim.study.study import Study

SCHEMA = "study.schema.json"
TEMPLATE = """\
# yaml-language-server: $schema={schema}
#
# A HyperSim study. It runs as it is: `hypersim run`. Remove the `# ` before a setting to change it.
# Every setting is listed in HyperSim's docs/settings.md, and in {schema} for your editor.
# Lengths are in metres, angles in radians and times in seconds. Paths are relative to this file.

# `cpu` suits a laptop, `gpu` is the paper's scale, and `smoke` is a tiny size for tests.
# `paper` is the paper's study without our additions, and `demo` is `cpu` with a shorter headline.
preset: {study.preset}

# A shipped robot, or your own as `urdf: FILE`.
robot:
  # base: r1
  # image_size: [{study.robot.image_size[0]}, {study.robot.image_size[1]}]

# The table that the tasks are done on.
surface:
  # height: {study.surface.height}

# A shipped task needs only its name. `hypersim tasks` lists them.
tasks:
  bin_sort:

dataset:
  # episodes: {study.dataset.episodes}

policies:
{policies}
evaluation:
  # trials: {study.evaluation.trials}

# The mixtures of data that `hypersim run` trains on, and evaluates in simulation and on the robot.
headline:
  # sim_eval: [{sim_eval}]
  # robot_eval: [{robot_eval}]
"""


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
    """The study's text, with the preset's own values in its comments."""
    study = make_study({"preset": preset})
    policies = "".join(f"  {name}:\n    # steps: {policy.steps}\n" for name, policy in study.policies.items())
    sim_eval = ", ".join(study.headline.sim_eval)
    robot_eval = ", ".join(study.headline.robot_eval)
    return TEMPLATE.format(schema=SCHEMA, study=study, policies=policies, sim_eval=sim_eval, robot_eval=robot_eval)
