"""A task as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hypersim.robot.model import RobotModel
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup

Observations = dict[str, Any]


def env_action(robot: RobotModel, targets: np.ndarray) -> np.ndarray:
    """The environment's action that commands these joint targets and gripper openings."""
    low = robot.groups.join(robot.lower, np.zeros(1))
    high = robot.groups.join(robot.upper, np.ones(1))
    return (2 * (targets - low) / (high - low) - 1).astype(np.float32)


class TaskEnv(gymnasium.Env[Observations, np.ndarray]):
    """An action holds joint targets, then the gripper's command, each scaled from its range to -1 to 1.

    The reward is 1 on success, which ends the episode. Each reset solves a new layout.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, cell: TaskSetup, render_mode: str | None = None) -> None:
        robot = cell.robot
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": robot.settings.rate}
        self.simulation, self._solver = Simulation(cell), LayoutSolver(cell.task, cell.catalog, cell.surface)
        self._low, self._high = np.append(robot.chain.lower, 0), np.append(robot.chain.upper, 1)
        width, height = robot.settings.image_size
        image = spaces.Box(0, 255, (height, width, 3), np.uint8)
        instructions = cell.task.instructions
        self._frame = 0
        self.action_space = spaces.Box(-1, 1, self._low.shape, np.float32)
        self.observation_space = spaces.Dict(
            {
                "images": spaces.Dict(dict.fromkeys(robot.cameras, image)),
                # A joint that is pressed against its limit gives a little.
                "state": spaces.Box((self._low - 0.5).astype(np.float32), (self._high + 0.5).astype(np.float32)),
                "tool": spaces.Box(-10, 10, (9,), np.float32),
                "goal": spaces.Discrete(cell.task.goals),
                "instruction": spaces.Text(max(map(len, instructions)), charset=frozenset("".join(instructions))),
                "frame": spaces.Box(0, 2**31, (), np.int64),
            }
        )

    def action_of(self, targets: np.ndarray) -> np.ndarray:
        """The action that commands these joint targets and this gripper opening."""
        return env_action(self.simulation.robot, targets)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        self._frame = 0
        self.simulation.reset(self._solver.solve(0, int(self.np_random.integers(2**62))))
        return self._observe(), {"instruction": self.simulation.instruction}

    def step(self, action: np.ndarray) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        self.simulation.step(self._low + (np.clip(action, -1, 1) + 1) / 2 * (self._high - self._low))
        self._frame += 1
        success = self.simulation.succeeded()
        return self._observe(), float(success), success, False, {"is_success": success}

    def render(self) -> Any:
        """The cameras' images side by side."""
        return np.hstack(list(self.simulation.observe().images.values())) if self.render_mode else None

    def _observe(self) -> Observations:
        seen = self.simulation.observe()
        return {
            "images": seen.images,
            "state": seen.state,
            "tool": seen.tool,
            "goal": np.int64(seen.goal),
            "instruction": seen.instruction,
            "frame": np.array(self._frame, np.int64),
        }
