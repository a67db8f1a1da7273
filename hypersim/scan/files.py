"""Reads a capture's files, within stated limits and without leaving its folder."""

import contextlib
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ValidationError

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.scan.config import Exif
from hypersim.scan.raw import UnusableFrame

MAX_PIXELS = 64_000_000
MAX_INDEX_BYTES = 256 * 2**20
MAX_CLOUD_BYTES = 2 * 2**30
MIN_CLOUD_POINTS = 100
MESH_SAMPLES = 2_000_000
NO_DEPTH = 65535
M = TypeVar("M", bound=BaseModel)


def inside(folder: Path, name: str) -> Path:
    """The file that a capture's index names. Neither `..`, an absolute path nor a link may lead out of `folder`."""
    try:
        path = (folder / name.replace("\\", "/")).resolve()
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder}: {name!r} is not a usable path: {error}") from error
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{folder}: {name!r} leads outside the capture's folder. Copy the file into it")
    return path


def existing(folder: Path, name: str) -> Path:
    """Like `inside`, for a file that its frame cannot do without."""
    path = inside(folder, name)
    if not path.is_file():
        raise UnusableFrame("missing_file", f"{path}: no such file")
    return path


def read_index(path: Path) -> bytes:
    """The bytes of a list of frames or poses."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_INDEX_BYTES:
        raise InputError(f"{path} is larger than {MAX_INDEX_BYTES // 2**20} MB, the limit for a list of frames")
    return path.read_bytes()


def read_json(path: Path, model: type[M]) -> M:
    """A JSON file, validated."""
    data = read_index(path)
    try:
        return model.model_validate(json.loads(data))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def read_frame_json(path: Path, model: type[M]) -> M:
    """Like `read_json`, for a file of one frame: if it is damaged, only that frame is dropped."""
    try:
        return read_json(path, model)
    except InputError as error:
        raise UnusableFrame("unreadable", str(error)) from error


def image_size(source: Path | IO[bytes]) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    with _opened(source, source.name if isinstance(source, Path) else "an image") as image:
        return image.size


def read_color(source: Path | IO[bytes], name: str, camera: Camera | None = None, exif: Exif = "auto") -> np.ndarray:
    """(H, W, 3) uint8 RGB from grey, palette, 16-bit or four-channel files; alpha is discarded.

    With `auto`, the image is turned by its EXIF tag only if it lacks the shape of a given `camera`.
    """
    with _opened(source, name) as image:
        if exif == "apply" or (exif == "auto" and camera and not same_shape(image.size, camera)):
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.asarray(image.convert("RGB"))


def read_depth(path: Path) -> np.ndarray:
    """(H, W) float32 in the file's units, from an image, `.exr` or `.npy`; zero where nothing was measured."""
    return measured_depth(read_stored_depth(path, path.name))


def read_confident_depth(path: Path, confidence: Path) -> np.ndarray:
    """Like `read_depth`, less the pixels of ARKit's lowest confidence, which are guesses in mid-air beside edges."""
    depth = read_depth(path)
    if confidence.is_file():
        depth[read_mask(confidence, depth.shape) == 0] = 0
    return depth


def measured_depth(stored: np.ndarray) -> np.ndarray:
    """A float32 copy of a depth image, in which 65535, NaN, infinite and negative values have become zero."""
    depth = stored.astype(np.float32)
    depth[~np.isfinite(depth) | (depth < 0) | (depth == NO_DEPTH)] = 0
    return depth


def default_depth_unit(paths: list[Path]) -> float:
    """Millimetres for integers and metres for floats, by the first file that can be read."""
    for path in paths:
        with contextlib.suppress(UnusableFrame):
            return 1.0 if read_stored_depth(path, path.name).dtype.kind == "f" else 0.001
    return 0.001


