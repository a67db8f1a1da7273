import os
import subprocess
import sys

KERNEL = """
from hypersim.simd.cache import njit
from kernels.steps import scaled

@njit(cache=True)
def kernel(x):
    return scaled(x)

print(kernel(1), sum(kernel.stats.cache_hits.values()))
"""
STEPS = """
from hypersim.simd.cache import njit
from kernels.constants import SCALE

@njit(inline="always")
def scaled(x):
    return x {operator} SCALE

def unrelated():
    return {unrelated}
"""


def test_a_kernel_is_compiled_again_when_and_only_when_code_that_it_reaches_changes(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "main.py").write_text(KERNEL)

    def result_and_cache_hits(scale, operator, unrelated):
        (package / "constants.py").write_text(f"SCALE = {scale}")
        (package / "steps.py").write_text(STEPS.format(operator=operator, unrelated=unrelated))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        return subprocess.check_output([sys.executable, "-Bc", "import kernels.main"], env=environment).split()

    assert result_and_cache_hits(2, "*", 0) == [b"2", b"0"]
    assert result_and_cache_hits(2, "*", 1) == [b"2", b"1"]
    assert result_and_cache_hits(3, "*", 1) == [b"3", b"0"]
    assert result_and_cache_hits(3, "+", 1) == [b"4", b"0"]
