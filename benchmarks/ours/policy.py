"""How long the default policy takes to answer."""

import statistics
import time

import numpy as np

from benchmarks.side import REPEATS, Samples
from hypersim.policy.checkpoint import build_model
from hypersim.policy.chunked_policy import ChunkedPolicy
from hypersim.policy.config import PolicySettings
from hypersim.policy.model import ModelConfig
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot

ANSWERS = 100


def answer() -> Samples:
    """Milliseconds of wall time from an observation to an action, on frames where the network runs."""
    robot, settings, rng = load_robot(RobotSettings.model_validate({})), PolicySettings(), np.random.default_rng(0)
    config = ModelConfig(robot.declaration(settings.action), settings, goals=1)
    policy, cameras = ChunkedPolicy(build_model(config), config), config.declaration.cameras
    images = {
        name: rng.integers(0, 256, (camera.height, camera.width, 3), np.uint8) for name, camera in cameras.items()
    }
    observation = robot.observation(images, robot.home, 0, "")

    def milliseconds() -> float:
        policy.reset()
        start = time.perf_counter()
        policy.act(observation)
        return 1000 * (time.perf_counter() - start)

    return Samples([statistics.median(milliseconds() for _ in range(ANSWERS)) for _ in range(REPEATS)])
