"""Settings of the expert's corrections."""

from pydantic import Field

from hypersim.settings import Settings


class CorrectionSettings(Settings):
    """How a checkpoint is rolled, for the expert to show what it would have done in the states that it reached."""

    rollouts: int = Field(800, ge=1, le=100_000)
    """How many layouts it is rolled on. No dataset or trial has them. Each gives at most one episode."""
    perturbed: float = Field(0.5, ge=0, le=1)
    """The share of the rollouts in which the target is moved, as in a perturbed trial."""
    takeovers: float = Field(1.25, gt=0, le=100)
    """How often the expert takes over, for each second of a rollout. It does so more often just before a failure."""
    seconds: float = Field(0.5, gt=0, le=60)
    """How long the expert drives after each takeover."""
