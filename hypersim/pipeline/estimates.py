"""Roughly how much processor time and disk an asset takes to build.

The rates are those of the shipped robot and tasks with compact ACT, on one core of an AMD EPYC. They order the work of
a run, and tell a user whether it takes minutes or days and whether it fits on the disk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.robustness.shifts import CONDITIONS
from hypersim.store.sizes import size_of

START_SECONDS = 2.0
SMALL_BYTES = 2**19
"""What any artifact is allowed for its manifest, tables and pictures."""
FRAMES_PER_EPISODE = 50
REFERENCE_PIXELS = 2 * 96 * 72
"""The pixels of one frame of all the cameras, at which the rates of training and drawing were measured."""


@dataclass(frozen=True)
class EpisodeCost:
    """A cost of one episode, with a part that grows with the pixels of a frame."""

    fixed: float
    per_pixel: float

    def at(self, pixels: int) -> float:
        return self.fixed + self.per_pixel * pixels


EPISODE_SECONDS = EpisodeCost(0.09, 0.4e-6)
SCANNED_EPISODE_SECONDS = EpisodeCost(0.09, 8e-6)
STAND_IN_EPISODE_SECONDS = EpisodeCost(0.45, 18e-6)
EPISODE_BYTES = EpisodeCost(20_000, 3.0)
EPISODES_PER_TRIAL = 5
"""A layout is tried static and perturbed, with a policy in the loop and up to three attempts."""
LAYOUT_SECONDS, LAYOUT_BYTES = 0.02, 600
SAMPLE_SECONDS = 1 / 1960
FIT_STEP_SECONDS = 0.02
"""At 320 pixels along the longer side."""
GAUSSIAN_BYTES = 68
IMPORT_SECONDS, IMPORT_BYTES = 15.0, 2 * 2**20
"""For a stage whose work depends on the user's files more than on the study."""


@dataclass(frozen=True)
class Estimate:
    """The cost of building one asset."""

    core_seconds: float = START_SECONDS
    stored_bytes: float = SMALL_BYTES
    scratch_bytes: float = 0
    """The further disk that it needs until it is finished."""


def estimate(plan: Plan, status: Status) -> Estimate:
    """The cost of building an asset, without its inputs."""
    settings, stage = status.settings, status.node.stage
    if stage in (Stage.CAPTURE, Stage.MESH, Stage.WORKCELL, Stage.RECORDED_DEMOS, Stage.FOLDER_DATASET):
        return Estimate(IMPORT_SECONDS, IMPORT_BYTES)
    if stage is Stage.GAUSSIANS:
        fit = settings["gaussians"]
        steps = min(fit.max_steps, fit.passes * fit.max_frames)
        return Estimate(steps * FIT_STEP_SECONDS * (fit.image_size / 320) ** 2, fit.max_gaussians * GAUSSIAN_BYTES)
    if stage is Stage.LAYOUTS:
        return Estimate(START_SECONDS + settings["count"] * LAYOUT_SECONDS, settings["count"] * LAYOUT_BYTES)
    pixels = _pixels(plan, status)
    if stage is Stage.CHECKPOINT:
        policy = settings["policy"]
        steps = settings["mixture"].steps(policy.steps)
        seconds = steps * policy.batch_size * SAMPLE_SECONDS * pixels / REFERENCE_PIXELS
        return Estimate(START_SECONDS + seconds, SMALL_BYTES, _decoded_bytes(status, pixels))
    if episodes := _episodes(status):
        stored = episodes * EPISODE_BYTES.at(pixels)
        return Estimate(START_SECONDS + episodes * _episode_rate(status).at(pixels), stored, scratch_bytes=stored)
    if stage is Stage.CORRECTIONS:
        episodes = settings["corrections"].rollouts
        return Estimate(
            START_SECONDS + episodes * _episode_rate(status).at(pixels), episodes * EPISODE_BYTES.at(pixels)
        )
    if "evaluation" in settings:
        episodes = settings["evaluation"].trials * EPISODES_PER_TRIAL
        if stage is Stage.ROBUSTNESS:
            # Its trials are static only, which halves them, but many use all their attempts.
            episodes *= len(CONDITIONS)
        return Estimate(START_SECONDS + episodes * _episode_rate(status).at(pixels))
    return Estimate()


def wall_seconds(plan: Plan, work: Sequence[Status], cores: int) -> float:
    """How long these assets take on so many cores, given that no training is spread over several."""
    seconds = {status: estimate(plan, status).core_seconds for status in work}
    trainings = [cost for status, cost in seconds.items() if status.node.stage is Stage.CHECKPOINT]
    longest = max(trainings, default=0)
    others = sum(seconds.values()) - sum(trainings)
    return max(sum(seconds.values()) / cores, longest + others / cores)


def disk_needed(plan: Plan, work: Sequence[Status], at_once: int) -> float:
    """The further bytes that these assets need when `at_once` of them may be under way, less what drafts hold."""
    estimates = [estimate(plan, status) for status in work]
    scratch = sorted((each.scratch_bytes for each in estimates), reverse=True)[:at_once]
    versions = tuple(status.version for status in work if status.version)
    resumed = sum(size_of(draft) for draft in plan.project.store.drafts() if draft.name.startswith(versions))
    return max(0, sum(each.stored_bytes for each in estimates) + sum(scratch) - resumed)


def _pixels(plan: Plan, status: Status) -> int:
    robot = plan.project.study.robot_for(status.node.task)
    return len(robot.cameras) * math.prod(robot.image_size)


def _episodes(status: Status) -> int:
    """How many episodes a dataset has or will have; 0 for any other asset, and for recordings not yet imported."""
    if status.node.kind != "dataset":
        return 0
    if status.state == "fresh":
        return int(status.fresh().manifest.metrics.get("episodes") or 0)
    return status.settings.get("demonstrations") or status.settings.get("dataset", {}).get("episodes", 0)


def _frames(dataset: Status) -> float:
    """How many frames a dataset has, or is expected to have."""
    counted = dataset.fresh().manifest.metrics.get("frames") if dataset.state == "fresh" else None
    return float(counted or _episodes(dataset) * FRAMES_PER_EPISODE)


def _episode_rate(status: Status) -> EpisodeCost:
    if "stand_in" in status.settings:
        return STAND_IN_EPISODE_SECONDS
    return SCANNED_EPISODE_SECONDS if "gaussians" in status.parents else EPISODE_SECONDS


def _decoded_bytes(checkpoint: Status, pixels: int) -> float:
    """The size of a training's cache of decoded frames."""
    frames = sum(map(_frames, checkpoint.parents.values()))
    return min(frames * pixels * 3, checkpoint.settings["policy"].cache_gb * 1e9)
