import functools

import pytest

from hypersim.data.checks import replays, same_actions
from hypersim.data.config import DatasetSettings, VideoSettings
from hypersim.data.generate import SHARD, collect_dataset, generate_dataset, read_attempts
from hypersim.data.reader import Dataset
from hypersim.data.video import decode
from hypersim.errors import HyperSimError
from hypersim.processes import Processes
from hypersim.scene.layout import Layout
from hypersim.sim.episode import Attempt
from hypersim.skills.failures import ExpertFailure
from hypersim.stage import INLINE
from tests.data.factories import DECLARATION, episode, write
from tests.data.factories import flaky_demonstrator as flaky
from tests.sim.factories import make_cell, make_layouts

SETTINGS = DatasetSettings(episodes=9, video=VideoSettings(file_seconds=3))


def collect(out, demonstrator=flaky, compute=INLINE, layouts=500, settings=SETTINGS):
    spread = [Layout(index, 1000 + index, ()) for index in range(layouts)]
    make = functools.partial(functools.partial, demonstrator)
    return collect_dataset(make, spread, DECLARATION, "sim", settings, out, compute)


def content(folder):
    files = [file for part in ("data", "videos", "meta") for file in (folder / part).rglob("*") if file.is_file()]
    return {file.relative_to(folder): file.read_bytes() for file in files}, read_attempts(folder).rows()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    out = tmp_path_factory.mktemp("reference")
    return out, collect(out)


def test_failed_attempts_are_indexed_and_replaced(reference):
    out, metrics = reference
    attempts = read_attempts(out)
    assert attempts["layout"].to_list() == list(range(13))
    assert attempts.drop_nulls("failure").select("layout", "failure").rows() == [(i, "dropped") for i in (2, 5, 8, 11)]
    assert attempts["episode"].drop_nulls().to_list() == list(range(9))
    assert (metrics["episodes"], metrics["attempts"], metrics["failed_dropped"]) == (9, 13, 4)
    assert metrics["images"] == 2 * attempts["frames"].sum()
    assert metrics["cpu_seconds"] > 0
    assert (out / "preview.png").exists()


def test_the_bytes_are_the_same_whatever_the_workers(reference, tmp_path):
    with Processes(2) as workers:
        collect(tmp_path, compute=workers)
    assert content(tmp_path) == content(reference[0])


@pytest.mark.parametrize(("killed_at", "resumed_at"), [(2 * SHARD + 1, 2 * SHARD), (5 * SHARD + 1, 5 * SHARD + 1)])
def test_a_killed_run_resumes_to_the_same_bytes_without_repeating_its_shards(tmp_path, killed_at, resumed_at):
    tried, settings = [], SETTINGS.model_copy(update={"episodes": 5 * SHARD})

    def dying(layout):
        if layout.index == killed_at:
            raise KeyboardInterrupt
        return flaky(layout)

    with pytest.raises(KeyboardInterrupt):
        collect(tmp_path / "killed", dying, settings=settings)
    collect(tmp_path / "killed", lambda layout: tried.append(layout.index) or flaky(layout), settings=settings)
    collect(tmp_path / "whole", settings=settings)
    assert min(tried) == resumed_at
    assert content(tmp_path / "killed") == content(tmp_path / "whole")


def test_a_hopeless_task_stops_early_with_the_reasons(tmp_path):
    def hopeless(layout):
        failure = ExpertFailure.UNREACHABLE if layout.index % 4 else ExpertFailure.NO_GRASP
        return Attempt(layout.index, layout.seed, 0, failure=failure)

    reasons = r"(?s)0 of 31 attempts succeeded.*23 unreachable, first on layout 1.*8 no_grasp"
    with pytest.raises(HyperSimError, match=reasons):
        collect(tmp_path, hopeless)


def test_a_failure_comes_with_the_pose_at_fault_and_a_clip(tmp_path):
    cell = make_cell("stack", layout=[{"pose2D": {"object": "red_block", "x": 0.22, "y": 0.44}}])
    settings, clips = DatasetSettings(episodes=2), tmp_path / "clips"
    with pytest.raises(HyperSimError, match=r"unreachable.*pick red_block.*mm from x 0\.2\d+, y 0\.4") as raised:
        generate_dataset(cell, make_layouts(cell, 2), False, settings, tmp_path / "out", failure_clips=clips)
    assert str(clips / "unreachable.mp4") in str(raised.value) and "spare" not in str(raised.value)
    assert next(decode(clips / "unreachable.mp4", 10, 0, 1)).std() > 10


def test_running_out_of_layouts_is_an_error_and_not_a_smaller_dataset(tmp_path):
    with pytest.raises(HyperSimError, match="layouts ran out before 9 episodes"):
        collect(tmp_path, layouts=10)


def test_same_actions_ignores_images_and_finds_another_action(tmp_path):
    darker, moved = episode(1), episode(1)
    darker.images["head"] //= 2
    moved.action[3, 0] += 1e-4
    a, b, c = (write(tmp_path / str(i), [episode(0), second]) for i, second in enumerate([episode(1), darker, moved]))
    assert same_actions(a, b).passed
    assert not same_actions(a, c).passed
    assert "first episode 1" in same_actions(a, c).message


def test_the_experts_adversarial_episodes_replay_and_changed_ones_do_not(tmp_path):
    cell = make_cell()
    layouts = make_layouts(cell, 8)
    generate_dataset(cell, layouts, True, DatasetSettings(episodes=2), tmp_path)
    assert replays(cell, layouts, tmp_path).passed
    first, second = map(Dataset(tmp_path).episode, range(2))
    assert first.labels.perturbed.any()
    second.action[:, -1] = 1
    write(tmp_path, [first, second], declared=cell.robot.declaration())
    assert replays(cell, layouts, tmp_path).message == "episodes [1] fail when replayed"
