"""The one loop of observing and acting, for the expert, a policy, an operator, or a policy that is corrected."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hypersim.robot.declaration import Observation


class Environment(Protocol):
    """A `Simulation`, the stand-in or a physical robot."""

    def observe(self, images: bool) -> Observation:
        """What there is to see now. Without `images` it is much cheaper."""
        ...

    def step(self, action: np.ndarray) -> None:
        """Carries out one frame's action."""
        ...


class Controller(Protocol):
    """Whatever chooses the actions."""

    @property
    def wants_images(self) -> bool:
        """Whether its next `act` looks at the images."""
        ...

    def act(self, observation: Observation) -> np.ndarray | None:
        """The next action, or None if it has finished."""
        ...


class Hook:
    """Watches a rollout, and may change the scene or end it. Override what you need."""

    wants_images = False

    def before_frame(self, frame: int) -> None:
        """Called before the frame's observation is taken."""

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        """Called with each observation and the action chosen for it, before the action is carried out."""

    def after_step(self) -> bool:
        """Called after each action. True ends the rollout."""
        return False


def rollout(
    environment: Environment, controller: Controller, hooks: Sequence[Hook] = (), max_frames: int | None = None
) -> int:
    """Runs until the controller has finished, a hook ends it or `max_frames` have passed.

    The environment must be at its start. Returns the number of actions that were carried out.
    """
    frame = 0
    while frame != max_frames:
        for hook in hooks:
            hook.before_frame(frame)
        observation = environment.observe(controller.wants_images or any(hook.wants_images for hook in hooks))
        action = controller.act(observation)
        if action is None:
            break
        for hook in hooks:
            hook.on_action(observation, action)
        environment.step(action)
        frame += 1
        ended = [hook.after_step() for hook in hooks]
        if any(ended):
            break
    return frame
