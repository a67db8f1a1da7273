"""`push` and `pull`."""

from collections.abc import Iterable
from pathlib import Path

from hypersim.errors import InputError
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.pipeline.selection import select_keys
from hypersim.pipeline.sharing import open_remote, pull_all, pull_wanted
from hypersim.store.manifest import Artifact
from hypersim.store.sizes import format_bytes, size_of


def push(root: Path, url: str | None, selection: list[str], scan: str | None, everything: bool, repair: bool) -> None:
    project = Project(root)
    remote, store = open_remote(project, url), project.store
    statuses = _chosen(Plan(project), selection, scan, everything)
    for status in statuses:
        if status.damage:
            print(f"Damaged, and left out with all that was built from it: {status.label}. {status.damage}")
    chosen = store.artifacts() if everything else (status.fresh() for status in statuses if status.state == "fresh")
    artifacts = store.with_ancestors(chosen)
    if not artifacts:
        raise InputError("Nothing that was chosen is fresh, so there is nothing to push. `hypersim run` builds it.")
    count = _list("Pushed", (artifact for artifact in artifacts if remote.push(artifact, repair)))
    print(
        f"Pushed {count} of {len(artifacts)} artifacts; the remote had the others."
        if count < len(artifacts)
        else f"Pushed {count} artifacts."
    )


def pull(root: Path, url: str | None, selection: list[str], scan: str | None, everything: bool) -> None:
    project = Project(root)
    remote, plan = open_remote(project, url), Plan(project)
    wanted = _chosen(plan, selection, scan, everything)
    count = _list("Pulled", pull_all(project, remote) if everything else pull_wanted(plan, remote, wanted))
    plan = plan.again()
    fresh = [status for status in wanted if plan.status(status.node.key, status.scan).state == "fresh"]
    print(f"Pulled {count} artifacts. {len(fresh)} of {len(wanted)} assets are fresh.")
    if unknown := {str(manifest.scan) for manifest in remote.manifests("scan/capture")} - set(project.scans):
        print(f"The remote has scans that this project lacks: {', '.join(sorted(unknown))}.")
        print("To use what was built from one, add the same capture under that id with `hypersim scan add`.")
    elif not fresh and not everything:
        print("The remote has nothing that was built for this study. `--all` pulls what was built for others too.")
    project.checksums.save()


def _chosen(plan: Plan, selection: list[str], scan: str | None, everything: bool) -> list[Status]:
    if everything and (selection or scan):
        raise InputError("--all takes every artifact. Leave out the selection and --scan.")
    keys = select_keys(plan.graph, plan.project.study, selection or ["*"])
    return [status for key in keys for status in ([plan.find(key, scan)] if scan else plan.partitions(key))]


def _list(verb: str, artifacts: Iterable[Artifact]) -> int:
    """Prints each artifact as it is copied, and returns their number."""
    count = 0
    for artifact in artifacts:
        print(f"{verb} {artifact.manifest.label}  {format_bytes(size_of(artifact.folder))}", flush=True)
        count += 1
    return count
