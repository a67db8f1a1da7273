"""The table that `hypersim run` ends with. It reads only manifests, unless a policy has several seeds."""

from collections import defaultdict
from collections.abc import Sequence

from hypersim.evaluation.metrics import Measure, Rate
from hypersim.report.cells import ReportCell
from hypersim.report.comparisons import COMPARED
from hypersim.report.statistics import rate_over_seeds
from hypersim.report.tables import in_words
from hypersim.stage import Metrics
from hypersim.store.manifest import Artifact
from hypersim.study.seeds import policy_of


def summary_table(cells: Sequence[ReportCell]) -> str:
    """A line for each policy, mixture and source of trials, with simulation first."""
    evaluations = [(cell, artifact) for cell in cells for artifact in cell.evaluations]
    if not evaluations:
        return "No evaluation has run yet."
    evaluations.sort(key=lambda pair: pair[1].manifest.metrics["source"] != "simulation")
    several_scans = len({artifact.manifest.scan for _, artifact in evaluations} - {None}) > 1
    seeds_by_line: dict[tuple[str, str], list[Artifact]] = defaultdict(list)
    for cell, artifact in evaluations:
        where = str(artifact.manifest.metrics["source"])
        if several_scans and artifact.manifest.scan:
            where += f" [{artifact.manifest.scan}]"
        seeds_by_line[f"{policy_of(cell.policy)}/{cell.mixture}", where].append(artifact)
    measures = [f"Perturbed {name.upper()}" if perturbed else name.upper() for name, perturbed in COMPARED]
    rows = [["Policy / mixture", "Trials in", *measures]]
    for (name, where), seeds in seeds_by_line.items():
        label = f"{name} ({len(seeds)} seeds)" if len(seeds) > 1 else name
        rows.append([label, where, *map(in_words, _rates(seeds))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "In brackets: successes/trials, and the 95% interval."])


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
