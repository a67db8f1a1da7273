import pytest

from benchmarks.bench import Bench
from benchmarks.growth import Timing, compare_added_work, growth, new_project

SIZES = 100, 400, 1000


@pytest.mark.parametrize(
    ("cost", "met"),
    [
        (lambda size: 10 + size / 100, True),
        (lambda size: 10 - size / 1e4, True),
        (lambda size: 10 + (size / 300) ** 2, False),
        (lambda size: 10 + (size / 700) ** 2, False),
    ],
)
def test_work_that_grows_faster_than_its_job_fails_although_start_up_is_most_of_the_small_run(cost, met):
    assert compare_added_work([Timing("Work", cost(size)) for size in SIZES], SIZES, "units").met is met


def test_the_sizes_of_a_job_share_only_their_room(tmp_path):
    bench, found = Bench(tmp_path, None, 1), []

    def job(size):
        project = new_project(bench)
        room, other = project.root / "store/scan/mesh", project.root / "store/bin_sort/dataset"
        found.append((size, room.exists(), other.exists()))
        for folder in (room, other):
            folder.mkdir(parents=True, exist_ok=True)
        yield Timing("Work", 5 + size)

    (row,) = growth(bench, job, "units", 10)
    assert found == [(11, False, False), (10, True, False), (40, True, False), (100, True, False)]
    assert row.ours.median == row.theirs.median == 1
