import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

from hypersim.deploy import campaign
from hypersim.deploy.campaign import run_campaign
from hypersim.deploy.config import DeploySettings
from hypersim.deploy.registered_scan import RegisteredScan
from hypersim.deploy.robot import EquipmentFault, Reading
from hypersim.deploy.schedule import blind_order
from hypersim.deploy.session import SessionProgress
from hypersim.deploy.setups import describe, in_words, write_booklet
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.batch import trial_specs
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.inbox import finished_trials, read_inbox
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.evaluation.records import Score, Source, TrialFailure
from hypersim.evaluation.sheets import write_sheet
from hypersim.sim.simulation import Simulation
from tests.deploy.factories import WIDE_OPEN, IdealRobot, Person, PhysicsRobot, in_bin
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


def idle():
    return Scripted([cell().robot.home])


def run(folder, person, policies=None, settings=BRIEF, slowdown=4, workspace=WIDE_OPEN, timeout=10, **options):
    policies = policies or {"weights": idle()}
    entries = {label: entry_of(policy, checksum(label)) for label, policy in policies.items()}
    deploy = DeploySettings(slowdown=slowdown, workspace=workspace, safety={"driver_timeout": timeout})
    return run_campaign(
        cell(), layouts(), entries, {}, folder, settings, deploy, robot=person.robot, console=person, **options
    )


def test_each_policy_is_tried_blind_and_recorded_with_its_video(tmp_path):
    policies, person = {"act/first": idle(), "act/second": idle()}, Person(IdealRobot())
    assert run(tmp_path, person, policies) == SessionProgress(recorded=4, left=0)
    for label, policy in policies.items():
        finished = finished_trials(read_inbox(tmp_path).rows, checksum(label), 1)
        assert [(trial.score, trial.source) for trial in finished.trials] == [(MISSED, Source.PHYSICAL)] * 2
        assert sorted(finished.videos) == ["perturbed-01", "static-01"]
        assert policy.resets == 2
        assert not any(label in text or checksum(label)[:8] in text for text in person.heard)
    assert person.sent_in_trial == 6 * DeploySettings().slowdown
    assert person.robot.closed


@pytest.mark.parametrize("start", [None, "in the bin"])
@pytest.mark.parametrize("answer", ["", "y", "quit"])
def test_nothing_moves_until_the_operator_types_go(tmp_path, start, answer):
    person = Person(IdealRobot(start and in_bin()), patience=3, Type=answer)
    assert run(tmp_path, person) == SessionProgress(recorded=0, left=2)
    assert person.robot.commands == []


def test_the_arm_is_homed_before_the_scene_is_set(tmp_path):
    person = Person(IdealRobot(in_bin()), patience=1)
    run(tmp_path, person)
    assert person.sent_when_asked[0] == 0 < person.sent_when_asked[1]
    np.testing.assert_allclose(person.robot.position, cell().robot.home)


@pytest.mark.parametrize("patience", [1, 2])
def test_a_key_stops_the_arm_at_once_and_is_a_failure_even_if_the_operator_leaves(tmp_path, patience):
    person = Person(IdealRobot(), keys={3: " "}, patience=patience, Did="yes")
    assert run(tmp_path, person).recorded == 1
    [row] = read_inbox(tmp_path).rows
    assert row.trial.score == Score(tar=patience == 2, sr1=False, sr3=False, failure=TrialFailure.SAFETY_STOP)
    assert (person.sent_in_trial, person.robot.stops) == (3, 2)  # The first stop ended the gripper's test.


def test_enter_ends_a_trial_for_the_operator_to_score(tmp_path):
    person = Person(IdealRobot(), keys={3: "\n"}, patience=5)
    run(tmp_path, person)
    assert [row.trial.score for row in read_inbox(tmp_path).rows] == [MISSED]
    assert (person.sent_in_trial, person.robot.stops) == (3, 2)  # The first stop ended the gripper's test.


