"""A project's MLflow database, or a lab's server. MLflow itself is imported only when there is something to write."""

import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from hypersim.pipeline.versions import version_of
from hypersim.store.files import write_atomically

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
"""The columns in which MLflow keeps absolute paths."""


class MlflowStore:
    """The SQLite database and artifacts under a project's `mlflow/`."""

    def __init__(self, project: Path) -> None:
        self.folder = project / "mlflow"
        self.database = self.folder / "mlflow.db"
        self.uri = f"sqlite:///{quote(str(self.database))}"
        self.artifacts = (self.folder / "artifacts").as_uri()

    def forget_if_deleted(self) -> None:
        """Drops the notes of what the database holds once it is gone, so that all of it is logged again."""
        if not self.database.exists():
            (self.folder / "location").unlink(missing_ok=True)
            for notes in ("runs", "logged"):
                shutil.rmtree(self.folder / notes, ignore_errors=True)

    def lock(self) -> FileLock:
        """Held while something is created that two runs could both find missing."""
        return FileLock(self.folder / ".lock")

    def client(self) -> "MlflowClient":
        """Creates the database on first use, upgrades its schema, and mends its paths if the project was moved."""
        os.environ.update(QUIET)
        from mlflow import MlflowException

        logging.getLogger("alembic").setLevel(logging.WARNING)
        with self.lock():
            self.forget_if_deleted()
            home = self.folder / "location"
            if not home.exists() and not (self.folder / "runs").exists():
                # Nothing was ever logged, so a database is one whose creation was killed.
                self.database.unlink(missing_ok=True)
            try:
                client = self._connect()
            except MlflowException as error:
                if "out-of-date database schema" not in str(error):
                    raise
                self._upgrade()
                client = self._connect()
            before = home.read_text("utf-8") if home.exists() else None
            if before != self.artifacts:
                self._relocate(before or self.artifacts)
                write_atomically(home, self.artifacts)
        return client

    def _connect(self) -> "MlflowClient":
        from mlflow import MlflowClient

        client = MlflowClient(self.uri, self.uri)
        client.search_registered_models(max_results=1)
        return client

    def _upgrade(self) -> None:
        """Runs MLflow's own migration, which cannot be undone, after making a copy."""
        shutil.copyfile(self.database, self.folder / f"before-upgrade-{time.strftime('%Y%m%d-%H%M%S')}.db")
        subprocess.run([sys.executable, "-P", "-m", "mlflow", "db", "upgrade", self.uri], capture_output=True)

    def _relocate(self, before: str) -> None:
        with closing(sqlite3.connect(self.database, timeout=60)) as database, database:
            for table, column in _LOCATIONS:
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, self.artifacts))


class MlflowServer:
    """A lab's own tracking server. Its credentials are MLflow's: `MLFLOW_TRACKING_TOKEN` and so on."""

    artifacts = None
    """The server chooses where artifacts go."""

    def __init__(self, project: Path, url: str) -> None:
        self.folder = project / "mlflow" / "servers" / version_of(url)
        self.uri = url

    def lock(self) -> FileLock:
        return FileLock(self.folder / ".lock")

    def client(self) -> "MlflowClient":
        os.environ.update(QUIET)
        # By default MLflow would hold up a run for four minutes when the server is down.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        from mlflow import MlflowClient

        return MlflowClient(self.uri, self.uri)
