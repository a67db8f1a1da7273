"""`run`."""

import logging
import math
import os
import shlex
from pathlib import Path

import dagster as dg
from tqdm import tqdm

from hypersim.pipeline.activity import running
from hypersim.pipeline.build import explaining_full_disk
from hypersim.pipeline.estimates import estimate, wall_seconds
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.preflight import cores_used, disk_budget, prepare, require_feasible, unbuilt
from hypersim.pipeline.project import Project
from hypersim.pipeline.requests import request_trials
from hypersim.pipeline.stages.trials import report_cells
from hypersim.processes import keep_freed_memory
from hypersim.store.sizes import format_bytes
from hypersim_assets.commands.inspect import waiting_lines
from hypersim_assets.execution import materialise
from hypersim_assets.factory import USER_DEFINITIONS, build_definitions
from hypersim_assets.history import History
from hypersim_assets.selection import Selection, select
from resources.instance import open_instance
from resources.tracking import Tracker

logger = logging.getLogger("hypersim")

REPORTED_KINDS = ("sim_eval", "robustness", "robot_eval", "report")
"""A task's report is built after any asset of these kinds."""


def run(root: Path, selection: list[str], scan: str | None, workers: int | None, dry_run: bool) -> int:
    keep_freed_memory()
    project = Project(root)
    workers = project.study.runtime.workers if workers is None else workers
    plan, definitions = Plan(project), build_definitions(project, workers)
    chosen = select(plan, definitions, selection or ["headline"])
    nodes = [plan.graph[key] for key in chosen.ours]
    wanted = [plan.find(node.key, scan) for node in nodes if node.stage is not Stage.REPORT]
    report_keys = list(dict.fromkeys(f"{node.task}/report" for node in nodes if node.kind in REPORTED_KINDS))
    users_scan = project.pick_scan(scan) if chosen.users_need_scan else None
    if dry_run:
        _show_plan(plan, wanted, report_keys, chosen, workers)
        return 0
    # Between its Dagster runs the command counts as running too, so that no sensor asks for the same work.
    with explaining_full_disk(project.root), running(project, f"command-{os.getpid()}"):
        plan = prepare(plan, wanted, workers)
        with open_instance(project) as instance:
            succeeded = _materialise_wanted(plan, wanted, definitions, instance)
            plan = plan.again()
            report_keys = [key for key in report_keys if plan.status(key, None).parents or key in chosen.ours]
            succeeded &= materialise(definitions, report_keys, None, instance)
            plan = plan.again()
            History(instance, plan, Tracker(project)).sync()
            if chosen.users:
                succeeded &= _materialise_users(plan, chosen, scan, users_scan, definitions, instance)
    project.checksums.save()
    wanted = [plan.status(status.node.key, status.scan) for status in wanted]
    _conclude(plan, wanted, [plan.status(key, None) for key in report_keys], root)
    return 0 if succeeded and not any(status.faulty for status in wanted) else 1


def _materialise_wanted(
    plan: Plan, wanted: list[Status], definitions: dg.Definitions, instance: dg.DagsterInstance
) -> bool:
    """A Dagster run has one partition. The first builds all the scans' assets, and the others record and check them."""
    chosen = next((status.scan for status in wanted if status.scan), None)
    succeeded = True
    tried: set[str] = set()
    # Physical trials can stop waiting once their checkpoint is built, and so make for a second round.
    while work := [status for status in _work(plan.again(), wanted) if status.label not in tried]:
        tried.update(status.label for status in work)
        first = chosen or next((status.scan for status in work if status.scan), None)
        for scan in dict.fromkeys([first, *(status.scan for status in work if status.scan)]):
            statuses = [status for status in work if (status.scan or first) == scan]
            partition = scan if any(status.scan for status in statuses) else None
            succeeded &= materialise(definitions, [status.node.key for status in statuses], partition, instance)
    return succeeded


def _work(plan: Plan, wanted: list[Status]) -> list[Status]:
    return plan.work(plan.status(status.node.key, status.scan) for status in wanted)


def _materialise_users(
    plan: Plan,
    chosen: Selection,
    scan: str | None,
    partition: str | None,
    definitions: dg.Definitions,
    instance: dg.DagsterInstance,
) -> bool:
    """Runs the user's own assets, if all that they take from HyperSim is fresh."""
    parents = {dependency.asset_key.to_user_string() for spec in chosen.users.values() for dependency in spec.deps}
    for key in parents & plan.graph.keys():
        plan.find(key, scan).fresh()
    logger.info("Running %s, from %s", ", ".join(chosen.users), USER_DEFINITIONS)
    return materialise(definitions, chosen.users, partition, instance)


def _show_plan(
    plan: Plan, wanted: list[Status], report_keys: list[str], chosen: Selection, workers: int | None
) -> None:
    """Prints what a run would build, with estimates. Raises the error with which that run would be refused."""
    work = unbuilt(plan, wanted)
    reports = [plan.status(key, None) for key in report_keys]
    work += [report for report in reports if work or report.state != "fresh"]
    estimates = [estimate(plan, status) for status in work]
    width = max((len(status.label) for status in work), default=0)
    if work:
        print(f"{'Would build':{width}}  {'now':7}  {'core time':>9}  {'disk':>7}")
    for status, cost in zip(work, estimates, strict=True):
        time, size = tqdm.format_interval(cost.core_seconds), format_bytes(cost.stored_bytes)
        print(f"{status.label:{width}}  {status.state:7}  {time:>9}  {size:>7}")
    for key in chosen.users:
        print(f"Would run {key}, from {USER_DEFINITIONS}")
    for line in waiting_lines(wanted):
        print(line)
    if not work:
        print("Nothing of HyperSim's needs to be built.")
        return
    cores = cores_used(workers)
    minutes = math.ceil(wall_seconds(plan, work, cores) / 60)
    needed, free = disk_budget(plan, work, workers)
    print(f"\nAssets: {len(work)}. Time: roughly {minutes} min, with {cores} of this machine's cores.")
    print(f"Disk: about {format_bytes(needed)} at the peak, of {format_bytes(free)} that is free.")
    print("The times are those of compact ACT on a processor. A larger network takes longer, and a GPU less.")
    if remote := plan.project.study.runtime.remote:
        print(f"Whatever {remote} has of these is pulled, and not built.")
    require_feasible(plan, work, workers)


def _conclude(plan: Plan, wanted: list[Status], reports: list[Status], root: Path) -> None:
    """Prints each report's table, what still waits, and what to open."""
    for report in (report for report in reports if report.state == "fresh"):
        from hypersim.report.summary import summary_table

        evaluations = [parent.fresh() for parent in report.parents.values() if parent.node.cell]
        print(f"\n{report.node.task}\n{summary_table(report_cells(report.node.parents, evaluations))}")
        print(*plan.project.notes, f"Report: {report.fresh().folder / 'report.html'}", sep="\n")
    for line in waiting_lines(wanted):
        print(line)
    tried = [status for status in (*wanted, *reports) if status.node.kind in ("trials", "robot_eval", "report")]
    for task in dict.fromkeys(status.node.task for status in tried):
        for sentence in plan.uncounted(task):
            print(sentence)
    for status in wanted:
        trials = status.parents.get("trials", status)
        if trials.node.kind == "trials" and (sheet := request_trials(plan, trials)):
            print(f"Sheet to fill in for {trials.label}: {sheet}")
    if not reports:
        for status in (status for status in wanted if status.state == "fresh"):
            print(f"{status.label}: {status.fresh().folder}")
    print(f"Assets, previews and training curves: hypersim -C {shlex.quote(str(root))} ui")
