from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

from hypersim.deploy import campaign
from hypersim.deploy.campaign import Progress, blind_order, run_campaign
from hypersim.deploy.config import DeploySettings
from hypersim.deploy.setups import describe, in_words, write_booklet
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.batch import tickets
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.inbox import finished_trials, read_inbox
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.evaluation.records import Score, Source, TrialFailure
from hypersim.evaluation.sheets import write_sheet
from hypersim.sim.simulation import Simulation
from tests.deploy.factories import IdealRobot, PhysicsRobot, in_bin
from tests.evaluation.factories import (
    AT_ONCE,
    MISSED,
    WEIGHTS,
    Scripted,
    cell,
    checksum,
    entry_of,
    expert_actions,
    layouts,
    make_trials,
)

BRIEF = EvaluationSettings(physical_trials=1, attempt_seconds=0.1)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(campaign, "write_booklet", lambda cell, layouts, seconds, folder: folder / "index.html")


class Person:
    """Answers by what a question starts with, presses `keys` at those polls, and leaves after `patience` questions."""

    def __init__(self, robot, keys=None, patience=100, **answers):
        self.answers = {"Type": "go", "In": "none", "Did": "no", "Which": "app", "Record": "y"} | answers
        self.robot, self.keys, self.patience, self.polls = robot, keys or {}, patience, 0
        self.heard, self.sent_when_asked = [], []

    def say(self, text):
        self.heard.append(text)

    def ask(self, question):
        self.heard.append(question)
        self.sent_when_asked.append(len(self.robot.commands))
        if len(self.sent_when_asked) > self.patience:
            raise KeyboardInterrupt
        return self.answers[question.split()[0]]

    def listening(self):
        return nullcontext()

    def key(self, seconds):
        self.polls += 1
        return self.keys.get(self.polls)


def idle():
    return Scripted([cell().robot.home])


def run(folder, person, policies=None, settings=BRIEF, slowdown=4, **options):
    policies = policies or {"weights": idle()}
    entries = {label: entry_of(policy, checksum(label)) for label, policy in policies.items()}
    deploy = DeploySettings(slowdown=slowdown)
    return run_campaign(
        cell(), layouts(), entries, {}, folder, settings, deploy, robot=person.robot, console=person, **options
    )


def test_each_policy_is_tried_blind_and_recorded_with_its_video(tmp_path):
    policies, person = {"act/first": idle(), "act/second": idle()}, Person(IdealRobot())
    assert run(tmp_path, person, policies) == Progress(recorded=4, left=0)
    for label, policy in policies.items():
        finished = finished_trials(read_inbox(tmp_path).rows, checksum(label), 1)
        assert [(trial.score, trial.source) for trial in finished.trials] == [(MISSED, Source.PHYSICAL)] * 2
        assert sorted(finished.videos) == ["perturbed-01", "static-01"]
        assert policy.resets == 2
        assert not any(label in text or checksum(label)[:8] in text for text in person.heard)
    assert len(person.robot.commands) == 4 * 6 * DeploySettings().slowdown
    assert person.robot.closed


@pytest.mark.parametrize("start", [None, "in the bin"])
@pytest.mark.parametrize("answer", ["", "y", "quit"])
def test_nothing_moves_until_the_operator_types_go(tmp_path, start, answer):
    person = Person(IdealRobot(start and in_bin()), patience=3, Type=answer)
    assert run(tmp_path, person) == Progress(recorded=0, left=2)
    assert person.robot.commands == []


def test_the_arm_is_homed_before_the_scene_is_set(tmp_path):
    person = Person(IdealRobot(in_bin()), patience=1)
    run(tmp_path, person)
    assert person.sent_when_asked[0] == 0 < person.sent_when_asked[1]
    np.testing.assert_allclose(person.robot.position, cell().robot.home)


@pytest.mark.parametrize("patience", [1, 2])
def test_a_key_stops_the_arm_at_once_and_is_a_failure_even_if_the_operator_leaves(tmp_path, patience):
    person = Person(IdealRobot(), keys={6: " "}, patience=patience, Did="yes")
    assert run(tmp_path, person).recorded == 1
    [row] = read_inbox(tmp_path).rows
    assert row.trial.score == Score(tar=patience == 2, sr1=False, sr3=False, failure=TrialFailure.SAFETY_STOP)
    assert (len(person.robot.commands), person.robot.stops) == (3, 1)


def test_enter_ends_a_trial_for_the_operator_to_score(tmp_path):
    person = Person(IdealRobot(), keys={6: "\n"}, patience=5)
    run(tmp_path, person)
    assert [row.trial.score for row in read_inbox(tmp_path).rows] == [MISSED]
    assert (len(person.robot.commands), person.robot.stops) == (3, 1)


