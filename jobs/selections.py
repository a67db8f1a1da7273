"""Jobs that are selections of assets."""

import dagster as dg

from hypersim.pipeline.graph import Graph
from hypersim.pipeline.selection import named_selections, with_upstream
from hypersim.study.study import Study

SKIP_WAITING = "hypersim/skip_waiting"
"""The tag of a run in which an asset that waits for the user is skipped. In any other run it fails."""


def asset_key(key: str) -> dg.AssetKey:
    return dg.AssetKey(key.split("/"))


def selection_jobs(graph: Graph, study: Study) -> list:
    """The headline cells and each of the paper's tables, with all that they are built from."""
    return [
        dg.define_asset_job(
            name,
            [asset_key(key) for key in with_upstream(graph, keys)],
            description=description,
            tags={SKIP_WAITING: "true"},
        )
        for name, (description, keys) in named_selections(graph, study).items()
        if keys
    ]
