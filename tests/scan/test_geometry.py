import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import View
from hypersim.scan import voxels
from hypersim.scan.surfels import Surfels
from hypersim.scan.trajectory import Trajectory
from tests.scan.factories import CAMERA


def test_a_steady_motion_is_interpolated_exactly_whatever_the_order_and_sign_of_its_rows(rng):
    for _ in range(10):
        start, spin, speed = Rotation.random(rng=rng), rng.normal(size=3), rng.normal(size=3)
        times, asked = rng.permutation(20) / 10, rng.uniform(-0.1, 2, 30)
        quaternions = (start * Rotation.from_rotvec(np.outer(times, spin))).as_quat() * rng.choice([-1, 1], (20, 1))
        rows = np.c_[times, np.outer(times, speed), quaternions]
        poses = Trajectory.from_rows(np.r_[rows, rows[:2], np.full((1, 8), np.nan), np.zeros((1, 8))]).at(asked)
        np.testing.assert_allclose(poses[:, :3, 3], np.outer(asked, speed), atol=1e-9)
        expected = (start * Rotation.from_rotvec(np.outer(asked, spin))).as_matrix()
        np.testing.assert_allclose(poses[:, :3, :3], expected, atol=1e-9)


def test_no_pose_is_made_up_in_a_gap_or_beyond_the_ends():
    path = Trajectory(np.array([0, 0.1, 5, 5.1]), np.tile(np.eye(4), (4, 1, 1)))
    assert path.covers(np.array([-1, 0.05, 2, 5, 6])).tolist() == [False, True, False, True, False]


def test_voxels_keep_every_point_across_batches(rng, monkeypatch):
    monkeypatch.setattr(voxels, "_BATCH", 300)
    points, grid = rng.uniform(-1, 1, (5000, 3)) + 4e6, voxels.VoxelMeans(0.5)
    for part in np.array_split(points, 7):
        grid.add(part)
    means = grid.means()
    assert len(means) <= 125 and means[:, 3].sum() == 5000
    np.testing.assert_allclose(
        np.average(means[:, :3], axis=0, weights=means[:, 3]), points.mean(axis=0), atol=1e-6, rtol=0
    )


def test_a_noisy_wall_gives_unbiased_depth_and_hides_what_is_behind_it(rng):
    wall, far = rng.uniform((-1.5, -1.2, 2), (0, 1.2, 2), (20_000, 3)), rng.uniform((-3, -2, 3), (3, 2, 3), (40_000, 3))
    grid = voxels.VoxelMeans(0.04)
    grid.add(rng.normal(np.r_[wall, far], (0, 0, 0.015)))
    depth = Surfels.fit(grid.means()).depth(View(CAMERA, np.eye(4)))
    left, right = depth[:, :62], depth[:, 68:]
    assert (left > 0).mean() > 0.98 and left.max() < 2.05
    assert abs(left[left > 0].mean() - 2) < 0.002 and abs(np.median(right) - 3) < 0.002
