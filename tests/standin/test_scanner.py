import numpy as np
import open3d as o3d
import pytest

from hypersim.geometry.transforms import apply, invert
from hypersim.scan.stored import open_capture
from hypersim.standin.config import ExampleScanSettings
from hypersim.standin.room import FREE, SCAN_FROM_ROOM, room_triangles
from hypersim.standin.scanner import scan_example_room
from hypersim.standin.truth import mesh_error
from tests.scan.factories import ingested, surface_error


def test_the_middle_of_the_room_is_free_and_no_axis_of_its_scan_is_up():
    corners = room_triangles()
    assert not ((corners.max(axis=1) > FREE.low) & (corners.min(axis=1) < FREE.high)).all(axis=1).any()
    assert np.abs(SCAN_FROM_ROOM[:3, 2]).max() < 0.9


def test_the_scan_is_noisy_but_true_and_covers_the_free_floor(tmp_path):
    scan_example_room(ExampleScanSettings(width=96, height=72), tmp_path / "scan")
    capture, metrics = ingested(tmp_path / "scan")
    assert metrics["frames"] == 60 and capture.up is None and 0.8 < metrics["depth_coverage"] < 0.99
    assert 0.001 < surface_error(capture, SCAN_FROM_ROOM) < 0.005
    poses = [invert(SCAN_FROM_ROOM) @ frame.view.world_from_camera for frame in capture.frames]
    rays = capture.frames[0].view.camera.rays()
    points = np.concatenate([apply(p, rays * f.depth()[..., None]) for p, f in zip(poses, capture.frames, strict=True)])
    floor = points[points[..., 2] < 0.02]
    assert np.histogram2d(*floor[:, :2].T, 26, np.c_[FREE.low, FREE.high][:2])[0].min() > 10


def test_the_same_seed_gives_the_same_scan(tmp_path):
    depths = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        scan_example_room(ExampleScanSettings(frames=6, width=32, height=24, seed=seed), tmp_path / name)
        depths.append(open_capture(tmp_path / name).frames[-1].depth())
    assert np.array_equal(depths[0], depths[1]) and not np.array_equal(depths[0], depths[2])


def test_a_mesh_is_measured_against_the_true_surfaces(tmp_path):
    raised = apply(SCAN_FROM_ROOM, np.array([[-1, -1, 0.007], [1, -1, 0.007], [0, 0, 0.007]]))
    mesh = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(raised), o3d.utility.Vector3iVector([[0, 1, 2]]))
    o3d.io.write_triangle_mesh(str(tmp_path / "mesh.ply"), mesh)
    assert mesh_error(tmp_path / "mesh.ply") == pytest.approx({"median_mm": 7, "p90_mm": 7, "area_m2": 1}, abs=0.01)
