"""`tasks`."""

import json
from pathlib import Path

from hypersim.shipped import shipped_names
from hypersim.sim.config import TASKS, TaskSettings


def tasks(root: Path, as_json: bool) -> None:
    """Lists the shipped tasks. It needs no project."""
    names = shipped_names(TASKS)
    if as_json:
        print(json.dumps(names))
        return
    width = max(map(len, names))
    for name in names:
        task = TaskSettings.model_validate({"base": name})
        arms = " (two arms)" if task.arm_count == 2 else ""
        print(f"{name:<{width}}  {task.instructions[0]}{arms}")
    print(f"\nUse one with `tasks: {{NAME: }}` in the study. Their files are in {TASKS}")
