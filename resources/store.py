"""The project and its store, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from hypersim.pipeline.activity import running
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project


class StoreResource(dg.ConfigurableResource):
    """Reads the study once a run, so that all of the run's assets follow one study."""

    root: str
    _plan: Plan = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        project = Project(Path(self.root))
        self._plan = Plan(project)
        try:
            if context.run is None:
                yield self
            else:
                with running(project, context.run.run_id):
                    yield self
        finally:
            project.checksums.save()

    def plan(self) -> Plan:
        """The states of the assets as they are now."""
        return self._plan.again()
