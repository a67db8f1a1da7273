import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import Camera
from hypersim.geometry.ellipses import UNSEEN, box_ellipses
from hypersim.geometry.transforms import apply, rigid

CAMERA = Camera.from_fov(96, 72, 1.2)


def test_an_ellipse_has_the_moments_of_the_boxs_projected_points():
    rng = np.random.default_rng(0)
    for _ in range(20):
        pose = rigid(Rotation.random(rng=rng).as_matrix(), rng.uniform((-0.2, -0.2, 0.6), (0.2, 0.2, 1)))
        size = rng.uniform(0.02, 0.1, 3)
        pixels = CAMERA.project(apply(pose, rng.uniform(-0.5, 0.5, (20_000, 3)) * size)) / (96, 72)
        x, y, xx, xy, yy = box_ellipses(CAMERA, pose[None], size[None])[0]
        np.testing.assert_allclose((x, y), pixels.mean(axis=0), atol=0.002)
        np.testing.assert_allclose([[xx, xy], [xy, yy]], np.cov(pixels.T), atol=0.03 * (xx + yy))


def test_a_box_behind_the_camera_or_far_beside_it_is_unseen():
    poses = np.array([rigid(position=position) for position in ((0, 0, -1), (0, 0, 0), (5, 0, 0.1))])
    np.testing.assert_array_equal(box_ellipses(CAMERA, poses, np.full((3, 3), 0.1)), [UNSEEN] * 3)
