"""The table that `hypersim run` ends with. It reads only manifests, unless a policy has several seeds."""

from collections import defaultdict
from collections.abc import Sequence

from hypersim.evaluation.metrics import Measure, Rate
from hypersim.report.cells import ReportCell
from hypersim.report.comparisons import COMPARED
from hypersim.report.statistics import rate_over_seeds
from hypersim.report.tables import in_words
from hypersim.robustness.shifts import CONDITIONS
from hypersim.stage import Metrics
from hypersim.store.manifest import Artifact
from hypersim.study.seeds import policy_of


def summary_table(cells: Sequence[ReportCell]) -> str:
    """The table of the evaluations, and that of the shift suites."""
    tables = [table for table in (_evaluations_table(cells), _suites_table(cells)) if table]
    return "\n\n".join(tables) or "No evaluation has run yet."


def _suites_table(cells: Sequence[ReportCell]) -> str:
    """A line for each condition, and a column for each training."""
    suites = [suite.manifest for cell in cells for suite in cell.suites]
    if not suites:
        return ""
    rows = [["SR3 under the shift", *(f"{suite.asset.split('/', 2)[2]} [{suite.scan}]" for suite in suites)]]
    for condition in CONDITIONS:
        rows.append([condition])
        for suite in suites:
            rate = _stated_rate(suite.metrics | {"sr3": suite.metrics[f"sr3_{condition}"]}, "sr3", perturbed=False)
            is_inside = condition in str(suite.metrics["inside_training"]).split(",")
            rows[-1].append(in_words(rate) + (" *" if is_inside else ""))
    return "\n".join([*_aligned(rows), "A star marks a shift that lies inside the policy's training ranges."])


def _evaluations_table(cells: Sequence[ReportCell]) -> str:
    """A line for each policy, mixture and source of trials, with simulation first."""
    evaluations = [(cell, artifact) for cell in cells for artifact in cell.evaluations]
    if not evaluations:
        return ""
    evaluations.sort(key=lambda pair: pair[1].manifest.metrics["source"] != "simulation")
    several_scans = len({artifact.manifest.scan for _, artifact in evaluations} - {None}) > 1
    seeds_by_line: dict[tuple[str, str], list[Artifact]] = defaultdict(list)
    for cell, artifact in evaluations:
        where = str(artifact.manifest.metrics["source"])
        if artifact.manifest.metrics.get("split") == "dev":
            where += " (dev)"
        if several_scans and artifact.manifest.scan:
            where += f" [{artifact.manifest.scan}]"
        seeds_by_line[f"{policy_of(cell.policy)}/{cell.mixture}", where].append(artifact)
    measures = [f"Perturbed {name.upper()}" if perturbed else name.upper() for name, perturbed in COMPARED]
    rows = [["Policy / mixture", "Trials in", *measures]]
    for (name, where), seeds in seeds_by_line.items():
        label = f"{name} ({len(seeds)} seeds)" if len(seeds) > 1 else name
        rows.append([label, where, *map(in_words, _rates(seeds))])
    return "\n".join([*_aligned(rows), "In brackets: successes/trials, and the 95% interval."])


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _rates(seeds: Sequence[Artifact]) -> list[Rate | None]:
    if len(seeds) == 1:
        return [_stated_rate(seeds[0].manifest.metrics, *compared) for compared in COMPARED]
    from hypersim.evaluation.table import read_trials  # Imports Polars.

    runs = [read_trials(artifact.folder) for artifact in seeds]
    return [rate_over_seeds(runs, *compared) for compared in COMPARED]


def _stated_rate(metrics: Metrics, measure: Measure, perturbed: bool) -> Rate | None:
    prefix = "perturbed_" if perturbed else ""
    share = metrics.get(prefix + measure)
    trials = int(metrics.get(f"{prefix}trials") or 0)
    return None if share is None else Rate(round(float(share) * trials), trials)
