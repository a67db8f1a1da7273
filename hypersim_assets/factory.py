"""A project's Dagster definitions."""

from typing import Any

import dagster as dg

from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim_assets.assets import define_asset
from hypersim_assets.checks import define_checks
from jobs import inbox, sensors
from jobs.selections import selection_jobs
from resources.compute import ComputeResource
from resources.store import StoreResource
from resources.tracking import TrackingResource


def build_definitions(project: Project) -> dg.Definitions:
    plan = Plan(project)
    return dg.Definitions(
        assets=define_assets(plan, list(plan.graph)),
        jobs=[*selection_jobs(plan.graph, project.study), inbox.register_scan],
        schedules=[inbox.inbox],
        sensors=[inbox.new_scan, sensors.evaluation_request, sensors.finished_trials, sensors.report],
        resources=define_resources(project),
        # Another executor would import torch and start workers again for each asset.
        executor=dg.in_process_executor,
    )


def define_assets(plan: Plan, keys: list[str]) -> list[dg.AssetsDefinition]:
    """These assets, and their checks."""
    nodes = [plan.graph[key] for key in keys]
    assets = [define_asset(node, plan.versions.code_version(node)) for node in nodes]
    return assets + [checks for node in nodes if (checks := define_checks(node))]


def define_resources(project: Project, workers: int | None = None) -> dict[str, Any]:
    runtime, root = project.study.runtime, str(project.root)
    return {
        "store": StoreResource(root=root),
        "compute": ComputeResource(workers=runtime.workers if workers is None else workers, ray=runtime.ray),
        "tracking": TrackingResource(root=root, dagster_url=runtime.dagster_url, mlflow_url=runtime.mlflow_url),
    }
