import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import psutil
import pytest

from hypersim.errors import HyperSimError, InputError
from hypersim.processes import Processes, in_order
from tests.factories import Probe, eventually, has_ended


@pytest.fixture
def compute():
    with Processes(2) as processes:
        yield processes


def test_results_come_in_order_from_workers_that_outlive_a_map(compute):
    first, second = list(compute.map(Probe, range(30))), list(compute.map(Probe, range(30)))
    assert [item for item, *_ in first] == list(range(30))
    assert len({pid for _, pid, *_ in first + second}) == 2
    assert {made for _, _, made, _ in first} == {1}
    assert {made for _, _, made, _ in second} == {2}
    assert {threads for *_, threads in first} == {"1"}


def test_look_ahead_is_bounded_and_closing_cancels_it():
    futures = []

    def submit(item):
        futures.append(Future())
        if item == 0:
            futures[0].set_result("first")
        return futures[-1]

    results = in_order(submit, range(1000), window=4)
    assert next(results) == "first"
    results.close()
    assert [future.cancelled() for future in futures] == [False, True, True, True]


def test_a_workers_error_reaches_the_caller_as_it_is(compute):
    with pytest.raises(InputError, match="no such thing"):
        list(compute.map(Probe, [1, "refuse"]))
    assert next(compute.map(Probe, [2]))[0] == 2


def test_an_item_survives_the_crash_of_its_worker(compute, tmp_path):
    items = [0, ("die once", tmp_path / "died"), 2, 3]
    assert [item for item, *_ in compute.map(Probe, items)] == items
    assert (tmp_path / "died").exists()


def test_an_item_that_kills_every_worker_is_given_up(compute):
    with pytest.raises(HyperSimError, match=r"died 3 times.*-9"):
        list(compute.map(Probe, ["die"]))


def test_closing_ends_busy_workers():
    with Processes(2) as compute:
        workers = {psutil.Process(pid) for _, pid, *_ in compute.map(Probe, range(8))}
        next(compute.map(Probe, [0, "hang", "hang"]))
    assert all(map(has_ended, workers))


def test_workers_leave_no_temporary_files():
    with Processes(1) as compute:
        assert (folder := Path(next(compute.map(Probe, ["litter"]))[0])).exists()
    assert not folder.parent.exists()


def test_workers_end_when_their_caller_is_killed():
    script = (
        "from hypersim.processes import Processes; from tests.factories import Probe\n"
        "for folder, pid, *_ in Processes(1).map(Probe, ['litter', 'hang']): print(pid, folder, flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        pid, folder = caller.stdout.readline().decode().split()
        worker = psutil.Process(int(pid))
        caller.kill()
    assert eventually(lambda: has_ended(worker))
    assert not Path(folder).parent.exists()
