"""Builds one asset, unless its version exists."""

import errno
import functools
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hypersim.errors import HyperSimError
from hypersim.pipeline.context import Log, StageContext
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.stages import learning, scan, trials
from hypersim.stage import INLINE, Compute, Metrics
from hypersim.store.manifest import Artifact

STAGES: dict[Stage, Callable[[StageContext, Path], Metrics]] = {
    Stage.CAPTURE: scan.capture,
    Stage.GAUSSIANS: scan.gaussians,
    Stage.MESH: scan.mesh,
    Stage.WORKCELL: scan.workcell,
    Stage.OBJECT: learning.generated_object,
    Stage.LAYOUTS: learning.layouts,
    Stage.ALL_LAYOUTS: learning.all_layouts,
    Stage.DATASET: learning.dataset,
    Stage.RECORDED_DEMOS: learning.recorded_demos,
    Stage.STAND_IN_DEMOS: learning.stand_in_demos,
    Stage.FOLDER_DATASET: learning.folder_dataset,
    Stage.CORRECTIONS: trials.corrections,
    Stage.CHECKPOINT: learning.checkpoint,
    Stage.SHARED_CHECKPOINT: learning.shared_checkpoint,
    Stage.EXTERNAL_POLICY: learning.external_policy,
    Stage.SIM_EVAL: trials.sim_eval,
    Stage.ROBUSTNESS: trials.robustness,
    Stage.PHYSICAL_TRIALS: trials.physical_trials,
    Stage.STAND_IN_TRIALS: trials.stand_in_trials,
    Stage.ROBOT_EVAL: trials.robot_eval,
    Stage.REPORT: trials.report,
}
NEARLY_FULL = 2**20


def build(plan: Plan, status: Status, compute: Compute = INLINE, log: Log | None = None) -> tuple[Artifact, bool]:
    """The asset's artifact, and whether this call built it. It refuses a missing or outdated input."""
    if status.state in ("fresh", "waiting"):
        return status.fresh(), False
    project = plan.project
    stage = functools.partial(STAGES[status.node.stage], StageContext(project, status, compute, log))
    with explaining_full_disk(project.root):
        return project.store.build(plan.recipe(status), stage)


@contextmanager
def explaining_full_disk(root: Path) -> Iterator[None]:
    """Each library that writes files has an error of its own for a full disk, and some only say that a write failed."""
    try:
        yield
    except Exception as error:
        refused = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)
        if refused or shutil.disk_usage(root).free < NEARLY_FULL:
            raise HyperSimError(
                f"The disk that holds {root} is full. Nothing finished was lost: "
                "free some space, as with `hypersim gc`, and run again."
            ) from error
        raise
