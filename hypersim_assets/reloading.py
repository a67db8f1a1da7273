"""Reloads the definitions in Dagster's web server when the study, the user's code or an asset's state changes them."""

import http.client
import json
import logging
import time
from contextlib import closing

from hypersim.errors import HyperSimError
from hypersim.pipeline.project import Project
from hypersim.study.sections import LOOPBACK
from hypersim_assets.factory import definitions_version

logger = logging.getLogger("hypersim")

LOCATION = "hypersim"
POLL_SECONDS = 3
RELOAD_SECONDS = 300
_RELOAD = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{ __typename }} }}'


class Reloader:
    """Make it before the web server starts, and then call `poll` often."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._port = project.study.runtime.dagster_port
        self._loaded = definitions_version(project)
        self._polled = time.monotonic()
        self._problem = ""

    def poll(self) -> None:
        """While the study cannot be read, the server keeps the definitions that it has."""
        if time.monotonic() - self._polled < POLL_SECONDS:
            return
        try:
            project = Project(self._root)
            version = definitions_version(project)
            project.checksums.save()
            if version != self._loaded:
                self._reload()
                self._loaded = version
            self._problem = ""
        except (HyperSimError, OSError, http.client.HTTPException) as error:
            if str(error) != self._problem:
                logger.warning("The definitions are not reloaded: %s", error)
            self._problem = str(error)
        self._polled = time.monotonic()

    def _reload(self) -> None:
        with closing(http.client.HTTPConnection(LOOPBACK, self._port, timeout=RELOAD_SECONDS)) as connection:
            connection.request("POST", "/graphql", json.dumps({"query": _RELOAD}), {"Content-Type": "application/json"})
            connection.getresponse().read()
