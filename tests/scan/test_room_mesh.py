import json

import numpy as np
import pytest
import trimesh

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import apply, from_rpy, look_at
from hypersim.mesh.build import COLLISION_FILE, build_mesh
from hypersim.mesh.config import MeshSettings
from hypersim.scan import virtual_scanner
from hypersim.scan.config import ScanSettings
from hypersim.scan.formats import mesh as mesh_format
from hypersim.scan.ingest import validate
from hypersim.scan.raw import OPENGL_FROM_OPENCV
from tests.scan.factories import BLUE, CAMERA, RED, ROOM_SIZE, ingested, save, write_room
from tests.splat.factories import box_of_discs


@pytest.fixture(autouse=True)
def small_views(monkeypatch):
    monkeypatch.setattr(mesh_format, "CAMERA", virtual_scanner.CAMERA.resized(64, 48))
    monkeypatch.setattr(virtual_scanner, "_GRID", 6)


def seen_points(capture):
    """Every pixel's point in the user's frame, and its colour."""
    points = [apply(f.view.world_from_camera, f.view.camera.rays() * f.depth()[..., None]) for f in capture.frames]
    colors = [frame.color() for frame in capture.frames]
    return np.reshape(points, (-1, 3)) + capture.origin, np.reshape(colors, (-1, 3))


@pytest.mark.parametrize(
    ("name", "transform", "settings"),
    [
        ("room.glb", np.eye(4), {}),
        ("room.gltf", np.eye(4), {}),
        ("room.obj", from_rpy((np.pi / 2, 0, 0)), {}),
        ("room.obj", np.diag([100, 100, 100, 1]), {"scale": 0.01}),
        ("room.obj", from_rpy((np.pi / 2, 0, 0), (500_000.25, 5_400_000.5, 310)), {}),
    ],
)
def test_a_textured_mesh_is_photographed_all_over_and_kept(tmp_path, name, transform, settings):
    capture, metrics = ingested(write_room(tmp_path / "scan" / name, transform), **settings)
    scan_from_room = np.diag([settings.get("scale", 1)] * 3 + [1]) @ transform
    points, colors = seen_points(capture)
    points = apply(np.linalg.inv(scan_from_room), points)
    assert metrics["size_m"] == "5.0 × 4.0 × 2.5"
    np.testing.assert_allclose(capture.up, scan_from_room[:3, 1], atol=1e-9)
    assert np.abs((np.abs(points) - ROOM_SIZE / 2).max(axis=1)).max() < 0.002
    assert len(np.unique((points * 0.99 // 0.5).astype(int), axis=0)) > 0.97 * (10 * 6 * 8 - 8 * 4 * 6)
    np.testing.assert_allclose(np.median(colors[points[:, 1] > 0.2], axis=0), RED, atol=3)
    np.testing.assert_allclose(np.median(colors[points[:, 1] < -0.2], axis=0), BLUE, atol=3)
    kept = trimesh.load(capture.mesh_path)
    corners = apply(np.linalg.inv(scan_from_room), kept.vertices + capture.origin)
    np.testing.assert_allclose(np.abs(corners), np.tile(ROOM_SIZE / 2, (8, 1)), atol=1e-4)


@pytest.mark.parametrize("inside_out", [False, True])
def test_the_kept_faces_point_into_the_room(tmp_path, inside_out):
    capture, _ = ingested(write_room(tmp_path / "scan/room.glb", inside_out=inside_out))
    assert trimesh.load(capture.mesh_path).volume == pytest.approx(-ROOM_SIZE.prod())


def test_the_given_mesh_is_the_collision_mesh_whatever_the_splats_show(tmp_path):
    capture, _ = ingested(write_room(tmp_path / "scan/room.glb"))
    build_mesh(box_of_discs(count=6), capture, MeshSettings(), tmp_path / "mesh")
    collision = trimesh.load(tmp_path / "mesh" / COLLISION_FILE)
    assert len(collision.faces) == 12 and collision.extents == pytest.approx(ROOM_SIZE)


def test_a_mesh_is_told_what_it_lacks(tmp_path):
    def refusal(path, **settings):
        with pytest.raises(InputError) as error:
            validate(path, ScanSettings(**settings))
        return str(error.value)

    in_feet = write_room(tmp_path / "scan/room.obj", np.diag([3.28, 3.28, 3.28, 1]))
    assert "no metric scale" in refusal(in_feet)
    assert "at `scale: 100` it measures" in refusal(in_feet, scale=100)
    for file in (next(in_feet.parent.glob("*.png")), next(in_feet.parent.glob("*.mtl"))):
        file.unlink()
        assert f"sought at {file}" in refusal(in_feet, scale=0.3048)
    trimesh.creation.box(ROOM_SIZE).export(tmp_path / "plain.ply")
    assert "no texture and no colours" in refusal(tmp_path / "plain.ply")


def test_a_scanner_app_export_without_depth_images_takes_it_from_its_mesh(tmp_path):
    folder = tmp_path / "phone"
    camera = Camera(128, 96, 90.0, 90.0, 64.0, 48.0)
    pattern = np.random.default_rng(0).integers(0, 255, (60, 60, 3), np.uint8)
    truths = []
    for i in range(3):
        pose = look_at((0.1 * i, 1.2, 0.4), (0.05 * i, 0, 0), up=(0, 1, 0))
        rays = camera.rays() @ pose[:3, :3].T
        truths.append(-pose[1, 3] / rays[..., 1])
        cells = ((pose[:3, 3] + rays * truths[-1][..., None]) // 0.1).astype(int)
        save(folder / f"frame_{i:05d}.jpg", pattern[cells[..., 0], cells[..., 2]])
        record = {
            "cameraPoseARFrame": (pose @ OPENGL_FROM_OPENCV).ravel().tolist(),
            "intrinsics": [90, 0, 63.5, 0, 90, 47.5, 0, 0, 1],
            "projectionMatrix": np.diag([180 / CAMERA.width, 180 / CAMERA.height, -1, 0]).ravel().tolist(),
        }
        (folder / f"frame_{i:05d}.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=r"no depth_\*\.png, and none of the meshes export\.obj"):
        ingested(folder)
    (folder / "export.obj").write_text("v -5 0 -5\nv -5 0 5\nv 5 0 5\nv 5 0 -5\nf 1 2 3 4\n")
    capture, metrics = ingested(folder)
    assert metrics["colour_agreement"] > 0.8 and capture.mesh_path is None
    np.testing.assert_allclose([frame.depth() for frame in capture.frames], truths, atol=0.001)
