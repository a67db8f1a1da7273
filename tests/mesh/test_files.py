import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from hypersim.errors import InputError
from hypersim.geometry.mesh_files import read_mesh_parts
from hypersim.geometry.shapes import GREY
from hypersim.mesh.files import load_meshes, load_triangles
from hypersim.mesh.normals import unit
from hypersim.mesh.sidecar_files import with_sidecar_files

RED, BLUE = (255, 0, 0), (0, 0, 255)


def globe(subdivisions, textured=True):
    """Red in the north and blue in the south."""
    mesh = trimesh.creation.icosphere(subdivisions)
    if textured:
        image = Image.fromarray(np.repeat(np.array([[RED] * 16, [BLUE] * 16], np.uint8), 8, axis=0))
        mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, [0, 2]] * 0.49 + 0.5, image=image)
    else:
        mesh.visual.vertex_colors = np.where(mesh.vertices[:, 2:] > 0, RED, BLUE).astype(np.uint8)
    return mesh


@pytest.mark.parametrize(
    ("name", "subdivisions", "textured"),
    [("a.obj", 1, True), ("a.obj", 4, True), ("a.glb", 4, True), ("a.glb", 3, False)],
)
def test_colours_stay_where_they_were(tmp_path, name, subdivisions, textured):
    globe(subdivisions, textured).export(tmp_path / name)
    (mesh,) = load_meshes(tmp_path / name, 200)
    heights = mesh.vertices[mesh.faces][..., 2].mean(axis=1)
    x, y = (mesh.uv[mesh.faces].mean(axis=1) * mesh.texture.shape[1::-1]).astype(int).T
    assert 80 <= len(mesh.faces) <= 220
    assert np.linalg.norm(mesh.vertices, axis=1) == pytest.approx(1, abs=0.06)
    assert (mesh.texture[y, x][heights > 0.2] == RED).all()
    assert (mesh.texture[y, x][heights < -0.2] == BLUE).all()


def test_coarser_forms_know_their_error_and_keep_the_smooth_shading(tmp_path):
    trimesh.creation.icosphere(4).export(tmp_path / "a.stl")
    (mesh,) = load_meshes(tmp_path / "a.stl", 6000)
    assert (len(mesh.faces), mesh.error) == (5120, 0)
    coarsest = mesh.coarsest_within(np.inf)
    assert len(coarsest.faces) < 200
    strays = np.abs(np.linalg.norm(coarsest.vertices[coarsest.faces].mean(axis=1), axis=1) - 1)
    assert np.median(strays) < coarsest.error < 2 * strays.max()
    assert (np.sum(coarsest.normals * unit(coarsest.vertices), axis=1) > 0.995).all()
    assert mesh.stretched((0.001,) * 3).coarsest_within(np.inf).error == pytest.approx(coarsest.error / 1000)


def test_triangles_are_spent_on_the_parts_that_show(tmp_path):
    scene = trimesh.Scene()
    for radius, color in ((1, RED), (0.02, BLUE)):
        part = trimesh.creation.icosphere(3, radius).apply_translation((2 * radius, 0, 0))
        material = trimesh.visual.material.PBRMaterial(baseColorFactor=color, roughnessFactor=0.3)
        part.visual = trimesh.visual.TextureVisuals(material=material)
        scene.add_geometry(part)
    scene.export(tmp_path / "a.glb")
    shell = next(mesh for mesh in load_meshes(tmp_path / "a.glb", 400) if mesh.color == (1, 0, 0))
    assert len(shell.faces) > 350
    assert shell.roughness == pytest.approx(0.3)


def test_curves_are_smooth_and_creases_sharp(tmp_path):
    trimesh.creation.cylinder(1, 1, sections=24).export(tmp_path / "a.stl")
    (mesh,) = load_meshes(tmp_path / "a.stl", 500)
    side = np.abs(mesh.normals[:, 2]) < 0.5
    assert mesh.color == GREY
    assert mesh.normals[side, :2] == pytest.approx(mesh.vertices[side, :2], abs=0.05)
    assert mesh.normals[~side, 2] == pytest.approx(np.sign(mesh.vertices[~side, 2]))


