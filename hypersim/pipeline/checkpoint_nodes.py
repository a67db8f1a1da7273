"""A task's checkpoints: those that HyperSim trains, and those that were trained elsewhere."""

from collections import defaultdict
from collections.abc import Iterator

from hypersim.data.dataset_config import GeneratedDataset
from hypersim.data.mixture_config import (
    CORRECTIONS,
    START,
    UNKNOWN_MIXTURE,
    MixturePart,
    MixtureSettings,
    earlier_corrections,
)
from hypersim.pipeline.node import Node, Parent, Stage
from hypersim.pipeline.project import Project
from hypersim.policy.config import PolicySettings
from hypersim.store.manifest import Reference
from hypersim.study.seeds import policy_of, seeds_by_training
from hypersim.study.study import Study


def checkpoint_nodes(project: Project, task: str) -> Iterator[Node]:
    """A node for each policy and mixture, and one for each policy from outside."""
    study = project.study
    for policy, entry in study.policies.items():
        for training, seed in seeds_by_training(policy, entry).items():
            for mixture in study.all_mixtures:
                yield _trained(project, task, training, seed, mixture)
    for policy, external in study.external_policies.items():
        key = f"{task}/checkpoint/{policy}/{UNKNOWN_MIXTURE}"
        description = f"{policy}, trained elsewhere on data that is unknown."
        settings = {
            "external": external,
            "robot": study.robot_for(task),
            "instruction": study.tasks[task].instructions[0],
        }
        yield Node(key, Stage.EXTERNAL_POLICY, description, settings)
    yield from _registered(project, task)


def _trained(project: Project, task: str, policy: str, seed: int, name: str) -> Node:
    study = project.study
    entry, mixture = study.policies[policy_of(policy)], study.all_mixtures[name]
    key = f"{task}/checkpoint/{policy}/{name}"
    by_scan = _is_by_scan(study, mixture)
    description = f"{policy}, trained on {name}."
    settings = {"policy": PolicySettings.part_of(entry), "mixture": mixture, "seed": seed}
    if lacks := _lacks(project, task, mixture):
        return Node(key, Stage.CHECKPOINT, description, settings, by_scan=by_scan, lacks=lacks)
    training_task = study.training_task(mixture, task)
    if training_task != task:
        trained = Parent(f"{training_task}/checkpoint/{policy}/{name}")
        description = f"The weights of {trained.key}, which serve every task."
        return Node(key, Stage.SHARED_CHECKPOINT, description, {}, {"checkpoint": trained}, by_scan)
    parents = _datasets(study, task, mixture)
    if mixture.corrects:
        description = f"{policy}, trained on from its weights of {mixture.corrects}."
        parents[START] = Parent(f"{task}/checkpoint/{policy}/{mixture.corrects}")
    if mixture.corrects and mixture.correction_share:
        parents[CORRECTIONS] = Parent(f"{task}/corrections/{policy}/{mixture.corrects}")
        for round_number, rolled in enumerate(study.corrected_before(mixture.corrects), 1):
            parents[earlier_corrections(round_number)] = Parent(f"{task}/corrections/{policy}/{rolled}")
    return Node(key, Stage.CHECKPOINT, description, settings, parents, by_scan)


def is_corrected_in_scan(study: Study, mixture: MixtureSettings) -> bool:
    """Whether a mixture's weights are rolled in the scanned room. They are, unless they know only a plain one."""
    datasets = [study.all_datasets[part.dataset] for part in mixture.parts.values()]
    backgrounds = {dataset.background for dataset in datasets if isinstance(dataset, GeneratedDataset)}
    return backgrounds != {"plain"} or _is_by_scan(study, mixture)


def _is_by_scan(study: Study, mixture: MixtureSettings) -> bool:
    if mixture.corrects and is_corrected_in_scan(study, study.all_mixtures[mixture.corrects]):
        return True
    return any(_follows_scan(study, part) for part in mixture.parts.values())


def _lacks(project: Project, task: str, mixture: MixtureSettings) -> str:
    """Why a task's policy cannot be trained on a mixture as the project stands. It is empty if it can."""
    study = project.study
    for part in mixture.parts.values():
        other_task = study.task_of(part) or task
        if other_task != task and study.robot_for(other_task) != study.robot_for(task):
            return f"Its mixture has data of {other_task}, which is done by another robot than {task}."
        if part.scan and part.scan not in project.scans:
            return f"It needs the scan {part.scan!r}: `hypersim scan add PATH --id {part.scan}`."
    return ""


def _registered(project: Project, task: str) -> Iterator[Node]:
    """The weights that `hypersim checkpoint add` registered."""
    study = project.study
    by_key: dict[str, dict[str | None, Reference]] = defaultdict(dict)
    for reference in project.registered_checkpoints:
        by_key[reference.asset][reference.scan] = reference
    for key, references in by_key.items():
        own_task, _, policy, name = key.split("/")
        mixture = study.all_mixtures.get(name)
        in_study = policy in study.policies or policy in study.external_policies
        if own_task != task or in_study or (mixture is None and name != UNKNOWN_MIXTURE):
            continue
        description = f"{policy}, trained elsewhere on {name if mixture else 'data that is unknown'}."
        datasets = _datasets(study, task, mixture) if mixture else {}
        by_scan = None not in references
        yield Node(key, Stage.OUTSIDE_CHECKPOINT, description, {}, datasets, by_scan, registered=references)


def _datasets(study: Study, task: str, mixture: MixtureSettings) -> dict[str, Parent]:
    return {
        name: Parent(f"{study.task_of(part) or task}/dataset/{part.dataset}", part.scan)
        for name, part in mixture.parts.items()
    }


def _follows_scan(study: Study, part: MixturePart) -> bool:
    """Whether the part is drawn in whichever scan the checkpoint is built for."""
    dataset = study.all_datasets[part.dataset]
    return part.scan is None and isinstance(dataset, GeneratedDataset) and dataset.background == "scan"
