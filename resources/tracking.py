"""MLflow, as a Dagster resource: one run a checkpoint, which its evaluations join as they arrive."""

import json
import logging
import math
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg

from hypersim.pipeline.progress import Curves
from hypersim.pipeline.project import Project
from hypersim.pipeline.versions import version_of
from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact, Manifest
from hypersim.store.store import Recipe
from resources.mlflow_store import MlflowServer, MlflowStore

if TYPE_CHECKING:
    from mlflow import MlflowClient

logger = logging.getLogger("hypersim")

Checkpoint = Recipe | Manifest

KIND = {"mlflow.experimentKind": "custom_model_development"}
"""Makes MLflow's UI open an experiment at its training runs."""
RANKING_TAG = "mlflow.sharedViewState.ranking"
RANKING_QUERY = "viewStateShareKey=ranking&workflowType=machine_learning"
IDENTITY = "hypersim.identity"
"""The tag by which a checkpoint's run is found again, also from a colleague's project."""
_ROLES_TO_CHECKPOINT = {
    "checkpoint": [],
    "sim_eval": ["checkpoint"],
    "robustness": ["checkpoint"],
    "robot_eval": ["trials", "checkpoint"],
}
"""For each kind of asset that is logged, the inputs that lead from it to its checkpoint."""


@dg.resource(required_resource_keys={"store"}, description="Logs trainings and evaluations to MLflow.")
def tracking_resource(context: dg.InitResourceContext) -> "Tracker":
    return Tracker(context.resources.store.plan().project)


