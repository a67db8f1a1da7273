"""From whatever a scanner wrote to a self-contained capture."""

from pathlib import Path

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.scan.config import ScanSettings
from hypersim.scan.normalise import ideal_color, ideal_depth
from hypersim.scan.raw import UnusableFrame
from hypersim.scan.readers import read_scan
from hypersim.scan.stored import CaptureWriter
from hypersim.stage import Metrics, track


def validate(source: Path, settings: ScanSettings) -> Metrics:
    """Raises `InputError` for a capture that cannot be used, after reading only a sample of it."""
    return {"frames": len(read_scan(source, settings).shots)}


def ingest(source: Path, settings: ScanSettings, out: Path) -> Metrics:
    """Writes the capture that `open_capture` reads."""
    scan, writer = read_scan(source, settings), CaptureWriter(out)
    for shot in track(scan.shots, "Ingesting frames"):
        try:
            camera, color = ideal_color(shot, settings.max_size)
            depth = ideal_depth(shot, camera) * np.float32(scan.convention.depth_unit)
        except UnusableFrame as fault:
            scan.dropped.add(fault)
            continue
        depth[depth > settings.max_depth] = 0
        writer.add(View(camera, scan.convention.world_from_camera(shot.pose)), color, depth)
    if not len(writer):
        raise InputError(f"{scan.path} has no usable frame. {scan.dropped}")
    writer.finish()
    return {"frames": len(writer), "dropped": scan.dropped.counts.total()}
