import sys

import pytest

from benchmarks import releases
from benchmarks.bench import Bench

MAKEFILE = """\
setup:
demo:
\ttest ! -e "$(DEMO)" -a ! -e "$$NUMBA_CACHE_DIR" -a -z "$$PYTHONPATH"
\tmkdir -p "$$NUMBA_CACHE_DIR" "$(DEMO)/.hypersim/clips"
\ttouch "$(DEMO)/.hypersim/clips/first.mp4"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_both_demos_start_cold_every_time(tmp_path, monkeypatch):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    monkeypatch.setattr(releases, "ROOT", tmp_path)
    monkeypatch.setattr(releases, "CORES", 1)
    monkeypatch.setenv("PYTHONPATH", "elsewhere")
    for _ in range(2):
        timed, memory, clip = releases.demo(Bench(tmp_path / "bench", None, 1, against=tmp_path))
        assert timed.met is not None and memory.met and clip.met