def test_an_interrupted_session_resumes_where_it_stopped(tmp_path):
    assert run(tmp_path, Person(IdealRobot(), patience=4, In="1")) == SessionProgress(recorded=1, left=1)
    assert run(tmp_path, Person(IdealRobot())) == SessionProgress(recorded=1, left=0)
    assert [trial.score.sr1 for trial in finished_trials(read_inbox(tmp_path).rows, WEIGHTS, 1).trials] == [True, False]
    assert run(tmp_path, Person(IdealRobot())) == SessionProgress(recorded=0, left=0)


def test_the_arm_is_held_while_the_operator_moves_the_target(tmp_path):
    write_sheet(tmp_path / "typed.csv", make_trials([AT_ONCE]))
    actions, person = expert_actions(0), Person(IdealRobot(), In="1")
    settings = EvaluationSettings(physical_trials=1, attempt_seconds=len(actions) / 60)
    run(tmp_path, person, {"weights": Scripted(actions)}, settings, slowdown=1)
    move = describe(Simulation(cell()), layouts()[0]).move
    assert sum(f"Move plug to {in_words(move.pose)}" in text for text in person.heard) == 1
    assert person.sent_at_start < person.sent_when_asked[1] < len(person.robot.commands)
    assert person.robot.stops == 3
    assert finished_trials(read_inbox(tmp_path).rows, WEIGHTS, 1).trials[1].score == AT_ONCE


def test_a_success_counts_as_perturbed_only_if_the_target_was_moved(tmp_path):
    assert run(tmp_path, Person(IdealRobot(), In="1")) == SessionProgress(recorded=1, left=1)
    assert [(row.trial.perturbed, row.trial.score) for row in read_inbox(tmp_path).rows] == [(False, AT_ONCE)]


def test_the_order_of_policies_changes_from_set_up_to_set_up(tmp_path, rng):
    policies = [LoadedPolicy(idle(), checksum(name)) for name in "abc"]
    protocol = trial_specs(layouts() * 10, 30, cell().task)
    runs = blind_order(protocol, policies, tmp_path, Source.PHYSICAL, rng)
    assert [spec for spec, _ in runs] == [spec for spec in protocol for _ in "abc"]
    assert set(Counter(policy for _, policy in runs).values()) == {60}
    assert min(Counter(policy for _, policy in runs[::3]).values()) > 10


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


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_physical_session_needs_a_registered_scan_or_a_workspace(tmp_path, dry_run):
    with pytest.raises(InputError, match=r"deploy\.workspace.*placement\.base"):
        run(tmp_path, person := Person(IdealRobot()), workspace=None, dry_run=dry_run)
    assert (person.robot.commands, (tmp_path / "setups/guarded.png").exists()) == ([], dry_run)


def test_a_registered_scan_is_enough_and_the_operator_is_told_that_it_is_guarded(tmp_path):
    wall = np.array([[(0.5, -0.3, 0.5), (0.5, 0.3, 0.5), (0.5, 0, 1.2)]])
    assert run(tmp_path, person := Person(IdealRobot()), workspace=None, scan=RegisteredScan(wall)).recorded == 2
    assert any(text.startswith("Guarded:") and "the scan" in text for text in person.heard)


def test_a_workspace_that_does_not_hold_the_arm_at_home_is_refused(tmp_path):
    with pytest.raises(InputError, match="nearer to the workspace's top"):
        run(tmp_path, person := Person(IdealRobot()), workspace=WIDE_OPEN | {"z": (0, 0.9)})
    assert person.sent_when_asked == []


@pytest.mark.parametrize(
    ("method", "key"), [("state", "\x03"), ("images", " "), ("command", "\x03"), ("command", None)]
)
def test_a_blocked_driver_is_stopped_without_waiting_for_it(tmp_path, method, key):
    robot, unblocked, events = IdealRobot(), threading.Event(), []
    person, working = Person(robot), getattr(robot, method)

    def block_in_the_trial(*arguments):
        if person.sent_at_start is not None and person.sent_in_trial == 2 and not events:
            events.append("blocked")
            person.pressed = key
            unblocked.wait(60)
            events.append("returned")
        return working(*arguments)

    def stop():
        if events:
            events.append("stop")
            if key:
                unblocked.set()

    vars(robot).update({method: block_in_the_trial, "stop": stop})
    if key:
        person.patience = 1
        assert run(tmp_path, person, slowdown=1, timeout=30).recorded == 1
        assert events == ["blocked", "stop", "returned", "stop"]
    else:
        with pytest.raises(HyperSimError, match=r"command\(\) has not returned.*EMERGENCY STOP"):
            run(tmp_path, person, slowdown=1, timeout=1)
        assert (events, read_inbox(tmp_path).rows) == (["blocked", "stop"], [])
        unblocked.set()


