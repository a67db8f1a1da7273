import pytest

from benchmarks.growth import Timing, compare_added_work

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