class Tracker:
    """Copies checkpoints and their results from the store into MLflow.

    Small files beside the database say what it holds, so that an up-to-date run never imports MLflow. A fault of
    MLflow's is a warning and stops no build: what could not be logged is logged by a later run.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._runtime = project.study.runtime
        self._backend: MlflowStore | MlflowServer
        if self._runtime.mlflow_server:
            self._backend = MlflowServer(project.root, self._runtime.mlflow_url)
        else:
            self._backend = MlflowStore(project.root)
            self._backend.forget_if_deleted()
        self._trainings: dict[str, str] = {}
        """The run of each training that is under way, by the checkpoint's identity."""
        self.failed = False

    def connect(self) -> None:
        """Opens MLflow now, and so creates the project's database. `failed` then says whether that went wrong."""
        with self._forgiving():
            self._client.search_experiments(max_results=1)

    def log_curves(self, checkpoint: Recipe, curves: Curves, dagster_run: str) -> None:
        """Logs a step of a training. One that resumes goes on in the same run."""
        if self.failed:
            return
        identity = _identity(checkpoint)
        with self._forgiving():
            if identity not in self._trainings:
                run = self._trainings[identity] = self._live_run(checkpoint)["run"]
                self._client.update_run(run, "RUNNING")
                self._client.set_tag(run, "dagster.run_url", f"{self._runtime.dagster_url}/runs/{dagster_run}")
            self._log(self._trainings[identity], curves.values, curves.step)

    def end_training(self, checkpoint: Recipe, status: str) -> None:
        """Gives the run of a training one of MLflow's statuses. Any other asset is ignored."""
        run = self._trainings.pop(_identity(checkpoint), None)
        if run and not self.failed:
            with self._forgiving():
                self._client.set_terminated(run, status)

    def record(self, artifact: Artifact) -> str | None:
        """Logs a checkpoint or an evaluation, once. Returns the address of its run, and None for other artifacts."""
        checkpoint = self._checkpoint_of(artifact)
        if checkpoint is None:
            return None
        ids = self._noted_run(checkpoint.manifest)
        if not self.failed and not (ids and self._is_logged(ids["run"], artifact)):
            with self._forgiving():
                ids = self._live_run(checkpoint.manifest)
                for each in (checkpoint, artifact):
                    self._log_once(ids["run"], each)
        return f"{self._runtime.mlflow_url}/#/experiments/{ids['experiment']}/runs/{ids['run']}" if ids else None

    def relink(self) -> None:
        """Points the links in the project's own database at Dagster's present address, which may have changed."""
        note, url = self._backend.folder / "dagster_url", self._runtime.dagster_url
        if self._runtime.mlflow_server or (note.exists() and note.read_text("utf-8") == url):
            return
        with self._forgiving():
            experiments = [experiment.experiment_id for experiment in self._client.search_experiments()]
            for run in self._client.search_runs(experiments, max_results=50_000):
                tags = run.data.tags
                before = tags.get("dagster.asset_url", "").partition("/assets/")[0]
                for name in ("dagster.asset_url", "dagster.run_url", "mlflow.note.content"):
                    if before and name in tags:
                        self._client.set_tag(run.info.run_id, name, tags[name].replace(before, url))
            write_atomically(note, url)

    def ranking_url(self, task: str, metrics: list[str]) -> str | None:
        """The address of a table of a task's checkpoints with these metrics, best first by the first of them."""
        with self._forgiving():
            if not self.failed and (experiment := self._client.get_experiment_by_name(task)):
                columns = [f"metrics.`{metric}`" for metric in metrics]
                view = {"orderByKey": columns[0], "orderByAsc": False, "selectedColumns": columns}
                # An address can name the order but not the columns, so it names a shared view, which is a tag.
                self._client.set_experiment_tag(experiment.experiment_id, RANKING_TAG, json.dumps(view))
                return f"{self._runtime.mlflow_url}/#/experiments/{experiment.experiment_id}/runs?{RANKING_QUERY}"
        return None

    @cached_property
    def _client(self) -> "MlflowClient":
        return self._backend.client()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed = True
            cause = str(error).strip().partition("\n")[0]
            logger.warning("MLflow at %s failed, so nothing more is logged to it for now: %s", self._backend.uri, cause)

    def _checkpoint_of(self, artifact: Artifact) -> Artifact | None:
        roles = _ROLES_TO_CHECKPOINT.get(_kind(artifact))
        found = None if roles is None else artifact
        for role in roles or ():
            found = found and self._project.store.resolve(found.manifest.inputs[role])
        return found

    def _note(self, checkpoint: Checkpoint) -> Path:
        return self._backend.folder / "runs" / _identity(checkpoint)

    def _noted_run(self, checkpoint: Checkpoint) -> dict[str, str] | None:
        note = self._note(checkpoint)
        return json.loads(note.read_bytes()) if note.exists() else None

    def _live_run(self, checkpoint: Checkpoint) -> dict[str, str]:
        """The ids of a checkpoint's run and its experiment. If the run has been deleted, a new one takes its place."""
        client = self._client
        with self._backend.lock():
            ids = self._noted_run(checkpoint)
            if ids is None or not self._is_active(ids["run"]):
                ids = self._find_or_create(client, checkpoint)
                write_atomically(self._note(checkpoint), json.dumps(ids))
        return ids

    def _is_active(self, run: str) -> bool:
        from mlflow import MlflowException

        try:
            return self._client.get_run(run).info.lifecycle_stage == "active"
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise

    def _receipt(self, run: str, artifact: Artifact) -> Path:
        """One for each group of metrics, because going back to an earlier evaluation must log it again."""
        return self._backend.folder / "logged" / version_of(run, _group(artifact))

    def _is_logged(self, run: str, artifact: Artifact) -> bool:
        receipt = self._receipt(run, artifact)
        return receipt.exists() and receipt.read_text("utf-8") == artifact.manifest.checksum

    def _log_once(self, run: str, artifact: Artifact) -> None:
        with self._backend.lock():
            if self._is_logged(run, artifact):
                return
            group = _group(artifact) or "final"
            self._log(run, {f"{group}/{name}": value for name, value in artifact.manifest.metrics.items()}, step=0)
            if _kind(artifact) == "checkpoint":
                self._register(run, artifact)
            write_atomically(self._receipt(run, artifact), artifact.manifest.checksum)

    def _find_or_create(self, client: "MlflowClient", checkpoint: Checkpoint) -> dict[str, str]:
        from mlflow.entities import Dataset, DatasetInput, InputTag, Param

        task, _, policy, mixture = checkpoint.asset.split("/")
        known = client.get_experiment_by_name(task)
        if known and known.lifecycle_stage == "deleted":
            client.restore_experiment(known.experiment_id)
        experiment = known.experiment_id if known else client.create_experiment(task, self._backend.artifacts, KIND)
        identity = _identity(checkpoint)
        if found := client.search_runs([experiment], f"tags.`{IDENTITY}` = '{identity}'", max_results=1):
            return {"experiment": experiment, "run": found[0].info.run_id}
        link = f"{self._runtime.dagster_url}/assets/{checkpoint.asset}"
        tags = {"task": task, "policy": policy, "mixture": mixture, "version": checkpoint.version, IDENTITY: identity}
        tags |= {"dagster.asset_url": link, "mlflow.note.content": f"[{checkpoint.asset} in Dagster]({link})"}
        tags |= {"scan": checkpoint.scan} if checkpoint.scan else {}
        run = client.create_run(experiment, tags=tags, run_name=f"{policy}/{mixture}").info.run_id
        client.log_batch(run, params=[Param(name, str(value)) for name, value in _flat(checkpoint.settings)])
        datasets = [
            DatasetInput(
                Dataset(data.asset, data.version, "hypersim", data.model_dump_json()),
                [InputTag("mlflow.data.context", role)],
            )
            for role, data in checkpoint.inputs.items()
        ]
        client.log_inputs(run, datasets)
        return {"experiment": experiment, "run": run}

    def _register(self, run: str, artifact: Artifact) -> None:
        """Copies a checkpoint's files into its run, and makes them a version of a registered model."""
        client, manifest = self._client, artifact.manifest
        name = manifest.asset.replace("/checkpoint/", "/").replace("/", "-")
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        versions = client.search_model_versions(f"run_id = '{run}'")
        if not any(version.tags.get("checksum") == manifest.checksum for version in versions):
            with tempfile.TemporaryDirectory(dir=self._backend.folder) as folder:
                # MLflow would keep the files read-only, and then could not copy them again after an interruption.
                copy = shutil.copytree(artifact.folder, Path(folder, "checkpoint"), copy_function=shutil.copyfile)
                client.log_artifacts(run, str(copy), "checkpoint")
            tags = {"version": manifest.version, "checksum": manifest.checksum}
            client.create_model_version(name, f"{client.get_run(run).info.artifact_uri}/checkpoint", run, tags)
        client.set_terminated(run)

    def _log(self, run: str, values: Mapping[str, object], step: int) -> None:
        from mlflow.entities import Metric

        now = round(time.time() * 1000)
        numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
        metrics = [Metric(name, value, now, step) for name, value in numbers.items() if math.isfinite(value)]
        self._client.log_batch(run, metrics)


def _identity(checkpoint: Checkpoint) -> str:
    return version_of(checkpoint.version, [reference.checksum for reference in checkpoint.inputs.values()])


def _kind(artifact: Artifact) -> str:
    return artifact.manifest.asset.split("/")[1]


def _group(artifact: Artifact) -> str:
    """What the names of an evaluation's metrics start with; empty for a checkpoint."""
    manifest = artifact.manifest
    groups = {
        "sim_eval": f"sim/{manifest.scan}",
        "robustness": f"robustness/{manifest.scan}",
        "robot_eval": str(manifest.metrics.get("source")),
    }
    group = groups.get(_kind(artifact), "")
    return f"dev/{group}" if manifest.metrics.get("split") == "dev" else group


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
