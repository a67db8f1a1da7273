"""A task as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hypersim.errors import InputError
from hypersim.robot.model import RobotModel
from hypersim.scene.layout import Layout
from hypersim.scene.solver import LayoutSolver
from hypersim.sim.simulation import Simulation
from hypersim.sim.task_setup import TaskSetup

Observations = dict[str, Any]
JOINT_GIVE = 0.5
"""How far beyond its limit a joint that is pressed against it may read."""
FARTHEST = 1000.0


def env_action(robot: RobotModel, targets: np.ndarray) -> np.ndarray:
    """The environment's action that commands these joint targets and gripper openings."""
    low, high = _action_range(robot)
    return (2 * (targets - low) / (high - low) - 1).astype(np.float32)


def _action_range(robot: RobotModel) -> tuple[np.ndarray, np.ndarray]:
    return robot.groups.join(robot.lower, np.zeros(1)), robot.groups.join(robot.upper, np.ones(1))


class TaskEnv(gymnasium.Env[Observations, np.ndarray]):
    """An action holds each arm's joint targets and then its gripper's command, scaled from their ranges to -1 to 1.

    The reward is 1 on success, which ends the episode.

    Args:
        cell: The robot, the task and the room.
        render_mode: With `rgb_array`, `render` gives the cameras' images side by side.
        depth: Whether observations hold `depth`: by camera, (H, W) float32 metres along its axis, or 0 for nothing.
        masks: Whether they hold `masks`: by camera, (H, W) int32 indices into `info["instances"]`, or -1 for the room.
        layouts: The layouts that resets draw from; `options={"layout": 3}` picks one. Left out, each solves a new one.
        perturbed: Whether the target is moved once, when the tool first arrives at it, as in a perturbed trial.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        cell: TaskSetup,
        render_mode: str | None = None,
        depth: bool = False,
        masks: bool = False,
        layouts: Sequence[Layout] | None = None,
        perturbed: bool = False,
    ) -> None:
        robot = cell.robot
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": robot.settings.rate}
        self.simulation = Simulation(cell)
        self._solver = LayoutSolver(cell.task, cell.catalog, cell.surface)
        self._layouts = layouts
        self._perturbed = perturbed
        self._move_due = False
        self._frame = 0
        self._low, self._high = _action_range(robot)
        width, height = robot.settings.image_size
        instructions = cell.task.instructions
        by_camera: dict[str, spaces.Space] = {"images": spaces.Box(0, 255, (height, width, 3), np.uint8)}
        if depth:
            by_camera["depth"] = spaces.Box(0, FARTHEST, (height, width), np.float32)
        if masks:
            by_camera["masks"] = spaces.Box(-1, np.iinfo(np.int16).max, (height, width), np.int32)
        self._pictures = by_camera.keys()
        self.action_space = spaces.Box(-1, 1, self._low.shape, np.float32)
        self.observation_space = spaces.Dict(
            {
                **{kind: spaces.Dict(dict.fromkeys(robot.cameras, space)) for kind, space in by_camera.items()},
                "state": spaces.Box(
                    (self._low - JOINT_GIVE).astype(np.float32), (self._high + JOINT_GIVE).astype(np.float32)
                ),
                "tool": spaces.Box(-10, 10, (robot.groups.tool_size,), np.float32),
                "goal": spaces.Discrete(cell.task.goals),
                "instruction": spaces.Text(max(map(len, instructions)), charset=frozenset("".join(instructions))),
                "frame": spaces.Box(0, 2**31, (), np.int64),
            }
        )

    def action_of(self, targets: np.ndarray) -> np.ndarray:
        """The action that commands these joint targets and gripper openings."""
        return env_action(self.simulation.robot, targets)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        self._frame = 0
        self._move_due = self._perturbed
        self.simulation.reset(self._next_layout((options or {}).get("layout")))
        info: dict[str, Any] = {"instruction": self.simulation.instruction}
        if "masks" in self._pictures:
            info["instances"] = self.simulation.instance_names
        return self._observe(), info

    def step(self, action: np.ndarray) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        simulation = self.simulation
        simulation.step(self._low + (np.clip(action, -1, 1) + 1) / 2 * (self._high - self._low))
        self._frame += 1
        success = simulation.succeeded()
        if self._move_due and (exposed := simulation.exposed()) and exposed.at_bottleneck():
            self._move_due = not simulation.perturb()
        return self._observe(), float(success), success, False, {"is_success": success}

    def render(self) -> Any:
        """The cameras' images side by side."""
        return np.hstack(list(self.simulation.observe().images.values())) if self.render_mode else None

    def _next_layout(self, index: int | None) -> Layout:
        if self._layouts is not None:
            return self._layouts[int(self.np_random.integers(len(self._layouts))) if index is None else index]
        if index is not None:
            raise InputError("this environment was given no `layouts`, so `reset` cannot pick one")
        return self._solver.solve(0, int(self.np_random.integers(2**62)))

    def _observe(self) -> Observations:
        seen = self.simulation.observe()
        observation: Observations = {
            "images": seen.images,
            "state": seen.state,
            "tool": seen.tool,
            "goal": np.int64(seen.goal),
            "instruction": seen.instruction,
            "frame": np.array(self._frame, np.int64),
        }
        surfaces = self.simulation.depth_images() if self._pictures & {"depth", "masks"} else {}
        if "depth" in self._pictures:
            observation["depth"] = {name: image.depth for name, image in surfaces.items()}
        if "masks" in self._pictures:
            observation["masks"] = {name: image.instances for name, image in surfaces.items()}
        return observation
