"""What the results say: the report's conclusion in words, and how well simulation ranks what the robot did."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from hypersim.evaluation.metrics import Rate
from hypersim.evaluation.records import Source
from hypersim.evaluation.sheets import csv_text
from hypersim.report.cells import EvalResult, Venue
from hypersim.report.comparisons import COMPARED, ResultComparison
from hypersim.report.statistics import mean_maximum_rank_violation, pearson
from hypersim.report.tables import percent

_PLACES = {
    Source.PHYSICAL: "On the physical robot",
    Source.STAND_IN: "On the stand-in robot",
    Source.SIMULATION: "In simulation",
}


@dataclass(frozen=True)
class Agreement:
    """How the static SR3 in simulation follows that on a robot, over the cells that ran on both."""

    robot: Venue
    simulation: Venue
    cells: int
    pearson: float | None
    mmrv: float


def agreements(venues: Sequence[Venue]) -> list[Agreement]:
    """One for each robot and scan that share at least two cells with simulation."""
    found = []
    for simulation in (venue for venue in venues if venue.source is Source.SIMULATION):
        for robot in (venue for venue in venues if venue.source is not Source.SIMULATION):
            simulated, real = _static_sr3(simulation), _static_sr3(robot)
            cells = [cell for cell in real if cell in simulated]
            if len(cells) > 1 and robot.scan in (None, simulation.scan):
                pairs = [simulated[cell].value for cell in cells], [real[cell].value for cell in cells]
                mmrv = mean_maximum_rank_violation(*pairs)
                found.append(Agreement(robot, simulation, len(cells), pearson(*pairs), mmrv))
    return found


def agreement_csv(found: Sequence[Agreement]) -> str:
    rows = [
        [
            one.robot.source.value,
            one.simulation.scan,
            one.cells,
            one.pearson and round(one.pearson, 4),
            round(one.mmrv, 4),
        ]
        for one in found
    ]
    return csv_text([["source", "scan", "cells", "pearson", "mmrv"], *rows])


def conclusion(venue: Venue, comparisons: Sequence[ResultComparison]) -> str:
    """A few sentences on a venue's best result and its significant differences. Empty if it has no static SR3."""
    rates = _static_sr3(venue)
    if not rates:
        return ""
    place = _PLACES[venue.source] + (f", with scan {venue.scan}" if venue.scan else "")
    best = max(rates.values(), key=lambda found: found.value)
    leaders = [venue.results[cell] for cell, found in rates.items() if found.value == best.value]
    if not best.successes:
        return f"{place}, no policy succeeded in any static trial."
    low, high = (round(100 * end) for end in best.interval)
    sentence = f"{place}, {_name(leaders[0])} succeeded within three attempts in {percent(best.value)}% of its trials"
    sentence += f" (95% interval {low}–{high}%)"
    if len(leaders) > 1:
        sentence += f", as did {' and '.join(map(_name, leaders[1:]))}"
    elif len(rates) > 1:
        sentence += f", the highest of {len(rates)} results"
    return " ".join([f"{sentence}.", *_differences(comparisons)])


def _differences(comparisons: Sequence[ResultComparison]) -> list[str]:
    column = COMPARED.index(("sr3", False))
    tests = {one: test for one in comparisons if (test := one.tests[column])}
    if not tests:
        return []
    significant = [one for one, test in tests.items() if not test.within_noise]
    if len(tests) == 1:
        sentences = [f"The one paired comparison is {'significant' if significant else 'within noise'}."]
    else:
        verb = "is" if len(significant) <= 1 else "are"
        sentences = [f"Of {len(tests)} paired comparisons, {len(significant) or 'none'} {verb} significant."]
    if significant:
        one = max(significant, key=lambda each: abs(tests[each].value))
        worse, better = (one.first, one.second) if tests[one].value > 0 else (one.second, one.first)
        gap = f"{percent(abs(tests[one].value))} points, from {_name(worse)} to {_name(better)}"
        caveat = ", although more than the ablated factor differs between them" if one.confounds else ""
        sentences.append(f"The largest gain is {gap}{caveat}.")
    detectable = median(test.smallest_detectable for test in tests.values())
    if detectable > 1:
        return [*sentences, "These trials are too few to detect any difference reliably."]
    return [*sentences, f"These trials could miss a true difference of under {percent(detectable)} points."]


def _static_sr3(venue: Venue) -> dict[tuple[str, str], Rate]:
    return {cell: found for cell, result in venue.results.items() if (found := result.rate("sr3"))}


def _name(result: EvalResult) -> str:
    return f"{result.policy} trained on {result.label}"
