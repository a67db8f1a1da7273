"""A project's Dagster definitions: HyperSim's, and the user's own from the project's `definitions.py`."""

import dagster as dg

from hypersim.errors import InputError
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.selection import named_selections
from hypersim.pipeline.versions import version_of
from hypersim.plugins import Plugin
from hypersim_assets.assets import define_asset
from hypersim_assets.checks import define_checks, define_state_checks
from hypersim_assets.history import code_version, store_sync
from hypersim_assets.io_manager import IO_MANAGER, artifact_io_manager
from jobs import inbox, sensors
from jobs.selections import selection_jobs
from resources.builder import builder_resource
from resources.store import StoreResource
from resources.tracking import tracking_resource

USER_DEFINITIONS = "definitions.py"
USER_OUTPUTS = "outputs"
"""The project's folder for the values that the user's assets return, unless they bring an IO manager."""


def build_definitions(project: Project, workers: int | None = None) -> dg.Definitions:
    """All of a project's definitions. `workers` takes the place of the study's `runtime.workers`."""
    plan = Plan(project)
    nodes = plan.graph.values()
    ours = dg.Definitions(
        assets=[define_asset(node, code_version(plan, node)) for node in nodes],
        asset_checks=[*filter(None, map(define_checks, nodes)), define_state_checks(plan)],
        jobs=[*selection_jobs(plan.graph, project.study), inbox.register_scan],
        schedules=[inbox.inbox],
        sensors=[store_sync, inbox.new_scan, sensors.evaluation_request, sensors.finished_trials, sensors.report],
        resources={
            "store": StoreResource(root=str(project.root)),
            "builder": builder_resource(workers),
            "tracking": tracking_resource,
            IO_MANAGER: artifact_io_manager,
        },
        # The builder works on the assets side by side, in processes that last for the whole run.
        executor=dg.in_process_executor,
    )
    plugin = _user_plugin(project)
    return _with_user_definitions(ours, plugin, project) if plugin else ours


def definitions_version(project: Project) -> str:
    """Changes whenever `build_definitions` would give other definitions. It runs none of the user's code."""
    plan, plugin = Plan(project), _user_plugin(project)
    versions = {key: code_version(plan, node) for key, node in plan.graph.items()}
    return version_of(versions, named_selections(plan.graph, project.study), plugin and plugin.checksum)


def _user_plugin(project: Project) -> Plugin | None:
    return Plugin.find("definitions:defs", project.root) if (project.root / USER_DEFINITIONS).is_file() else None


def _with_user_definitions(ours: dg.Definitions, plugin: Plugin, project: Project) -> dg.Definitions:
    """Adds the file's `defs`, or if it has none, the assets and checks that it defines."""
    file, module = project.root / USER_DEFINITIONS, plugin.load_module()
    try:
        theirs = getattr(module, "defs", None)
        if callable(theirs):
            theirs = theirs()
        if theirs is None:
            assets, checks = dg.load_assets_from_modules([module]), dg.load_asset_checks_from_modules([module])
            theirs = dg.Definitions(assets=assets, asset_checks=checks)
        if not isinstance(theirs, dg.Definitions):
            raise InputError(f"{file}: `defs` must be a dagster.Definitions, and not a {type(theirs).__name__}.")
        outputs = {"io_manager": dg.FilesystemIOManager(base_dir=str(project.root / USER_OUTPUTS))}
        defaults = dg.Definitions(resources={} if "io_manager" in (theirs.resources or {}) else outputs)
        merged = dg.Definitions.merge(ours, theirs, defaults)
        dg.Definitions.validate_loadable(merged)
    except dg.DagsterError as error:
        raise InputError(f"{file} cannot be joined with HyperSim's definitions: {error}") from error
    return merged
