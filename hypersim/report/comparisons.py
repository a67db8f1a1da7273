"""Pairs of results: how they differ on the trials that they share, and in what went into them."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hypersim.data.mixture_config import START, MixtureSettings
from hypersim.evaluation.metrics import Measure
from hypersim.report.cells import EvalResult, Venue
from hypersim.report.lineage import Lineage
from hypersim.report.paper import LAYOUTS
from hypersim.report.statistics import Difference, holm, paired_difference
from hypersim.study.preset import PAPER_DATASETS, PAPER_MIXTURES

COMPARED: tuple[tuple[Measure, bool], ...] = (("tar", False), ("sr1", False), ("sr3", False), ("sr1", True))
"""Each measure, and whether on the perturbed trials."""
PAIRS: dict[tuple[str, str], tuple[str, ...]] = {
    **{(first, second): (factor,) for table in LAYOUTS.values() for first, second, factor in table.comparisons},
    ("demos35", "demos35_3dgs_ad_sim"): ("simulation",),
    ("base_sim", "3dgs_ad_sim"): ("adversary", "background"),
    ("base_sim", "demos35_3dgs_ad_sim"): ("adversary", "background", "demonstrations"),
}
"""The factors that the step from one mixture to another is meant to ablate."""
_MIXTURE_FACTORS = {
    "simulation",
    "adversary",
    "background",
    "demonstrations",
    "co-training ratio",
    "subset seed",
    "corrections",
}
_OWN_DATA = "training data"
_LIBRARIES = ("hypersim", "torch", "pybullet", "lerobot")


@dataclass(frozen=True, eq=False)
class ResultComparison:
    """From `first` to `second`."""

    first: EvalResult
    second: EvalResult
    ablated: tuple[str, ...]
    confounds: list[str]
    """What else differs, or cannot be checked."""
    tests: list[Difference | None]
    """In the order of `COMPARED`."""

    @property
    def title(self) -> str:
        first, second = self.first, self.second
        if first.policy == second.policy:
            return f"{first.label} → {second.label} ({first.policy})"
        return f"{first.policy} → {second.policy} ({first.label})"

    @property
    def warning(self) -> str:
        return f"{self.title} ablates {' and '.join(self.ablated)}, but also differs in: {', '.join(self.confounds)}."


def compare(venue: Venue) -> list[ResultComparison]:
    """The paper's ablations, the user's own mixtures against those one factor away, and policy against policy.

    The p-values of each measure are corrected together, by Holm's method.
    """
    facts = {result: _facts(result) for result in venue.results.values()}
    comparisons = []
    for first, second in itertools.permutations(facts, 2):
        different = [name for name, value in facts[first].items() if facts[second].get(name, value) != value]
        if ablated := _ablated(first, second, different, list(facts)):
            confounds = [name for name in different if not _is_explained(name, ablated)]
            confounds += dict.fromkeys([*_unchecked(first), *_unchecked(second)])
            tests = [paired_difference(first.runs, second.runs, *compared) for compared in COMPARED]
            comparisons.append(ResultComparison(first, second, ablated, confounds + _unshared(first, second), tests))
    for column in range(len(COMPARED)):
        family = {one: test for one in comparisons if (test := one.tests[column])}
        corrected = holm([test.p_value for test in family.values()])
        for (one, test), p_value in zip(family.items(), corrected, strict=True):
            one.tests[column] = replace(test, holm_p_value=p_value, family_size=len(family))
    return comparisons


def _ablated(first: EvalResult, second: EvalResult, different: list[str], results: list[EvalResult]) -> tuple[str, ...]:
    """The factors that the step from `first` to `second` changes on purpose. Empty if it is not worth comparing."""
    in_order = results.index(first) < results.index(second)
    if first.policy != second.policy:
        leader = next(result for result in results if result.mixture == first.mixture)
        if first is not leader or first.mixture != second.mixture:
            return ()
        settings_differ = any(name.startswith("policy") for name in different)
        return ("training seed",) if "training seed" in different and not settings_differ else ("policy",)
    if {first.mixture, second.mixture} <= set(PAPER_MIXTURES):
        return PAIRS.get((first.mixture, second.mixture), ())
    if _OWN_DATA in different:
        return (_OWN_DATA,) if in_order else ()
    factors = tuple(_MIXTURE_FACTORS.intersection(different))
    return factors if len(factors) == 1 and in_order else ()


def _is_explained(fact: str, ablated: tuple[str, ...]) -> bool:
    """Whether a difference in this fact is what the comparison is about."""
    subject = fact.partition(":")[0]
    about_data = subject in (*_MIXTURE_FACTORS, "dataset", "the recorded demonstrations")
    return subject in ablated or (_OWN_DATA in ablated and about_data)


def _mixture_facts(mixture: MixtureSettings) -> dict[str, Any]:
    """The paper's factors where the mixture is made of the paper's datasets, and otherwise its parts as a whole."""
    if mixture.data or (mixture.sim and mixture.sim not in PAPER_DATASETS):
        return {_OWN_DATA: mixture}
    facts: dict[str, Any] = {_OWN_DATA: None, "simulation": mixture.sim is not None, "demonstrations": mixture.demos}
    if mixture.sim:
        facts |= {"adversary": mixture.sim != "base_sim", "background": mixture.sim == "3dgs_ad_sim"}
    if mixture.sim and mixture.demos:
        facts["co-training ratio"] = mixture.alpha
    correction = mixture.corrects and (mixture.corrects, mixture.correction_share)
    return facts | {"subset seed": mixture.subset_seed, "corrections": correction}


def _facts(result: EvalResult) -> dict[str, Any]:
    """All that could make two results differ, by name. Two results are held together only on names that both have."""
    facts = _mixture_facts(result.data) if result.data else {}
    if checkpoint := result.checkpoint:
        facts |= {"policy": result.card.kind} if result.card else {}
        facts |= dict(_flat(checkpoint.settings.get("policy", {}), "policy: "))
        facts |= {"training seed": checkpoint.settings["seed"]} if "seed" in checkpoint.settings else {}
        facts |= _libraries(checkpoint, "training")
        facts["the number of further training steps"] = _further_steps(checkpoint)
        if demos := checkpoint.inputs.get("demos"):
            facts["the recorded demonstrations"] = demos.reference.checksum
        if sim := checkpoint.inputs.get("sim"):
            facts |= _stage_facts(sim, "dataset")
        for role, dataset in checkpoint.inputs.items():
            if role != "demos":
                facts[f"the bytes of {dataset.label}"] = dataset.reference.checksum
    return facts | _stage_facts(result.lineage.inputs.get("trials", result.lineage), "trials")


def _further_steps(checkpoint: Lineage) -> int:
    """The steps that corrected weights have had since their first training. They may help by themselves."""
    start = checkpoint.inputs.get(START)
    if start is None or start.kind != "checkpoint" or checkpoint.artifact is None:
        return 0
    return int(checkpoint.artifact.manifest.metrics.get("steps") or 0) + _further_steps(start)


def _stage_facts(node: Lineage, stage: str) -> dict[str, Any]:
    inputs = {f"{stage}: {role}": one.reference.checksum for role, one in node.inputs.items() if role != "checkpoint"}
    return dict(_flat(node.settings, f"{stage}: ")) | inputs | _libraries(node, stage)


def _libraries(node: Lineage, stage: str) -> dict[str, str]:
    versions = node.artifact.manifest.libraries if node.artifact else {}
    return {f"{stage}: version of {name}": versions[name] for name in _LIBRARIES if name in versions}


def _flat(settings: Mapping[str, Any], prefix: str, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """Deeper settings are compared whole, so that an entry which only one side has still counts."""
    for name, value in settings.items():
        if isinstance(value, Mapping) and depth > 1:
            yield from _flat(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, value


def _unchecked(result: EvalResult) -> list[str]:
    unchecked = [
        f"possibly {node.label}, which is no longer stored" for node in result.lineage.walk() if not node.artifact
    ]
    if result.card is not None and result.card.settings is None:
        unchecked.append("possibly its training, which was done elsewhere")
    return unchecked


def _unshared(first: EvalResult, second: EvalResult) -> list[str]:
    setups = {(trial.number, trial.perturbed): trial.setup for trial in first.trials if trial.setup}
    moved = any(
        setups.get((trial.number, trial.perturbed), trial.setup) != trial.setup
        for trial in second.trials
        if trial.setup
    )
    return ["the set-ups of some trials, which are left out"] if moved else []
