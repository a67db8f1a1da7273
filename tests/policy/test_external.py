"""Policies from elsewhere, as a study names them. LeRobot's checkpoints are in `lerobot_cases.py`."""

from contextlib import closing

import numpy as np
import pytest
from websockets.sync.server import serve

import hypersim
from hypersim.deploy import wire
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.register import add_checkpoint
from tests.deploy.factories import running
from tests.pipeline.factories import plan_of

KEY = "bin_sort/checkpoint/mine/unknown"
SEEN = hypersim.Observation({}, np.zeros(7), np.zeros(9))
CODE = """
class Constant:
    def __init__(self, robot, weights):
        self.action = [float(weights.read_text())] * robot.action_size

    def act(self, observation):
        return self.action

class Short(Constant):
    def act(self, observation):
        return [0, 1]

class Idle:
    def __init__(self, robot):
        pass
"""


def lab_with(root, **entry):
    (root / "mine.py").write_text(CODE)
    (root / "w.txt").write_text("0.25")
    plan_of(root, external_policies={"mine": entry})
    return hypersim.open(root, workers=0)


def test_a_class_is_kept_with_its_weights_and_other_weights_are_another_policy(tmp_path):
    lab = lab_with(tmp_path, python="mine:Constant", weights="w.txt")
    first = lab.build(KEY)
    (tmp_path / "w.txt").write_text("0.5")
    assert lab.build(KEY).metrics["checksum"] != first.metrics["checksum"]
    assert [lab.policy(checkpoint).act(SEEN)[0] for checkpoint in (first.path, KEY)] == [0.25, 0.5]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"python": "mine:Short", "weights": "w.txt"}, r"shape \(2,\), but this robot's `joint` action has 7"),
        ({"python": "mine:Constant"}, r"mine:Constant\(declaration\) failed.*weights"),
        ({"python": "mine:Idle"}, "has no method `act"),
    ],
)
def test_a_class_that_does_not_fit_fails_before_any_trial(tmp_path, entry, cause):
    with pytest.raises(hypersim.InputError, match=cause):
        lab_with(tmp_path, **entry).build(KEY)


def test_a_server_is_known_by_its_revision_and_not_by_its_address(tmp_path):
    def handle(connection):
        connection.send(wire.pack({}))
        for _ in connection:
            connection.send(wire.pack({"actions": np.full((1, 7), 0.5)}))

    with running(serve(handle, "127.0.0.1", 0)) as url:
        lab = lab_with(tmp_path, server=url, revision=100)
        with closing(lab.policy(KEY)) as policy:
            assert policy.act(SEEN)[0] == 0.5
    for revision, state in ((100, "fresh"), (200, "stale")):
        moved = lab_with(tmp_path, server=f"{url}/moved", revision=revision)
        assert moved.status().filter(asset=KEY)["state"].item() == state


def test_weights_are_registered_without_claiming_a_mixture(tmp_path):
    (tmp_path / "w.bin").write_text("weights")
    manifest = add_checkpoint(plan_of(tmp_path), tmp_path / "w.bin", "bin_sort", "mine", None, None, "joint").manifest
    assert (manifest.asset, manifest.inputs, manifest.metrics["training_data"]) == (KEY, {}, "unknown")
    assert "runtime.servers.mine/unknown" in Plan(Project(tmp_path)).find("bin_sort/sim_eval/mine/unknown").reason
