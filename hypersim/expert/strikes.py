"""When the adversary moves the target during a demonstration."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

from hypersim.expert.expert import Expert
from hypersim.sim.episode import Phase
from hypersim.sim.rollout import Hook
from hypersim.sim.simulation import Simulation
from hypersim.sim.streams import Stream
from hypersim.skills.progress import Assignment

RESPITE = 0.4
"""Seconds between two of the adversary's moves, at least."""
LATE_DISTANCES = (0.01, 0.03)
NUDGE_DISTANCES = (0.02, 0.09)
"""A late move, or a nudge, waits until the tool is nearer to its waypoint than a distance drawn between these."""


@dataclass(frozen=True)
class PlannedMove:
    """A move that the adversary means to make."""

    is_nudge: bool = False
    distance: float = math.inf
    """How near its waypoint the tool must be."""


def plan_moves(simulation: Simulation) -> dict[int, deque[PlannedMove]]:
    """By subtask, an adversarial episode's moves in their order. They depend on the layout alone."""
    cell = simulation.cell
    settings, scale = cell.adversary, cell.robot.settings.task_scale
    exposed = [index for index, subtask in enumerate(cell.task.subtasks) if subtask.moved_within]
    planned: dict[int, deque[PlannedMove]] = defaultdict(deque)
    if not exposed:
        return planned
    rng = Stream.STRIKES.of(simulation.layout)
    for subtask in rng.choice(exposed, rng.integers(1, settings.most + 1)).tolist():
        # A subtask's first move is never late, since a late one is missed if the tool arrives within a frame.
        is_late = bool(planned[subtask]) and rng.random() < settings.late
        planned[subtask].append(PlannedMove(distance=scale * rng.uniform(*LATE_DISTANCES) if is_late else math.inf))
    for subtask in rng.choice(exposed, settings.nudges).tolist():
        planned[subtask].append(PlannedMove(is_nudge=True, distance=scale * rng.uniform(*NUDGE_DISTANCES)))
    if rng.random() < settings.spared:
        return {subtask: deque(move for move in moves if move.is_nudge) for subtask, moves in planned.items()}
    return planned


class Strikes(Hook):
    """The paper's adversary moves the target when the expert arrives at its bottleneck, one to three times.

    Ours then also nudges it, which shows the corrections that a policy with a slightly wrong estimate has to make.
    """

    def __init__(self, simulation: Simulation, expert: Expert, adversarial: bool) -> None:
        self._simulation = simulation
        self._expert = expert
        self._last_frame = 0
        self.planned = plan_moves(simulation) if adversarial else {}
        """By subtask, the moves that it still means to make."""
        self.count = 0
        """How many moves it has made, not counting nudges."""
        self.just_struck = False

    def before_frame(self, frame: int) -> None:
        simulation, expert = self._simulation, self._expert
        self.just_struck = False
        if expert.phase is Phase.INTERACT or frame - self._last_frame < RESPITE * simulation.robot.settings.rate:
            return
        for each in expert.current:
            moves = self.planned.get(each.subtask)
            if moves and self._is_due(moves[0], each) and simulation.exposed() is each and not simulation.succeeded():
                self.just_struck = simulation.perturb(moves[0].is_nudge)
                if self.just_struck:
                    self._last_frame = frame
                    if not moves.popleft().is_nudge:
                        self.count += 1
                return

    @property
    def unmoved_subtask(self) -> int | None:
        """A subtask whose target it meant to move by more than a nudge, if it has made no such move at all."""
        meant = (subtask for subtask, moves in self.planned.items() if moves and not moves[0].is_nudge)
        return None if self.count else next(meant, None)

    def _is_due(self, move: PlannedMove, assignment: Assignment) -> bool:
        arm = assignment.scene.arm
        distance = math.dist(arm.tool_pose[:3, 3], self._expert.waypoints[arm.index, :3, 3])
        return distance <= move.distance and (move.is_nudge or assignment.at_bottleneck())
