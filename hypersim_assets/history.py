"""Keeps what Dagster shows of each asset in step with `hypersim status`.

Dagster calls an asset unsynced when its code version or a parent's data version differs from those of its last
materialisation. The store knows more: damage, new records, and artifacts that were pulled or built from Python. So a
code version here also changes when an asset is outdated for such a cause, and a fresh artifact that Dagster has not
seen as it now is gets a materialisation outside any run. Dagster marks no partitioned asset as unsynced in its graph,
so each asset also has the check `up_to_date`.
"""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlencode

import dagster as dg

from hypersim.pipeline.activity import alive
from hypersim.pipeline.node import Node, Parent, Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.versions import version_of
from hypersim_assets.metadata import describe
from jobs.selections import asset_key
from resources.builder import outdated_behind
from resources.instance import catch_up, gallery
from resources.store import StoreResource
from resources.tracking import Tracker

UP_TO_DATE = "up_to_date"
DATA_VERSION = "dagster/data_version"
RECORD = "hypersim/record"
"""The tag that sums up a materialisation, and so tells whether another would say anything new."""


def code_version(plan: Plan, node: Node) -> str:
    """The code version of an asset's definition."""
    version = _recorded_code_version(plan, node)
    if node.stage is Stage.REPORT:
        # *Materialize unsynced* passes over partitioned assets, and reaches the stale ones through the report.
        behind = [status.label for status in outdated_behind(plan, plan.status(node.key, None)) if status.scan]
        return version_of(version, behind) if behind else version
    return version


def up_to_date(partitions: list[Status]) -> tuple[bool, str]:
    """Whether an asset passes the check `up_to_date`, and a sentence on each of its partitions."""
    states = {status.state for status in partitions}
    sentences = [" ".join(filter(None, [f"{s.label} is {s.state}.", s.damage, s.reason])) for s in partitions]
    return "fresh" in states and states <= {"fresh", "missing"}, " ".join(sentences)


