import pytest

from hypersim.errors import InputError
from hypersim.evaluation.inbox import finished_trials, read_inbox
from hypersim.evaluation.metrics import summarise
from hypersim.evaluation.records import Source
from hypersim.evaluation.robot_eval import evaluate_trials, import_trials
from hypersim.evaluation.sheets import write_sheet
from hypersim.evaluation.table import clip_path, read_trials
from tests.evaluation.factories import AT_ONCE, DROPPED, MISSED, ON_A_RETRY, WEIGHTS, checksum, make_trials

TRIALS = make_trials([AT_ONCE, MISSED, ON_A_RETRY], [DROPPED, AT_ONCE, ON_A_RETRY])


def finished(folder, count=3):
    return finished_trials(read_inbox(folder).rows, WEIGHTS, count)


def test_copies_and_splits_change_nothing(tmp_path):
    write_sheet(tmp_path / "all.csv", TRIALS)
    digest = finished(tmp_path).digest
    write_sheet(tmp_path / "all (1).CSV", TRIALS[::-1] + TRIALS[:1])
    write_sheet(tmp_path / "monday" / "some.csv", TRIALS[:2])
    (tmp_path / "~$all.csv").write_text("Excel's lock")
    assert (finished(tmp_path).trials, finished(tmp_path).digest) == (TRIALS, digest)


def test_a_correction_in_place_changes_the_table(tmp_path):
    write_sheet(tmp_path / "all.csv", TRIALS)
    before = finished(tmp_path)
    write_sheet(tmp_path / "all.csv", make_trials([AT_ONCE, AT_ONCE, ON_A_RETRY]) + TRIALS[3:])
    assert finished(tmp_path).digest != before.digest
    assert summarise(finished(tmp_path).trials)["sr3"] == 1


def test_a_contradiction_names_both_rows_and_spares_other_weights(tmp_path):
    other = make_trials([MISSED] * 3, weights=checksum("other"))
    write_sheet(tmp_path / "a.csv", TRIALS + other)
    write_sheet(tmp_path / "b.csv", make_trials([ON_A_RETRY]))
    with pytest.raises(InputError, match=r"a\.csv, line 2 and .*b\.csv, line 2 disagree on sr1"):
        finished(tmp_path)
    assert finished_trials(read_inbox(tmp_path).rows, checksum("other"), 3).trials == other


@pytest.mark.parametrize("beside_the_whole", [False, True])
def test_a_file_cut_at_any_byte_never_gives_a_wrong_rate(tmp_path, beside_the_whole):
    lines = [
        f"w{WEIGHTS[:12]},{one.number},{'perturbed' if one.perturbed else 'static'},"
        + ",".join("yes" if value else "no" for value in (one.score.tar, one.score.sr1, one.score.sr3))
        for one in TRIALS
    ]
    text, truth, accepted = "\n".join(["weights,trial,condition,tar,sr1,sr3", *lines]), summarise(TRIALS), 0
    if beside_the_whole:
        (tmp_path / "whole.csv").write_text(text)
    for length in range(len(text) + 1):
        (tmp_path / "cut.csv").write_text(text[:length])
        try:
            trials = finished(tmp_path).trials
        except InputError:
            continue
        if trials:
            accepted += 1
            assert all(value == truth[name] or not value for name, value in summarise(trials).items())
            assert len(trials) in (3, 6)
    assert accepted > 10


def test_an_unfinished_condition_waits_and_says_for_what(tmp_path):
    write_sheet(tmp_path / "all.csv", TRIALS[:4] + TRIALS[5:])
    assert finished(tmp_path).trials == TRIALS[:3]
    assert "2 of 3 perturbed trials (missing: 2)" in finished(tmp_path).progress


def test_retrained_weights_and_physical_tables_inherit_nothing(tmp_path):
    write_sheet(tmp_path / "old.csv", make_trials([AT_ONCE] * 3, weights=checksum("before retraining")))
    write_sheet(tmp_path / "rehearsal.csv", make_trials([AT_ONCE] * 3, source=Source.STAND_IN))
    assert finished(tmp_path).trials == []


def test_a_format_that_is_not_read_is_named_until_it_is_saved_in_one_that_is(tmp_path):
    (tmp_path / "trials.ods").write_bytes(b"PK")
    (tmp_path / "README.txt").write_text("Ask before you move the bins.")
    assert [sentence.split()[0] for sentence in read_inbox(tmp_path).unread] == [str(tmp_path / "trials.ods")]
    write_sheet(tmp_path / "trials.csv", TRIALS)
    assert read_inbox(tmp_path).unread == []


def test_a_trial_outside_the_protocol_is_refused(tmp_path):
    write_sheet(tmp_path / "all.csv", TRIALS)
    with pytest.raises(InputError, match=r"line 4: there is no trial 3.*physical_trials"):
        finished(tmp_path, count=2)


def test_ten_thousand_trials_become_an_evaluation(tmp_path):
    trials = make_trials([AT_ONCE, MISSED] * 2500, [AT_ONCE, MISSED, DROPPED, ON_A_RETRY] * 1250)
    write_sheet(tmp_path / "in" / "all.csv", trials)
    write_sheet(tmp_path / "in" / "static-01.csv", trials[:1])
    (tmp_path / "in" / "static-01.mp4").write_bytes(b"film")
    import_trials(tmp_path / "in", WEIGHTS, 5000, tmp_path / "trials")
    metrics = evaluate_trials(tmp_path / "trials", tmp_path / "robot_eval")
    assert [metrics[name] for name in ("source", "trials", "sr3", "perturbed_sr1")] == ["physical", 5000, 0.5, 0.25]
    assert read_trials(tmp_path / "robot_eval") == trials
    assert clip_path(tmp_path / "robot_eval", trials[0]).read_bytes() == b"film"


def test_records_that_change_under_a_build_are_not_stored(tmp_path):
    write_sheet(tmp_path / "all.csv", TRIALS)
    digest = finished(tmp_path).digest
    write_sheet(tmp_path / "all.csv", TRIALS[:3])
    with pytest.raises(InputError, match="changed while"):
        import_trials(tmp_path, WEIGHTS, 3, tmp_path / "out", digest)
