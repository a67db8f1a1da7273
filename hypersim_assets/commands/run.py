"""`run`."""

import fnmatch
import re
import shlex
import warnings
from pathlib import Path

import dagster as dg

from hypersim.errors import InputError, unknown_name
from hypersim.pipeline.build import explaining_full_disk
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.pipeline.requests import request_trials
from hypersim.pipeline.selection import group_of, named_selections, tags
from hypersim.pipeline.stages.trials import report_cells
from hypersim.processes import keep_freed_memory
from hypersim_assets.commands.inspect import waiting_lines
from hypersim_assets.execution import materialise
from jobs.selections import asset_key
from resources.instance import open_instance


def run(root: Path, selection: list[str], scan: str | None, workers: int | None, dry_run: bool) -> int:
    keep_freed_memory()
    project = Project(root)
    plan = Plan(project)
    nodes = [plan.graph[key] for key in select(plan, selection or ["headline"])]
    wanted = [plan.find(node.key, scan) for node in nodes if node.stage is not Stage.REPORT]
    reported = [node for node in nodes if node.kind in ("sim_eval", "robot_eval", "report")]
    work = plan.work(wanted)
    # The stand-in lives in the example room, which for another scan is another partition and so another run.
    chosen = next((status.scan for status in wanted if status.scan), None)
    elsewhere = [status for status in work if status.scan not in (None, chosen)]
    with explaining_full_disk(project.root), open_instance(project) as instance:
        succeeded = materialise(plan, elsewhere, instance, workers)
        succeeded &= materialise(plan, [status for status in work if status not in elsewhere], instance, workers)
        plan = plan.again()
        reports = [plan.status(f"{task}/report", None) for task in dict.fromkeys(node.task for node in reported)]
        reports = [report for report in reports if report.parents or report.node in nodes]
        succeeded &= materialise(plan, reports, instance, workers)
    project.checksums.save()
    plan = plan.again()
    wanted = [plan.status(status.node.key, status.scan) for status in wanted]
    _conclude(plan, wanted, [plan.status(report.node.key, None) for report in reports], root)
    return 0 if succeeded and not any(status.faulty for status in wanted) else 1


def select(plan: Plan, selection: list[str]) -> list[str]:
    """The keys that keys, patterns, jobs' names and Dagster selections stand for."""
    named = {name: keys for name, (_, keys) in named_selections(plan.graph, plan.project.study).items()}
    chosen: set[str] = set()
    for text in selection:
        if text in named:
            chosen.update(named[text])
        elif matches := fnmatch.filter(plan.graph, text):
            chosen.update(matches)
        elif re.fullmatch(r"[\w/]+", text):
            raise unknown_name("asset or job", text, [*plan.graph, *named])
        else:
            chosen.update(_dagster_selection(plan, text))
    return [key for key in plan.graph if key in chosen]


def _dagster_selection(plan: Plan, text: str) -> list[str]:
    # A report's edges are lineage only, so no selection follows them upstream.
    specs = [
        dg.AssetSpec(
            asset_key(key),
            deps=[] if node.stage is Stage.REPORT else [asset_key(parent.key) for parent in node.parents.values()],
            tags=tags(node),
            group_name=group_of(node),
        )
        for key, node in plan.graph.items()
    ]
    try:
        # Dagster's parser passes a beta parameter to Dagster, and warns of it.
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            selection = dg.AssetSelection.from_string(text)
        found = selection.resolve([dg.multi_asset(specs=specs, name="graph")(lambda: None)])
    except dg.DagsterError as error:
        raise InputError(f"{text!r} is not a selection of this project's assets: {error}") from error
    if not found:
        raise InputError(f"{text!r} selects no asset. `hypersim status` lists them.")
    return [key.to_user_string() for key in found]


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