def test_an_interrupted_session_resumes_where_it_stopped(tmp_path):
    assert run(tmp_path, Person(IdealRobot(), patience=4, In="1")) == Progress(recorded=1, left=1)
    assert run(tmp_path, Person(IdealRobot())) == Progress(recorded=1, left=0)
    assert [trial.score.sr1 for trial in finished_trials(read_inbox(tmp_path).rows, WEIGHTS, 1).trials] == [True, False]
    assert run(tmp_path, Person(IdealRobot())) == Progress(recorded=0, left=0)


def test_the_arm_is_held_while_the_operator_moves_the_target(tmp_path):
    write_sheet(tmp_path / "typed.csv", make_trials([AT_ONCE]))
    actions, person = expert_actions(0), Person(IdealRobot(), In="1")
    settings = EvaluationSettings(physical_trials=1, attempt_seconds=len(actions) / 60)
    run(tmp_path, person, {"weights": Scripted(actions)}, settings, slowdown=1)
    move = describe(Simulation(cell()), layouts()[0]).move
    assert sum(f"Move plug to {in_words(move.pose)}" in text for text in person.heard) == 1
    assert 0 < person.sent_when_asked[1] < len(person.robot.commands)
    assert person.robot.stops == 2
    assert finished_trials(read_inbox(tmp_path).rows, WEIGHTS, 1).trials[1].score == AT_ONCE


def test_a_success_counts_as_perturbed_only_if_the_target_was_moved(tmp_path):
    assert run(tmp_path, Person(IdealRobot(), In="1")) == Progress(recorded=1, left=1)
    assert [(row.trial.perturbed, row.trial.score) for row in read_inbox(tmp_path).rows] == [(False, AT_ONCE)]


def test_the_order_of_policies_changes_from_set_up_to_set_up(tmp_path, rng):
    entrants = [LoadedPolicy(idle(), checksum(name)) for name in "abc"]
    protocol = tickets(layouts() * 10, 30, cell().task)
    runs = blind_order(protocol, entrants, tmp_path, Source.PHYSICAL, rng)
    assert [ticket for ticket, _ in runs] == [ticket for ticket in protocol for _ in "abc"]
    assert set(Counter(entrant for _, entrant in runs).values()) == {60}
    assert min(Counter(entrant for _, entrant in runs[::3]).values()) > 10


def test_records_from_other_set_ups_are_not_resumed(tmp_path):
    write_sheet(tmp_path / "old.csv", [replace(make_trials([AT_ONCE])[0], setup="s0123456789")])
    with pytest.raises(InputError, match="another set-up"):
        run(tmp_path, Person(IdealRobot()))


def test_a_policy_for_another_robot_is_refused_before_anything_moves(tmp_path):
    policy = Scripted([], cell().robot.declaration().model_copy(update={"rate": 30}))
    with pytest.raises(InputError, match="its rate is 30"):
        run(tmp_path, person := Person(IdealRobot()), {"other": policy})
    assert person.heard == person.robot.commands == []


def test_one_session_at_a_time(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(HyperSimError, match="another session"):
        run(tmp_path, Person(IdealRobot()))


def test_a_dry_run_asks_the_policy_but_moves_and_records_nothing(tmp_path):
    policy, person = idle(), Person(IdealRobot())
    run(tmp_path, person, {"weights": policy}, dry_run=True)
    assert policy.seen and (tmp_path / "setups" / "dry-run.png").exists()
    assert (person.robot.commands, person.robot.stops, read_inbox(tmp_path).rows) == ([], 0, [])
    with pytest.raises(HyperSimError, match="would have stopped bad: the action is not finite"):
        run(tmp_path, person, {"bad": Scripted([np.full(7, np.nan)])}, dry_run=True)


def test_a_rehearsal_is_never_recorded_as_physical(tmp_path):
    assert run(tmp_path, Person(PhysicsRobot())).recorded == 2
    assert {row.trial.source for row in read_inbox(tmp_path).rows} == {Source.STAND_IN}
    assert finished_trials(read_inbox(tmp_path).rows, WEIGHTS, 1).trials == []


def test_the_booklet_shows_each_set_up_and_its_move(tmp_path):
    page = write_booklet(cell(), layouts()[:1], 60, tmp_path).read_text()
    setup = describe(Simulation(cell()), layouts()[0])
    assert in_words(setup.poses["plug"]) in page and in_words(setup.move.pose) in page
    assert "60 s" in page and (tmp_path / "trial-01.png").stat().st_size > 10_000
    assert (np.abs(setup.move.pose - setup.poses["plug"])[:2, 3] >= 0.02).all()
