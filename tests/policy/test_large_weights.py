import subprocess
import sys

import pytest

LOAD = """
import pathlib, sys, torch
from hypersim.policy.weights import load_weights, save_weights

def peak_megabytes():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1024

network = torch.nn.ParameterList(torch.ones(2**20) for _ in range(50))
file = pathlib.Path(sys.argv[1])
save_weights(network, file)
network[49].data.zero_()
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = peak_megabytes()
load_weights(network, file)
assert network[49].min() == 1
print(peak_megabytes() - before)
"""


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_loading_200_mb_of_weights_makes_no_second_copy(tmp_path):
    command = [sys.executable, "-c", LOAD, tmp_path / "model.safetensors"]
    assert float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) < 40
