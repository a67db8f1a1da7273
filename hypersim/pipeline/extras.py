"""Finds a missing optional dependency before any work is done, and not hours into a run."""

from collections.abc import Iterable
from importlib.util import find_spec

from hypersim.errors import HyperSimError
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Status
from hypersim.study.seeds import policy_of
from hypersim.study.study import Study

_EXTRAS = {
    "lerobot": "HyperSim's `lerobot` extra, on Python 3.12 or newer: pip install '.[lerobot]'",
    "gsplat": "HyperSim's `cuda` extra, since `runtime.device` names a GPU: pip install '.[cuda]'",
    "ray": "HyperSim's `ray` extra, since `runtime.ray` is set: pip install '.[ray]'",
}
"""By the module that each extra installs."""
_RUNS_A_POLICY = (
    Stage.CORRECTIONS,
    Stage.CHECKPOINT,
    Stage.EXTERNAL_POLICY,
    Stage.SIM_EVAL,
    Stage.ROBUSTNESS,
    Stage.STAND_IN_TRIALS,
)


def require_extras(study: Study, work: Iterable[Status]) -> None:
    """Raises `HyperSimError` if one of the assets that are not fresh needs an extra that is not installed."""
    first_needing: dict[str, str] = {}
    for status in work:
        if status.state != "fresh":
            for module in _modules_needed(study, status):
                first_needing.setdefault(module, status.label)
    problems = [f"{label} needs {_EXTRAS[module]}" for module, label in first_needing.items() if not find_spec(module)]
    if problems:
        raise HyperSimError("\n".join([*problems, "Nothing was built. Install that, or leave those assets out."]))


def _modules_needed(study: Study, status: Status) -> list[str]:
    node = status.node
    modules = ["ray"] if study.runtime.ray else []
    if node.stage is Stage.GAUSSIANS and study.runtime.device.startswith("cuda"):
        modules.append("gsplat")
    if node.stage in _RUNS_A_POLICY and node.cell:
        policy = study.policies.get(policy_of(node.cell[0])) or study.external_policies.get(node.cell[0])
        if policy and policy.lerobot:
            modules.append("lerobot")
    return modules
