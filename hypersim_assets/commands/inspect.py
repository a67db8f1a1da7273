"""`status` and `lineage`."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hypersim.errors import HyperSimError
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project


def status(root: Path, as_json: bool) -> None:
    project = Project(root)
    statuses = list(Plan(project))
    project.checksums.save()
    if as_json:
        print(json.dumps([_row(each) for each in statuses], indent=1))
        return
    width = max(len(each.label) for each in statuses)
    for each in statuses:
        print(f"{each.label:{width}}  {each.state:7}  {each.version or ''}".rstrip())
    for line in [*waiting_lines(statuses), *(sentence for each in statuses for sentence in each.uncounted)]:
        print(line)


def lineage(root: Path, asset: str, scan: str | None, as_json: bool) -> None:
    from hypersim.report.audit import audit

    project = Project(root)
    found = Plan(project).find(asset, scan)
    traced = audit(found.artifact or found.fresh(), project.store.resolve)
    print(json.dumps(traced.as_json(), indent=1) if as_json else traced.as_text())
    if found.state == "stale" and not as_json:
        print(f"{found.label} is stale: this is the newest artifact, and not what the study now asks for.")
    if traced.problems:
        raise HyperSimError(f"The lineage of {found.label} does not verify:\n" + "\n".join(traced.problems))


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
    return {
        "asset": status.node.key,
        "scan": status.scan,
        "state": status.state,
        "version": status.version,
        "uncounted": list(status.uncounted),
        "path": str(status.artifact.folder) if status.artifact else None,
        "metrics": status.artifact.manifest.model_dump(mode="json")["metrics"] if status.artifact else {},
    }
