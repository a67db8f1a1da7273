import io

import av
import numpy as np

from hypersim.evaluation.action_log import read_actions
from hypersim.evaluation.config import EvaluationSettings
from hypersim.evaluation.protocol import TrialSpec
from hypersim.evaluation.replay import enlarged, replay_trial
from hypersim.evaluation.simulated import evaluate_in_simulation, simulated_backend
from hypersim.evaluation.table import clip_path, read_trials
from tests.evaluation.factories import AT_ONCE, Scripted, cell, entry_of, expert_actions, layouts


def frames_of(video):
    with av.open(video) as container:
        return [(frame.time, frame.height) for frame in container.decode(video=0)]


def test_only_a_failure_is_filmed_and_both_trials_replay_from_their_actions(tmp_path):
    actions = expert_actions(0)
    settings = EvaluationSettings(trials=1, attempt_seconds=len(actions) / 20 + 0.5, clips=0)
    evaluate_in_simulation(cell(), layouts(), entry_of(Scripted(actions, look=5)), settings, tmp_path)
    static, perturbed = read_trials(tmp_path)
    assert (static.score, perturbed.failed) == (AT_ONCE, True)
    assert not clip_path(tmp_path, static).exists()
    times, _ = zip(*frames_of(clip_path(tmp_path, perturbed)), strict=True)
    np.testing.assert_allclose(np.diff(times), 0.5)
    assert len(times) == -(-perturbed.frames // 5)
    assert frames_of(io.BytesIO(enlarged(clip_path(tmp_path, perturbed))))[0][1] == 480

    plug = next(placement for placement in layouts()[0].placements if placement.name == "plug")
    np.testing.assert_allclose((perturbed.target.x, perturbed.target.y), plug.cell_from_object[:2, 3], atol=1e-4)
    backend = simulated_backend(cell(), settings.attempt_seconds)
    for trial in (static, perturbed):
        spec = TrialSpec(1, layouts()[0], trial.perturbed)
        again = replay_trial(backend, spec, cell().robot.declaration(), read_actions(tmp_path, trial.name))
        assert (again.trial.score, again.trial.frames) == (trial.score, trial.frames)
        assert [height for _, height in frames_of(io.BytesIO(again.video))] == [480] * trial.frames
