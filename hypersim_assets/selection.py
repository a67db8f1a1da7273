"""What the words after `hypersim run` select."""

import re
import warnings
from dataclasses import dataclass, replace

import dagster as dg

from hypersim.errors import InputError
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.selection import select_keys
from hypersim_assets.assets import define_asset
from jobs.selections import asset_key
from resources.instance import SCANS


@dataclass(frozen=True)
class Selection:
    """Keys of assets, with those that the user's selected assets are made from."""

    ours: list[str]
    """HyperSim's, in the graph's order."""
    users: dict[str, dg.AssetSpec]
    """Those of the project's `definitions.py`."""

    @property
    def users_need_scan(self) -> bool:
        return any(spec.partitions_def == SCANS for spec in self.users.values())


def select(plan: Plan, definitions: dg.Definitions, words: list[str]) -> Selection:
    """Resolves keys, patterns, the names of jobs and Dagster selections."""
    assets = [each for each in definitions.assets or () if isinstance(each, dg.AssetsDefinition)]
    specs = {spec.key.to_user_string(): spec for each in assets for spec in each.specs}
    others = [key for key in specs if key not in plan.graph]
    chosen: set[str] = set()
    for text in words:
        try:
            chosen.update(select_keys(plan.graph, plan.project.study, [text], others))
        except InputError:
            if re.fullmatch(r"[\w/]+", text):
                raise
            chosen.update(_resolve(plan, assets, text))
    pending = [key for key in others if key in chosen]
    while pending:
        parents = {dependency.asset_key.to_user_string() for dependency in specs[pending.pop()].deps}
        pending += [key for key in others if key in parents - chosen]
        chosen |= parents
    return Selection([key for key in plan.graph if key in chosen], {key: specs[key] for key in others if key in chosen})


def _resolve(plan: Plan, assets: list[dg.AssetsDefinition], text: str) -> list[str]:
    # A report's edges are lineage only, so no selection follows them upstream.
    reports = {asset_key(key): node for key, node in plan.graph.items() if node.stage is Stage.REPORT}
    assets = [each for each in assets if each.keys.isdisjoint(reports)]
    assets += [define_asset(replace(node, parents={}), code_version="") for node in reports.values()]
    try:
        # Dagster's parser passes a beta parameter to Dagster, and warns of it.
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            found = dg.AssetSelection.from_string(text).resolve(assets)
    except dg.DagsterError as error:
        raise InputError(f"{text!r} is not a selection of this project's assets: {error}") from error
    if not found:
        raise InputError(f"{text!r} selects no asset. `hypersim status` lists them.")
    return [key.to_user_string() for key in found]
