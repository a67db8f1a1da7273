"""Where episodes and trials run, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from hypersim.processes import Processes
from hypersim.stage import INLINE, Compute
from resources.ray_cluster import RayCluster


class ComputeResource(dg.ConfigurableResource[Compute]):
    """Local processes or a Ray cluster. Its workers serve all of a run's assets, and end with the run."""

    workers: int | None = None
    ray: str | None = None

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Compute]:
        if self.ray is None and self.workers == 0:
            yield INLINE
        else:
            with RayCluster(self.ray, self.workers) if self.ray else Processes(self.workers) as compute:
                yield compute
