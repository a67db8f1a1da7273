"""What is checked of an artifact once it is built. A failed check warns, and blocks nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from hypersim.pipeline.context import StageContext
from hypersim.pipeline.node import Node, Stage
from hypersim.pipeline.plan import Plan, Status
from hypersim.pipeline.versions import version_of
from hypersim.stage import INLINE, Compute, Metrics
from hypersim.store.files import write_atomically
from hypersim.study.preset import PAPER_DATASETS

if TYPE_CHECKING:
    from hypersim.data.checks import Verdict

MIN_PSNR = 15.0
MAX_MESH_MM = 25.0
MIN_COVERAGE = 0.7


class CheckOutcome(BaseModel):
    passed: bool
    message: str
    metrics: Metrics = {}


@dataclass(frozen=True)
class Subject:
    context: StageContext
    other: Path
    """The dataset that the check compares with, if it names one."""
    picture: Path
    """Where the check may draw one."""

    @property
    def folder(self) -> Path:
        return self.context.status.fresh().folder

    def metrics(self, *names: str) -> Metrics:
        found = self.context.status.fresh().manifest.metrics
        return {name: found.get(name) for name in names}


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    run: Callable[[Subject], "CheckOutcome | Verdict"]
    against: str | None = None
    """Another dataset of the task, without which the check does not run."""
    needs: str | None = None
    """A metric without which it does not run, as for splats that came with no photographs."""
    uses_workers: bool = False


def _consistent_frames(subject: Subject) -> CheckOutcome:
    metrics = subject.metrics("frames", "dropped", "reprojection_mm", "colour_agreement")
    if subject.metrics("format")["format"] == "mesh":
        return CheckOutcome(passed=True, message="The frames were all drawn from one mesh.", metrics=metrics)
    compared = metrics["reprojection_mm"] is not None or metrics["colour_agreement"] is not None
    frames, dropped = int(metrics["frames"] or 0), int(metrics["dropped"] or 0)
    message = f"{frames} frames are used and {dropped} were dropped."
    if frames and not compared:
        message += " They were not held against each other, so wrong axes or units would go unnoticed."
    return CheckOutcome(passed=not frames or (compared and dropped <= frames), message=message, metrics=metrics)


def _withheld_frames(subject: Subject) -> CheckOutcome:
    metrics = subject.metrics("psnr", "ssim")
    psnr = float(metrics["psnr"] or 0)
    return CheckOutcome(passed=psnr >= MIN_PSNR, message=f"PSNR is {psnr:.1f} dB on withheld frames.", metrics=metrics)


def _mesh_distance(name: str, to: str) -> Check:
    def run(subject: Subject) -> CheckOutcome:
        metrics = subject.metrics(name)
        distance = float(metrics[name] or 0)
        return CheckOutcome(
            passed=distance <= MAX_MESH_MM, message=f"It is {distance:.1f} mm from the {to}.", metrics=metrics
        )

    return Check(f"near_{to}", f"The mesh is within a median {MAX_MESH_MM:g} mm of the {to}.", run, needs=name)


def _camera_coverage(subject: Subject) -> CheckOutcome:
    metrics = subject.metrics("coverage", "residual_mm")
    coverage = float(metrics["coverage"] or 0)
    message = f"The scan covers {coverage:.0%} of what the robot's cameras see beyond the workcell."
    return CheckOutcome(passed=coverage >= MIN_COVERAGE, message=message, metrics=metrics)


def _replays(subject: Subject) -> "Verdict":
    from hypersim.data.checks import replays

    context = subject.context
    return replays(context.cell(), context.layouts("train"), subject.folder, compute=context.compute)


def _same_actions(subject: Subject) -> "Verdict":
    from hypersim.data.checks import same_actions

    return same_actions(subject.other, subject.folder)


def _wider_poses(subject: Subject) -> CheckOutcome:
    from hypersim.report.figures import target_poses

    metrics = target_poses({"BaseSim": subject.other, "ADSim": subject.folder}, subject.picture)
    base, adversarial = (float(metrics[label] or 0) for label in ("BaseSim", "ADSim"))
    message = f"ADSim's targets reach {adversarial:.1%} of the cells of position and yaw, and BaseSim's {base:.1%}."
    return CheckOutcome(passed=adversarial > base, message=message, metrics=metrics)


def _actions_in_range(subject: Subject) -> "Verdict":
    from hypersim.data.checks import actions_in_range

    return actions_in_range(subject.folder, subject.other)


def _robot_overlay(subject: Subject) -> "Verdict":
    from hypersim.data.overlay import overlay_robot

    return overlay_robot(subject.context.robot(), subject.folder, subject.picture)


_REPLAYS = Check("replays", "Stored actions succeed again in a fresh simulation.", _replays, uses_workers=True)
_ROBOT_OVERLAY = Check("robot_overlay", "The rendered robot lies on the recorded one.", _robot_overlay)
_CHECKS = {
    "capture": [Check("consistent_frames", "Most frames are usable, and they agree.", _consistent_frames)],
    "gaussians": [Check("withheld_frames", f"PSNR is at least {MIN_PSNR:g} dB.", _withheld_frames, needs="psnr")],
    "mesh": [_mesh_distance("splat_to_mesh_mm", "splats"), _mesh_distance("mesh_to_sensor_mm", "sensor")],
    "workcell": [Check("camera_coverage", f"At least {MIN_COVERAGE:.0%} of the view was scanned.", _camera_coverage)],
    "base_sim": [_REPLAYS],
    "ad_sim": [
        _REPLAYS,
        Check("wider_poses", "ADSim covers more target poses than BaseSim: Figure 7.", _wider_poses, "base_sim"),
    ],
    "3dgs_ad_sim": [
        _REPLAYS,
        Check("same_actions", "It differs from ADSim only in its images.", _same_actions, "ad_sim"),
    ],
    "demos": [
        Check("actions_in_range", "They command what the simulation does.", _actions_in_range, "ad_sim"),
        _ROBOT_OVERLAY,
    ],
}


def checks_of(node: Node) -> list[Check]:
    """The checks of an asset. A dataset that the study adds has those of its kind that need no other dataset."""
    name = node.key.rpartition("/")[2]
    if node.kind != "dataset":
        return _CHECKS.get(node.kind, [])
    if name in PAPER_DATASETS:
        return _CHECKS[name]
    return [_ROBOT_OVERLAY if node.stage is Stage.FOLDER_DATASET else _REPLAYS]


def run_check(plan: Plan, status: Status, check: Check, compute: Compute = INLINE) -> tuple[CheckOutcome, Path] | None:
    """The outcome and where its picture would be, or None if it cannot run. The same bytes are checked only once."""
    other = plan.status(f"{status.node.task}/dataset/{check.against}", None) if check.against else status
    if status.state != "fresh" or other.state != "fresh":
        return None
    if check.needs and status.fresh().manifest.metrics.get(check.needs) is None:
        return None
    checked = [each.fresh().manifest.reference.model_dump() for each in (status, other)]
    record = plan.project.cache / "checks" / f"{version_of(check.name, check.description, checked)}.json"
    picture = record.with_suffix(".png")
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        verdict = check.run(Subject(StageContext(plan.project, status, compute), other.fresh().folder, picture))
        write_atomically(record, CheckOutcome.model_validate(verdict, from_attributes=True).model_dump_json())
    return CheckOutcome.model_validate_json(record.read_bytes()), picture
