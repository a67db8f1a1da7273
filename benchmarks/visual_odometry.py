"""How far the poses that are estimated for RGB-D bags lie from a capture's own."""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.scan.config import ScanSettings
from hypersim.scan.readers import open_scan
from hypersim.scan.visual_odometry import track_frames


def measure(source: Path) -> str:
    """Tracks a capture without its poses, and compares the cameras' positions after one rigid alignment."""
    with open_scan(source, ScanSettings()) as scan:
        poses = track_frames(scan.frames, scan.convention, scan.dropped)
    estimated = np.array([pose[:3, 3] for pose in poses.values()])
    stated = np.array([scan.convention.world_from_camera(frame.pose)[:3, 3] for frame in poses])
    _, root_sum_square = Rotation.align_vectors(stated - stated.mean(axis=0), estimated - estimated.mean(axis=0))
    error_mm = 1000 * root_sum_square / np.sqrt(len(poses))
    return f"{source.name}: {len(poses)} of {len(scan.frames)} frames tracked, {error_mm:.1f} mm root mean square error"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", type=Path, nargs="+", help="RGB-D captures with poses")
    for capture in parser.parse_args().captures:
        print(measure(capture))
