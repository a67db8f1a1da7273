"""Settings of the evaluation protocol."""

from typing import Literal

from pydantic import Field

from hypersim.settings import Settings

MAX_TRIALS = 100_000


class EvaluationSettings(Settings):
    """Each trial runs twice on the same layout: static, and with the target moved."""

    trials: int = Field(default=100, ge=1, le=MAX_TRIALS)
    """Layouts on which a policy is tried, in simulation and on the stand-in."""
    split: Literal["eval", "dev"] = "eval"
    """With `dev`, simulation and the stand-in use the development layouts. Tune on those, and report on `eval`."""
    physical_trials: int = Field(default=20, ge=1, le=MAX_TRIALS)
    """Layouts on which it is tried on a physical robot."""
    attempt_seconds: float = Field(default=7.5, gt=0, le=600)
    """An attempt has this long for each subtask, so twice as long for a pick and a place. A trial has three."""
    clips: int = Field(default=2, ge=0, le=100)
    """The first so many layouts are filmed in full, in simulation and on the stand-in. Any other trial that fails is
    filmed at the frames at which the policy looked. Physical trials are all filmed."""
