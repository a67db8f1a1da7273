import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from hypersim.errors import InputError
from hypersim.splat.files import read_gaussians, write_gaussians
from tests.splat.factories import cloud


def same(a, b):
    return all(np.array_equal(x, y) for x, y in zip(vars(a).values(), vars(b).values(), strict=True))


@pytest.mark.parametrize("degree", range(4))
def test_a_file_gives_back_what_was_written(rng, tmp_path, degree):
    gaussians = cloud(rng, 20, degree)
    write_gaussians(tmp_path / "Room.PLY", gaussians)
    assert same(read_gaussians(tmp_path / "Room.PLY"), gaussians)


def test_higher_harmonics_are_stored_one_colour_after_another(rng, tmp_path):
    gaussians = cloud(rng, 3, degree=3)
    write_gaussians(tmp_path / "a.ply", gaussians)
    assert np.array_equal(PlyData.read(tmp_path / "a.ply")["vertex"]["f_rest_16"], gaussians.sh[:, 2, 1])


@pytest.mark.parametrize(("text", "kind"), [(True, "f4"), (False, ">f8")])
def test_other_encodings_and_orders_of_properties_read_the_same(rng, tmp_path, text, kind):
    gaussians = cloud(rng, 5)
    write_gaussians(tmp_path / "a.ply", gaussians)
    vertices = PlyData.read(tmp_path / "a.ply")["vertex"].data
    names = sorted(vertices.dtype.names)
    shuffled = np.array(vertices[names].tolist(), [(name, kind) for name in names])
    PlyData([PlyElement.describe(shuffled, "vertex")], text=text, byte_order=">").write(tmp_path / "b.ply")
    assert same(read_gaussians(tmp_path / "b.ply"), gaussians)


def test_ply_and_splat_exports_of_one_scene_agree(real_data):
    ply, splat = (read_gaussians(real_data / f"splats/three_points/three_points.{end}") for end in ("ply", "splat"))
    assert np.allclose(ply.means, splat.means)
    assert np.allclose(ply.log_scales, splat.log_scales, atol=1e-4)
    assert np.allclose(ply.quats / np.linalg.norm(ply.quats, axis=1, keepdims=True), splat.quats, atol=0.01)
    assert np.allclose(np.tanh(ply.logit_opacities / 2), np.tanh(splat.logit_opacities / 2), atol=0.01)
    assert np.allclose(ply.sh[:, 0].clip(-1.772, 1.772), splat.sh[:, 0], atol=0.02)


def test_undefined_gaussians_are_left_out_and_saturated_ones_kept(rng, tmp_path):
    gaussians = cloud(rng, 4)
    gaussians.means[0, 1], gaussians.logit_opacities[1], gaussians.log_scales[2, 0] = np.nan, np.inf, -np.inf
    write_gaussians(tmp_path / "a.ply", gaussians)
    read = read_gaussians(tmp_path / "a.ply")
    assert np.array_equal(read.means, gaussians.means[1:])
    assert all(np.isfinite(values).all() for values in vars(read).values())


POINTS = b"ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nend_header\n0\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", POINTS, "lack y, z, f_dc_0"),
        ("a.ply", POINTS.replace(b"vertex 1", b"vertex 9"), "not a whole PLY"),
        ("a.ply", b"\xff\xfe rubbish", "not a whole PLY"),
        ("a.ply", b"", "not a whole PLY"),
        ("a.splat", bytes(33), "cut short"),
        ("a.splat", b"version https://git-lfs example\n", "not a .splat"),
        ("a.splat", b"", "no usable"),
        ("a.spz", bytes(32), "not an SPZ"),
        ("a.sog", bytes(32), "not SOG"),
        ("a.ksplat", bytes(32), "must be a .ply"),
        ("absent.ply", None, "No such file"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_gaussians(tmp_path / name)
