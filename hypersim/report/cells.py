"""The cells of the ablation, and the results that they hold."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hypersim.data.mixture_config import UNKNOWN_MIXTURE, MixtureSettings
from hypersim.errors import HyperSimError
from hypersim.evaluation.metrics import Measure, Rate, failures
from hypersim.evaluation.records import Source, Trial, TrialFailure
from hypersim.policy.card import CARD, ModelCard, read_card
from hypersim.report.lineage import Lineage, Resolve, trace
from hypersim.report.statistics import rate_over_seeds
from hypersim.store.manifest import Artifact
from hypersim.study.preset import CORRECTED_MIXTURES, PAPER_MIXTURES
from hypersim.study.seeds import policy_of

DATASET_NAMES = {"base_sim": "BaseSim", "ad_sim": "ADSim", "3dgs_ad_sim": "3DGS-ADSim"}
_DEMOS_NAMES: dict[str | None, str] = {"physical": "Real", "stand-in": "StandIn"}
SOURCE_NAMES = {Source.PHYSICAL: "Physical robot", Source.STAND_IN: "Stand-in robot", Source.SIMULATION: "Simulation"}


@dataclass(frozen=True)
class ReportCell:
    """A policy and a mixture that the study enables, with its `sim_eval` and `robot_eval` artifacts, if any."""

    policy: str
    mixture: str
    evaluations: Sequence[Artifact] = ()
    suites: Sequence[Artifact] = ()
    """Its `robustness` artifacts."""


@dataclass(frozen=True, eq=False)
class EvalResult:
    """One row of the report: an evaluation, and those of the same policy's further training seeds."""

    policy: str
    mixture: str
    trials: list[Trial]
    lineage: Lineage
    further_seeds: tuple["EvalResult", ...] = ()

    @property
    def seeds(self) -> list["EvalResult"]:
        """Each training seed's evaluation, this one's first."""
        return [self, *self.further_seeds]

    @property
    def runs(self) -> list[list[Trial]]:
        """Each training seed's trials."""
        return [each.trials for each in self.seeds]

    def rate(self, measure: Measure, perturbed: bool = False) -> Rate | None:
        """The rate over all seeds. None if it was not measured."""
        return rate_over_seeds(self.runs, measure, perturbed)

    def failures(self, perturbed: bool) -> Counter[TrialFailure | None]:
        """All seeds' failed trials, by the stage that they did not get past."""
        return sum((failures(run, perturbed) for run in self.runs), Counter())

    def under(self, shift: str) -> "EvalResult":
        """Of a shift suite, the trials of one condition."""
        further = tuple(each.under(shift) for each in self.further_seeds)
        return replace(self, trials=[trial for trial in self.trials if trial.shift == shift], further_seeds=further)

    def trial_count(self, perturbed: bool) -> int:
        return sum(1 for run in self.runs for trial in run if trial.perturbed == perturbed)

    @property
    def source(self) -> Source:
        return self.trials[0].source

    @property
    def scan(self) -> str | None:
        """None if neither its training nor its trials depend on the choice of scan."""
        return self.lineage.reference.scan

    @property
    def is_development(self) -> bool:
        """Whether its trials ran on the layouts that are for tuning."""
        artifact = self.lineage.artifact
        return artifact is not None and artifact.manifest.metrics.get("split") == "dev"

    @cached_property
    def checkpoint(self) -> Lineage | None:
        """The checkpoint that was trained, which for a policy of several tasks may be another task's."""
        found = next((node for node in self.lineage.walk() if node.kind == "checkpoint"), None)
        shared = found and found.inputs.get("checkpoint")
        return shared if shared and shared.kind == "checkpoint" else found

    @cached_property
    def card(self) -> ModelCard | None:
        artifact = self.checkpoint and self.checkpoint.artifact
        return read_card(artifact.folder) if artifact and (artifact.folder / CARD).is_file() else None

    @property
    def data(self) -> MixtureSettings | None:
        """What the weights were trained on."""
        recorded = self.checkpoint and self.checkpoint.settings.get("mixture")
        return MixtureSettings.from_manifest(recorded) if recorded else PAPER_MIXTURES.get(self.mixture)

    @property
    def label(self) -> str:
        return data_label(self.mixture, self.data, self.card.demos_source if self.card else None)


