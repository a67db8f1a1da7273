"""Trains the network in my_policy.py, and evaluates it. An edit of that file makes both assets stale."""

from pathlib import Path

import hypersim

lab = hypersim.open(Path(__file__).parent)
print("Loss:", lab.build("bin_sort/checkpoint/cnn/ad_sim").metrics["loss"])
print("SR3:", lab.build("bin_sort/sim_eval/cnn/ad_sim").metrics["sr3"])
