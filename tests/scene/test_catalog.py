import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

from hypersim.errors import InputError
from hypersim.geometry.box import Box
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.config import LibrarySettings, SceneSettings
from hypersim.scene.task_library import TaskLibrary
from tests.scene.factories import SURFACE, Scene

SIDES = (0.06, 0.04, 0.02)


def load(folder, entry, **library):
    return Scene({"objects": {"a": entry}}, LibrarySettings(folder=folder, **library), folder / ".cache").catalog


def save(path, mesh=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (mesh or trimesh.creation.box(SIDES)).export(path)


def drawn(model):
    return Box.around(np.concatenate([mesh.vertices for mesh in model.meshes]))


@pytest.mark.parametrize("name", [name for name, built_in in BUILT_INS.items() if not built_in.build(name).joints])
def test_a_built_in_has_its_size_and_collides_as_it_looks(name):
    model = BUILT_INS[name].build(name, (0.1, 0.08, 0.05))
    solid = Box.around(model.solid.points)
    assert drawn(model).size == pytest.approx((0.1, 0.08, 0.05), abs=1e-6)
    assert np.r_[solid.low, solid.high] == pytest.approx(np.r_[drawn(model).low, drawn(model).high], abs=1e-6)
    if model.interior:
        corners = model.interior.grown(-1e-4).corners()
        assert all((Delaunay(part.points).find_simplex(corners) < 0).all() for part in model.solid.parts)


def test_mass_and_inertia_follow_from_the_shape(tmp_path):
    save(tmp_path / "brick.STL", trimesh.creation.box(SIDES).apply_translation((0.3, 0.1, 0)))
    model = load(tmp_path, {"model": "brick"}, models={"brick": {"density": 1000}})["a"]
    squares = np.square(SIDES)
    assert model.solid.mass == pytest.approx(0.048)
    assert model.solid.inertia == pytest.approx(0.048 * (squares.sum() - squares) / 12, rel=1e-4)
    assert drawn(model).centre == pytest.approx(0, abs=1e-6)
    heavy = load(tmp_path, {"model": "brick", "mass": 0.48, "friction": 0.3})["a"].solid
    assert (*heavy.inertia, heavy.friction) == pytest.approx((*np.multiply(model.solid.inertia, 10), 0.3))


def test_a_mesh_in_millimetres_is_caught(tmp_path):
    save(tmp_path / "brick.stl", trimesh.creation.box(np.multiply(SIDES, 1000)))
    with pytest.raises(InputError, match=r"brick.stl.*60 m long. In millimetres it would be 6 cm.*models.brick.*units"):
        load(tmp_path, {"model": "brick"})
    for fix in ({"units": "mm"}, {"length": 0.06}):
        assert drawn(load(tmp_path, {"model": "brick"}, models={"brick": fix})["a"]).size == pytest.approx(SIDES)
    assert drawn(load(tmp_path, {"model": "brick", "size": [0.1] * 3})["a"]).size == pytest.approx(0.1)


def test_gltf_has_y_up_and_a_tilted_mesh_is_set_level(tmp_path):
    save(tmp_path / "standing.glb")
    tilt = trimesh.transformations.rotation_matrix(0.2, (1, 0, 0))
    save(tmp_path / "tilted.obj", trimesh.creation.box(SIDES, transform=tilt))
    assert drawn(load(tmp_path, {"model": "standing"})["a"]).size == pytest.approx((0.06, 0.02, 0.04), abs=1e-5)
    assert drawn(load(tmp_path, {"model": "tilted"})["a"]).size == pytest.approx(SIDES, abs=1e-5)


def test_models_are_found_by_name_and_by_tag(tmp_path):
    for name in ("parts/small/nut.obj", "parts/bolt.obj", "other/bolt.obj", "cup.obj", "._cup.obj"):
        save(tmp_path / name)
    assert set(load(tmp_path, {"tag": "parts"})) == {"a/nut", "a/parts/bolt"}
    assert set(load(tmp_path, {"tag": "mine"}, models={"cup": {"tags": ["mine"]}})) == {"a/cup"}
    assert drawn(load(tmp_path, {"model": "cup"})["a"]).size == pytest.approx(SIDES)
    for entry, message in (
        ({"model": "bolt"}, "name one of other/bolt, parts/bolt"),
        ({"model": "nutt"}, "objects.a: unknown model 'nutt'. Did you mean 'nut'"),
        ({"tag": "smal"}, "Did you mean 'small'"),
    ):
        with pytest.raises(InputError, match=message):
            load(tmp_path, entry)
    with pytest.raises(InputError, match="unknown library model 'cop'"):
        load(tmp_path, {"model": "cup"}, models={"cop": {}})


def test_a_urdf_gives_its_links_mass_and_colour_and_its_meshes_are_inputs(tmp_path):
    save(tmp_path / "elsewhere/head.stl", trimesh.creation.box((20, 20, 20)))
    (library := tmp_path / "library").mkdir()
    (library / "broken.urdf").write_text("<robot>")
    (library / "mallet.urdf").write_text("""<robot name="m">
      <link name="handle"><inertial><mass value="0.1"/></inertial><visual><geometry><box size="0.1 0.02 0.02"/>
        </geometry><material name="red"><color rgba="1 0 0 1"/></material></visual></link>
      <link name="head"><inertial><mass value="0.2"/></inertial><visual><geometry>
        <mesh filename="../elsewhere/head.stl" scale="0.001 0.003 0.001"/></geometry></visual></link>
      <joint name="j" type="fixed"><parent link="handle"/><child link="head"/><origin xyz="0.06 0 0"/></joint>
      </robot>""")
    model = load(library, {"model": "mallet"})["a"]
    assert drawn(model).size == pytest.approx((0.12, 0.06, 0.02), abs=1e-5)
    assert Box.around(model.solid.points).size == pytest.approx((0.12, 0.06, 0.02), abs=1e-5)
    assert (model.solid.mass, *model.meshes[0].color) == pytest.approx((0.3, 1, 0, 0))
    used = TaskLibrary.of(LibrarySettings(folder=library), SceneSettings(objects={"a": {"model": "mallet"}}))
    assert [path.name for path in used.input_files()] == ["mallet.urdf", "head.stl"]
    with pytest.raises(InputError, match=r"broken\.urdf"):
        load(library, {"model": "broken"})


@pytest.mark.parametrize(
    ("offset", "moments", "used"),
    [
        (0.02, (2e-5, 3e-5, 4e-5), True),
        (0.02, (1e-3, 1e-3, 1e-3), False),
        (0.02, (1e-9, 1e-9, 1e-9), False),
        (0.02, (1e-5, 1e-5, 4e-5), False),
        (0.05, (2e-5, 3e-5, 4e-5), False),
    ],
)
def test_a_urdfs_inertia_is_used_unless_its_shape_cannot_have_it(tmp_path, offset, moments, used):
    (tmp_path / "loaded.urdf").write_text(f"""<robot name="m"><link name="a">
      <inertial><origin xyz="{offset} 0 0" rpy="0 0 1.5707963"/><mass value="0.1"/>
        <inertia ixx="{moments[0]}" iyy="{moments[1]}" izz="{moments[2]}" ixy="0" ixz="0" iyz="0"/></inertial>
      <visual><geometry><box size="0.06 0.04 0.02"/></geometry></visual></link></robot>""")
    model, squares = load(tmp_path, {"model": "loaded"})["a"], np.square(SIDES)
    expected = (3e-5, 2e-5, 4e-5) if used else 0.1 * (squares.sum() - squares) / 12
    assert model.solid.inertia == pytest.approx(expected, rel=1e-4)
    assert drawn(model).centre == pytest.approx((-offset * used, 0, 0), abs=1e-6)


def test_a_flat_mesh_is_refused(tmp_path):
    save(tmp_path / "sheet.obj", trimesh.Trimesh([(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0)], [(0, 1, 2)]))
    with pytest.raises(InputError, match=r"sheet.obj: the shape is flat"):
        load(tmp_path, {"model": "sheet"})


def test_a_users_bin_is_split_once_and_holds_objects(tmp_path, monkeypatch):
    outline = np.array([(0, 0), (0.14, 0), (0.14, 0.08), (0.12, 0.08), (0.12, 0.015), (0, 0.015)])
    turn = trimesh.transformations.rotation_matrix(np.pi / 4, (0, 0, 1))
    save(tmp_path / "crate.obj", trimesh.creation.revolve(outline, sections=4, transform=turn))
    text = """
    objects: {crate: {model: crate, fixed: true}, plug: {model: plug}}
    layout: [place_on_surface: {object: plug, reference: crate}]"""
    scene = Scene(text, LibrarySettings(folder=tmp_path), tmp_path / ".cache")
    crate = scene.catalog["crate"]
    assert crate.interior.size == pytest.approx((0.17, 0.17, 0.065), abs=0.015)
    assert scene.vertices(scene.solve()["plug"])[:, 2].min() == pytest.approx(SURFACE.height + 0.015, abs=0.004)
    monkeypatch.delattr("coacd.run_coacd")
    again = Scene(text, LibrarySettings(folder=tmp_path), tmp_path / ".cache").catalog["crate"]
    assert np.array_equal(again.solid.points, crate.solid.points)


def test_the_ycb_objects_lie_in_a_bin(real_data, tmp_path):
    masses = {"mug": 0.118, "a_cups": 0.013, "b_lego_duplo": 0.0372, "large_marker": 0.0158}
    objects = {name: {"model": name} for name in masses} | {"bin": {"model": "bin", "fixed": True}}
    layout = [{"no_overlapping": {"objects": list(masses), "reference": "bin"}}]
    scene = Scene({"objects": objects, "layout": layout}, LibrarySettings(folder=real_data / "objects"), tmp_path)
    placed = scene.solve()
    for name, mass in masses.items():
        (mesh,) = scene.catalog[name].meshes
        assert len(mesh.coarsest_within(0.003).faces) <= 880
        assert mesh.texture.std() > 5
        assert scene.catalog[name].solid.mass == pytest.approx(mass)
        assert scene.vertices(placed[name])[:, 2].min() == pytest.approx(SURFACE.height + 0.012, abs=0.004)
