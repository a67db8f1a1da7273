"""Plays a trial again from its stored actions, and films it at a size that can be watched."""

from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from hypersim.evaluation.batch import EvalBackend
from hypersim.evaluation.clips import Clip
from hypersim.evaluation.protocol import LoadedPolicy, TrialSpec, run_trial
from hypersim.evaluation.records import Trial
from hypersim.expert.film import overview
from hypersim.robot.declaration import EmbodimentSpec, Observation
from hypersim.scene.layout import Layout
from hypersim.scene.rules import TABLE
from hypersim.sim.rollout import Hook
from hypersim.sim.simulation import Simulation

WIDTH, HEIGHT = 640, 480
FROM_HIGH_IN_FRONT = (0.5, -0.25, 0.83)
"""It is steep enough to see the floor of a bin."""


@dataclass(frozen=True, eq=False)
class Replay:
    """A trial that was played again."""

    trial: Trial
    """How it went this time."""
    layout: Layout
    instruction: str
    video: bytes
    """An MP4 of the scene from above, beside the images that the policy was given."""


def replay_trial(backend: EvalBackend, spec: TrialSpec, declaration: EmbodimentSpec, actions: np.ndarray) -> Replay:
    """Carries out a policy's (frames, action size) actions in the backend that they were taken in."""
    arm, supervisor = backend.build()
    spec = backend.set_out(spec)
    camera = _Onlooker(supervisor.simulation)
    policy = LoadedPolicy(_StoredActions(declaration, actions), weights="")
    trial = run_trial(spec, policy, arm, supervisor, backend.source, None, [camera])
    simulation = supervisor.simulation
    return Replay(trial, simulation.layout, simulation.instruction, camera.clip.finish())


def enlarged(video: Path) -> bytes:
    """A stored clip at the height of a replay, or at its own if that is greater."""
    with av.open(video) as container:
        stream = container.streams.video[0]
        clip = Clip(round(stream.average_rate or 10))
        for frame in container.decode(stream):
            clip.add({"cameras": _at_height(frame.to_ndarray(format="rgb24"), max(HEIGHT, frame.height))})
    return clip.finish()


class _StoredActions:
    """A `Policy` that repeats what another did."""

    wants_images = True

    def __init__(self, declaration: EmbodimentSpec, actions: np.ndarray) -> None:
        self.declaration = declaration
        self._actions = actions

    def reset(self) -> None:
        self._left = iter(self._actions)

    def act(self, observation: Observation) -> np.ndarray:
        """Past the end it gives a malformed action, which stops the trial as the one that was not stored did."""
        return next(self._left, np.empty(0))


class _Onlooker(Hook):
    """Films the whole scene, beside the robot's cameras one above another."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self.clip = Clip(simulation.robot.settings.rate)

    def before_frame(self, frame: int) -> None:
        if frame == 0:
            points = [body.state.points for name, body in self._simulation.bodies.items() if name != TABLE]
            self._view = overview(np.concatenate(points), (WIDTH, HEIGHT), FROM_HIGH_IN_FRONT)
            self._renderer = self._simulation.onlooker()

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        (scene,) = self._renderer.render(self._simulation.snapshot(), [self._view])
        self.clip.add({"scene": scene, "cameras": _at_height(np.vstack(list(observation.images.values())), HEIGHT)})


def _at_height(image: np.ndarray, height: int) -> np.ndarray:
    width = max(round(image.shape[1] * height / len(image)), 2)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC if height > len(image) else cv2.INTER_AREA)
