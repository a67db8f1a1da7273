"""Splats that were trained elsewhere."""

from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.archives import visible_children
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import inside
from hypersim.scan.raw import Convention, RawScan, no_scale
from hypersim.scan.splat_files.reading import DECODERS, read_splats, require_unactivated
from hypersim.scan.splat_files.sog import META_FILE


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is a file of splats, a folder with one, an unbundled SOG, or the output folder of INRIA's trainer."""
    path = inside(source, _choose(source).relative_to(source).as_posix()) if source.is_dir() else source
    splats = read_splats(path)
    if path.suffix.lower() == ".ply":
        require_unactivated(splats, path)
    if settings.scale is None:
        raise no_scale(path, "Splat files state no unit. Set `scale: 1` if it is the metre, or else the metres in one.")
    return RawScan(path, [], Convention().overridden(settings), splats=splats, notes={"gaussians": len(splats.means)})


def _choose(folder: Path) -> Path:
    if trained := list(folder.glob("point_cloud/iteration_*/point_cloud.ply")):
        return max(trained, key=lambda path: (len(path.parent.name), path.parent.name))
    files = [path for path in visible_children(folder) if path.suffix.lower() in DECODERS]
    if not files and (folder / META_FILE).is_file():
        return folder / META_FILE
    if len(files) != 1:
        raise InputError(f"{folder} holds {len(files)} files of splats ({', '.join(DECODERS)}). Name the one to use")
    return files[0]
