"""What you would do in a notebook: build, read tables, step the environment and watch a checkpoint."""

from pathlib import Path

import hypersim

lab = hypersim.open(Path(__file__).parent)

dataset = lab.build("bin_sort/dataset/ad_sim")
print(dataset.path, dataset.metrics)
print(lab.status().filter(state="fresh"))

# Tables are Polars DataFrames, and convert to pandas.
print(dataset.table("attempts"))
trials = lab.build("bin_sort/sim_eval/act/base_sim").table().to_pandas()
print(trials.groupby("perturbed")["sr3"].mean())

# The task as a Gymnasium environment, in the scanned room.
env = lab.env("bin_sort", scan="example", depth=True, masks=True)
policy = lab.policy("bin_sort/checkpoint/act/base_sim")
observation, info = env.reset(seed=0)
print("The masks index these instances:", info["instances"])
observation, reward, terminated, truncated, info = env.step(policy(observation))
print({kind: observation[kind]["head"].shape for kind in ("images", "depth", "masks")})

# A whole episode. As the last line of a notebook's cell, it plays as a video.
recording = lab.rollout(policy, seed=0)
print(f"Success: {recording.success}. Video: {recording.save(lab.path / 'rollout.mp4')}")
