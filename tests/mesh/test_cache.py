from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

from hypersim.mesh import files
from hypersim.mesh.cache import cached_meshes
from hypersim.mesh.sidecar_files import with_sidecar_files
from tests.mesh.test_files import globe


def test_a_mesh_is_simplified_once_until_its_texture_changes(tmp_path, monkeypatch):
    globe(3).export(path := tmp_path / "a.obj")
    (first,) = cached_meshes(path, 600, tmp_path / "cache")
    assert first.coarser
    with monkeypatch.context() as patch:
        patch.delattr(files, "load_meshes")
        (again,) = cached_meshes(path, 600, tmp_path / "cache")
    np.testing.assert_equal(asdict(again), asdict(first))
    Image.new("RGB", (4, 4), (0, 255, 0)).save(next(tmp_path.glob("*.png")))
    assert cached_meshes(path, 600, tmp_path / "cache")[0].color == (0, 1, 0)


def test_a_damaged_cache_is_made_again(tmp_path):
    globe(1).export(path := tmp_path / "a.obj")
    (first,) = cached_meshes(path, 200, tmp_path / "cache")
    (stored,) = (tmp_path / "cache/meshes").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    np.testing.assert_equal(vars(cached_meshes(path, 200, tmp_path / "cache")[0]), vars(first))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.OBJ", "# made by hand\r\nmtllib my look.mtl\r\nmtllib gone.mtl\r\n", ["my look.mtl", "old wood.png"]),
        ("a.dae", "<image><init_from>maps/old%20wood.png</init_from></image>", ["old wood.png"]),
        ("a.gltf", '{"buffers": [{"uri": "data:abc"}], "images": [{"uri": "maps/old%20wood.png"}]}', ["old wood.png"]),
        ("a.stl", "mtllib my look.mtl", []),
    ],
)
def test_the_files_that_a_mesh_names_are_found(tmp_path, name, text, expected):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/old wood.png").touch()
    (tmp_path / "my look.mtl").write_text("newmtl a\n  map_Kd maps\\old wood.png\n")
    (tmp_path / name).write_text(text)
    assert [path.name for path in with_sidecar_files(tmp_path / name)] == [name, *expected]
