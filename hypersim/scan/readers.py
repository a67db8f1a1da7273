"""Recognises a capture's format, and calls its reader."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.archives import unpacked, visible_children, wrapped_folders
from hypersim.scan.config import Format, ScanSettings
from hypersim.scan.files import ply_header
from hypersim.scan.photos.config import IMAGE_SUFFIXES, VIDEO_CONTAINERS
from hypersim.scan.raw import RawScan

MARKERS: dict[Format, tuple[str, ...]] = {
    "transforms": ("transforms.json",),
    "tum": ("rgb.txt",),
    "polycam": ("keyframes/cameras", "keyframes/corrected_cameras"),
    "stray": ("odometry.csv",),
    "record3d": ("rgbd/*.jpg", "depth/*.exr"),
    "arkitscenes": ("lowres_wide.traj", "*_frames/lowres_wide.traj", "lowres_depth"),
    "scanner_app": ("frame_*.json",),
    "bag": ("metadata.yaml", "*.bag", "*.mcap", "*.db3"),
    "colmap": ("sparse/0/cameras.*", "sparse/cameras.*", "colmap/sparse/0/cameras.*", "cameras.bin", "cameras.txt"),
    "splats": ("point_cloud/iteration_*/point_cloud.ply", "meta.json"),
}
"""The files by which a folder is recognised; the first match wins. `formats/<name>.py` holds the format's `read`."""

SUFFIXES: dict[str, Format] = {
    ".bag": "bag",
    ".mcap": "bag",
    ".db3": "bag",
    ".glb": "mesh",
    ".gltf": "mesh",
    ".obj": "mesh",
    ".ply": "splats",
    ".splat": "splats",
    ".spz": "splats",
    ".sog": "splats",
}
"""The formats that are one file. A `.ply` file with faces is a mesh."""

_SHOWN_NAMES = 6


@contextlib.contextmanager
def open_scan(
    source: Path, settings: ScanSettings, scratch: Path | None = None, cache: Path | None = None
) -> Iterator[RawScan]:
    """Lists the frames of a capture: a file, a folder or an archive of either.

    An archive is unpacked into `scratch`, and its frames can be loaded only inside the `with` block. Poses and
    depth that are estimated from photographs are kept in the folder `cache`.
    """
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    with unpacked(source, scratch) as content:
        folders = wrapped_folders(content)
        path = next(filter(_marked_format, folders), folders[-1])
        name = settings.format or recognise(path)
        # Only the one reader is imported, since some bring large libraries.
        reader = importlib.import_module(f"hypersim.scan.formats.{name}")
        scan = reader.read(path, settings, cache) if name == "photos" else reader.read(path, settings)
        scan.notes["format"] = name
        yield scan


def recognise(source: Path) -> Format:
    """The format of a file, or of a folder that is not an archive."""
    if source.is_file():
        name = format_of_file(source)
        if source.suffix.lower() in VIDEO_CONTAINERS:
            name = "photos"
        if source.suffix.lower() == ".json":
            name = "splats" if source.name == "meta.json" else "transforms"
        if name is None:
            raise InputError(
                f"{source} is not a capture. A capture in one file is one of: {', '.join(SUFFIXES)}, .zip, or a video"
            )
        return name
    children = visible_children(source)
    if name := _marked_format(source) or next(filter(None, map(format_of_file, children)), None):
        return name
    if inner := [child.name for child in children if _marked_format(child)]:
        raise InputError(f"{source} is not a capture itself. Give one of the folders in it: {', '.join(inner)}")
    if any(child.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_CONTAINERS) for child in children):
        return "photos"
    held = ", ".join(child.name for child in children[:_SHOWN_NAMES]) + (", ..." if children[_SHOWN_NAMES:] else "")
    sought = ", ".join(patterns[0] for patterns in MARKERS.values())
    raise InputError(
        f"{source} is not a capture. It holds {held or 'nothing'}, and none of {sought}, nor a mesh, splats, "
        "photographs or a video"
    )


def format_of_file(path: Path) -> Format | None:
    """The format of a capture that is this one file, or None."""
    if not path.is_file():
        return None
    if path.suffix.lower() == ".ply" and ply_header(path).get("face", (0, []))[0]:
        return "mesh"
    return SUFFIXES.get(path.suffix.lower())


def _marked_format(folder: Path) -> Format | None:
    for name, patterns in MARKERS.items():
        if any(next(folder.glob(pattern), None) for pattern in patterns):
            return name
    return None
