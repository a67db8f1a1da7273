"""A project's MLflow database. MLflow itself is imported only when there is something to write."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from hypersim.store.files import write_atomically

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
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
    def __init__(self, project: Path) -> None:
        self.folder = project / "mlflow"
        self.database = self.folder / "mlflow.db"
        self.uri = f"sqlite:///{quote(str(self.database))}"
        self.artifacts = (self.folder / "artifacts").as_uri()

    def lock(self) -> FileLock:
        """Held while something is created that two runs could both find missing."""
        return FileLock(self.folder / ".lock")

    def client(self) -> "MlflowClient":
        """Creates the database on first use, and mends its paths if the project was moved."""
        os.environ.update(QUIET)
        from mlflow import MlflowClient

        logging.getLogger("alembic").setLevel(logging.WARNING)
        with self.lock():
            home = self.folder / "location"
            if not home.exists() and not (self.folder / "runs").exists():
                # Nothing was ever logged, so a database is one whose creation was killed.
                self.database.unlink(missing_ok=True)
            client = MlflowClient(self.uri, self.uri)
            client.search_registered_models(max_results=1)
            before = home.read_text("utf-8") if home.exists() else None
            if before != self.artifacts:
                self._relocate(before or self.artifacts)
                write_atomically(home, self.artifacts)
        return client

    def _relocate(self, before: str) -> None:
        with closing(sqlite3.connect(self.database, timeout=60)) as database, database:
            for table, column in _LOCATIONS:
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, self.artifacts))
