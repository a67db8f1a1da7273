import gzip
import io
import json
import struct
import zipfile

import numpy as np
import pytest
import zstandard
from numpy.lib.recfunctions import unstructured_to_structured
from PIL import Image
from plyfile import PlyData, PlyElement
from scipy.spatial.transform import Rotation
from scipy.special import expit

from hypersim.errors import InputError
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import ingest, validate
from hypersim.scan.splat_files.decoded import SH_CONSTANT, DecodedSplats
from hypersim.scan.splat_files.reading import read_splats
from hypersim.scan.stored import open_capture
from hypersim.splat.raster.harmonics import harmonics

COUNT = 1200
METRES = ScanSettings(scale=1)


@pytest.fixture
def splats(rng):
    quats = Rotation.random(COUNT, rng).as_quat(scalar_first=True)
    sh = rng.uniform(-0.9, 0.9, (COUNT, 16, 3))
    return DecodedSplats(
        rng.uniform(-2, 2, (COUNT, 3)), rng.uniform(-6, -3, (COUNT, 3)), quats, rng.normal(0, 2, COUNT), sh
    )


def assert_alike(read, given):
    """Within what eight bits resolve."""
    assert np.allclose(read.means, given.means, atol=0.003)
    assert np.allclose(read.log_scales, given.log_scales, atol=0.04)
    assert np.abs((read.quats * given.quats).sum(axis=1)).min() > 0.99
    assert np.allclose(expit(read.logit_opacities), expit(given.logit_opacities), atol=0.01)
    assert np.allclose(read.sh, given.sh, atol=0.035)


def smallest_three(quats):
    largest = np.abs(quats).argmax(axis=1)
    signed = quats * np.sign(quats[np.arange(len(quats)), largest])[:, None]
    return signed[np.arange(4) != largest[:, None]].reshape(-1, 3), largest


def as_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def write_vertices(path, **columns):
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    PlyData([PlyElement.describe(records, "vertex")]).write(path)
    return path


def columns_of(splats, scales=3):
    named = dict(zip("xyz", splats.means.T, strict=True)) | {"opacity": splats.logit_opacities}
    for prefix, values in (("f_dc", splats.sh[:, 0]), ("scale", splats.log_scales[:, :scales]), ("rot", splats.quats)):
        named |= {f"{prefix}_{i}": column for i, column in enumerate(values.T)}
    return named


def spz_bytes(splats, version):
    """The splats, turned by half a turn about x into the format's axes."""
    turned = (Rotation.from_euler("x", np.pi) * Rotation.from_quat(splats.quats, scalar_first=True)).as_quat()
    turned = (Rotation.from_quat(turned) * Rotation.from_euler("x", np.pi)).as_quat()
    signs = np.divide(harmonics(0.2, -0.5, -0.7), harmonics(0.2, 0.5, 0.7)).round()
    fixed = np.rint(splats.means * (1, -1, -1) * 4096).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3]
    if version == 2:
        rotations = as_bytes((turned[:, :3] * np.sign(turned[:, 3:]) + 1) * 127.5)
    else:
        small, largest = smallest_three(turned)
        fields = np.rint(np.abs(small) * np.sqrt(2) * 511).astype(int) + np.where(small < 0, 512, 0)
        rotations = (largest << 30 | fields @ (2**20, 2**10, 1)).astype("<u4")
    opacities, colors = as_bytes(expit(splats.logit_opacities) * 255), as_bytes((splats.sh[:, 0] * 0.15 + 0.5) * 255)
    rest = as_bytes((splats.sh * signs[:, None])[:, 1:] * 128 + 128)
    parts = [
        each.tobytes() for each in (fixed, opacities, colors, as_bytes((splats.log_scales + 10) * 16), rotations, rest)
    ]
    header = struct.pack("<4sIIBBBB", b"NGSP", version, COUNT, 3, 12, 0, 6 if version == 4 else 0)
    if version < 4:
        return gzip.compress(header + b"".join(parts))
    streams = [zstandard.compress(part) for part in parts]
    table = b"".join(struct.pack("<QQ", len(stream), len(part)) for stream, part in zip(streams, parts, strict=True))
    return header + struct.pack("<I12x", 32) + table + b"".join(streams)


