"""Runs the assets of `definitions.py`, and first whatever they lack upstream."""

import pickle
import subprocess
import sys
from pathlib import Path

project = Path(__file__).parent

# In a shell: hypersim run success_by_condition video_megabytes
command = [sys.executable, "-m", "hypersim_assets", "-C", str(project), "run"]
subprocess.run([*command, "success_by_condition", "video_megabytes"], check=True)

megabytes = pickle.loads((project / "outputs/video_megabytes").read_bytes())
print(f"The videos take {megabytes:.2f} MB.")
