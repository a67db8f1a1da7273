"""The evaluations of a past campaign, after a rescan or a change of the study has made its weights stale."""

from dataclasses import replace
from datetime import datetime

from hypersim.errors import InputError
from hypersim.pipeline.build import build
from hypersim.pipeline.plan import Plan, Status
from hypersim.store.manifest import Artifact


def past_evaluations(plan: Plan, task: str, scan: str, as_of: datetime | None = None) -> list[Artifact]:
    """For each cell, the evaluations of the newest weights that a robot has tried, or else that were simulated.

    Records that arrived after their weights went stale are imported and scored here.
    """
    found: list[Artifact] = []
    for key, node in plan.graph.items():
        if node.task == task and node.kind == "checkpoint":
            status = plan.status(key, scan)
            history = plan.project.store.history(key, status.scan)
            stored = [
                Status(node, status.scan, "fresh", weights.manifest.version, weights)
                for weights in history
                if as_of is None or weights.manifest.created <= as_of
            ]
            results = [(_on_robot(plan, weights), _built_from(plan, weights, "sim_eval", scan)) for weights in stored]
            best = next((pair for pair in results if pair[0]), None) or next((pair for pair in results if pair[1]), ())
            found += filter(None, best)
    return found


def _on_robot(plan: Plan, checkpoint: Status) -> Artifact | None:
    trials = plan.physical_trials(checkpoint)
    if trials.faulty:
        raise InputError(trials.reason)
    if trials.state != "waiting":
        artifact: Artifact | None = build(plan, trials)[0]
    else:
        # Only the stand-in's: physical records that have since been withdrawn must not come back.
        artifact = _built_from(plan, checkpoint, "trials", checkpoint.scan, without="trials")
    if artifact is None:
        return None
    trials = replace(trials, state="fresh", version=artifact.manifest.version, artifact=artifact)
    node = plan.graph[checkpoint.node.sibling("robot_eval")]
    return build(plan, plan.settle(Status(node, checkpoint.scan, "missing", parents={"trials": trials})))[0]


def _built_from(plan: Plan, checkpoint: Status, kind: str, scan: str | None, without: str = "") -> Artifact | None:
    """The newest artifact of a kind that ran these very weights, and has no source named `without`."""
    reference = checkpoint.fresh().manifest.reference
    for artifact in plan.project.store.history(checkpoint.node.sibling(kind), scan):
        if artifact.manifest.inputs["checkpoint"] == reference and without not in artifact.manifest.sources:
            return artifact
    return None
