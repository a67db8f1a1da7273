"""What the store holds that nothing refers to."""

from dataclasses import dataclass
from pathlib import Path

from hypersim.evaluation.inbox import read_inbox
from hypersim.pipeline.plan import Plan
from hypersim.policy.card import read_card
from hypersim.store.manifest import Artifact
from hypersim.store.store import VERSION_LENGTH, Store


@dataclass(frozen=True)
class Garbage:
    """The folders of a store that a project no longer needs."""

    removable: list[Path]
    spared: list[Path]
    """Those that another project on the same store uses, or may use."""
    unneeded_versions: set[str]
    """The versions that the project claims and no longer needs."""


def find_garbage(plan: Plan, stand_in_trials: bool = False) -> Garbage:
    """Finds unreferenced artifacts, damaged ones that were replaced, and drafts that no run would resume.

    What `status` shows is kept, and so are trials, the checkpoints that records name, those checkpoints' evaluations,
    registered weights, and all that any of these was built from. `stand_in_trials` lets the stand-in's old trials go.
    On a shared store, only what this project has used and no other project claims can be removed.
    """
    store, statuses = plan.project.store, list(plan)
    stored = list(store.artifacts())
    shown = [status.artifact for status in statuses if status.artifact]
    kept = _folders(store, shown + _records(plan, stored, stand_in_trials))
    unfinished = {status.version for status in statuses if status.state != "fresh"}
    kept |= {draft for draft in store.drafts() if _version(draft) in unfinished}
    unneeded = [artifact.folder for artifact in stored] + store.drafts() + store.damaged()
    unneeded = [folder for folder in unneeded if folder not in kept]

    own = store.claims.own()
    spared = set()
    if store.claims.shared:
        claimed = set().union(*store.claims.others().values())
        spared = {folder for folder in unneeded if _version(folder) in claimed or _version(folder) not in own}
        theirs = [artifact for artifact in stored if artifact.folder in spared or artifact.manifest.version in claimed]
        spared |= _folders(store, theirs)
    return Garbage(
        removable=[folder for folder in unneeded if folder not in spared],
        spared=[folder for folder in unneeded if folder in spared],
        unneeded_versions=own - set(map(_version, kept)),
    )


def collect(store: Store, garbage: Garbage, agreed: list[Path]) -> None:
    """Removes those of the `agreed` folders that are garbage, and gives up the claims that are no longer needed."""
    for folder in garbage.removable:
        if folder in agreed:
            store.remove(folder)
    # A claim stays until its folder is gone or is another project's, or else nobody could ever remove that folder.
    claimed = set().union(*store.claims.others().values())
    left = {_version(folder) for folder in [*garbage.removable, *garbage.spared] if folder.exists()}
    for version in garbage.unneeded_versions - (left - claimed):
        store.claims.release(version)


def _records(plan: Plan, stored: list[Artifact], stand_in_trials: bool) -> list[Artifact]:
    """The artifacts that could not be made again or that a robot's trials speak of, and their evaluations."""
    named = {row.trial.weights for row in read_inbox(plan.project.root / "trials").rows}
    records = [artifact for artifact in stored if _is_record(artifact, named, stand_in_trials)]
    tried = {artifact.manifest.reference for artifact in records}
    tried |= {reference for artifact in records if (reference := artifact.manifest.inputs.get("checkpoint"))}
    evaluations = [
        artifact
        for artifact in stored
        if _kind(artifact) in ("sim_eval", "robot_eval") and not tried.isdisjoint(artifact.manifest.inputs.values())
    ]
    return records + evaluations


def _folders(store: Store, artifacts: list[Artifact]) -> set[Path]:
    return {artifact.folder for artifact in store.with_ancestors(artifacts)}


def _version(folder: Path) -> str:
    return folder.name[:VERSION_LENGTH]


def _kind(artifact: Artifact) -> str:
    return artifact.manifest.asset.split("/")[1]


def _is_record(artifact: Artifact, named: set[str], stand_in_trials: bool) -> bool:
    sources = artifact.manifest.sources
    if _kind(artifact) == "checkpoint":
        return "weights" in sources or read_card(artifact.folder).checksum.startswith(tuple(named))
    return _kind(artifact) == "trials" and ("trials" in sources or not stand_in_trials)
