import itertools
import subprocess
import sys

import pytest

from hypersim.data.config import VideoSettings
from hypersim.data.encode import encode_episode
from hypersim.data.writer import write_dataset
from tests.data.factories import declaration, episode

TRAIN = """
import pathlib, sys
from hypersim.policy.train import MixtureSettings, PolicySettings, train_policy
folder = pathlib.Path(sys.argv[1])
settings = PolicySettings(steps=30, cache_gb=0.2)
train_policy({"sim": folder}, MixtureSettings(sim="ad_sim"), settings, 0, folder / "out", device="cpu")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def peak_kilobytes(folder, episodes, frames, size):
    declared = declaration(*size)
    encoded = encode_episode(episode(0, frames, declared), declared.rate, VideoSettings())
    write_dataset(folder, declared, "sim", itertools.repeat(encoded, episodes))
    return int(subprocess.run([sys.executable, "-c", TRAIN, folder], check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_ten_times_the_episodes_take_at_most_half_as_much_memory_again(tmp_path):
    """The larger set's decoded frames are 1 GB, so holding them would fail this."""
    small, large = (peak_kilobytes(tmp_path / str(count), count, 6, (96, 72)) for count in (400, 4000))
    assert large < 1.5 * small
