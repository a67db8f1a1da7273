"""Reconstructs an RGB-D scan from its photographs alone, beside the result with its depth and poses.

    python -m benchmarks.photographs SCAN --image NAME --ends X Y X Y

SCAN is a nerfstudio capture whose photographs are all in `images/`. The sensor's depth gives the one length, between
two pixels of the named photograph, and is otherwise used only to judge the mesh.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import open3d as o3d

from hypersim.geometry.reframe import reframe
from hypersim.mesh.agreement import MeshQueries
from hypersim.mesh.build import MESH_FILE, build_mesh
from hypersim.mesh.config import MeshSettings
from hypersim.scan.capture import Capture
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import ingest
from hypersim.scan.photos.geometry import photo_geometry
from hypersim.scan.photos.sources import read_photos
from hypersim.scan.raw import DroppedFrames, RawFrame
from hypersim.scan.readers import open_scan
from hypersim.scan.stored import open_capture
from hypersim.splat.config import FitSettings
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians
from hypersim.splat.fit.stage import fit_gaussians
from hypersim.splat.frames import fitted_frames
from hypersim.stage import Metrics


def reconstruct(source: Path, settings: ScanSettings, out: Path, cache: Path) -> Metrics:
    """The metrics of the three scan stages, whose files go to `out`."""
    metrics = ingest(source, settings, out / "capture", cache)
    capture = open_capture(out / "capture")
    metrics |= fit_gaussians(capture, FitSettings(), out)
    corrected = Capture(tuple(fitted_frames(capture, out)))
    return metrics | build_mesh(read_gaussians(out / GAUSSIANS_FILE), corrected, MeshSettings(), out)


def against_sensor(
    images: Path, settings: ScanSettings, sensor: dict[str, RawFrame], unit: float, out: Path, cache: Path
) -> Metrics:
    """How the mesh from photographs differs from the sensor's depth in the same photographs."""
    posed = photo_geometry(read_photos(images, settings, DroppedFrames()), None, images, cache).posed
    surface = MeshQueries(o3d.t.io.read_triangle_mesh(out / MESH_FILE))
    pairs = []
    for frame in open_capture(out / "capture").frames[::4]:
        rotation = frame.view.world_from_camera[:3, :3]
        photo = min(posed, key=lambda each: np.abs(each.world_from_camera[:3, :3] - rotation).max())
        load_depth = sensor[photo.photo.name].depth
        assert load_depth is not None
        depth = load_depth() * unit
        measured = reframe(depth, photo.camera.resized(*depth.shape[::-1]), frame.view.camera, nearest=True)
        pairs.append(np.column_stack([surface.depth(frame.view)[measured > 0], measured[measured > 0]]))
    meshed, measured = np.concatenate(pairs).T
    hit = np.isfinite(meshed)
    meshed, measured = meshed[hit], measured[hit]
    scale = float(np.median(meshed / measured))
    median, high = np.quantile(np.abs(meshed / scale - measured), [0.5, 0.9]) * 1000
    return {
        "coverage": hit.mean(),
        "median_mm": 1000 * np.median(np.abs(meshed - measured)),
        "scale": scale,
        "rescaled_median_mm": median,
        "rescaled_90th_percentile_mm": high,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--image", required=True)
    parser.add_argument("--ends", type=int, nargs=4, required=True)
    parser.add_argument("--out", type=Path, help="keeps the reconstructions here")
    arguments = parser.parse_args()
    with open_scan(arguments.scan, ScanSettings()) as scan, tempfile.TemporaryDirectory() as temporary:
        out, images = arguments.out or Path(temporary), arguments.scan / "images"
        sensor, unit = {Path(frame.name).name: frame for frame in scan.frames}, scan.convention.depth_unit
        frame, ends = sensor[arguments.image], [arguments.ends[:2], arguments.ends[2:]]
        assert frame.depth is not None
        first, second = (frame.camera.rays()[y, x] * frame.depth()[y, x] * unit for x, y in ends)
        length = {"image": arguments.image, "ends": ends, "metres": float(np.linalg.norm(first - second))}
        settings = ScanSettings.model_validate({"photos": {"length": length}})
        print("photographs", json.dumps(reconstruct(images, settings, out / "photos", out / "cache")), flush=True)
        judged = against_sensor(images, settings, sensor, unit, out / "photos", out / "cache")
        print("their mesh against the sensor", json.dumps(judged, default=float), flush=True)
        print("RGB-D", json.dumps(reconstruct(arguments.scan, ScanSettings(), out / "rgbd", out / "cache")))


if __name__ == "__main__":
    main()
