"""What evaluation and deployment ask of a policy."""

from typing import Protocol

import numpy as np

from hypersim.robot.declaration import EmbodimentSpec, Observation


class Policy(Protocol):
    """Acts once a frame."""

    @property
    def declaration(self) -> EmbodimentSpec: ...

    @property
    def wants_images(self) -> bool:
        """Whether the next `act` will look at images. While it plays out a chunk, none need be rendered."""
        ...

    def reset(self) -> None:
        """Forgets the last trial."""
        ...

    def act(self, observation: Observation) -> np.ndarray:
        """The next action, of the declared type: (`declaration.action_size`,)."""
        ...
