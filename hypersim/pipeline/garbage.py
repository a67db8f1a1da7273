"""What the store holds that nothing refers to."""

from pathlib import Path

from hypersim.evaluation.inbox import read_inbox
from hypersim.pipeline.plan import Plan
from hypersim.policy.card import read_card
from hypersim.store.manifest import Artifact
from hypersim.store.store import VERSION_LENGTH


def find_garbage(plan: Plan, stand_in_trials: bool = False) -> list[Path]:
    """The folders of unreferenced artifacts and of drafts that no run would resume.

    What `status` shows is kept, and so are trials, the checkpoints that records name, those checkpoints' evaluations,
    registered weights, and all that any of these was built from. `stand_in_trials` lets the stand-in's old trials go.
    """
    store, statuses = plan.project.store, list(plan)
    stored = list(store.artifacts())
    named = {row.trial.weights for row in read_inbox(plan.project.root / "trials").rows}
    records = [artifact for artifact in stored if _is_record(artifact, named, stand_in_trials)]
    tried = {artifact.manifest.reference for artifact in records}
    tried |= {reference for artifact in records if (reference := artifact.manifest.inputs.get("checkpoint"))}
    evaluations = [
        artifact
        for artifact in stored
        if _kind(artifact) in ("sim_eval", "robot_eval") and not tried.isdisjoint(artifact.manifest.inputs.values())
    ]
    pending = [status.artifact for status in statuses if status.artifact] + records + evaluations
    kept = set()
    while pending:
        artifact = pending.pop()
        if artifact.folder not in kept:
            kept.add(artifact.folder)
            pending += filter(None, map(store.resolve, artifact.manifest.inputs.values()))
    unfinished = {status.version for status in statuses if status.state != "fresh"}
    drafts = [draft for draft in store.drafts() if draft.name[:VERSION_LENGTH] not in unfinished]
    return [artifact.folder for artifact in stored if artifact.folder not in kept] + drafts


def _kind(artifact: Artifact) -> str:
    return artifact.manifest.asset.split("/")[1]


def _is_record(artifact: Artifact, named: set[str], stand_in_trials: bool) -> bool:
    """Whether it could not be made again, or a robot's trials speak of it."""
    sources = artifact.manifest.sources
    if _kind(artifact) == "checkpoint":
        return "weights" in sources or read_card(artifact.folder).checksum.startswith(tuple(named))
    return _kind(artifact) == "trials" and ("trials" in sources or not stand_in_trials)
