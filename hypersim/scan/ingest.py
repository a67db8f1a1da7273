"""From whatever a scanner wrote to a self-contained capture."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from hypersim.errors import InputError
from hypersim.scan.config import ScanSettings
from hypersim.scan.consistency import check
from hypersim.scan.frames import Frames
from hypersim.scan.probe import SIZE
from hypersim.scan.raw import RawScan, UnusableFrame
from hypersim.scan.readers import read_scan
from hypersim.scan.stored import CaptureWriter, open_capture
from hypersim.stage import Metrics


def validate(source: Path, settings: ScanSettings) -> Metrics:
    """Raises `InputError` for a capture that cannot be used, after reading only a sample of its images."""
    scan = read_scan(source, settings, quick=True)
    if scan.splats:
        return dict(scan.notes)
    return _checked(Frames(scan, settings)) | {"frames": len(scan.shots)} | _tally(scan)


def ingest(source: Path, settings: ScanSettings, out: Path) -> Metrics:
    """Writes the capture that `open_capture` reads, and a preview."""
    if out.resolve() in (source.resolve(), source.resolve().parent):
        raise InputError(f"{out} holds the scan itself, which ingesting there would overwrite")
    scan, writer = read_scan(source, settings), CaptureWriter(out)
    up = scan.up if settings.up is None else np.array(settings.up)
    stated = {} if up is None else {"up": (up / np.linalg.norm(up)).tolist()}
    if scan.splats:
        name = f"splats{scan.splats.suffix.lower()}"
        shutil.copyfile(scan.splats, out / name)
        writer.finish(splats_path=name, splats_scale=scan.convention.scale, **stated)
        return {"frames": 0, **scan.notes}
    frames, measured = Frames(scan, settings), 0.0
    metrics = _checked(frames)
    for frame in frames:
        writer.add(*frame)
        measured += float(np.mean(frame.depth > 0))
    if not len(writer):
        raise _nothing_usable(scan)
    writer.finish(**stated)
    _write_preview(out)
    return metrics | {"frames": len(writer), "depth_coverage": measured / len(writer)} | _tally(scan)


def _checked(frames: Frames) -> Metrics:
    scan, faults = frames.scan, []
    for shot in scan.shots:
        try:
            frames.load(shot, scan.convention, SIZE)
        except UnusableFrame as fault:
            faults.append(fault)
        else:
            return {**scan.notes, **(check(frames) if frames.settings.check else {})}
    for each in faults:
        scan.dropped.add(each)
    raise _nothing_usable(scan)


def _nothing_usable(scan: RawScan) -> InputError:
    return InputError(f"{scan.path} has no usable frame: {str(scan.dropped) or 'it lists none'}")


def _tally(scan: RawScan) -> Metrics:
    counts = scan.dropped.counts
    reasons: Metrics = {f"dropped_{reason}": count for reason, count in sorted(counts.items())}
    return {"dropped": counts.total(), **reasons}


def _write_preview(folder: Path) -> None:
    """Four photographs above their depth."""
    frames, columns = open_capture(folder).frames, []
    for index in np.unique(np.linspace(0, len(frames) - 1, 4).astype(int)):
        color, depth = frames[index].color(), frames[index].depth()
        shades = cv2.applyColorMap(cv2.convertScaleAbs(depth, alpha=255 / max(depth.max(), 1e-3)), cv2.COLORMAP_TURBO)
        column = np.concatenate([color[..., ::-1], shades * (depth > 0)[..., None]])
        width = max(round(480 * column.shape[1] / column.shape[0]), 1)
        columns.append(cv2.resize(column, (width, 480), interpolation=cv2.INTER_AREA))
    cv2.imencode(".png", np.concatenate(columns, axis=1))[1].tofile(folder / "preview.png")
