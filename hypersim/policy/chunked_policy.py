"""A trained network as a `Policy`: one action a frame, averaged over the chunks that cover it."""

import contextlib
from collections import deque

import numpy as np
import torch

from hypersim.data.sampler import Inputs
from hypersim.errors import InputError
from hypersim.policy.device import one_thread
from hypersim.policy.model import Model, ModelConfig
from hypersim.robot.declaration import EmbodimentSpec, Observation


class ChunkedPolicy:
    """ACT's temporal ensembling, for any network that predicts chunks."""

    def __init__(self, model: Model, config: ModelConfig) -> None:
        self._model = model.eval()
        self._config = config
        self._chunks: deque[tuple[int, np.ndarray]] = deque()
        self._frame = 0
        # Trials give the same result in a worker and in the main process. LeRobot's large networks never run in one.
        self._threads = contextlib.nullcontext if config.settings.lerobot else one_thread

    @property
    def declaration(self) -> EmbodimentSpec:
        return self._config.declaration

    @property
    def wants_images(self) -> bool:
        return self._frame % self._config.settings.replan == 0

    def reset(self) -> None:
        self._chunks.clear()
        self._frame = 0

    def act(self, observation: Observation) -> np.ndarray:
        settings = self._config.settings
        if self.wants_images:
            self._chunks.append((self._frame, self._predict(observation)))
        lifetime = settings.replan if settings.ensemble_decay is None else settings.chunk
        while self._chunks[0][0] <= self._frame - lifetime:
            self._chunks.popleft()
        ages = np.array([self._frame - start for start, _ in self._chunks])
        weights = np.exp(-(settings.ensemble_decay or 0) * (ages - ages.min()))
        predictions = [chunk[age] for age, (_, chunk) in zip(ages, self._chunks, strict=True)]
        action = weights / weights.sum() @ predictions
        grippers = self.declaration.groups.action_grippers(self.declaration.action)
        action[grippers] = np.clip(action[grippers], 0, 1)
        self._frame += 1
        return action.astype(np.float32)

    def _predict(self, observation: Observation) -> np.ndarray:
        inputs = self._inputs(observation)
        with self._threads(), torch.inference_mode():
            chunks = np.asarray(self._model.predict(inputs))
        expected = (1, self._config.settings.chunk, self.declaration.action_size)
        if chunks.shape != expected:
            name = type(self._model).__name__
            raise InputError(f"{name}.predict gave the shape {chunks.shape}, where (B, chunk, A) is {expected}")
        return chunks[0]

    def _inputs(self, observation: Observation) -> Inputs:
        cameras, groups = self.declaration.cameras, self.declaration.groups
        for name, camera in cameras.items():
            image = observation.images.get(name)
            if image is None or image.shape != (camera.height, camera.width, 3) or image.dtype != np.uint8:
                given = "none" if image is None else f"{image.shape} {image.dtype}"
                raise InputError(f"camera {name!r} must give ({camera.height}, {camera.width}, 3) uint8, not {given}")
        state = np.array([observation.state], np.float32)
        tool = np.array([observation.tool], np.float32)
        if state.shape != (1, groups.state_size) or tool.shape != (1, groups.tool_size):
            raise InputError(f"the state must be {', '.join(groups.names)}; the tool, {groups.tool_size} numbers")
        if not 0 <= observation.goal < self._config.goals:
            raise InputError(f"the policy knows {self._config.goals} goals, and was asked for {observation.goal}")
        images = {name: np.array([observation.images[name]]) for name in cameras}
        instruction = observation.instruction or self._instruction_of(observation.goal)
        # A client that sends only a prompt leaves the goal at 0, which must not contradict the prompt.
        named_goal = self._config.instructions.get(instruction)
        goal = observation.goal if named_goal is None else named_goal
        return Inputs(images, state, tool, np.array([goal], np.int64), [instruction])

    def _instruction_of(self, goal: int) -> str:
        """The instruction for an observation that has none, where its goal leaves no doubt."""
        known = [text for text, its_goal in self._config.instructions.items() if its_goal in (goal, None)]
        if len(known) > 1:
            raise InputError(f"the policy knows several instructions, such as {known[0]!r}; give the observation one")
        return known[0] if known else ""
