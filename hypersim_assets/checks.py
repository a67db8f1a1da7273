"""The pipeline's checks, as Dagster's asset checks."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from hypersim.pipeline.builder import Builder
from hypersim.pipeline.checks import checks_of, run_check
from hypersim.pipeline.node import Node
from hypersim.pipeline.plan import Plan
from hypersim_assets.assets import PRIORITY, WORKERS_CHECK_PRIORITY
from hypersim_assets.history import UP_TO_DATE, up_to_date
from hypersim_assets.metadata import picture
from jobs.selections import asset_key
from resources.instance import gallery
from resources.store import StoreResource

logger = logging.getLogger("hypersim")


def define_checks(node: Node) -> dg.AssetChecksDefinition | None:
    """One step for all of an asset's checks."""
    checks = checks_of(node)
    if not checks:
        return None
    specs = [
        dg.AssetCheckSpec(
            check.name,
            asset=asset_key(node.key),
            description=check.description,
            additional_deps=[asset_key(f"{node.task}/dataset/{check.against}")] if check.against else [],
        )
        for check in checks
    ]
    tags = {PRIORITY: WORKERS_CHECK_PRIORITY if any(check.uses_workers for check in checks) else 0}

    @dg.multi_asset_check(name=f"check__{node.key.replace('/', '__')}", specs=specs, can_subset=True, op_tags=tags)
    def run(
        context: dg.AssetCheckExecutionContext, store: StoreResource, builder: dg.ResourceParam[Builder]
    ) -> Iterator[dg.AssetCheckResult]:
        plan = store.plan()
        status = plan.find(node.key, context.run.tags.get("dagster/partition") if node.by_scan else None)
        selected = {key.name for key in context.selected_asset_check_keys}
        for check in checks:
            if check.name in selected and (result := run_check(plan, status, check, builder)):
                outcome, drawn = result
                if not outcome.passed:
                    logger.warning("Check %s of %s failed: %s", check.name, status.label, outcome.message)
                metadata: dict[str, Any] = {name: value for name, value in outcome.metrics.items() if value is not None}
                if drawn.exists():
                    metadata["picture"] = picture(drawn, gallery(context.instance, plan.project))
                yield dg.AssetCheckResult(
                    passed=outcome.passed,
                    check_name=check.name,
                    severity=dg.AssetCheckSeverity.WARN,
                    description=outcome.message,
                    metadata=metadata,
                )

    return run


def define_state_checks(plan: Plan) -> dg.AssetChecksDefinition:
    """The check `up_to_date` of every asset, which a sensor also evaluates whenever an asset's state changes."""
    description = "`hypersim status` calls it fresh, for every scan that it has been built for."
    specs = [dg.AssetCheckSpec(UP_TO_DATE, asset=asset_key(key), description=description) for key in plan.graph]

    @dg.multi_asset_check(name=f"check__{UP_TO_DATE}", specs=specs, can_subset=True)
    def run(context: dg.AssetCheckExecutionContext, store: StoreResource) -> Iterator[dg.AssetCheckResult]:
        present = store.plan()
        for check in context.selected_asset_check_keys:
            passed, message = up_to_date(present.partitions(check.asset_key.to_user_string()))
            yield dg.AssetCheckResult(
                passed=passed,
                asset_key=check.asset_key,
                check_name=UP_TO_DATE,
                severity=dg.AssetCheckSeverity.WARN,
                description=message,
            )

    return run
