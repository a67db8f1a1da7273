"""What evaluation and deployment ask of a policy."""

from typing import Protocol

import numpy as np

from hypersim.robot.declaration import Declaration, Observation


class Policy(Protocol):
    """Acts once a frame."""

    @property
    def declaration(self) -> Declaration: ...

    def reset(self) -> None:
        """Forgets the last trial."""
        ...

    def act(self, observation: Observation) -> np.ndarray:
        """The next action, of the declared type: (`declaration.action_size`,)."""
        ...
