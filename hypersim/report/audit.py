"""What `hypersim lineage` prints: the report's audit, with every checksum verified."""

from dataclasses import dataclass
from typing import Any

from hypersim.report.cells import ReportCell, load_results, venues_of
from hypersim.report.comparisons import compare
from hypersim.report.lineage import Lineage, Resolve, trace
from hypersim.store.manifest import Artifact


@dataclass(frozen=True)
class Audit:
    lineage: Lineage
    flags: list[str]
    """For a report: its comparisons in which more than the ablated factor differs."""

    @property
    def problems(self) -> list[str]:
        return self.lineage.problems

    def as_text(self) -> str:
        count = len(self.lineage.walk())
        verdict = [] if self.problems else [f"Verified every file of {count} artifact{'s' * (count != 1)}."]
        return "\n".join([self.lineage.as_text(), *(f"Flagged: {flag}" for flag in self.flags), *verdict])

    def as_json(self) -> dict[str, Any]:
        return self.lineage.as_json() | {"flags": self.flags}


def audit(artifact: Artifact, resolve: Resolve) -> Audit:
    lineage, cells = trace(artifact, resolve, verify=True), []
    for node in lineage.inputs.values():
        if node.kind in ("sim_eval", "robot_eval") and node.artifact and not node.faults:
            _, _, policy, mixture = node.reference.asset.split("/")
            cells.append(ReportCell(policy, mixture, [node.artifact]))
    venues = venues_of(load_results(cells, resolve)) if cells else []
    return Audit(
        lineage, [f"{venue.title}: {one.warning}" for venue in venues for one in compare(venue) if one.confounds]
    )
