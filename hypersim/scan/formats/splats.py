"""Splats that were trained elsewhere. They are only checked here; `splat.files` reads them."""

from pathlib import Path

from hypersim.errors import InputError
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import inside, ply_header
from hypersim.scan.raw import Convention, RawScan, no_scale

RECORD_BYTES = 32
PROPERTIES = ("x", "y", "z", "f_dc_0", "opacity", "scale_0", "rot_0")


def read(source: Path, settings: ScanSettings) -> RawScan:
    """`source` is a `.ply` or `.splat` file, a folder with one, or the output folder of INRIA's trainer."""
    path = inside(source, _choose(source).relative_to(source).as_posix()) if source.is_dir() else source
    if path.suffix.lower() == ".splat":
        count, rest = divmod(path.stat().st_size, RECORD_BYTES)
        if rest:
            raise InputError(f"{path} is cut short, or no .splat file: its size is no multiple of {RECORD_BYTES}")
    else:
        count, properties = ply_header(path).get("vertex", (0, []))
        if missing := [name for name in PROPERTIES if name not in properties]:
            raise InputError(
                f"{path} is not an uncompressed INRIA splat file: its vertices lack {', '.join(missing)}. "
                "A plain cloud or mesh needs photographs with it; name it in their capture's `cloud` setting"
            )
    if not count:
        raise InputError(f"{path} holds no Gaussians")
    if settings.scale is None:
        raise no_scale(path, "Splat files state no unit. Set `scale: 1` if it is the metre, or else the metres in one.")
    return RawScan(path, [], Convention().overridden(settings), splats=path, notes={"gaussians": count})


def _choose(folder: Path) -> Path:
    if trained := list(folder.glob("point_cloud/iteration_*/point_cloud.ply")):
        return max(trained, key=lambda path: (len(path.parent.name), path.parent.name))
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".ply", ".splat"))
    if len(files) != 1:
        raise InputError(f"{folder} holds {len(files)} .ply or .splat files. Name the one to use")
    return files[0]
