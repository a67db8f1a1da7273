"""What the user is told when generation gives up."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hypersim.data.config import VideoSettings
from hypersim.data.encode import encode_clip
from hypersim.errors import HyperSimError
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt
from hypersim.skills.failures import ExpertFailure

if TYPE_CHECKING:
    from hypersim.sim.task_setup import TaskSetup

REMEDIES = {
    ExpertFailure.NO_GRASP: "Make the object smaller, leave more room around it, or state its `grasps`",
    ExpertFailure.UNREACHABLE: "Bring the object's range in `layout` nearer the robot, or change `robot.stand`",
    ExpertFailure.NO_PATH: "Keep other objects out of the way, or make the goal larger",
    ExpertFailure.GRASP_FAILED: "Check the object's shape, and the gripper's `width` and `tool`",
    ExpertFailure.DROPPED: "Check the object's `mass` and `friction`, and the gripper's `force`",
    ExpertFailure.MISPLACED: "Make the goal larger or flatter, or the object steadier",
    ExpertFailure.NOT_DONE: "Check that the subtask's result can be had in this scene",
    ExpertFailure.SUCCESS_TEST: "Check the task's `success` against what its subtasks do",
    ExpertFailure.TIMEOUT: "Check what stands between the arm and the target",
    ExpertFailure.NOT_PERTURBED: "Give `moved_within` more room, or lower `adversary.shift`",
}


class GenerationFailed(HyperSimError):
    """Too few attempts succeeded. The message gives each kind of failure, with its first case."""

    def __init__(self, reason: str, attempts: Sequence[Attempt], clips: Path | None = None) -> None:
        super().__init__(reason, attempts, clips)
        self.reason = reason
        self.attempts = attempts
        self._clips = clips

    @property
    def examples(self) -> dict[ExpertFailure, Attempt]:
        """The first attempt that failed in each way."""
        return {attempt.failure: attempt for attempt in reversed(self.attempts) if attempt.failure}

    def __str__(self) -> str:
        counts = Counter(attempt.failure for attempt in self.attempts if attempt.failure)
        succeeded = len(self.attempts) - counts.total()
        lines = [f"generation stopped because {self.reason}. {succeeded} of {len(self.attempts)} attempts succeeded."]
        for failure, count in counts.most_common():
            example = self.examples[failure]
            lines.append(f"  {count} {failure}, first on layout {example.layout}: {example.detail}".rstrip(": "))
            lines.append(f"    {REMEDIES[failure]}.")
            if self._clips is not None:
                lines.append(f"    Watch it: {self._clips / f'{failure}.mp4'}")
        return "\n".join(lines)

    def filmed(
        self, cell: "TaskSetup", layouts: Sequence[Layout], adversarial: bool, folder: Path
    ) -> "GenerationFailed":
        """Replaces `folder` with a clip of each kind of failure, and returns the same error with their paths."""
        from hypersim.expert.film import film_attempt
        from hypersim.sim.simulation import Simulation

        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        simulation, rate = Simulation(cell), cell.robot.settings.rate
        for failure, attempt in self.examples.items():
            layout = next(layout for layout in layouts if layout.seed == attempt.seed)
            pictures = film_attempt(simulation, layout, adversarial)
            # The last picture is held for a second, since many a failure comes before the arm has moved.
            held = pictures[[*range(len(pictures)), *[len(pictures) - 1] * rate]]
            (folder / f"{failure}.mp4").write_bytes(encode_clip(held, rate, VideoSettings()))
        return GenerationFailed(self.reason, self.attempts, folder)
