from dataclasses import replace

import numpy as np
import open3d as o3d
import pytest

from hypersim.errors import InputError
from hypersim.mesh import build
from hypersim.mesh.build import COLLISION_FILE, MESH_FILE, build_mesh
from hypersim.mesh.config import MeshSettings
from hypersim.scan.capture import Capture
from hypersim.splat.gaussians import Gaussians
from tests.splat.factories import ROOM, box_of_discs, from_walls, scan_room, wall_color

COARSE = MeshSettings(image_size=96, max_views=24, resolution=30, collision_faces=500)


def read(path):
    return o3d.io.read_triangle_mesh(str(path)).compute_triangle_normals()


def share_facing_the_origin(mesh):
    centres = np.asarray(mesh.vertices)[np.asarray(mesh.triangles)].mean(axis=1)
    return np.mean((centres * np.asarray(mesh.triangle_normals)).sum(axis=1) < 0)


def test_the_mesh_lies_on_the_splats_in_their_colours_and_faces_the_cameras(tmp_path):
    metrics = build_mesh(box_of_discs(), scan_room(tmp_path), COARSE, tmp_path)
    mesh, light = read(tmp_path / MESH_FILE), read(tmp_path / COLLISION_FILE)

    vertices = np.asarray(mesh.vertices)
    assert np.median(from_walls(vertices)) < 0.005
    assert np.abs(np.asarray(mesh.vertex_colors) - wall_color(vertices)).mean() < 0.08
    assert min(share_facing_the_origin(mesh), share_facing_the_origin(light)) > 0.95
    assert len(light.triangles) <= 550 < len(mesh.triangles)
    assert np.median(from_walls(np.asarray(light.vertices))) < 0.01
    assert metrics["mesh_to_sensor_mm"] < 6
    assert metrics["sensor_coverage"] > 0.9


def test_the_mesh_follows_the_splats_and_not_the_sensor(tmp_path):
    metrics = build_mesh(box_of_discs(ROOM + 0.05), scan_room(tmp_path), COARSE, tmp_path)
    assert np.median(from_walls(np.asarray(read(tmp_path / MESH_FILE).vertices))) == pytest.approx(0.05, abs=0.005)
    assert 50 < metrics["mesh_to_sensor_mm"] < 100


@pytest.mark.parametrize(("half_sides", "inwards"), [(ROOM, 1), (ROOM / 8, 0)])
def test_imported_splats_are_meshed_from_inside_a_room_and_from_around_an_object(tmp_path, half_sides, inwards):
    metrics = build_mesh(box_of_discs(half_sides), Capture(()), COARSE, tmp_path)
    mesh = read(tmp_path / MESH_FILE)

    assert mesh.get_surface_area() == pytest.approx(8 * half_sides @ np.roll(half_sides, 1), rel=0.25)
    assert share_facing_the_origin(mesh) == pytest.approx(inwards, abs=0.1)
    assert metrics["splat_to_mesh_mm"] < 0.5 * metrics["voxel_mm"]
    assert metrics["mesh_to_sensor_mm"] is None


def test_the_sky_of_imported_splats_is_not_meshed(tmp_path):
    thing = box_of_discs(ROOM / 8)
    sky = thing.select(np.arange(0, len(thing), 20))
    sky = replace(sky, means=30 * sky.means, log_scales=sky.log_scales + np.float32(np.log(150)))
    both = Gaussians(**{name: np.concatenate([rows, getattr(sky, name)]) for name, rows in vars(thing).items()})
    build_mesh(both, Capture(()), COARSE, tmp_path)
    assert (np.abs(read(tmp_path / MESH_FILE).vertices) < ROOM / 4).all()


def test_voxels_grow_to_stay_within_the_memory_limit(tmp_path):
    settings = COARSE.model_copy(update={"resolution": 2000, "max_voxels": 100_000})
    assert 15 < build_mesh(box_of_discs(), scan_room(tmp_path), settings, tmp_path)["voxel_mm"] < 100


def test_splats_with_no_surface_are_refused(tmp_path):
    mist = replace(box_of_discs(), logit_opacities=np.full(9600, -5, np.float32))
    with pytest.raises(InputError, match="no opaque surface"):
        build_mesh(mist, scan_room(tmp_path), COARSE, tmp_path)


def test_the_files_do_not_depend_on_the_order_in_which_open3d_lists_the_mesh(tmp_path, monkeypatch, rng):
    capture, fuse = scan_room(tmp_path), build.fuse

    def shuffled(*arguments):
        mesh, voxel = fuse(*arguments)
        order = rng.permutation(len(mesh.vertex.positions))
        faces = np.argsort(order).astype(np.int32)[rng.permutation(mesh.triangle.indices.numpy())]
        other = o3d.t.geometry.TriangleMesh(mesh.vertex.positions.numpy()[order], np.roll(faces, 1, axis=1))
        other.vertex.colors = mesh.vertex.colors.numpy()[order]
        return other, voxel

    build_mesh(box_of_discs(), capture, COARSE, tmp_path / "first")
    monkeypatch.setattr(build, "fuse", shuffled)
    build_mesh(box_of_discs(), capture, COARSE, tmp_path / "second")
    for name in (MESH_FILE, COLLISION_FILE):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