def read_mask(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """An (H, W) uint8 image, resampled to `shape` if that is given."""
    with _opened(path, path.name) as image:
        size = (shape[1], shape[0]) if shape else image.size
        return np.asarray(image.convert("L").resize(size, Image.Resampling.NEAREST))


def read_cloud(path: Path) -> np.ndarray:
    """(N, 3) points of a `.ply` or `.pcd` cloud, or spread over the triangles of a mesh."""
    import open3d as o3d  # Slow to import, and few captures need it.

    if path.suffix.lower() not in (".ply", ".pcd") or not path.is_file():
        raise InputError(f"{path}: no such .ply or .pcd file")
    if path.stat().st_size > MAX_CLOUD_BYTES:
        raise InputError(f"{path} is larger than {MAX_CLOUD_BYTES // 2**30} GB, the limit for a cloud. Thin it")
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        header = ply_header(path) if path.suffix.lower() == ".ply" else {}
        if header.get("face", (0, []))[0]:
            o3d.utility.random.seed(0)
            points = np.array(o3d.io.read_triangle_mesh(path).sample_points_uniformly(MESH_SAMPLES).points)
        elif header:
            points = np.array(o3d.io.read_point_cloud(path).points)
        else:
            # The older reader takes a PCD file's double-precision coordinates for zeros.
            cloud = o3d.t.io.read_point_cloud(path).point
            points = cloud.positions.numpy().astype(float) if "positions" in cloud else np.empty((0, 3))
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < MIN_CLOUD_POINTS:
        raise InputError(f"{path} holds {len(points)} readable points; at least {MIN_CLOUD_POINTS} are needed")
    return points


def write_cloud(path: Path, points: np.ndarray) -> None:
    """Writes (N, 3) points as a `.ply` file, in double precision since they may be in survey coordinates."""
    properties = "".join(f"property double {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + points.astype("<f8").tobytes())


def ply_header(path: Path) -> dict[str, tuple[int, list[str]]]:
    """Each element's count and property names, from a file that is long enough to hold them."""
    with path.open("rb") as stream:
        header, ended, _ = stream.read(2**16).partition(b"end_header")
    if not header.startswith(b"ply") or not ended:
        raise InputError(f"{path} is not a PLY file")
    elements = {
        name: (int(count), re.findall(r"^property .* (\S+)\s*$", rest, re.MULTILINE))
        for name, count, rest in re.findall(r"element (\S+) (\d+)(.*?)(?=\nelement|\Z)", header.decode("latin1"), re.S)
    }
    if sum(count * len(properties) for count, properties in elements.values()) > path.stat().st_size:
        raise InputError(f"{path} is cut short: it is smaller than its header says")
    return elements


def same_shape(size: tuple[int, int], camera: Camera) -> bool:
    """Whether an image of this width and height can be the camera's view at another resolution."""
    return abs(size[0] * camera.height / (size[1] * camera.width) - 1) < 0.02


def read_stored_depth(source: Path | IO[bytes], name: str) -> np.ndarray:
    """An (H, W) depth image with the numbers and the type that the file holds."""
    if isinstance(source, Path) and source.suffix.lower() == ".npy":
        with _decoding(name):
            stored = np.load(source, mmap_mode="r").squeeze()
        require_few_pixels(stored.size, name)
    elif isinstance(source, Path) and source.suffix.lower() == ".exr":
        stored = _exr_depth(source)
    else:
        with _opened(source, name) as image:
            stored = np.asarray(image)
    if stored.ndim != 2 or stored.dtype.kind not in "uif" or stored.dtype.itemsize == 1:
        raise UnusableFrame("unreadable", f"{name}: depth must be one channel of 16-bit integers or of floats")
    return stored


def _exr_depth(path: Path) -> np.ndarray:
    """Writers put depth in the only channel, in one called Z, or in the red one."""
    import OpenEXR

    with _decoding(path.name):
        low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
        require_few_pixels(int(np.prod(high.astype(float) - low + 1)), path.name)
        channels = OpenEXR.File(str(path), separate_channels=True).channels()
        return channels[next(name for name in ("Z", "R", *channels) if name in channels)].pixels


@contextlib.contextmanager
def _opened(source: Path | IO[bytes], name: str) -> Iterator[Image.Image]:
    with _decoding(name), Image.open(source, formats=("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM")) as image:
        require_few_pixels(image.width * image.height, name)
        yield image


@contextlib.contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        require_few_pixels(MAX_PIXELS + 1, name)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnusableFrame("unreadable", f"{name}: it cannot be decoded ({type(error).__name__})") from error


def require_few_pixels(pixels: int, name: str) -> None:
    """Refuses the image `name` if it has more pixels than the limit."""
    if pixels > MAX_PIXELS:
        raise InputError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels, the limit for an image. Shrink it")
