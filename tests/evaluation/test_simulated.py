import pickle
from dataclasses import replace

import av
import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.records import TrialFailure
from hypersim.evaluation.simulated import evaluate_in_simulation
from hypersim.evaluation.table import clip_path, read_trials
from hypersim.stage import INLINE
from tests.evaluation.factories import AT_ONCE, MISSED, Scripted, cell, entry_of, expert_actions, layouts

BRIEF = EvaluationSettings(trials=2, attempt_seconds=0.2, clips=0)


def evaluate(policy, settings, out, compute=INLINE, where=None):
    return evaluate_in_simulation(where or cell(), layouts(), entry_of(policy), settings, out, compute)


def test_a_blind_policy_succeeds_until_the_target_is_moved(tmp_path):
    actions = expert_actions(0)
    settings = EvaluationSettings(trials=1, attempt_seconds=len(actions) / 20 + 0.5, clips=1)
    metrics = evaluate(Scripted(actions), settings, tmp_path)
    static, perturbed = read_trials(tmp_path)
    assert static.score == AT_ONCE
    assert static.frames <= len(actions)
    assert (metrics["sr1"], metrics["perturbed_sr3"], metrics["source"]) == (1, 0, "simulation")
    assert static.setup == perturbed.setup
    with av.open(clip_path(tmp_path, static)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert (len(frames), frames[0].shape) == (static.frames, (72, 192, 3))


def test_an_idle_policy_runs_out_of_time_and_gets_images_only_when_it_looks(tmp_path):
    policy = Scripted([cell().robot.home], look=3)
    evaluate(policy, BRIEF, tmp_path)
    assert [(trial.score, trial.frames) for trial in read_trials(tmp_path)] == [(MISSED, 12)] * 4
    assert [bool(seen.images) for seen in policy.seen] == [True, False, False] * 16
    assert policy.resets == 4
    assert "plug" in policy.seen[0].instruction


def test_a_policy_that_gives_nan_fails_its_trials_and_not_the_run(tmp_path):
    assert evaluate(Scripted([np.full(7, np.nan)]), BRIEF, tmp_path)["sr3"] == 0
    assert {trial.score.failure for trial in read_trials(tmp_path)} == {TrialFailure.SAFETY_STOP}


def test_a_policy_for_another_robot_is_refused(tmp_path):
    other = cell().robot.declaration().model_copy(update={"gripper": "1 closed, 0 open"})
    with pytest.raises(InputError, match="does not fit this robot: its gripper"):
        evaluate(Scripted([cell().robot.home], other), BRIEF, tmp_path)


def test_a_task_with_nothing_to_move_has_no_perturbed_rate(tmp_path):
    task = cell().task
    subtasks = tuple(subtask.model_copy(update={"moved_within": None}) for subtask in task.subtasks)
    calm = replace(cell(), task=task.model_copy(update={"subtasks": subtasks}))
    assert evaluate(Scripted([cell().robot.home]), BRIEF, tmp_path, where=calm)["perturbed_sr1"] is None


class Mortal:
    """Pickles its work, as a cluster does, and dies after so many items."""

    def __init__(self, lives):
        self.lives, self.done = lives, 0

    def map(self, make_worker, items):
        worker = pickle.loads(pickle.dumps(make_worker))()
        for item in items:
            if self.done == self.lives:
                raise KeyboardInterrupt
            self.done += 1
            yield pickle.loads(pickle.dumps(worker(item)))


def test_an_interrupted_evaluation_resumes_to_the_same_table(tmp_path):
    policy = Scripted(expert_actions(0))
    evaluate(policy, BRIEF, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        evaluate(policy, BRIEF, tmp_path / "cut", Mortal(3))
    with (tmp_path / "cut" / ".scratch" / "trials.jsonl").open("ab") as journal:
        journal.write(b'\n{"weights": "to')
    evaluate(policy, BRIEF, tmp_path / "cut", rest := Mortal(9))
    assert rest.done == 1
    assert read_trials(tmp_path / "cut") == read_trials(tmp_path / "whole")
