"""Hands HyperSim's artifacts to the assets that users add downstream."""

from pathlib import Path
from typing import Any, get_args, get_origin

import dagster as dg

from hypersim.errors import HyperSimError, InputError
from hypersim.lab.asset import BuiltAsset
from hypersim.pipeline.builder import Builder
from hypersim.pipeline.plan import Status
from resources.store import StoreResource

IO_MANAGER = "artifacts"


class ArtifactIOManager(dg.IOManager):
    """Loads an input in the form that its annotation asks for, once it is fresh and verified.

    That is a `hypersim.BuiltAsset` by default, a `Path` for its folder, or a Polars or pandas `DataFrame` for its main
    table. The input's metadata may name another `table`. A `dict[str, ...]` of any of these is by scan, and has each
    scan for which the asset is fresh.
    """

    def __init__(self, store: StoreResource, builder: Builder) -> None:
        self._store = store
        self._builder = builder

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """Nothing is left to do, because a stage has published its artifact in the store."""

    def load_input(self, context: dg.InputContext) -> Any:
        plan, key = self._store.plan(), context.asset_key.to_user_string()
        form, table = context.dagster_type.typing_type, (context.definition_metadata or {}).get("table")
        scans = context.asset_partition_keys if context.has_asset_partitions else []
        try:
            if (get_origin(form) or form) is dict:
                item_form = get_args(form)[-1] if get_args(form) else BuiltAsset
                fresh = [status for status in plan.partitions(key) if status.scan in scans and status.state == "fresh"]
                return {status.scan: self._load(status, item_form, table) for status in fresh}
            if len(scans) > 1 and len(plan.project.own_scans) > 1:
                raise InputError(
                    f"{key} is built for each of several scans. Annotate the input as `dict[str, BuiltAsset]`, or "
                    'give your asset `partitions_def=dg.DynamicPartitionsDefinition(name="scan")`.'
                )
            status, _ = self._builder.build(plan.find(key, scans[0] if len(scans) == 1 else None))
            return self._load(status, form, table)
        except HyperSimError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    def _load(self, status: Status, form: Any, table: str | None) -> Any:
        asset = BuiltAsset.of(self._store.plan().project.store.require_intact(status.fresh()))
        if form is Path:
            return asset.path
        if getattr(form, "__name__", "") != "DataFrame":
            return asset
        rows = asset.table(table)
        return rows.to_pandas() if form.__module__.startswith("pandas") else rows


@dg.io_manager(required_resource_keys={"store", "builder"})
def artifact_io_manager(context: dg.InitResourceContext) -> ArtifactIOManager:
    return ArtifactIOManager(context.resources.store, context.resources.builder)