def test_a_scene_keeps_its_parts_places_and_colours(tmp_path):
    scene = trimesh.Scene()
    for x, color in ((-2, RED), (2, BLUE)):
        part = trimesh.creation.box()
        part.visual = trimesh.visual.TextureVisuals(material=trimesh.visual.material.PBRMaterial(baseColorFactor=color))
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix((x, 0, 0)))
    scene.export(tmp_path / "a.glb")
    found = {round(mesh.vertices[:, 0].mean()): mesh.color for mesh in load_meshes(tmp_path / "a.glb", 100)}
    assert found == {-2: (1, 0, 0), 2: (0, 0, 1)}


def test_an_obj_with_coordinates_but_no_material_is_grey(tmp_path):
    globe(1).export(tmp_path / "a.obj")
    (tmp_path / "material.mtl").unlink()
    (mesh,) = load_meshes(tmp_path / "a.obj", 200)
    assert (mesh.color, mesh.texture) == (GREY, None)


def test_a_missing_texture_is_named_unless_only_the_shape_is_wanted(tmp_path):
    globe(1).export(tmp_path / "a.obj")
    (texture,) = tmp_path.glob("*.png")
    texture.unlink()
    with pytest.raises(InputError, match=f"a.obj: its texture '{texture.name}'"):
        load_meshes(tmp_path / "a.obj", 200)
    assert trimesh.Trimesh(*load_triangles(tmp_path / "a.obj", 200), process=False).is_watertight


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", ""),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3"),
        ("a.obj", "v 0 0 0\nf 1 2 9"),
        ("a.glb", "not a mesh"),
        ("a.stl", "solid"),
        ("a.fbx", "anything"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        load_meshes(tmp_path / name, 200)


@pytest.mark.parametrize("options", ["-s 2 0.5 1 -o 0.25", "-blendu off -o 0.25 0 0 -mm 0 1 -s 2 .5 -clamp on"])
def test_an_mtl_textures_options_are_not_part_of_its_name(tmp_path, options):
    globe(1).export(tmp_path / "a.obj")
    (plain,) = read_mesh_parts(tmp_path / "a.obj")
    (texture,) = tmp_path.glob("*.png")
    (tmp_path / "my maps").mkdir()
    texture.rename(tmp_path / "my maps/1 skin.png")
    materials = tmp_path / "material.mtl"
    materials.write_text(materials.read_text().replace(texture.name, f"{options} my maps\\1 skin.png"))
    (mesh,) = read_mesh_parts(tmp_path / "a.obj")
    assert with_sidecar_files(tmp_path / "a.obj")[-1].name == "1 skin.png"
    np.testing.assert_array_equal(mesh.texture, plain.texture)
    np.testing.assert_allclose(mesh.uv, plain.uv * (2, 0.5) + (0.25, 0.5), atol=1e-6)


def test_a_draco_glb_has_the_shape_and_texture_of_a_plain_one(tmp_path):
    globe(1).export(tmp_path / "plain.glb")
    globe(1).export(tmp_path / "draco.glb", extension_draco=True)
    assert b"KHR_draco_mesh_compression" in (tmp_path / "draco.glb").read_bytes()
    (plain,), (draco,) = (load_meshes(tmp_path / f"{name}.glb", 200) for name in ("plain", "draco"))
    corners = [np.c_[mesh.vertices, mesh.uv] for mesh in (plain, draco)]
    assert len(draco.faces) == len(plain.faces) and KDTree(corners[0]).query(corners[1])[0].max() < 0.002
    np.testing.assert_array_equal(draco.texture, plain.texture)


def test_a_gltf_compression_that_is_not_read_is_named(tmp_path):
    (tmp_path / "a.gltf").write_text('{"extensionsRequired": ["EXT_meshopt_compression"]}')
    with pytest.raises(InputError, match="compressed with EXT_meshopt_compression"):
        load_meshes(tmp_path / "a.gltf", 200)