def test_while_a_policy_is_late_the_arm_brakes_gently_and_the_keys_work(tmp_path):
    robot, unblocked = IdealRobot(), threading.Event()
    person = Person(robot, keys={7: " "}, patience=1)
    policy = Scripted([cell().robot.home + 0.9 * np.eye(7)[5]])
    act = policy.act
    policy.act = lambda observation: act(observation) if policy.frame < 3 else unblocked.wait(60)
    run(tmp_path, person, {"weights": policy}, slowdown=1)
    unblocked.set()
    turns = np.array(robot.commands[person.sent_at_start - 2 :])[:, 5]
    assert (person.sent_in_trial, read_inbox(tmp_path).rows[0].trial.note) == (7, "the operator pressed a key")
    assert np.abs(np.diff(turns, 2)).max() * 10**2 < 5.001


def grasping():
    return Scripted([np.append(cell().robot.home[:-1] + 0.9 * np.eye(6)[5], 0)])


@pytest.mark.parametrize(
    ("fault", "from_the_start", "cause"),
    [
        ({"frozen": True}, False, "camera is frozen"),
        ({"stuck": [6]}, True, "gripper was told to close, but reads 1.00"),
        ({"stuck": [6]}, False, "gripper was told to close, but reads 1.00"),
        ({"stuck": range(6)}, True, "has not moved at all"),
    ],
)
def test_broken_equipment_is_not_recorded_as_the_policys_failure(tmp_path, fault, from_the_start, cause):
    robot, policy = IdealRobot(), grasping()
    act = policy.act
    policy.act = lambda observation: vars(robot).update(fault) or act(observation)
    vars(robot).update(fault if from_the_start else {})
    with pytest.raises(EquipmentFault, match=f"{cause}.*not recorded"):
        run(tmp_path, Person(robot), {"weights": policy})
    assert read_inbox(tmp_path).rows == []


@pytest.mark.parametrize(("scale", "cause"), [(100, "reads 100, where 0 is closed"), (0.05, "told to open")])
def test_a_gripper_in_other_units_is_found_before_any_trial(tmp_path, scale, cause):
    robot, policy = IdealRobot(), idle()
    robot.state = lambda: Reading(robot.position * [1, 1, 1, 1, 1, 1, scale])
    with pytest.raises(EquipmentFault, match=cause):
        run(tmp_path, Person(robot), {"weights": policy})
    assert policy.seen == []


def test_fingers_that_the_policy_jammed_are_its_own_failure(tmp_path):
    robot, policy = IdealRobot(), grasping()
    act = policy.act
    policy.act = lambda observation: setattr(robot, "stuck", [6]) or act(observation)
    robot.stop = lambda: setattr(robot, "stuck", [])
    assert run(tmp_path, person := Person(robot), {"weights": policy}).recorded == 2
    assert sum("did not answer a command" in text for text in person.heard) == 2


@pytest.mark.parametrize("patience", [100, 1])
def test_an_arm_without_brakes_is_parked_or_held_by_hand_before_it_is_disconnected(tmp_path, patience):
    rest = in_bin(height=0.1)
    robot = IdealRobot(rest)
    robot.rest_joints = lambda: rest[:-1]
    robot.would_fall = lambda: np.abs(robot.position - rest)[:-1].max() > 0.01
    run(tmp_path, person := Person(robot, patience=patience))
    was_warned = any(text.startswith("SUPPORT THE ARM") for text in person.heard)
    assert (robot.closed, robot.would_fall(), was_warned) == (True, patience == 1, patience == 1)
