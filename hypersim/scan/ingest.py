"""Turns whatever a scanner wrote into a self-contained capture."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.scan.config import ScanSettings
from hypersim.scan.consistency import check_consistency
from hypersim.scan.frames import FrameLoader, LoadedFrame
from hypersim.scan.raw import RawScan, UnusableFrame, local_origin
from hypersim.scan.readers import open_scan
from hypersim.scan.splat_files.ply import write_ply
from hypersim.scan.stored import CaptureWriter, open_capture
from hypersim.scan.thumbnail import SIZE
from hypersim.stage import Metrics, scratch

MESH_FILE = "mesh.ply"
SPLATS_FILE = "splats.ply"
_PREVIEW_FRAMES = 4
_PREVIEW_HEIGHT = 480


def validate(source: Path, settings: ScanSettings, cache: Path | None = None) -> Metrics:
    """Reads a capture as `ingest` does, and raises the same errors, but writes no capture. Returns what it found."""
    with open_scan(source, settings, cache=cache) as scan:
        if scan.splats:
            return dict(scan.notes)
        if scan.drawn_from_mesh:
            return {**scan.notes, "frames": len(scan.frames)}
        return _read_frames(scan, settings, lambda frame: None)


def ingest(source: Path, settings: ScanSettings, out: Path, cache: Path | None = None) -> Metrics:
    """Writes the capture that `open_capture` reads, and a preview, into the folder `out`. `cache` is `open_scan`'s."""
    if out.resolve() in (source.resolve(), source.resolve().parent):
        raise InputError(f"{out} holds the scan itself, which ingesting there would overwrite")
    with open_scan(source, settings, scratch(out), cache) as scan:
        up = scan.up if settings.up is None else np.array(settings.up)
        extra: dict[str, object] = {} if up is None else {"up": (up / np.linalg.norm(up)).tolist()}
        if scan.splats:
            scale = scan.convention.scale
            origin = local_origin(scan.splats.means * scale)
            write_ply(out / SPLATS_FILE, scan.splats._replace(means=scan.splats.means - origin / scale))
            CaptureWriter(out, origin).finish(splats_path=SPLATS_FILE, splats_scale=scale, **extra)
            return {"frames": 0, **scan.notes}
        writer = CaptureWriter(out, _origin(scan))
        metrics = _read_frames(scan, settings, lambda frame: writer.add(*frame))
        if scan.mesh and scan.drawn_from_mesh:
            scan.mesh.write(out / MESH_FILE, _origin(scan))
            extra["mesh_path"] = MESH_FILE
    writer.finish(**extra)
    _write_preview(out)
    return metrics


def _read_frames(scan: RawScan, settings: ScanSettings, keep: Callable[[LoadedFrame], None]) -> Metrics:
    """Checks the scan, and passes each usable frame to `keep`."""
    loader = FrameLoader(scan, settings)
    _require_a_readable_frame(loader)
    metrics: Metrics = dict(scan.notes)
    if settings.check and not scan.drawn_from_mesh:
        metrics |= check_consistency(loader)
    coverages = []
    for frame in loader:
        keep(frame)
        coverages.append(np.mean(frame.depth > 0))
    if not coverages:
        raise _nothing_usable(scan)
    metrics |= {"frames": len(coverages), "depth_coverage": float(np.mean(coverages))}
    if (origin := _origin(scan)).any():
        metrics["origin"] = " ".join(f"{metres:.0f}" for metres in origin)
    metrics["dropped"] = scan.dropped.counts.total()
    return metrics | {f"dropped_{reason}": count for reason, count in sorted(scan.dropped.counts.items())}


def _origin(scan: RawScan) -> np.ndarray:
    return local_origin(scan.camera_poses()[:, :3, 3]) if scan.frames else np.zeros(3)


def _require_a_readable_frame(loader: FrameLoader) -> None:
    scan = loader.scan
    faults = []
    for raw in scan.frames:
        try:
            loader.load(raw, scan.convention, SIZE)
        except UnusableFrame as fault:
            faults.append(fault)
        else:
            return
    for each in faults:
        scan.dropped.add(each)
    raise _nothing_usable(scan)


def _nothing_usable(scan: RawScan) -> InputError:
    return InputError(f"{scan.path} has no usable frame: {str(scan.dropped) or 'it lists none'}")


def _write_preview(folder: Path) -> None:
    """Draws a few photographs above their depth."""
    frames = open_capture(folder).frames
    columns = []
    for index in np.unique(np.linspace(0, len(frames) - 1, _PREVIEW_FRAMES).astype(int)):
        color, depth = frames[index].color(), frames[index].depth()
        shades = cv2.applyColorMap(cv2.convertScaleAbs(depth, alpha=255 / max(depth.max(), 1e-3)), cv2.COLORMAP_TURBO)
        shades[depth == 0] = 0
        column = np.concatenate([color[..., ::-1], shades])
        width = max(round(_PREVIEW_HEIGHT * column.shape[1] / column.shape[0]), 1)
        columns.append(cv2.resize(column, (width, _PREVIEW_HEIGHT), interpolation=cv2.INTER_AREA))
    cv2.imencode(".png", np.concatenate(columns, axis=1))[1].tofile(folder / "preview.png")
