"""Generates demonstrations of the skill in my_skill.py. An edit of that file makes the dataset stale."""

from pathlib import Path

import hypersim

lab = hypersim.open(Path(__file__).parent)
dataset = lab.build("topple/dataset/ad_sim")
print("The expert's success rate:", dataset.metrics["success_rate"])
print(dataset.table("attempts"))
