"""The README of an exported dataset or checkpoint, with the front matter that the Hugging Face Hub reads.

Text that users chose, such as instructions and the names of joints, stands only in blocks of JSON, where it stays text.
"""

import json
from collections.abc import Sequence

from hypersim.data.reader import Dataset
from hypersim.policy.card import ModelCard
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.store.manifest import Manifest

SOURCES = {
    "sim": "Its episodes are simulated.",
    "stand-in": "Its episodes come from a simulated stand-in for a robot, and not from a physical one.",
    "physical": "Its episodes were recorded on a physical robot.",
}
TRIAL_SOURCES = {"stand-in": "A simulated stand-in", "physical": "A physical robot"}
RATES = {"sr1": "First attempt", "sr3": "Within three", "perturbed_sr1": "First attempt, target moved"}
MAX_INSTRUCTIONS = 50

DATASET = """\
---
task_categories:
- robotics
tags:
- LeRobot
- HyperSim
configs:
- config_name: default
  data_files: data/*/*.parquet
---

# `{label}`

A LeRobot v3.0 dataset of {episodes:,} episodes and {frames:,} frames at {rate} Hz, made with HyperSim. {source}
No licence is stated: add one above as `license:`, with the credit that your scan, robot and objects ask for.

![Frames of the first episodes](preview.png)

```python
from lerobot.datasets.lerobot_dataset import LeRobotDataset

dataset = LeRobotDataset("local/dataset", root="THIS_FOLDER")
```

## Contents

| Column | Holds |
|---|---|
| `observation.images.*` | Each camera's RGB video |
| `observation.state` | For each arm, its joints and then its gripper's opening |
| `action` | Absolute targets for the same |
| `tool.pose`, `tool.action` | Each tool's position, x axis and y axis; and their target, with the gripper's |
| `goal` | Which of the task's goals is asked for |
{labels}
{robot}

## Origin

{origin}
"""
LABELS = """\
| `label.*` | What only the simulator knows. A chunk of actions should end before a frame with `label.perturbed` |
"""

CHECKPOINT = """\
---
pipeline_tag: robotics
tags:
- HyperSim
---

# `{label}`

A manipulation policy, exported from HyperSim. This folder and the package `hypersim` are enough to run it.{caveats}

```python
import hypersim

policy = hypersim.ExportedPolicy("THIS_FOLDER")
policy.reset()  # before each trial, with the robot at policy.home
targets = policy.act(images, state)  # {rate} times a second
```

`images` holds a uint8 RGB array for each camera below. `state` and `targets` hold each arm's joints, and then its
gripper's opening. The targets keep within the joints' ranges; nothing else protects the robot or what is near it.
`hypersim serve THIS_FOLDER` serves the policy over openpi's protocol.

{robot}

`robot.json` has the arms' kinematics and where the cameras were. `policy.json` has the training's settings.

## Results

{results}

## Origin

{origin}
"""


def dataset_card(manifest: Manifest, dataset: Dataset) -> str:
    """What a dataset holds and where it came from."""
    instructions = list(dict.fromkeys(map(dataset.instruction, range(len(dataset)))))
    return DATASET.format(
        label=manifest.label,
        episodes=len(dataset),
        frames=dataset.lengths.sum(),
        rate=dataset.declaration.rate,
        source=SOURCES[dataset.source],
        labels=LABELS if dataset.episode(0, images=False).labels else "",
        robot=_robot(dataset.declaration, instructions),
        origin=_origin(manifest),
    )


def checkpoint_card(manifest: Manifest, card: ModelCard, evaluations: Sequence[Manifest]) -> str:
    """How to run a policy, how it did and where it came from."""
    caveats = ""
    if (card.settings and card.settings.lerobot) or (card.external and card.external.lerobot):
        caveats += "\nIt needs HyperSim's `lerobot` extra, and LeRobot may download a tokenizer."
    if (card.settings and card.settings.model) or (card.external and card.external.python):
        caveats += "\nLoading it runs the Python code in `source/`, which may import further packages."
    return CHECKPOINT.format(
        label=manifest.label,
        caveats=caveats,
        rate=card.declaration.rate,
        robot=_robot(card.declaration, list(card.instructions)),
        results=_results(evaluations),
        origin=_origin(manifest),
    )


def _robot(declaration: EmbodimentSpec, instructions: list[str]) -> str:
    cameras = {name: f"{camera.width} wide, {camera.height} high" for name, camera in declaration.cameras.items()}
    described = {
        "robot": declaration.robot,
        "state": declaration.groups.names,
        "units": declaration.units,
        "gripper": declaration.gripper,
        "cameras": cameras,
        "instructions": instructions[:MAX_INSTRUCTIONS],
    }
    if len(instructions) > MAX_INSTRUCTIONS:
        described["further instructions"] = str(len(instructions) - MAX_INSTRUCTIONS)
    return _json_block(described)


def _results(evaluations: Sequence[Manifest]) -> str:
    rows = []
    for evaluation in evaluations:
        metrics = evaluation.metrics
        place = TRIAL_SOURCES.get(str(metrics.get("source")), f"Simulation, in the scan `{evaluation.scan}`")
        rates = [f"{rate:.0%}" if isinstance(rate := metrics.get(name), int | float) else "–" for name in RATES]
        rows.append([place, str(metrics["trials"]), *rates])
    if not rows:
        return "These weights have no evaluation that is up to date."
    header = ["Tried on", "Static trials", *RATES.values()]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
    if any(evaluation.metrics.get("source") == "physical" for evaluation in evaluations):
        return table
    return f"{table}\n\nNone of these trials was on a physical robot."


def _origin(manifest: Manifest) -> str:
    origin = {
        "version": manifest.version,
        "checksum": manifest.checksum,
        "created": manifest.created.isoformat(timespec="seconds"),
        "built from": {role: f"{each.label}, version {each.version}" for role, each in manifest.inputs.items()},
        "libraries": manifest.libraries,
    }
    return _json_block(origin)


def _json_block(value: object) -> str:
    """No text in it can end the block, since JSON keeps each string on one line, after a quote."""
    return f"```json\n{json.dumps(value, indent=2, ensure_ascii=False)}\n```"
