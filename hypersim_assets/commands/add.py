"""`scan add`, `demos add`, `demos overlay` and `checkpoint add`."""

from pathlib import Path

from hypersim.data.recordings.config import DemoSettings
from hypersim.errors import InputError
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.register import add_checkpoint, add_demos, add_scan
from hypersim.robot.declaration import ActionType
from hypersim.stage import Metrics


def scan(root: Path, path: Path, scan: str) -> None:
    project = Project(root)
    known = scan in project.own_scans
    found, changed = add_scan(project, path, scan)
    added = f"Added a new version of the scan {scan!r}, and kept the old one" if known else f"Added the scan {scan!r}"
    print(f"{added}: {_listed(found)}." if changed else f"The scan {scan!r} has this content already.")


def demos(root: Path, path: Path, task: str | None, replace: bool) -> None:
    project = Project(root)
    task = project.pick_task(task)
    found, changed = add_demos(project, path, task, replace)
    print(f"Added recordings to {task}: {_listed(found)}." if changed else f"{task} has these recordings already.")


def demos_overlay(root: Path, path: Path, task: str | None, episode: str | None, out: Path) -> None:
    from hypersim.data.recordings.overlay_video import write_overlay_video
    from hypersim.robot.model import load_robot

    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or give another name.")
    project = Project(root)
    task = project.pick_task(task)
    robot = load_robot(project.study.robot_for(task), project.cache)
    name = write_overlay_video(path, robot, project.study.demos.get(task, DemoSettings()), out, episode)
    print(f"Wrote {out}: the model of {robot.settings.name} over {name}, seen by {' and '.join(robot.cameras)}.")


def checkpoint(
    root: Path, path: Path, task: str | None, policy: str, mixture: str | None, scan: str | None, action: ActionType
) -> None:
    project = Project(root)
    manifest = add_checkpoint(Plan(project), path, project.pick_task(task), policy, mixture, scan, action).manifest
    print(f"Registered {manifest.asset} as version {manifest.version}.")
    cell = manifest.asset.partition("/checkpoint/")[2]
    print(f"To evaluate it, serve the weights and put the address in the study's `runtime.servers.{cell}`.")


def _listed(metrics: Metrics) -> str:
    shown = {name: round(value, 2) if isinstance(value, float) else value for name, value in metrics.items()}
    return ", ".join(f"{name} {value}" for name, value in shown.items() if value is not None)
