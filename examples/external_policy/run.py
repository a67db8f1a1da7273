"""Evaluates a policy that HyperSim did not train. Its mixture is `unknown`, and its lineage names no dataset."""

from pathlib import Path

import hypersim

lab = hypersim.open(Path(__file__).parent)
lab.build("bin_sort/sim_eval/sway/unknown")
print(lab.results().filter(policy="sway"))
print("Training data:", lab.get("bin_sort/checkpoint/sway/unknown").metrics["training_data"])
