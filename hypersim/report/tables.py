"""Tables of rates, as the page shows them and as CSV and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.evaluation.metrics import MEASURES, Measure, Rate
from hypersim.evaluation.records import condition_name
from hypersim.evaluation.sheets import csv_text
from hypersim.report import paper
from hypersim.report.cells import EvalResult, ReportCell, Venue, data_label
from hypersim.report.comparisons import COMPARED, ResultComparison
from hypersim.study.preset import PAPER_MIXTURES
from hypersim.study.seeds import policy_of

POLICY_NAMES = {"act": "ACT", "pi0": "π0"}
PAPER_NOTE = f"The paper's figures are its authors' own, on a physical Galaxea R1, with {paper.TRIALS} trials each."


@dataclass(frozen=True)
class TableRow:
    policy: str
    mixture: str
    label: str
    rates: list[Rate | None]
    """None for what has not run."""
    paper_policy: str = ""
    published: tuple[int, ...] = ()


@dataclass(frozen=True)
class Table:
    """One of the paper's tables, from one venue's trials."""

    number: str
    layout: paper.PaperTable
    venue: Venue
    rows: list[TableRow]

    @property
    def name(self) -> str:
        return f"table_{self.number.lower()}_{self.venue.slug}"

    @property
    def measures(self) -> tuple[Measure, ...]:
        return _measures(self.layout)

    @property
    def rows_that_ran(self) -> list[TableRow]:
        return [row for row in self.rows if any(row.rates)]

    def as_csv(self) -> str:
        header = ["policy", "mixture", "training_data", "source", "condition"]
        header += [name for measure in self.measures for name in _rate_columns(measure)]
        header += ["paper_policy", *(f"paper_{measure}" for measure in self.measures)]
        where = self.venue.source.value, condition_name(self.layout.perturbed)
        rows = [
            [
                *(row.policy, row.mixture, row.label, *where),
                *(cell for found in row.rates for cell in _rate_cells(found)),
                row.paper_policy,
                *(row.published[index] / 100 if row.published else None for index in range(len(self.measures))),
            ]
            for row in self.rows
        ]
        return csv_text([header, *rows])

    def as_latex(self) -> str:
        """Needs the booktabs package."""
        count = len(self.measures)
        heads = [{"tar": "TAR", "sr1": "SR$_1$", "sr3": "SR$_3$"}[measure] for measure in self.measures]
        caption = f"{self.layout.title}. Ours: {self.venue.title}, with counts and 95% intervals. {PAPER_NOTE}"
        rows = [
            [
                *(_latex(row.label), _latex(row.policy)),
                *map(_latex_rate, row.rates),
                _latex(row.paper_policy or "–"),
                *([rf"{percent}\%" for percent in row.published] or ["--"] * count),
            ]
            for row in self.rows
        ]
        lines = [
            r"\begin{table*}",
            r"\centering\footnotesize",
            rf"\caption{{{_latex(caption)}}}",
            rf"\begin{{tabular}}{{ll{'r' * count}l{'r' * count}}}",
            r"\toprule",
            rf"& & \multicolumn{{{count}}}{{c}}{{{_latex(self.venue.title)}}}"
            rf" & \multicolumn{{{count + 1}}}{{c}}{{The paper, on other hardware}} \\",
            " & ".join(["Training data", "Policy", *heads, "Policy", *heads]) + r" \\",
            r"\midrule",
            *(" & ".join(cells) + r" \\" for cells in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def paper_tables(cells: Sequence[ReportCell], venue: Venue, results: Sequence[EvalResult]) -> list[Table]:
    """Rows for each enabled policy. `results`, of all venues, say what the policies and demonstrations are."""
    sources = {result.card.demos_source for result in results if result.card and result.card.demos_source}
    demos_source = sources.pop() if len(sources) == 1 else None
    policies = {policy: _family(policy, results) for policy in dict.fromkeys(policy_of(cell.policy) for cell in cells)}
    tables = []
    for number, layout in paper.LAYOUTS.items():
        rows = []
        for policy, family in policies.items():
            theirs = layout.policies[0] if len(layout.policies) == 1 else family
            for mixture in layout.mixtures:
                result = venue.results.get((policy, mixture))
                label = result.label if result else data_label(mixture, PAPER_MIXTURES[mixture], demos_source)
                rates = [result.rate(measure, layout.perturbed) if result else None for measure in _measures(layout)]
                published = paper.published(theirs, mixture, layout.perturbed) or ()
                rows.append(
                    TableRow(policy, mixture, label, rates, POLICY_NAMES[theirs] if published else "", published)
                )
        tables.append(Table(number, layout, venue, rows))
    return tables


def results_csv(results: Sequence[EvalResult]) -> str:
    """Every rate of every evaluation, a row for each condition."""
    header = ["policy", "mixture", "training_data", "source", "scan", "weights", "condition"]
    rows = [
        [
            *(result.policy, result.mixture, result.label, result.source.value, result.scan),
            *(" ".join(f"sha256:{run[0].weights}" for run in result.runs), condition_name(perturbed)),
            *(cell for measure in MEASURES for cell in _rate_cells(result.rate(measure, perturbed))),
            len(result.seeds),
        ]
        for result in results
        for perturbed in (False, True)
    ]
    rate_columns = [name for measure in MEASURES for name in _rate_columns(measure)]
    return csv_text([[*header, *rate_columns, "seeds"], *rows])


def comparisons_csv(compared: Sequence[tuple[Venue, list[ResultComparison]]]) -> str:
    header = ["source", "scan", "first", "second", "ablated", "also_differs", "condition", "measure"]
    header += ["trials", "only_first", "only_second", "difference", "p_value", "within_noise"]
    header += ["holm_p_value", "smallest_detectable"]
    rows = [
        [
            *(venue.source.value, venue.scan, *(f"{side.policy}/{side.mixture}" for side in (one.first, one.second))),
            *("; ".join(one.ablated), "; ".join(one.confounds), condition_name(perturbed), measure),
            *(test.layouts, test.only_first, test.only_second, round(test.value, 4)),
            *(float(f"{test.p_value:.3g}"), "yes" if test.within_noise else "no"),
            *(float(f"{test.holm_p_value:.3g}"), round(test.smallest_detectable, 3)),
        ]
        for venue, comparisons in compared
        for one in comparisons
        for (measure, perturbed), test in zip(COMPARED, one.tests, strict=True)
        if test
    ]
    return csv_text([header, *rows])


def percent(share: float) -> str:
    """Only none is 0 and only all is 100."""
    whole = round(100 * share)
    return f"{100 * share:.2f}".rstrip("0").rstrip(".") if whole in (0, 100) else str(whole)


def in_words(found: Rate | None) -> str:
    """Such as `85% (17/20; 64–95)`."""
    if found is None:
        return "not run"
    low, high = (round(100 * end) for end in found.interval)
    return f"{percent(found.value)}% ({found.successes}/{found.trials}; {low}–{high})"


def _measures(layout: paper.PaperTable) -> tuple[Measure, ...]:
    return MEASURES[:2] if layout.perturbed else MEASURES


def _family(policy: str, results: Sequence[EvalResult]) -> str:
    """Which of the paper's policies this is: by its checkpoints, or by its name where they do not say."""
    kinds = (result.card.kind for result in results if result.policy == policy and result.card and result.card.settings)
    return re.split("[-_]", next(kinds, policy).removeprefix("lerobot/"))[0]


def _rate_columns(measure: str) -> list[str]:
    return [measure, *(f"{measure}_{part}" for part in ("successes", "trials", "low", "high"))]


def _rate_cells(found: Rate | None) -> list[object]:
    if found is None:
        return [None, None, 0, None, None]
    return [round(found.value, 6), found.successes, found.trials, *(round(end, 4) for end in found.interval)]


_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--", "[": "{[}"}
)


def _latex_rate(found: Rate | None) -> str:
    """On two lines, so that the table fits a page."""
    value, bracket, rest = _latex(in_words(found)).partition(" (")
    return rf"\shortstack[r]{{{value}\\\scriptsize({rest}}}" if bracket else value


def _latex(text: str) -> str:
    return text.translate(_LATEX).replace("π0", r"$\pi_0$")
