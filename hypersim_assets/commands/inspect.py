"""`status` and `lineage`."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from hypersim.errors import HyperSimError
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.pipeline.selection import headline


def status(root: Path, as_json: bool) -> None:
    project = Project(root)
    plan = Plan(project)
    statuses = list(plan)
    project.checksums.save()
    damage = [f"Damaged: {each.label}. {each.damage}" for each in statuses if each.damage]
    if as_json:
        print(json.dumps([_row(each) for each in statuses], indent=1))
        for line in damage:
            print(line, file=sys.stderr)
        return
    uncounted = [sentence for each in statuses for sentence in each.uncounted]
    print(*_summary(plan, statuses), *damage, *waiting_lines(statuses), *uncounted, "", sep="\n")
    width = max(len(each.label) for each in statuses)
    for each in statuses:
        print(f"{each.label:{width}}  {each.state:7}  {each.version or ''}".rstrip())


def lineage(root: Path, asset: str, scan: str | None, as_json: bool) -> None:
    from hypersim.report.audit import audit

    project = Project(root)
    found = Plan(project).find(asset, scan)
    if found.damage and found.artifact is None:
        raise HyperSimError(f"The lineage of {found.label} does not verify:\n{found.damage}")
    newest = found.artifact or next(iter(project.store.history(asset, found.scan)), None)
    traced = audit(newest or found.fresh(), project.store.resolve)
    print(json.dumps(traced.as_json(), indent=1) if as_json else traced.as_text())
    if found.state != "fresh" and not as_json:
        print(f"{found.label} is {found.state}: this is the newest artifact, and not what the study now asks for.")
    for node in traced.lineage.walk():
        if node.faults and node.artifact:
            # Damage that left the files' times alone is known to `status` and `run` from now on.
            project.store.verify(node.artifact)
    if traced.problems:
        raise HyperSimError(f"The lineage of {found.label} does not verify:\n" + "\n".join(traced.problems))


def _summary(plan: Plan, statuses: list[Status]) -> Iterator[str]:
    """How many assets are in each state, what `run` would do, and where the reports are."""
    counts = Counter(each.state for each in statuses)
    states = ", ".join(
        f"{counts[state]} {state}" for state in ("fresh", "stale", "missing", "waiting") if counts[state]
    )
    yield f"{len(statuses)} assets: {states}."
    project = plan.project
    keys = headline(plan.graph, project.study)
    for scan in project.own_scans or project.scans:
        command = f"`hypersim run --scan {scan}`" if len(project.own_scans) > 1 else "`hypersim run`"
        work = [each for each in plan.work(plan.status(key, scan) for key in keys) if each.state != "fresh"]
        yield f"{command} would build {len(work)} of them." if work else f"{command} has nothing to build."
    for each in statuses:
        if each.node.kind == "report" and each.state == "fresh":
            yield f"Report: {each.fresh().folder / 'report.html'}"


def waiting_lines(statuses: Iterable[Status]) -> list[str]:
    """One line for each reason to wait."""
    waiting = defaultdict(list)
    for each in statuses:
        if each.state == "waiting":
            waiting[each.reason].append(each.label)
    return [
        f"Waiting: {labels[0]}{f' and {len(labels) - 1} more' if len(labels) > 1 else ''}. {reason}"
        for reason, labels in waiting.items()
    ]


def _row(status: Status) -> dict[str, object]:
    row: dict[str, object] = {
        "asset": status.node.key,
        "scan": status.scan,
        "state": status.state,
        "version": status.version,
        "path": str(status.artifact.folder) if status.artifact else None,
        "metrics": status.artifact.manifest.model_dump(mode="json")["metrics"] if status.artifact else {},
    }
    if status.uncounted:
        row["uncounted"] = list(status.uncounted)
    return row
