"""The table that `hypersim run` ends with. It reads only manifests."""

from collections.abc import Sequence

from hypersim.evaluation.metrics import Rate
from hypersim.report.cells import ReportCell
from hypersim.report.comparisons import COMPARED
from hypersim.report.tables import in_words
from hypersim.stage import Metrics


def summary_table(cells: Sequence[ReportCell]) -> str:
    """A line for each evaluation that exists."""
    found = [(cell, artifact.manifest) for cell in cells for artifact in cell.evaluations]
    if not found:
        return "No evaluation has run yet."
    several = len({manifest.scan for _, manifest in found} - {None}) > 1
    rows = [["Policy / mixture", "Trials in", *(("Perturbed " * moved) + name.upper() for name, moved in COMPARED)]]
    for cell, manifest in sorted(found, key=lambda pair: pair[1].metrics["source"] != "simulation"):
        where = str(manifest.metrics["source"]) + (f" [{manifest.scan}]" if several and manifest.scan else "")
        rates = (_rate(manifest.metrics, "perturbed_" * moved, name) for name, moved in COMPARED)
        rows.append([f"{cell.policy}/{cell.mixture}", where, *map(in_words, rates)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "In brackets: successes/trials, and the 95% interval."])


def _rate(metrics: Metrics, prefix: str, measure: str) -> Rate | None:
    share, trials = metrics.get(prefix + measure), int(metrics.get(f"{prefix}trials") or 0)
    return None if share is None else Rate(round(float(share) * trials), trials)
