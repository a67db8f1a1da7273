"""A Dagster asset for each node of the graph."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext

import dagster as dg

from hypersim.errors import HyperSimError
from hypersim.pipeline.build import build
from hypersim.pipeline.node import Node, Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.selection import group_of, tags
from hypersim.stage import Compute
from hypersim.store.manifest import Artifact
from hypersim_assets.metadata import describe
from jobs.selections import asset_key
from resources.instance import SCANS
from resources.store import StoreResource
from resources.tracking import TrackingResource

logger = logging.getLogger("hypersim")


def _dependencies(node: Node) -> list[dg.AssetDep]:
    """One for each parent asset, although a mixture may take that asset's partitions of several scans."""
    scans_by_key: dict[str, list[str | None]] = defaultdict(list)
    for parent in node.parents.values():
        scans_by_key[parent.key].append(parent.scan)
    dependencies = []
    for key, scans in scans_by_key.items():
        named = sorted({scan for scan in scans if scan})
        mapping: dg.PartitionMapping | None = None
        if named:
            mapping = dg.AllPartitionMapping() if None in scans else dg.SpecificPartitionsPartitionMapping(named)
        dependencies.append(dg.AssetDep(asset_key(key), partition_mapping=mapping))
    return dependencies


def define_asset(node: Node, code_version: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=asset_key(node.key),
        deps=_dependencies(node),
        description=node.description,
        group_name=group_of(node),
        tags=tags(node),
        code_version=code_version,
        partitions_def=SCANS if node.by_scan else None,
        output_required=False,
    )
    def asset(
        context: dg.AssetExecutionContext,
        store: StoreResource,
        compute: dg.ResourceParam[Compute],
        tracking: TrackingResource,
    ) -> Iterator[dg.MaterializeResult]:
        plan = store.plan()
        try:
            status = plan.find(node.key, context.partition_key if node.by_scan else None)
            if status.state == "waiting" and not status.faulty:
                context.log.info(f"{status.label} is waiting. {status.reason}")
                return
            artifact, built = _build(plan, status, compute, tracking, context.run.run_id)
        except HyperSimError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        metadata = describe(artifact, built, tracking.record(artifact, plan.project.store))
        yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(artifact.manifest.version))

    return asset


def _build(plan: Plan, status: Status, compute: Compute, tracking: TrackingResource, run: str) -> tuple[Artifact, bool]:
    if status.state in ("fresh", "waiting"):
        return status.fresh(), False
    recipe, start = plan.recipe(status), time.monotonic()
    logger.info("Building %s", status.label)
    with tracking.training(recipe, run) if status.node.stage is Stage.CHECKPOINT else nullcontext() as log:
        artifact, built = build(plan, status, compute, log)
    logger.info("  %s in %.1f s", "done" if built else "built by another run", time.monotonic() - start)
    return artifact, built
