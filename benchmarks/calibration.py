"""Times `hypersim calibrate` on a folder of photographs, with its depth and without, and compares it with a reference.

python -m benchmarks.calibration PHOTOS URDF

PHOTOS also holds `reference_pose.yaml`. The first run includes inferring the robot and simplifying its meshes.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from hypersim.calibration.search import angle_between
from hypersim.robot.calibration import read_hand_eye


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("urdf", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the poses and overlays")
    arguments = parser.parse_args()
    reference = read_hand_eye(arguments.photos / "reference_pose.yaml")
    with tempfile.TemporaryDirectory() as temporary:
        project = arguments.out or Path(temporary)
        project.mkdir(exist_ok=True)
        (project / "study.yaml").write_text(f"robot: {{urdf: '{arguments.urdf.resolve()}'}}\ntasks: {{bin_sort: }}\n")
        for name, parts in {"depth": ["images", "depth"], "colour": ["images"]}.items():
            (project / name).mkdir()
            for part in ["joints.csv", "camera_info.yaml", *parts]:
                (project / name / part).symlink_to(arguments.photos.resolve() / part)
            command = [Path(sys.executable).with_name("hypersim"), "calibrate", name, "--camera", "head"]
            start = time.perf_counter()
            subprocess.run([*command, "--out", f"{name}.yaml"], cwd=project, check=True)
            seconds = time.perf_counter() - start
            pose = read_hand_eye(project / f"{name}.yaml")
            millimetres = 1000 * np.linalg.norm(pose[:3, 3] - reference[:3, 3])
            degrees = math.degrees(angle_between(pose, reference))
            print(f"With {name}: {seconds:.0f} s; {millimetres:.1f} mm and {degrees:.2f}° from the reference\n")


if __name__ == "__main__":
    main()