class History:
    """Dagster's materialisations, held against one snapshot of the store."""

    def __init__(self, instance: dg.DagsterInstance, plan: Plan, tracker: Tracker) -> None:
        self._instance = instance
        self._plan = plan
        self._tracker = tracker
        self._newest: dict[tuple[str, str | None], dg.EventLogRecord | None] = {}
        self._recorded_keys = {key.to_user_string() for key in instance.get_asset_keys()}

    def sync(self) -> None:
        """Records every fresh artifact that Dagster has not seen as it now is, and evaluates `up_to_date`."""
        for status in self._plan:
            self._record(status)
        for key in self._plan.graph:
            self._check(key)

    def record_ancestors(self, status: Status, without: Collection[str]) -> None:
        """Records what an asset was built from, apart from the assets with these keys in its own partition."""
        seen: set[str] = set()

        def visit(child: Status) -> None:
            for parent in child.parents.values():
                has_own_step = parent.node.key in without and parent.scan in (None, status.scan)
                if parent.label not in seen and not has_own_step:
                    seen.add(parent.label)
                    visit(parent)
                    self._record(parent)

        visit(status)

    def describe(self, status: Status, built: bool) -> tuple[dict[str, Any], dict[str, str]]:
        """The metadata and tags of a fresh asset's materialisation. Its results are logged to MLflow on the way."""
        mlflow_url = self._tracker.record(status.fresh())
        links = {"mlflow": mlflow_url} if mlflow_url else {}
        for role, parent in status.parents.items() if status.node.stage is not Stage.REPORT else ():
            if event := self._latest(parent.node.key, parent.scan):
                view = urlencode({"view": "events", "time": int(event.timestamp * 1000)})
                links[f"input/{role}"] = f"{self._dagster_url}/assets/{parent.node.key}?{view}"
        pictures = gallery(self._instance, self._plan.project)
        return describe(status.fresh(), built, links, pictures), self._tags(status, mlflow_url)

    @property
    def _dagster_url(self) -> str:
        return self._plan.project.study.runtime.dagster_url

    def _tags(self, status: Status, mlflow_url: str | None) -> dict[str, str]:
        """The tags from which Dagster tells whether an asset is unsynced."""
        artifact, node = status.fresh(), self._plan.graph[status.node.key]
        tags = {
            "dagster/code_version": _recorded_code_version(self._plan, node),
            DATA_VERSION: artifact.manifest.version,
            "dagster/data_version_is_user_provided": "true",
        }
        shown = [*tags.values(), artifact.manifest.checksum, str(artifact.folder), mlflow_url, self._dagster_url]
        for parent in node.parents.values():
            event = self._latest(parent.key, None)
            tags[f"dagster/input_data_version/{parent.key}"] = _tag(event, DATA_VERSION) or "INITIAL"
            tags[f"dagster/input_event_pointer/{parent.key}"] = str(event.storage_id) if event else "NULL"
            shown += [_tag(self._latest(parent.key, scan), DATA_VERSION) for scan in self._scans_of(parent, status)]
        return tags | {RECORD: version_of(shown)}

    def _scans_of(self, parent: Parent, child: Status) -> list[str | None]:
        """The partitions of a parent that Dagster holds against the child."""
        if not self._plan.graph[parent.key].by_scan:
            return [None]
        scan = parent.scan or child.scan
        return [scan] if scan else list(self._plan.project.scans)

    def _record(self, status: Status) -> None:
        if status.state != "fresh":
            return
        key = status.node.key
        record = self._tags(status, self._tracker.record(status.fresh()))[RECORD]
        if record != _tag(self._latest(key, status.scan), RECORD):
            metadata, tags = self.describe(status, built=False)
            event = dg.AssetMaterialization(asset_key(key), metadata=metadata, partition=status.scan, tags=tags)
            self._instance.report_runless_asset_event(event)
            self._recorded_keys.add(key)
            for scan in (status.scan, None):
                self._newest.pop((key, scan), None)

    def _check(self, key: str) -> None:
        partitions = self._plan.partitions(key)
        if all(status.state == "missing" for status in partitions) and self._latest(key, None) is None:
            return
        passed, message = up_to_date(partitions)
        last = self._instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(asset_key(key), UP_TO_DATE))
        evaluation = last.evaluation if last else None
        # A check that a run planned and never reached has a record too, which holds no evaluation.
        if not (isinstance(evaluation, dg.AssetCheckEvaluation) and evaluation.description == message):
            self._instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    asset_key(key), UP_TO_DATE, passed, severity=dg.AssetCheckSeverity.WARN, description=message
                )
            )

    def _latest(self, key: str, scan: str | None) -> dg.EventLogRecord | None:
        """An asset's last materialisation, for one scan or for any."""
        if key not in self._recorded_keys:
            return None
        if (key, scan) not in self._newest:
            wanted = dg.AssetRecordsFilter(asset_key(key), asset_partitions=[scan] if scan else None)
            self._newest[key, scan] = next(iter(self._instance.fetch_materializations(wanted, limit=1).records), None)
        return self._newest[key, scan]


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def store_sync(context: dg.SensorEvaluationContext, store: StoreResource) -> dg.SkipReason:
    """Shows in Dagster what was built, pulled, damaged or outdated outside it."""
    plan = store.plan()
    catch_up(context.instance, plan.project)
    if alive(plan.project):
        return dg.SkipReason("A run is under way.")
    History(context.instance, plan, Tracker(plan.project)).sync()
    return dg.SkipReason("Dagster agrees with the store.")


def _recorded_code_version(plan: Plan, node: Node) -> str:
    """The node's code version, changed while a partition is outdated in a way that this version does not show."""
    version = plan.versions.code_version(node)
    unseen = [(status.scan, status.version) for status in plan.partitions(node.key) if _is_unseen(status, version)]
    return version_of(version, unseen) if unseen else version


def _is_unseen(status: Status, code_version: str) -> bool:
    if status.state != "stale":
        return status.state == "waiting"
    # Physical trials take the place of the stand-in's under the same key, with a code version of their own.
    physical = status.node.stage is Stage.PHYSICAL_TRIALS
    return physical or status.artifact is None or status.artifact.manifest.code_version == code_version


def _tag(event: dg.EventLogRecord | None, name: str) -> str | None:
    materialisation = event.asset_materialization if event else None
    return (materialisation.tags or {}).get(name) if materialisation else None
