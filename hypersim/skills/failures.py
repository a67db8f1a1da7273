"""Why the expert did not finish. This module imports nothing heavy."""

from dataclasses import dataclass
from enum import StrEnum


class ExpertFailure(StrEnum):
    """The kind of a failure."""

    NO_GRASP = "no_grasp"
    UNREACHABLE = "unreachable"
    NO_PATH = "no_path"
    GRASP_FAILED = "grasp_failed"
    DROPPED = "dropped"
    MISPLACED = "misplaced"
    NOT_DONE = "not_done"
    """A skill's interaction ended without its result."""
    SUCCESS_TEST = "success_test"
    """Every subtask was done, and the task's own `success` test still did not hold."""
    TIMEOUT = "timeout"
    NOT_PERTURBED = "not_perturbed"
    """The adversary found no valid pose for the target."""


@dataclass(frozen=True)
class Fault:
    """One failure, with words that name the object, pose or joint at fault."""

    kind: ExpertFailure
    detail: str
