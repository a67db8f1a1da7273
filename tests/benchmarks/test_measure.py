import sys

import pytest

from benchmarks.measure import CannotRun, run, side

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")

CHILD = "import time\nheld = b'x' * 150_000_000\nwhile time.process_time() < 0.5: pass\ntime.sleep(1)"
"""Filling the memory may take all of that processor time, so the child then holds it long enough to be seen."""


def test_a_command_is_pinned_and_charged_for_its_children():
    parent = f"import os, subprocess, sys; subprocess.run([sys.executable, '-c', {CHILD!r}])"
    parent += "; print(len(os.sched_getaffinity(0)))"
    usage = run([sys.executable, "-c", parent], cores=1)
    assert usage.output == "1\n"
    assert usage.cpu >= 0.5
    assert usage.peak >= usage.child_peak > 150e6


def test_a_side_that_fails_or_is_not_installed_says_why():
    with pytest.raises(CannotRun, match="has no attribute 'absent'"):
        side("side:absent")
    with pytest.raises(CannotRun, match="venv-absent is not installed"):
        side("side:rates", "absent")
