"""A Dagster asset for each node of the graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import dagster as dg

from hypersim.errors import HyperSimError
from hypersim.pipeline.builder import Builder
from hypersim.pipeline.node import Node
from hypersim.pipeline.selection import group_of, tags
from hypersim_assets.history import History
from hypersim_assets.io_manager import IO_MANAGER
from jobs.selections import SKIP_WAITING, asset_key
from resources.builder import selected_keys
from resources.instance import SCANS
from resources.store import StoreResource
from resources.tracking import Tracker

PRIORITY = "dagster/priority"
TRAINING_PRIORITY = -2
"""Steps run one at a time. Those that wait for a training go last, so that the others run while the workers train."""
WORKERS_CHECK_PRIORITY = -1
"""Of the checks that need a worker, and so may have to wait for a training too."""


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
    """The asset of a node. Materialising it also builds whatever it lacks upstream."""

    @dg.asset(
        key=asset_key(node.key),
        deps=_dependencies(node),
        description=node.description,
        group_name=group_of(node),
        tags=tags(node),
        code_version=code_version,
        partitions_def=SCANS if node.by_scan else None,
        io_manager_key=IO_MANAGER,
        output_required=False,
        op_tags={PRIORITY: TRAINING_PRIORITY if node.kind == "checkpoint" else 0},
    )
    def asset(
        context: dg.AssetExecutionContext,
        store: StoreResource,
        builder: dg.ResourceParam[Builder],
        tracking: dg.ResourceParam[Tracker],
    ) -> Iterator[dg.MaterializeResult[Any]]:
        try:
            status = store.plan().find(node.key, context.partition_key if node.by_scan else None)
            status, built = builder.build(status)
            if status.state == "waiting" and not status.faulty and SKIP_WAITING in context.run.tags:
                context.log.warning(f"{status.label} is waiting, and is skipped. {status.reason}")
                return
            artifact = status.fresh()
        except HyperSimError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        history = History(context.instance, store.plan(), tracking)
        history.record_ancestors(status, without=selected_keys(context.instance, context.run.run_id))
        metadata, provenance = history.describe(status, built)
        version = dg.DataVersion(artifact.manifest.version)
        yield dg.MaterializeResult(value=artifact, metadata=metadata, data_version=version, tags=provenance)

    return asset
