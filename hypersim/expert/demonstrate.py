"""One attempt of the expert at a layout, with or without the adversary, and its replay."""

import math
from collections.abc import Sequence

import numpy as np

from hypersim.expert.expert import Expert
from hypersim.geometry.transforms import to_vector, yaw_of
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode, Labels, Phase
from hypersim.sim.rollout import Hook, rollout
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.sim.task_setup import TaskSetup
from hypersim.skills.failures import ExpertFailure, Fault

SECONDS_A_SUBTASK = 15
RESPITE = 0.4
"""Seconds between two of the adversary's moves, at least."""
LATE_DISTANCES = (0.01, 0.03)
"""A late move waits until the tool is nearer to its waypoint than a distance that is drawn between these."""


class Strikes(Hook):
    """The paper's adversary: it moves the target when the expert arrives at its bottleneck, one to three times."""

    def __init__(self, simulation: Simulation, expert: Expert, adversarial: bool) -> None:
        self._simulation = simulation
        self._expert = expert
        self._last_frame = 0
        self.planned: list[int] = []
        """The subtask of each move that it still means to make."""
        self.count = 0
        self.just_struck = False
        self._distances: list[float] = []
        cell = simulation.cell
        exposed = [index for index, subtask in enumerate(cell.task.subtasks) if subtask.moved_within]
        if adversarial and exposed:
            rng = Stream.STRIKES.of(simulation.layout)
            self.planned = rng.choice(exposed, rng.integers(1, cell.adversary.most + 1)).tolist()
            # The first move is never late, since a late one is missed if the tool arrives within a frame.
            self._distances = [math.inf, *(_strike_distance(cell, rng) for _ in self.planned[1:])]

    def before_frame(self, frame: int) -> None:
        simulation, expert = self._simulation, self._expert
        self.just_struck = False
        if expert.phase is Phase.INTERACT or frame - self._last_frame < RESPITE * simulation.robot.settings.rate:
            return
        for each in expert.current:
            if each.subtask in self.planned and each.at_bottleneck() and simulation.exposed() is each:
                arm = each.scene.arm
                if math.dist(arm.tool_pose[:3, 3], expert.waypoints[arm.index, :3, 3]) > self._distances[self.count]:
                    return
                self.just_struck = simulation.perturb()
                if self.just_struck:
                    self.planned.remove(each.subtask)
                    self.count += 1
                    self._last_frame = frame
                return


def _strike_distance(cell: TaskSetup, rng: np.random.Generator) -> float:
    """How near its waypoint the tool must be for a move."""
    if rng.random() >= cell.adversary.late:
        return math.inf
    return rng.uniform(*LATE_DISTANCES) * cell.robot.settings.task_scale


class Recorder(Hook):
    """Keeps each frame with the expert's labels. It keeps poses and not images, which are drawn for a success only."""

    def __init__(self, simulation: Simulation, expert: Expert, strikes: Strikes | None = None) -> None:
        self._simulation = simulation
        self._expert = expert
        self._strikes = strikes
        self._rows: list[tuple] = []
        self._snapshots: list[np.ndarray] = []

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        expert = self._expert
        target = expert.current[0].skill.target.pose
        perturbed = self._strikes is not None and self._strikes.just_struck
        labels = (expert.subtask, expert.phase, perturbed, (*target[:3, 3], yaw_of(target)), expert.waypoints)
        self._snapshots.append(self._simulation.snapshot())
        self._rows.append((observation.state, observation.tool, action, *labels))

    def episode(self, images: bool) -> Episode:
        """What has been recorded, which must be at least a frame."""
        simulation = self._simulation
        states, tools, actions, subtasks, phases, perturbed, targets, waypoints = map(
            np.array, zip(*self._rows, strict=True)
        )
        waypoints = to_vector(simulation.base_from_cell @ waypoints).reshape(tools.shape)
        return Episode(
            images=self._images() if images else {},
            state=states,
            tool=tools,
            action=actions,
            tool_action=simulation.robot.tool_actions(actions),
            instruction=simulation.instruction,
            goal=simulation.goal,
            labels=Labels(subtasks, phases, perturbed, targets.astype(np.float32), waypoints.astype(np.float32)),
        )

    def _images(self) -> dict[str, np.ndarray]:
        """Each camera's (T, H, W, 3) frames. Each is copied as it is drawn, so that none is held twice."""
        videos: dict[str, np.ndarray] = {}
        for index, frame in enumerate(self._simulation.render_all(self._snapshots)):
            for name, image in frame.items():
                if index == 0:
                    videos[name] = np.empty((len(self._snapshots), *image.shape), image.dtype)
                videos[name][index] = image
        return videos


def demonstrate(
    simulation: Simulation, layout: Layout, adversarial: bool, images: bool = True, hooks: Sequence[Hook] = ()
) -> Attempt:
    """Runs the expert on a layout. Images are drawn afterwards, and only for a success. `hooks` may watch."""
    simulation.reset(layout, disturbed=True)
    expert = Expert(simulation, Stream.EXPERT.of(layout))
    strikes = Strikes(simulation, expert, adversarial)
    recorder = Recorder(simulation, expert, strikes)
    frames = rollout(simulation, expert, [strikes, recorder, *hooks], frame_limit(simulation))
    fault = outcome_of(simulation, expert, frames)
    if fault is None and strikes.planned and not strikes.count:
        name = simulation.targets[strikes.planned[0]]
        fault = Fault(ExpertFailure.NOT_PERTURBED, f"the adversary found no free pose within reach for {name!r}")
    if fault is not None:
        return Attempt(layout.index, layout.seed, strikes.count, failure=fault.kind, detail=fault.detail)
    return Attempt(layout.index, layout.seed, strikes.count, recorder.episode(images))


def frame_limit(simulation: Simulation, seconds_a_subtask: float = SECONDS_A_SUBTASK) -> int:
    """How many frames a demonstration may take."""
    return round(seconds_a_subtask * simulation.robot.settings.rate * len(simulation.progress.assignments))


def outcome_of(simulation: Simulation, expert: Expert, frames: int) -> Fault | None:
    """Why a rollout of this many of the expert's frames is no demonstration, or None if it is one."""
    if expert.fault is not None:
        return expert.fault
    if not frames:
        return Fault(ExpertFailure.SUCCESS_TEST, "the task has succeeded before the robot has moved")
    if not simulation.succeeded():
        seconds = frames / simulation.robot.settings.rate
        return Fault(ExpertFailure.TIMEOUT, f"{expert.current[0].skill} was still under way after {seconds:g} s")
    return None


def replay(simulation: Simulation, layout: Layout, episode: Episode) -> bool:
    """Whether a generated episode's actions succeed again on its layout."""
    simulation.reset(layout, disturbed=True)
    for frame, action in enumerate(episode.action):
        if episode.labels and episode.labels.perturbed[frame]:
            simulation.perturb()
        simulation.step(action)
    return simulation.succeeded()
