"""PlayCanvas's SOG, versions 1 to 3: `meta.json` and images with a pixel for each Gaussian, zipped or in a folder."""

import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError
from scipy.spatial.transform import Rotation
from scipy.special import logit

from hypersim.errors import InputError
from hypersim.scan.files import MAX_INDEX_BYTES, inside, read_index, require_few_pixels
from hypersim.scan.splat_files.decoded import DecodedSplats, from_smallest_three, require_few_gaussians

META_FILE = "meta.json"
_FIRST_QUAT_TAG = 252
_OPAQUE_BYTE = 224
"""In version 3, the opacity is the square of its byte over this one."""
_PALETTE_COLUMNS = 64


class _Attribute(BaseModel):
    """Version 1 spreads an attribute's bytes between `mins` and `maxs`. Later ones index a `codebook` with most."""

    files: list[str] = Field(min_length=1)
    mins: list[float] | float = 0.0
    maxs: list[float] | float = 0.0
    codebook: list[float | None] = []
    shape: list[int] = [0]

    def values(self, codes: np.ndarray) -> np.ndarray:
        if self.codebook:
            return np.array(self.codebook, np.float32)[codes]
        return self.between(codes / np.float32(255)).astype(np.float32)

    def between(self, shares: np.ndarray) -> np.ndarray:
        return np.add(self.mins, np.subtract(self.maxs, self.mins) * shares)


class _Meta(BaseModel):
    version: int = 1
    count: int | None = Field(None, ge=0)
    means: _Attribute
    scales: _Attribute
    quats: _Attribute | None = None
    sh0: _Attribute
    higher: _Attribute | None = Field(None, alias="shN")


def read_sog(path: Path) -> DecodedSplats:
    """Reads a `.sog` bundle, or the `meta.json` of a folder."""
    try:
        if path.name == META_FILE:
            return _decoded(lambda name: read_index(inside(path.parent, name)), path)
        with zipfile.ZipFile(path) as bundle:
            return _decoded(lambda name: _member(bundle, name, path), path)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: is not SOG: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, Image.DecompressionBombError, OSError, IndexError, ValueError) as error:
        raise InputError(f"{path}: is damaged or not SOG ({error})") from error


def _member(bundle: zipfile.ZipFile, name: str, path: Path) -> bytes:
    if name not in bundle.namelist():
        raise InputError(f"{path}: holds no {name}")
    if bundle.getinfo(name).file_size > MAX_INDEX_BYTES:
        raise InputError(f"{path}: its {name} is larger than {MAX_INDEX_BYTES // 2**20} MB, the limit")
    return bundle.read(name)


def _decoded(read: Callable[[str], bytes], path: Path) -> DecodedSplats:
    meta = _Meta.model_validate_json(read(META_FILE))
    if meta.version not in (1, 2, 3):
        raise InputError(f"{path}: is SOG version {meta.version}; versions 1 to 3 can be read")
    count = meta.means.shape[0] if meta.count is None else meta.count
    require_few_gaussians(count, path)

    def image(name: str) -> np.ndarray:
        with Image.open(io.BytesIO(read(name))) as opened:
            require_few_pixels(opened.width * opened.height, f"{path}: {name}")
            return np.asarray(opened.convert("RGBA"))

    def pixels(name: str) -> np.ndarray:
        rgba = image(name).reshape(-1, 4)
        if len(rgba) < count:
            raise InputError(f"{path}: its {name} has fewer pixels than its {count} Gaussians")
        return rgba[:count]

    low, high = pixels(meta.means.files[0]), pixels(meta.means.files[1])
    log_means = meta.means.between((low[:, :3] + 256.0 * high[:, :3]) / 65535)
    scales, base = pixels(meta.scales.files[0]), pixels(meta.sh0.files[0])
    if meta.version == 3:
        turns = (np.column_stack([low[:, 3], high[:, 3], scales[:, 3]]) - 128.0) * (np.pi / 127)
        quats = Rotation.from_rotvec(turns).as_quat(scalar_first=True)
    elif meta.quats:
        quats = _quats(pixels(meta.quats.files[0]), path)
    else:
        raise InputError(f"{path}: its {META_FILE} has no `quats`")
    sh = meta.sh0.values(base)[:, None, :3]
    if meta.higher:
        palette = meta.higher.values(image(meta.higher.files[0])[..., :3])
        palette = palette.reshape(-1, palette.shape[1] // _PALETTE_COLUMNS, 3)
        label_bytes = 3 if meta.version == 3 else 2
        labels = pixels(meta.higher.files[1])[:, :label_bytes] @ 256 ** np.arange(label_bytes)
        sh = np.concatenate([sh, palette[labels]], axis=1)
    means = np.sign(log_means) * np.expm1(np.abs(log_means))
    return DecodedSplats(means, meta.scales.values(scales[:, :3]), quats, _logit_opacities(meta, base), sh)


def _quats(pixels: np.ndarray, path: Path) -> np.ndarray:
    if (pixels[:, 3] < _FIRST_QUAT_TAG).any():
        raise InputError(f"{path}: its rotations are not packed as SOG's are. Was the image saved with loss?")
    return from_smallest_three((pixels[:, :3] / 255 - 0.5) * np.sqrt(2), pixels[:, 3] - _FIRST_QUAT_TAG)


def _logit_opacities(meta: _Meta, base: np.ndarray) -> np.ndarray:
    if meta.version == 1:
        return meta.sh0.values(base)[:, 3]
    if meta.version == 2:
        return logit(base[:, 3] / 255)
    return logit(np.minimum(base[:, 3] / _OPAQUE_BYTE, 1) ** 2)
