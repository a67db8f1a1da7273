"""The evaluations of a past campaign, after a rescan or a change of the study has made its weights stale."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from hypersim.pipeline.build import build
from hypersim.pipeline.plan import Plan, Status
from hypersim.policy.card import read_card
from hypersim.store.manifest import Artifact


def past_evaluations(plan: Plan, task: str, scan: str, as_of: datetime | None = None) -> list[Artifact]:
    """For each policy and mixture, the evaluations of one set of stored weights.

    Those are the newest weights that a physical robot has tried, or else the stand-in, or else that were simulated.
    Records that arrived after their weights went stale are imported and scored here.
    """
    found: list[Artifact] = []
    for key, node in plan.graph.items():
        if node.task == task and node.kind == "checkpoint":
            status = plan.status(key, scan)
            stored = [
                Status(node, status.scan, "fresh", weights.manifest.version, weights)
                for weights in plan.project.store.history(key, status.scan)
                if as_of is None or weights.manifest.created <= as_of
            ]
            found += _best_evaluations(plan, stored, scan)
    return found


def uncounted_in(plan: Plan, task: str, evaluations: Iterable[Artifact]) -> list[str]:
    """Names the task's trial records that these evaluations leave out, each with the reason."""
    reported = {str(evaluation.manifest.metrics["weights"]) for evaluation in evaluations}
    return plan.physical_records(task).uncounted(reported)


def _best_evaluations(plan: Plan, checkpoints: list[Status], scan: str) -> list[Artifact]:
    """The robot's and the simulation's evaluation of the best-tried of these checkpoints, which come newest first."""
    for find_trials in (_physical_trials, _stand_in_trials):
        for checkpoint in checkpoints:
            if trials := find_trials(plan, checkpoint):
                simulated = next(_built_from(plan, checkpoint, "sim_eval", scan), None)
                return [_evaluate(plan, checkpoint, trials), *filter(None, [simulated])]
    for checkpoint in checkpoints:
        if simulated := next(_built_from(plan, checkpoint, "sim_eval", scan), None):
            return [simulated]
    return []


def _physical_trials(plan: Plan, checkpoint: Status) -> Artifact | None:
    """The checkpoint's physical trials. Those that were complete before the study asked for more still stand."""
    from hypersim.evaluation.table import read_trials  # Imports Polars.

    finished = plan.physical_records(checkpoint.node.task).finished(read_card(checkpoint.fresh().folder).checksum)
    if finished.trials:
        return build(plan, plan.physical_trials(checkpoint))[0]
    scores = {trial.name: trial.score for trial in finished.unfinished}
    for artifact in _built_from(plan, checkpoint, "trials", checkpoint.scan):
        # Records that have since been withdrawn or corrected must not come back.
        if _is_physical(artifact) and all(scores.get(one.name) == one.score for one in read_trials(artifact.folder)):
            return artifact
    return None


def _stand_in_trials(plan: Plan, checkpoint: Status) -> Artifact | None:
    """The stand-in's trials of a checkpoint, unless a physical robot has begun on it or may have."""
    if plan.physical_trials(checkpoint).replaces_stand_in:
        return None
    stored = _built_from(plan, checkpoint, "trials", checkpoint.scan)
    return next((artifact for artifact in stored if not _is_physical(artifact)), None)


def _is_physical(trials: Artifact) -> bool:
    return "trials" in trials.manifest.sources


def _evaluate(plan: Plan, checkpoint: Status, trials: Artifact) -> Artifact:
    parent = replace(plan.physical_trials(checkpoint), state="fresh", version=trials.manifest.version, artifact=trials)
    node = plan.graph[checkpoint.node.sibling("robot_eval")]
    return build(plan, plan.settle(Status(node, checkpoint.scan, "missing", parents={"trials": parent})))[0]


def _built_from(plan: Plan, checkpoint: Status, kind: str, scan: str | None) -> Iterator[Artifact]:
    """The artifacts of a kind that ran these very weights on the reported layouts, newest first."""
    reference = checkpoint.fresh().manifest.reference
    for artifact in plan.project.store.history(checkpoint.node.sibling(kind), scan):
        if artifact.manifest.inputs["checkpoint"] == reference and artifact.manifest.metrics.get("split") != "dev":
            yield artifact
