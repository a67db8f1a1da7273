"""One asset of the graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from hypersim.store.manifest import Reference


class Stage(Enum):
    """What builds an asset. Raise a stage's revision whenever its code gives another result for the same inputs."""

    CAPTURE = "capture", 3
    GAUSSIANS = "gaussians", 3
    MESH = "mesh", 3
    WORKCELL = "workcell", 3
    OBJECT = "object", 1
    LAYOUTS = "layouts", 3
    ALL_LAYOUTS = "all_layouts", 1
    DATASET = "dataset", 5
    RECORDED_DEMOS = "recorded_demos", 2
    STAND_IN_DEMOS = "stand_in_demos", 5
    FOLDER_DATASET = "folder_dataset", 1
    CORRECTIONS = "corrections", 3
    CHECKPOINT = "checkpoint", 5
    SHARED_CHECKPOINT = "shared_checkpoint", 1
    EXTERNAL_POLICY = "external_policy", 1
    OUTSIDE_CHECKPOINT = "outside_checkpoint", 1
    SIM_EVAL = "sim_eval", 4
    ROBUSTNESS = "robustness", 3
    PHYSICAL_TRIALS = "physical_trials", 2
    STAND_IN_TRIALS = "stand_in_trials", 4
    ROBOT_EVAL = "robot_eval", 3
    REPORT = "report", 3


OBJECT_ROLE = "object/"
"""Followed by an object's name, the role of the asset that holds its generated mesh."""
STAND_IN_REVISION = 3
"""Of the example room, its scanner and its robot."""


@dataclass(frozen=True)
class Parent:
    key: str
    scan: str | None = None
    """Where the child always takes one scan's artifact, whichever scan it is built for."""


@dataclass(frozen=True, eq=False)
class Node:
    key: str
    stage: Stage
    description: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """All of the study that the stage is given, and so all that its version hashes."""
    parents: Mapping[str, Parent] = field(default_factory=dict)
    """By role."""
    by_scan: bool = False
    scan_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Further settings by scan id, so that one scan's entry changes no other scan's versions."""
    registered: Mapping[str | None, Reference] = field(default_factory=dict)
    """By scan: the artifacts of an asset that is registered and not built."""
    lacks: str = ""
    """What the study names for this asset and the project does not have yet. While there is any, it waits."""

    @property
    def task(self) -> str:
        """`scan` for the assets that belong to no task."""
        return self.key.split("/")[0]

    @property
    def kind(self) -> str:
        """The key's second part, such as `dataset` or `sim_eval`."""
        return self.key.split("/")[1]

    @property
    def cell(self) -> tuple[str, str] | None:
        """The policy and the mixture, for the assets that have them."""
        parts = self.key.split("/")
        return (parts[2], parts[3]) if len(parts) == 4 else None

    def sibling(self, kind: str) -> str:
        """The key of another of this cell's assets."""
        return "/".join([self.task, kind, *self.key.split("/")[2:]])
