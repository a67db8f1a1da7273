"""Trains one policy on two tasks, two scans and a LeRobot folder, and evaluates it in a scan that it never saw."""

import shutil
from pathlib import Path

import hypersim
from hypersim.standin.scanner import scan_example_room

project = Path(__file__).parent
episodes = project / "my_episodes"
episodes.mkdir(exist_ok=True)
lab = hypersim.open(project)

# You would bring these inputs yourself. Here the LeRobot folder holds the stand-in robot's demonstrations, and the
# captures are two more walks through the generated room.
if not any(episodes.iterdir()):
    demonstrations = lab.build("bin_sort/dataset/demos").path
    for part in ("data", "meta", "videos"):
        shutil.copytree(demonstrations / part, episodes / part, copy_function=shutil.copyfile)
for seed, scan in enumerate(("kitchen", "office"), start=1):
    if scan not in lab.scans:
        capture = project / "captures" / scan
        capture.mkdir(parents=True, exist_ok=True)
        scan_example_room(lab.study.stand_in.scan.model_copy(update={"seed": seed}), capture)
        lab.add_scan(capture, scan)

# The policy is trained once, and the instruction tells it which task to do.
checkpoint = lab.build("bin_sort/checkpoint/act/everything")
print({name: share for name, share in checkpoint.metrics.items() if name.startswith("share")})
for task in ("bin_sort", "stack"):
    lab.build(f"{task}/sim_eval/act/everything", scan="office")
print(lab.results().filter(mixture="everything"))
