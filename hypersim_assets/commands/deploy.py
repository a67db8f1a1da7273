"""`serve`, `robot` and `bridge`."""

import os
from dataclasses import replace
from pathlib import Path

from hypersim.deploy.wire import KEY_VARIABLE
from hypersim.errors import InputError
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.pipeline.stages.trials import stand_in_maker
from hypersim.policy.card import CARD, read_card
from hypersim.study.sections import EXAMPLE_SCAN


def serve(root: Path, checkpoint: str, host: str, port: int, device: str, scan: str | None) -> None:
    from hypersim.deploy import server
    from hypersim.robot.arm_chains import ROBOT_FILE, read_robot

    folder, kinematics = Path(checkpoint), None
    if (folder / ROBOT_FILE).is_file():
        kinematics = read_robot(folder, read_card(folder).declaration)[0].tool_vectors
    elif not (folder / CARD).is_file():
        from hypersim.robot.model import load_robot

        project = Project(root)
        status = _checkpoint(Plan(project), checkpoint, scan)
        folder = status.fresh().folder
        kinematics = load_robot(project.study.robot_for(status.node.task), project.cache).tool_vectors
    server.serve(folder, host, port, os.environ.get(KEY_VARIABLE), device, kinematics)


def robot(root: Path, checkpoints: list[str], dry_run: bool, stand_in: bool, scan: str | None) -> None:
    project = Project(root)
    plan, study = Plan(project), project.study
    chosen = [_checkpoint(plan, key, scan) for key in checkpoints]
    if len({status.node.task for status in chosen}) > 1:
        raise InputError("One campaign tries checkpoints of one task.")
    if stand_in and not project.stand_in:
        raise InputError("The stand-in is off in this project. Set `stand_in.enabled: true` in the study.")
    if study.evaluation.split != "eval":
        raise InputError("A robot's trials run on the reported layouts. Remove `evaluation.split` from the study.")
    folders = {"/".join(status.node.cell or ()): status.fresh().folder for status in chosen}
    # The safety layer and the operator's pictures take the very cell and layouts of the simulated trials.
    sim_eval = plan.find(chosen[0].node.sibling("sim_eval"), EXAMPLE_SCAN if stand_in else scan)
    if sim_eval.scan == EXAMPLE_SCAN and not stand_in:
        # The example room is nothing to a physical robot, and need not even be built.
        sim_eval = replace(sim_eval, parents={role: each for role, each in sim_eval.parents.items() if not each.scan})
    simulated = StageContext(project, sim_eval)
    from hypersim.deploy.campaign import run_campaign
    from hypersim.deploy.scan_obstacles import read_registered_scan

    cell = simulated.cell()
    has_own_scan = sim_eval.scan != EXAMPLE_SCAN
    run_campaign(
        cell,
        simulated.layouts("eval"),
        folders,
        {label: url for label in folders if (url := study.server_for(*label.split("/")))},
        project.trials(chosen[0].node.task),
        study.evaluation,
        study.deploy,
        dry_run=dry_run,
        key=os.environ.get(KEY_VARIABLE),
        robot=stand_in_maker(cell, simulated.input("workcell"), study.stand_in)() if stand_in else None,
        scan=read_registered_scan(simulated.input("workcell"), simulated.input("mesh")) if has_own_scan else None,
    )


def bridge(root: Path, out: Path) -> None:
    from hypersim.deploy import bridge

    source = Path(bridge.__file__).read_bytes()
    if out.exists() and not out.read_bytes().startswith(source.splitlines()[0]):
        raise InputError(f"{out} is another file than the bridge, and is not overwritten. Give another name.")
    out.write_bytes(source)
    print(f"Wrote {out}. Copy it to the robot, source ROS there, and run `python3 {out.name}`.")


def _checkpoint(plan: Plan, key: str, scan: str | None) -> Status:
    if plan.node(key).kind != "checkpoint":
        raise InputError(f"{key} is not a checkpoint. Their keys are TASK/checkpoint/POLICY/MIXTURE.")
    return plan.find(key, scan)
