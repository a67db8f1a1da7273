"""What a project pushes to a remote, and pulls from it."""

from collections.abc import Iterable, Iterator

from hypersim.errors import InputError
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.project import Project
from hypersim.store.buckets import open_bucket
from hypersim.store.manifest import Artifact
from hypersim.store.remote import Remote


def open_remote(project: Project, url: str | None = None) -> Remote:
    """The remote at `url`, or else the one that the study names in `runtime.remote`."""
    if url:
        return Remote(open_bucket(url), project.store)
    if not project.study.runtime.remote:
        raise InputError("Give a folder or an s3:// URL, or name one as the study's `runtime.remote`.")
    return Remote(open_bucket(project.study.runtime.remote, project.root), project.store)


def pull_wanted(plan: Plan, remote: Remote, wanted: Iterable[Status]) -> Iterator[Artifact]:
    """Pulls those of the wanted assets and their ancestors that the remote has as the study asks for them.

    An artifact is taken only if it was built from the very inputs that this project has, so it arrives fresh.
    """
    wanted, asked = list(wanted), set()
    while True:
        plan = plan.again()
        work = plan.work(plan.status(each.node.key, each.scan) for each in wanted)
        recipes = {status.label: plan.recipe(status) for status in work if status.is_due}
        new = {label: recipe for label, recipe in recipes.items() if (label, recipe.version) not in asked}
        if not new:
            return
        for label, recipe in new.items():
            asked.add((label, recipe.version))
            if manifest := remote.find(recipe):
                yield remote.pull(manifest)


def pull_all(project: Project, remote: Remote) -> Iterator[Artifact]:
    """Pulls every artifact that the store lacks, whichever study it was built for. None replaces an intact one."""
    store = project.store
    for manifest in remote.manifests():
        _, damage = store.examine(manifest.asset, manifest.scan, manifest.version)
        if damage or store.resolve(manifest.reference) is None:
            yield remote.pull(manifest, supersede=False)
