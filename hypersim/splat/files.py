"""Gaussians on disk. They are written in the INRIA `.ply` layout, and read from all that `scan.splat_files` decodes."""

from pathlib import Path

import numpy as np

from hypersim.scan.splat_files.decoded import DecodedSplats
from hypersim.scan.splat_files.ply import write_ply
from hypersim.scan.splat_files.reading import read_splats
from hypersim.splat.gaussians import Gaussians

GAUSSIANS_FILE = "gaussians.ply"


def read_gaussians(path: Path) -> Gaussians:
    """Reads a `.ply`, `.splat`, `.spz` or `.sog` file. Gaussians with an undefined number are left out."""
    return Gaussians(*(np.ascontiguousarray(values, np.float32) for values in read_splats(path)))


def write_gaussians(path: Path, gaussians: Gaussians) -> None:
    """Writes a binary `.ply` in the INRIA layout."""
    write_ply(path, DecodedSplats(**vars(gaussians)))
