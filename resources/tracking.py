"""MLflow, as a Dagster resource: one run a checkpoint, which its evaluations join as they arrive."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagster as dg
from filelock import FileLock
from pydantic import PrivateAttr

from hypersim.pipeline.context import Log
from hypersim.pipeline.versions import version_of
from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact, Manifest
from hypersim.store.store import Recipe, Store
from resources.mlflow_store import MlflowStore

if TYPE_CHECKING:
    from mlflow import MlflowClient

Checkpoint = Recipe | Manifest

KIND = {"mlflow.experimentKind": "custom_model_development"}
"""Makes MLflow's UI open an experiment at its training runs."""


class TrackingResource(dg.ConfigurableResource):
    """Small files beside the database say what it holds, so that an up-to-date run never imports MLflow."""

    root: str
    dagster_url: str
    mlflow_url: str
    _connected: "MlflowClient | None" = PrivateAttr(None)

    @contextmanager
    def training(self, checkpoint: Recipe, dagster_run: str) -> Iterator[Log]:
        """Gives the function that logs curves. A training that resumes goes on in the same run."""
        run = self._run(checkpoint)["run"]
        self._client.update_run(run, "RUNNING")
        self._client.set_tag(run, "dagster.run_url", f"{self.dagster_url}/runs/{dagster_run}")
        try:
            yield lambda step, values: self._log(run, values, step)
        except BaseException as error:
            self._client.set_terminated(run, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self._client.set_terminated(run)

    def record(self, artifact: Artifact, store: Store) -> str | None:
        """Logs a checkpoint or an evaluation, once. Returns the address of its run, and None for other artifacts."""
        manifest = artifact.manifest
        kind = manifest.asset.split("/")[1]
        if kind not in ("checkpoint", "sim_eval", "robot_eval"):
            return None
        checkpoint = artifact
        for role in {"sim_eval": ["checkpoint"], "robot_eval": ["trials", "checkpoint"]}.get(kind, []):
            checkpoint = store.resolve(checkpoint.manifest.inputs[role]) or checkpoint
        ids = self._run(checkpoint.manifest)
        # One receipt for each group of metrics: going back to an earlier evaluation must log it again.
        group = {"sim_eval": f"sim/{manifest.scan}", "robot_eval": str(manifest.metrics.get("source"))}.get(kind, "")
        receipt = self._store.folder / "logged" / version_of(ids["run"], group)
        with FileLock(receipt.with_suffix(".lock")):
            if not receipt.exists() or receipt.read_text("utf-8") != manifest.checksum:
                if kind == "checkpoint":
                    self._register(ids["run"], artifact)
                else:
                    values = {f"{group}/{name}": value for name, value in manifest.metrics.items()}
                    self._log(ids["run"], values, step=0)
                write_atomically(receipt, manifest.checksum)
        return f"{self.mlflow_url}/#/experiments/{ids['experiment']}/runs/{ids['run']}"

    @property
    def _store(self) -> MlflowStore:
        return MlflowStore(Path(self.root))

    @property
    def _client(self) -> "MlflowClient":
        if self._connected is None:
            self._connected = self._store.client()
        return self._connected

    def _run(self, checkpoint: Checkpoint) -> dict[str, str]:
        data = [reference.checksum for reference in checkpoint.inputs.values()]
        path = self._store.folder / "runs" / version_of(checkpoint.version, data)
        if not path.exists():
            client = self._client
            with self._store.lock():
                if not path.exists():
                    write_atomically(path, json.dumps(self._create(client, checkpoint)))
        return json.loads(path.read_bytes())

    def _create(self, client: "MlflowClient", checkpoint: Checkpoint) -> dict[str, str]:
        from mlflow.entities import Dataset, DatasetInput, InputTag, Param

        task, _, policy, mixture = checkpoint.asset.split("/")
        known = client.get_experiment_by_name(task)
        if known and known.lifecycle_stage == "deleted":
            client.restore_experiment(known.experiment_id)
        experiment = known.experiment_id if known else client.create_experiment(task, self._store.artifacts, KIND)
        link = f"{self.dagster_url}/assets/{checkpoint.asset}"
        tags = {"task": task, "policy": policy, "mixture": mixture, "version": checkpoint.version}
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
        client, manifest = self._client, artifact.manifest
        self._log(run, {f"final/{name}": value for name, value in manifest.metrics.items()}, step=0)
        client.log_artifacts(run, str(artifact.folder), "checkpoint")
        name = manifest.asset.replace("/checkpoint/", "/").replace("/", "-")
        with self._store.lock():
            if not client.search_registered_models(f"name = '{name}'"):
                client.create_registered_model(name)
        tags = {"version": manifest.version, "checksum": manifest.checksum}
        client.create_model_version(name, f"{client.get_run(run).info.artifact_uri}/checkpoint", run, tags)
        client.set_terminated(run)

    def _log(self, run: str, values: Mapping[str, object], step: int) -> None:
        from mlflow.entities import Metric

        now = round(time.time() * 1000)
        numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
        metrics = [Metric(name, value, now, step) for name, value in numbers.items() if math.isfinite(value)]
        self._client.log_batch(run, metrics)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