@dataclass(frozen=True, eq=False)
class Venue:
    """The results that may share a table: from one source, for one scan."""

    source: Source
    scan: str | None
    """None where the report has only one."""
    results: dict[tuple[str, str], EvalResult]
    """By policy and mixture."""

    @property
    def title(self) -> str:
        return SOURCE_NAMES[self.source] + (f", scan {self.scan}" if self.scan else "")

    @property
    def slug(self) -> str:
        return self.source.value + (f"_{self.scan}" if self.scan else "")


def data_label(mixture: str, data: MixtureSettings | None, demos_source: str | None) -> str:
    """The paper's name for a mixture. Demonstrations are `Real` only if they are known to be physical."""
    if data is None:
        return "Unknown data" if mixture == UNKNOWN_MIXTURE else mixture
    if data.data:
        return f"{mixture} ({' & '.join(data.parts)})"
    demos = data.demos and f"{_DEMOS_NAMES.get(demos_source, 'Demos')}{data.demos}"
    label = " & ".join(part for part in (demos, data.sim and DATASET_NAMES.get(data.sim, data.sim)) if part)
    if data.corrects:
        label += ", corrected" if data.correction_share else ", trained on"
    return label if mixture in PAPER_MIXTURES or CORRECTED_MIXTURES.get(mixture) == data else f"{mixture} ({label})"


def load_results(cells: Iterable[ReportCell], resolve: Resolve) -> list[EvalResult]:
    """Reads each evaluation's trials, refusing one whose files are not those that were published."""
    from hypersim.evaluation.table import read_trials  # Imports Polars.

    results = []
    for cell in cells:
        for artifact in cell.evaluations:
            if faults := artifact.verify():
                raise HyperSimError(
                    f"{artifact.folder} cannot be reported: {'; '.join(faults)}. Delete it, and run again."
                )
            lineage = trace(artifact, resolve, verify=False)
            results.append(EvalResult(cell.policy, cell.mixture, read_trials(artifact.folder), lineage))
    return _with_seeds_joined(results)


def load_suites(cells: Iterable[ReportCell], resolve: Resolve) -> list[EvalResult]:
    """The same for the shift suites. Their trials are of many conditions: see `EvalResult.under`."""
    return load_results([replace(cell, evaluations=cell.suites) for cell in cells], resolve)


def _with_seeds_joined(results: Iterable[EvalResult]) -> list[EvalResult]:
    """Joins the evaluations of a policy's seeds. One that differs from the first in more than its seed stays apart."""
    rows: dict[tuple[str, str, Source, str | None], EvalResult] = {}
    for result in results:
        place = result.mixture, result.source, result.scan
        policy = policy_of(result.policy)
        first = rows.get((policy, *place))
        if first is None:
            rows[policy, *place] = replace(result, policy=policy)
        elif _recipe(first) == _recipe(result):
            rows[policy, *place] = replace(first, further_seeds=(*first.further_seeds, result))
        else:
            rows[result.policy, *place] = result
    return list(rows.values())


def _recipe(result: EvalResult) -> list[object]:
    """What went into a result, apart from its training seed and its trial records."""
    recipe: list[object] = []
    for node in result.lineage.walk():
        if node.kind in ("checkpoint", "corrections", "sim_eval", "robustness", "trials", "robot_eval"):
            recipe.append({name: value for name, value in node.settings.items() if name != "seed"})
        else:
            recipe.append(node.reference)
    return recipe


def venues_of(results: Sequence[EvalResult]) -> list[Venue]:
    """Physical trials first. A result that belongs to no scan stands in every scan's table."""
    scans = sorted({result.scan for result in results if result.scan})
    venues = []
    for source in SOURCE_NAMES:
        own = [result for result in results if result.source is source]
        for scan in sorted({result.scan for result in own if result.scan}) or [""]:
            chosen = {(result.policy, result.mixture): result for result in own if result.scan in (scan, None)}
            if chosen:
                venues.append(Venue(source, scan if scan and len(scans) > 1 else None, chosen))
    return venues
