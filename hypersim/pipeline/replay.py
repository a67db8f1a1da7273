"""Finds a trial of an evaluation, and shows it."""

import math

from hypersim.deploy.unattended import unattended_backend
from hypersim.errors import InputError, unknown_name
from hypersim.evaluation.action_log import read_actions
from hypersim.evaluation.batch import EvalBackend
from hypersim.evaluation.protocol import TrialSpec
from hypersim.evaluation.records import Source, Trial, condition_name, setup_of
from hypersim.evaluation.replay import enlarged, replay_trial
from hypersim.evaluation.simulated import simulated_backend
from hypersim.evaluation.table import clip_path, read_trials
from hypersim.geometry.transforms import yaw_of
from hypersim.pipeline.context import StageContext
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.stages.trials import stand_in_maker
from hypersim.policy.card import read_card
from hypersim.robustness.shifts import ALL, CONDITIONS
from hypersim.robustness.suite import shifted_backend
from hypersim.scene.layout import Layout
from hypersim.scene.layouts import read_layouts

KINDS = ("sim_eval", "robustness", "trials", "robot_eval")


class EvaluatedTrials:
    """The trials of a fresh asset of one of the `KINDS`."""

    def __init__(self, plan: Plan, key: str, scan: str | None) -> None:
        if plan.node(key).kind not in KINDS:
            raise InputError(f"{key} has no trials. Give the key of an asset of these kinds: {', '.join(KINDS)}.")
        status = plan.find(key, scan)
        self.scan = status.scan
        self._plan = plan
        self._label = status.label
        self._trials = read_trials(status.fresh().folder)
        self._context = StageContext(plan.project, status.parents.get("trials", status))

    def failures(self, only_perturbed: bool, shift: str | None) -> str:
        """A line for each failed trial, of one condition if that is given."""
        self._check_shift(shift)
        trials = [trial for trial in self._trials if shift in (None, trial.shift)]
        trials = [trial for trial in trials if trial.perturbed or not only_perturbed]
        lines = [f"{trial.name:22}{_outcome(trial):24}{trial.target or ''}" for trial in trials if trial.failed]
        return "\n".join([*lines, f"{len(lines)} of {len(trials)} trials failed. Watch one with --trial N."])

    def find(self, number: int, perturbed: bool, shift: str | None) -> Trial:
        """One trial. In a shift suite it is by default the one under all the shifts."""
        self._check_shift(shift)
        shift = shift or (ALL if self._is_suite else None)
        alike = {trial.number: trial for trial in self._trials if (trial.perturbed, trial.shift) == (perturbed, shift)}
        if not alike:
            raise InputError(f"{self._label} has no {condition_name(perturbed)} trials.")
        if number not in alike:
            raise InputError(f"{self._label} has no trial {number}. They run from {min(alike)} to {max(alike)}.")
        return alike[number]

    def replay(self, trial: Trial) -> tuple[str, bytes]:
        """The trial's set-up and outcome in words, and an MP4 video, which is empty if a robot's was not filmed."""
        lines = [f"{self._label}, {trial.name} ({trial.source}): {_outcome(trial)}. {trial.note}".rstrip()]
        if trial.shift:
            lines.append(f"Shift: {CONDITIONS[trial.shift]}")
        if trial.source is Source.PHYSICAL:
            return "\n".join([*lines, *self._physical_setup(trial)]), self._physical_video(trial)
        context = self._context
        spec = TrialSpec(trial.number, context.trial_layouts()[trial.number - 1], trial.perturbed)
        declaration = read_card(context.input("checkpoint")).declaration
        actions = read_actions(context.status.fresh().folder, trial.name)
        again = replay_trial(self._backend(trial), spec, declaration, actions)
        lines += [f"Instruction: {again.instruction}", *_setup(trial, again.layout)]
        if (again.trial.score, again.trial.frames) != (trial.score, trial.frames):
            lines.append(
                f"Warning: on this machine the stored actions went otherwise ({_outcome(again.trial)}, after "
                f"{again.trial.frames} frames and not {trial.frames}), so the video is not quite the trial."
            )
        return "\n".join(lines), again.video

    @property
    def _is_suite(self) -> bool:
        return self._context.status.node.stage is Stage.ROBUSTNESS

    def _check_shift(self, shift: str | None) -> None:
        if shift and not self._is_suite:
            raise InputError(f"{self._label} has no shifts. Only a `robustness` asset takes --shift.")
        if shift and shift not in CONDITIONS:
            raise unknown_name("shift", shift, CONDITIONS)

    def _backend(self, trial: Trial) -> EvalBackend:
        context = self._context
        cell, seconds = context.cell(), context["evaluation"].attempt_seconds
        if trial.shift:
            return shifted_backend(cell, trial.shift, seconds)
        if trial.source is Source.SIMULATION:
            return simulated_backend(cell, seconds)
        robot = stand_in_maker(cell, context.input("workcell"), context["stand_in"])
        return unattended_backend(robot, cell, context["safety"], seconds)

    def _physical_setup(self, trial: Trial) -> list[str]:
        """The evaluation layout of the trial's number, if the record shows that the operator set that one out."""
        status = self._plan.find(f"{self._context.status.node.task}/eval_layouts")
        layouts = read_layouts(status.fresh().folder, "eval") if status.state == "fresh" else ()
        for layout in layouts[trial.number - 1 : trial.number]:
            if setup_of(layout) == trial.setup:
                return _setup(trial, layout)
        return [f"Its set-up ({trial.setup or 'not recorded'}) is not known to be one of the study's present layouts."]

    def _physical_video(self, trial: Trial) -> bytes:
        """The artifact keeps only the first few videos. The rest lie beside the records."""
        status = self._context.status
        stored = clip_path(status.fresh().folder, trial)
        video = self._plan.physical_records(status.node.task).finished(trial.weights).videos.get(trial.name, stored)
        return enlarged(video) if video.is_file() else b""


def _outcome(trial: Trial) -> str:
    if trial.failed:
        return f"failed at {trial.score.failure}" if trial.score.failure else "failed"
    return "succeeded at once" if trial.score.sr1 else "succeeded on a retry"


def _setup(trial: Trial, layout: Layout) -> list[str]:
    lines = [f"Set-up {trial.setup}, from the middle of the table, with x away from the robot and y to its left:"]
    width = max(len(placement.name) for placement in layout.placements)
    for placement in layout.placements:
        x, y, _ = 100 * placement.cell_from_object[:3, 3]
        yaw = math.degrees(yaw_of(placement.cell_from_object))
        model = placement.model.partition("/")[2]
        lines.append(f"  {placement.name:{width}}  x {x:5.1f} cm  y {y:5.1f} cm  yaw {yaw:4.0f}°  {model}".rstrip())
    return lines
