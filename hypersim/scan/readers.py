"""Which reader a capture needs."""

import importlib
from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.config import Format, ScanSettings
from hypersim.scan.raw import RawScan

MARKERS: dict[Format, tuple[str, ...]] = {
    "transforms": ("transforms.json",),
    "tum": ("rgb.txt",),
    "scanner_app": ("frame_*.json",),
    "bag": ("metadata.yaml", "*.bag", "*.mcap", "*.db3"),
    "colmap": ("sparse/0/cameras.*", "sparse/cameras.*", "colmap/sparse/0/cameras.*", "cameras.bin", "cameras.txt"),
    "splats": ("*.splat", "*.ply", "point_cloud/iteration_*/point_cloud.ply"),
}
"""The files that give a folder away; the first match wins. `formats/<name>.py` holds the format's `read`."""

SUFFIXES: dict[str, Format] = {
    ".json": "transforms",
    ".bag": "bag",
    ".mcap": "bag",
    ".db3": "bag",
    ".ply": "splats",
    ".splat": "splats",
}


def recognise(source: Path) -> Format:
    """The format of a file or folder."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.is_file() and source.suffix.lower() in SUFFIXES:
        return SUFFIXES[source.suffix.lower()]
    for name, patterns in MARKERS.items():
        if any(next(source.glob(pattern), None) for pattern in patterns):
            return name
    expected = ", ".join(patterns[0] for patterns in MARKERS.values())
    raise InputError(f"{source} is not a capture. Give a {', '.join(SUFFIXES)} file, or a folder with: {expected}")


def read_scan(source: Path, settings: ScanSettings, quick: bool = False) -> RawScan:
    """Lists a capture's frames. `quick` reads only the start of a bag, since all of it can take minutes."""
    name = settings.format if settings.format and source.exists() else recognise(source)
    # Only the one reader is imported, since some bring large libraries.
    reader = importlib.import_module(f"hypersim.scan.formats.{name}")
    scan = reader.read(source, settings, quick) if name == "bag" else reader.read(source, settings)
    scan.notes["format"] = name
    return scan
