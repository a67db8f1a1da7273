"""One episode of a policy in an environment, to watch or to analyse."""

import base64
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from hypersim.evaluation.clips import Clip

WATCHABLE_HEIGHT = 288
"""Smaller images are enlarged to at least this many pixels in a video."""


@dataclass(frozen=True, eq=False)
class Recording:
    """T frames, each taken before its action. As a notebook cell's result, it plays as a video."""

    success: bool
    instruction: str
    rate: int
    """Frames a second."""
    images: dict[str, np.ndarray] = field(repr=False)
    """(T, H, W, 3) uint8 RGB, by camera."""
    states: np.ndarray = field(repr=False)
    """(T, S): for each arm, its joints and then its gripper's opening."""
    actions: np.ndarray = field(repr=False)
    """(T, S): the environment's actions, from -1 to 1."""

    def __len__(self) -> int:
        return len(self.states)

    def save(self, path: str | Path) -> Path:
        """Writes the cameras side by side as an MP4 file, and returns its path."""
        Path(path).write_bytes(self._video())
        return Path(path)

    def _repr_html_(self) -> str:
        source = f"data:video/mp4;base64,{base64.b64encode(self._video()).decode()}"
        return f'<video controls autoplay loop muted src="{source}"></video>'

    def _video(self) -> bytes:
        clip = Clip(self.rate)
        for frame in range(len(self)):
            clip.add({camera: _enlarged(images[frame]) for camera, images in self.images.items()})
        return clip.finish()


def record(env: gymnasium.Env, policy: Callable[[Any], np.ndarray], seed: int) -> Recording:
    """Steps the environment with the policy until the task succeeds or its time is up."""
    observation, _ = env.reset(seed=seed)
    observations, actions = [], []
    succeeded = timed_out = False
    while not (succeeded or timed_out):
        observations.append(observation)
        actions.append(policy(observation))
        observation, _, succeeded, timed_out, info = env.step(actions[-1])
    return Recording(
        success=info["is_success"],
        instruction=observation["instruction"],
        rate=env.metadata["render_fps"],
        images={name: np.stack([each["images"][name] for each in observations]) for name in observation["images"]},
        states=np.stack([each["state"] for each in observations]),
        actions=np.stack(actions),
    )


def _enlarged(image: np.ndarray) -> np.ndarray:
    zoom = math.ceil(WATCHABLE_HEIGHT / len(image))
    return image.repeat(zoom, axis=0).repeat(zoom, axis=1)