@pytest.mark.parametrize("version", [2, 3, 4])
def test_spz_is_read_in_the_axes_of_a_ply_export_and_refused_when_cut(splats, tmp_path, version):
    path, content = tmp_path / "room.SPZ", spz_bytes(splats, version)
    path.write_bytes(content)
    assert_alike(read_splats(path), splats)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="cut short"):
        read_splats(path)


def test_spz_and_ply_exports_of_one_scene_agree(real_data):
    ply, spz = (read_splats(real_data / f"splats/three_points/three_points.{end}") for end in ("ply", "spz"))
    assert np.allclose(ply.means, spz.means, atol=1e-3)
    assert np.allclose(ply.quats / np.linalg.norm(ply.quats, axis=1, keepdims=True), spz.quats, atol=0.01)


def sog_files(splats, version):
    def webp(pixels, width=40):
        padded = np.pad(as_bytes(pixels), ((0, -len(pixels) % width), (0, 0)), constant_values=255)
        file = io.BytesIO()
        Image.fromarray(padded.reshape(-1, width, pixels.shape[1])).save(file, "webp", lossless=True, exact=True)
        return file.getvalue()

    def attribute(low, high, *files):
        ranges = {"mins": low, "maxs": high} if version == 1 else {"codebook": np.linspace(low, high, 256).tolist()}
        return ranges | {"files": files}

    codes = np.rint((np.sign(splats.means) * np.log1p(np.abs(splats.means)) + 2) / 4 * 65535)
    low, high, scales = codes % 256, codes // 256, (splats.log_scales + 7) / 5 * 255
    small, largest = smallest_three(splats.quats)
    opacity = expit(splats.logit_opacities) * 255
    sh0 = attribute(-1, 1, "sh0.webp")
    if version == 1:
        opacity = (splats.logit_opacities + 4) / 8 * 255
        sh0 |= {"mins": [-1, -1, -1, -4], "maxs": [1, 1, 1, 4]}
    if version == 3:
        turns = Rotation.from_quat(splats.quats, scalar_first=True).as_rotvec() / np.pi * 127 + 128
        low, high, scales = (np.c_[rgb, alpha] for rgb, alpha in zip((low, high, scales), turns.T, strict=True))
        opacity = np.sqrt(expit(splats.logit_opacities)) * 224
    labels = np.arange(COUNT)[::-1]
    meta = {
        "means": {"shape": [COUNT, 3], "mins": [-2] * 3, "maxs": [2] * 3, "files": ["l.webp", "u.webp"]},
        "scales": attribute(-7, -2, "scales.webp"),
        "sh0": sh0,
        "shN": attribute(-1, 1, "palette.webp", "labels.webp"),
    }
    meta |= {"quats": {"files": ["quats.webp"]}} if version < 3 else {}
    meta |= {"version": version, "count": COUNT} if version > 1 else {}
    return {
        "meta.json": json.dumps(meta).encode(),
        "l.webp": webp(low),
        "u.webp": webp(high),
        "scales.webp": webp(scales),
        "quats.webp": webp(np.c_[(small / np.sqrt(2) + 0.5) * 255, 252 + largest]),
        "sh0.webp": webp(np.c_[(splats.sh[:, 0] + 1) * 127.5, opacity]),
        "palette.webp": webp((splats.sh[::-1, 1:].reshape(-1, 3) + 1) * 127.5, 64 * 15),
        "labels.webp": webp(np.c_[labels % 256, labels // 256, 0 * labels]),
    }


@pytest.mark.parametrize("version", [1, 2, 3])
def test_sog_is_read_from_a_bundle_and_from_a_folder(splats, tmp_path, version):
    splats = splats._replace(logit_opacities=splats.logit_opacities.clip(-4, 4))
    (tmp_path / "folder").mkdir()
    with zipfile.ZipFile(tmp_path / "room.sog", "w") as bundle:
        for name, content in sog_files(splats, version).items():
            bundle.writestr(name, content)
            (tmp_path / "folder" / name).write_bytes(content)
    for index, source in enumerate(("room.sog", "folder", "folder/meta.json")):
        ingest(tmp_path / source, METRES, out := tmp_path / f"out{index}")
        assert_alike(read_splats(open_capture(out).splats_path), splats)
    (tmp_path / "folder/scales.webp").unlink()
    with pytest.raises(InputError, match=r"scales\.webp: no such file"):
        validate(tmp_path / "folder", METRES)


def test_a_compressed_ply_is_read(splats, tmp_path):
    def packed(shares, widths):
        fields = np.rint(shares * (2 ** np.array(widths) - 1)).astype(np.uint32)
        return sum(fields[:, i] << sum(widths[i + 1 :]) for i in range(len(widths)))

    # Each chunk has a range of its own.
    reach = 2 + np.arange(5.0) / 10
    limits = dict.fromkeys("xyz", (-reach, reach)) | {f"scale_{axis}": (-3 * reach, 0 * reach) for axis in "xyz"}
    chunks = {f"{end}_{name}": pair[i] for name, pair in limits.items() for i, end in enumerate(("min", "max"))}
    chunks |= {f"{end}_{name}": 0 * reach + value for name in "rgb" for end, value in (("min", 0.2), ("max", 0.8))}
    reach = np.repeat(reach, 256)[:COUNT, None]
    small, largest = smallest_three(splats.quats)
    vertices = {
        "packed_position": packed(splats.means / reach / 2 + 0.5, (11, 10, 11)),
        "packed_rotation": packed(np.c_[largest / 3, small / np.sqrt(2) + 0.5], (2, 10, 10, 10)),
        "packed_scale": packed(1 + splats.log_scales / (3 * reach), (11, 10, 11)),
        "packed_color": packed(
            np.c_[splats.sh[:, 0] * SH_CONSTANT / 0.6 + 0.5, expit(splats.logit_opacities)], (8,) * 4
        ),
    }
    rest = ((splats.sh[:, 1:].transpose(0, 2, 1).reshape(COUNT, 45) / 8 + 0.5) * 256).astype(np.uint8)
    elements = [
        PlyElement.describe(np.rec.fromarrays(list(chunks.values()), names=list(chunks)), "chunk"),
        PlyElement.describe(np.rec.fromarrays(list(vertices.values()), names=list(vertices)), "vertex"),
        PlyElement.describe(unstructured_to_structured(rest, names=[f"f_rest_{i}" for i in range(45)]), "sh"),
    ]
    PlyData(elements).write(tmp_path / "room.compressed.ply")
    assert_alike(read_splats(tmp_path / "room.compressed.ply"), splats)


def test_two_scales_give_flat_gaussians(splats, tmp_path):
    read = read_splats(write_vertices(tmp_path / "a.ply", **columns_of(splats, scales=2)))
    assert np.allclose(read.log_scales[:, :2], splats.log_scales[:, :2])
    assert (read.log_scales[:, 2] < read.log_scales[:, :2].min(axis=1) - 3).all()


@pytest.mark.parametrize(("white", "kind"), [(255, "u1"), (1, "f4"), (255, "f4")])
def test_rgb_colours_become_harmonics(splats, tmp_path, white, kind):
    columns = {name: values for name, values in columns_of(splats).items() if not name.startswith("f_dc")}
    colors = ((splats.sh[:, 0] * SH_CONSTANT + 0.5) * white).astype(kind)
    path = write_vertices(tmp_path / "a.ply", **columns, red=colors[:, 0], green=colors[:, 1], blue=colors[:, 2])
    assert_alike(read_splats(path), splats._replace(sh=splats.sh[:, :1]))


def test_activated_scales_and_opacities_are_refused_but_millimetres_are_not(splats, tmp_path):
    def check(changed):
        return validate(write_vertices(tmp_path / "a.ply", **columns_of(changed)), METRES)

    with pytest.raises(InputError, match="scales are not logarithms"):
        check(splats._replace(means=splats.means * (1, 1, 0), log_scales=np.exp(splats.log_scales)))
    with pytest.raises(InputError, match="opacities are not logits"):
        check(splats._replace(logit_opacities=expit(splats.logit_opacities)))
    millimetres = splats._replace(means=splats.means * 1000, log_scales=splats.log_scales + np.log(1000))
    assert check(millimetres)["gaussians"] == COUNT


def test_survey_coordinates_keep_their_precision(splats, tmp_path):
    surveyed = splats.means + np.array([512_345, 5_412_345, 230])
    path = write_vertices(tmp_path / "a.ply", **columns_of(splats._replace(means=surveyed / 0.3048)))
    ingest(path, ScanSettings(scale=0.3048), tmp_path / "out")
    capture = open_capture(tmp_path / "out")
    assert (
        np.abs(read_splats(capture.splats_path).means * capture.splats_scale + capture.origin - surveyed).max() < 1e-5
    )
