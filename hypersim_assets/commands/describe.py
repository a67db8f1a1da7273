"""`describe`."""

import sys
from pathlib import Path

from ruamel.yaml import YAML

from hypersim.pipeline.project import Project


def describe(root: Path, task: str | None, out: Path | None) -> None:
    """Prints the robot's whole description as a section of a study, and draws the robot."""
    from hypersim.robot.model import load_robot
    from hypersim.scene.catalog import build_catalog
    from hypersim.sim.robot_preview import save_robot_preview
    from hypersim.sim.task_setup import TaskSetup

    project = Project(root)
    study = project.study
    task = project.pick_task(task) if task else next(iter(study.tasks))
    settings = study.robot_for(task)
    yaml = YAML(typ="safe")
    yaml.width = 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"robot": settings.model_dump(mode="json", exclude_defaults=True, exclude={"base"})}, sys.stdout)

    catalog = build_catalog(study.tasks[task], study.library, project.cache)
    setup = TaskSetup(load_robot(settings, project.cache), study.tasks[task], catalog, study.surface)
    picture = out or project.internal / "robot.png"
    picture.parent.mkdir(parents=True, exist_ok=True)
    save_robot_preview(setup, picture)
    print(f"Drew the robot in {picture}", file=sys.stderr)
