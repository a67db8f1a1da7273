"""One attempt of the expert at a layout, with or without the adversary, and its replay."""

import numpy as np

from hypersim.geometry.transforms import to_vector, yaw_of
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt, Episode, ExpertFailure, Labels
from hypersim.sim.expert import Expert
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream

SECONDS_A_SUBTASK = 15
RESPITE = 0.4
"""Seconds between two of the adversary's moves, at least."""


def demonstrate(simulation: Simulation, layout: Layout, adversarial: bool, images: bool = True) -> Attempt:
    """Runs the expert. Images are drawn afterwards, and only for a success."""
    simulation.reset(layout, disturbed=True)
    expert, rate = Expert(simulation, Stream.EXPERT.of(layout)), simulation.robot.settings.rate
    strikes = _strikes(simulation, layout) if adversarial else []
    rows, struck, last = [], 0, 0
    for frame in range(SECONDS_A_SUBTASK * rate * len(simulation.targets)):
        perturbed = False
        if expert.subtask in strikes and frame - last >= RESPITE * rate and expert.at_bottleneck():
            perturbed = simulation.subtask() == expert.subtask and simulation.perturb()
            if perturbed:
                strikes.remove(expert.subtask)
                struck, last = struck + 1, frame
        action = expert.act()
        if action is None:
            break
        target = simulation.target(expert.subtask).pose
        label = (expert.subtask, expert.phase, perturbed, (*target[:3, 3], yaw_of(target)), expert.waypoint)
        rows.append((simulation.snapshot(), simulation.state, action, *label))
        simulation.step(action)
    else:
        return Attempt(layout.index, layout.seed, struck, failure=ExpertFailure.TIMEOUT)
    if failure := expert.failure or (ExpertFailure.NOT_PERTURBED if strikes and not struck else None):
        return Attempt(layout.index, layout.seed, struck, failure=failure)
    return Attempt(layout.index, layout.seed, struck, _episode(simulation, rows, images))


def replay(simulation: Simulation, layout: Layout, episode: Episode) -> bool:
    """Whether a generated episode's actions succeed again on its layout."""
    simulation.reset(layout, disturbed=True)
    for frame, action in enumerate(episode.action):
        if episode.labels and episode.labels.perturbed[frame]:
            simulation.perturb()
        simulation.step(action)
    return simulation.succeeded()


def _strikes(simulation: Simulation, layout: Layout) -> list[int]:
    """The subtask of each move that the adversary means to make."""
    rng, cell = Stream.STRIKES.of(layout), simulation.cell
    exposed = [index for index, subtask in enumerate(cell.task.subtasks) if subtask.moved_within]
    return rng.choice(exposed, rng.integers(1, cell.adversary.most + 1)).tolist() if exposed else []


def _episode(simulation: Simulation, rows: list[tuple], images: bool) -> Episode:
    snapshots, states, actions, subtasks, phases, perturbed, targets, waypoints = map(np.array, zip(*rows, strict=True))
    frames = simulation.render_all(list(snapshots)) if images else [{}]
    tools, commanded = (
        to_vector(np.array([simulation.robot.chain.forward_kinematics(row) for row in joints]))
        for joints in (states, actions)
    )
    waypoints = to_vector(simulation.base_from_cell @ waypoints)
    return Episode(
        images={name: np.stack([frame[name] for frame in frames]) for name in frames[0]},
        state=states.astype(np.float32),
        tool=tools.astype(np.float32),
        action=actions,
        tool_action=np.c_[commanded, actions[:, -1]].astype(np.float32),
        instruction=simulation.instruction,
        goal=simulation.goal,
        labels=Labels(subtasks, phases, perturbed, targets.astype(np.float32), waypoints.astype(np.float32)),
    )
