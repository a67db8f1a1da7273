"""One attempt of the expert at a layout, with or without the adversary, and its replay."""

from collections.abc import Sequence

import numpy as np

from hypersim.expert.expert import Expert
from hypersim.expert.strikes import Strikes, plan_moves
from hypersim.geometry.ellipses import box_ellipses
from hypersim.geometry.transforms import to_vector, yaw_of
from hypersim.robot.declaration import Observation
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode, Labels
from hypersim.sim.rollout import Hook, rollout
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.skills.failures import ExpertFailure, Fault

SECONDS_A_SUBTASK = 15


class Recorder(Hook):
    """Keeps each frame with the expert's labels. It keeps poses and not images, which are drawn for a success only."""

    def __init__(self, simulation: Simulation, expert: Expert, strikes: Strikes | None = None) -> None:
        self._simulation = simulation
        self._expert = expert
        self._strikes = strikes
        self._after_cut = False
        self._rows: list[tuple] = []
        self._snapshots: list[np.ndarray] = []
        self._targets: list[tuple[np.ndarray, np.ndarray]] = []

    def __len__(self) -> int:
        return len(self._rows)

    def cut_to(self, expert: Expert) -> None:
        """Goes on with another expert, after the scene has jumped. Its first frame is labelled as perturbed."""
        self._expert = expert
        self._after_cut = bool(self._rows)

    def on_action(self, observation: Observation, action: np.ndarray) -> None:
        expert = self._expert
        target = expert.current[0].skill.target.pose
        perturbed = self._after_cut or (self._strikes is not None and self._strikes.just_struck)
        self._after_cut = False
        labels = (expert.subtask, expert.phase, perturbed, (*target[:3, 3], yaw_of(target)), expert.waypoints)
        self._targets.append((target, expert.current[0].skill.landmark))
        self._snapshots.append(self._simulation.snapshot())
        self._rows.append((observation.state, observation.tool, action, *labels))

    def episode(self, images: bool) -> Episode:
        """What has been recorded, which must be at least a frame."""
        simulation = self._simulation
        states, tools, actions, subtasks, phases, perturbed, targets, waypoints = map(
            np.array, zip(*self._rows, strict=True)
        )
        waypoints = to_vector(simulation.base_from_cell @ waypoints).reshape(tools.shape)
        pictures = self._images() if images else {}
        ellipses = self._target_ellipses() if images else None
        labels = Labels(subtasks, phases, perturbed, targets.astype(np.float32), waypoints.astype(np.float32), ellipses)
        return Episode(
            images=pictures,
            state=states,
            tool=tools,
            action=actions,
            tool_action=simulation.robot.tool_actions(actions),
            instruction=simulation.instruction,
            goal=simulation.goal,
            labels=labels,
        )

    def _target_ellipses(self) -> np.ndarray:
        """(T, 5 × cameras): where the box around each frame's landmark is in the images."""
        target_poses, landmarks = zip(*self._targets, strict=True)
        low, high = np.stack([(points.min(axis=0), points.max(axis=0)) for points in landmarks], axis=1)
        cell_from_box = np.array(target_poses)
        cell_from_box[:, :3, 3] += np.einsum("tij,tj->ti", cell_from_box[:, :3, :3], (low + high) / 2)
        cameras = [mounted.camera for mounted in self._simulation.robot.cameras.values()]
        poses = self._simulation.camera_poses(np.array(self._snapshots))
        ellipses = [
            box_ellipses(camera, np.linalg.inv(cell_from_camera) @ cell_from_box, high - low)
            for camera, cell_from_camera in zip(cameras, poses, strict=True)
        ]
        return np.hstack(ellipses).astype(np.float32)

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
    if fault is None and strikes.unmoved_subtask is not None:
        name = simulation.targets[strikes.unmoved_subtask]
        fault = Fault(ExpertFailure.NOT_PERTURBED, f"the adversary found no free pose within reach for {name!r}")
    if fault is None and strikes.just_struck:
        fault = Fault(ExpertFailure.SUCCESS_TEST, "the adversary's last move, and not the robot, completed the task")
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
    planned = plan_moves(simulation)
    for frame, action in enumerate(episode.action):
        exposed = simulation.exposed() if episode.labels and episode.labels.perturbed[frame] else None
        if exposed and (moves := planned.get(exposed.subtask)):
            simulation.perturb(moves.popleft().is_nudge)
        simulation.step(action)
    return simulation.succeeded()
