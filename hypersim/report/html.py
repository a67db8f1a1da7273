"""The report: one page that needs no other file, and its tables as CSV and LaTeX."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from hypersim.evaluation.records import Source, TrialFailure, short_weights
from hypersim.report import media
from hypersim.report.cells import SOURCE_NAMES, EvalResult, ReportCell, Venue, load_results, load_suites, venues_of
from hypersim.report.comparisons import COMPARED, compare
from hypersim.report.failures import failure_studies, failures_csv
from hypersim.report.findings import agreement_csv, agreements, conclusion
from hypersim.report.lineage import Resolve
from hypersim.report.robustness import ShiftChart, robustness_csv
from hypersim.report.sweeps import alpha_sweeps
from hypersim.report.tables import PAPER_NOTE, comparisons_csv, paper_tables, percent, results_csv
from hypersim.stage import Metrics
from hypersim.store.manifest import Artifact

REPORT = "report.html"


def build_report(
    task: str,
    cells: Sequence[ReportCell],
    resolve: Resolve,
    out: Path,
    notes: Sequence[str] = (),
    datasets: Sequence[Artifact] = (),
) -> Metrics:
    """Every rate is counted from the trials themselves. `datasets` are shown besides those that were trained on."""
    results = load_results(cells, resolve)
    venues = venues_of(results) or [Venue(Source.SIMULATION, None, {})]
    tables = [(venue, paper_tables(cells, venue, results)) for venue in venues]
    compared = [(venue, comparisons) for venue in venues if (comparisons := compare(venue))]
    flags = [f"{venue.title}: {one.warning}" for venue, found in compared for one in found if one.confounds]
    files = {"results.csv": results_csv(results), "comparisons.csv": comparisons_csv(compared)}
    for table in (table for _, found in tables for table in found):
        files |= {f"{table.name}.csv": table.as_csv(), f"{table.name}.tex": table.as_latex()}
    suites = load_suites(cells, resolve)
    charts = [ShiftChart.of(suite) for suite in suites]
    if charts:
        files["robustness.csv"] = robustness_csv(charts)
    studies = failure_studies([*results, *suites])
    files["failures.csv"] = failures_csv(studies)
    agreed = agreements(venues)
    if agreed:
        files["agreement.csv"] = agreement_csv(agreed)
    ancestors = [node for result in (*results, *suites) for node in result.lineage.walk()]
    galleries = media.galleries(
        [*(node.artifact for node in ancestors if node.kind == "dataset" and node.artifact), *datasets]
    )
    figure_7 = media.figure_7(task, galleries)
    conclusions = [text for venue in venues if (text := conclusion(venue, dict(compared).get(venue, ())))]
    conclusions += [sweep.conclusion for venue in venues for sweep in alpha_sweeps(venue)]
    page = _template().render(
        task=task,
        notes=notes,
        conclusions=conclusions,
        agreements=agreed,
        trial_count=sum(len(run) for result in (*results, *suites) for run in result.runs),
        charts=charts,
        suites=suites,
        failure_studies=studies,
        results=results,
        by_cell=_by_cell(results),
        sources={result.source for result in results},
        several_scans=len({result.scan for result in (*results, *suites)} - {None}) > 1,
        venues=venues,
        tables=tables,
        compared=compared,
        flags=flags,
        galleries=galleries,
        figure_7=figure_7 and media.data_uri("image/png", figure_7),
        clips=media.clips(results),
        downloads={name: media.data_uri("text/plain;charset=utf-8", text.encode()) for name, text in files.items()},
    )
    (out / "tables").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / "tables" / name).write_text(text, "utf-8")
    if figure_7:
        (out / "figure_7.png").write_bytes(figure_7)
    (out / REPORT).write_text(page, "utf-8")
    return {
        "cells": len(cells),
        "evaluations": sum(len(result.seeds) for result in results),
        "comparisons": sum(len(found) for _, found in compared),
        "flagged": len(flags),
    }


def _by_cell(results: Sequence[EvalResult]) -> list[list[EvalResult]]:
    grouped: dict[tuple[str, str], list[EvalResult]] = {}
    for result in results:
        grouped.setdefault((result.policy, result.mixture), []).append(result)
    return list(grouped.values())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hypersim.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "short_weights": short_weights}
    environment.globals |= {"stages": [*TrialFailure, None]}
    environment.globals |= {"COMPARED": COMPARED, "SOURCE_NAMES": SOURCE_NAMES, "PAPER_NOTE": PAPER_NOTE}
    return environment.get_template(REPORT)
