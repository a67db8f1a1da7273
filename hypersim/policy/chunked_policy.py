"""A trained network as a `Policy`: one action a frame, averaged over the chunks that cover it."""

from collections import deque

import numpy as np
import torch

from hypersim.data.sampler import Inputs
from hypersim.errors import InputError
from hypersim.policy.model import Model, ModelConfig
from hypersim.robot.declaration import EmbodimentSpec, Observation


class ChunkedPolicy:
    """ACT's temporal ensembling, for any network that predicts chunks."""

    def __init__(self, model: Model, blueprint: ModelConfig) -> None:
        self._model = model.eval()
        self._blueprint = blueprint
        self._chunks: deque[tuple[int, np.ndarray]] = deque()
        self._frame = 0

    @property
    def declaration(self) -> EmbodimentSpec:
        return self._blueprint.declaration

    @property
    def wants_images(self) -> bool:
        return self._frame % self._blueprint.settings.replan == 0

    def reset(self) -> None:
        self._chunks.clear()
        self._frame = 0

    def act(self, observation: Observation) -> np.ndarray:
        settings = self._blueprint.settings
        if self.wants_images:
            with torch.inference_mode():
                self._chunks.append((self._frame, self._model.predict(self._inputs(observation))[0]))
        oldest = self._frame - (settings.replan if settings.ensemble_decay is None else settings.chunk)
        while self._chunks[0][0] <= oldest:
            self._chunks.popleft()
        ages = np.array([self._frame - start for start, _ in self._chunks])
        weights = np.exp(-(settings.ensemble_decay or 0) * (ages - ages.min()))
        action = weights / weights.sum() @ [chunk[age] for age, (_, chunk) in zip(ages, self._chunks, strict=True)]
        action[-1] = np.clip(action[-1], 0, 1)
        self._frame += 1
        return action.astype(np.float32)

    def _inputs(self, observation: Observation) -> Inputs:
        cameras = self.declaration.cameras
        for name, camera in cameras.items():
            image = observation.images.get(name)
            if image is None or image.shape != (camera.height, camera.width, 3) or image.dtype != np.uint8:
                given = "none" if image is None else f"{image.shape} {image.dtype}"
                raise InputError(f"camera {name!r} must give ({camera.height}, {camera.width}, 3) uint8, not {given}")
        state, tool = (np.array([values], np.float32) for values in (observation.state, observation.tool))
        if state.shape != (1, len(self.declaration.joints) + 1) or tool.shape != (1, 9):
            raise InputError(f"the state must be {', '.join(self.declaration.joints)} and gripper; the tool, 9 numbers")
        if not 0 <= observation.goal < self._blueprint.goals:
            raise InputError(f"the policy knows {self._blueprint.goals} goals, and was asked for {observation.goal}")
        images = {name: np.array([observation.images[name]]) for name in cameras}
        return Inputs(images, state, tool, np.array([observation.goal], np.int64), [observation.instruction])
