import cv2
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from hypersim.geometry import shapes, transforms
from hypersim.geometry.camera import Camera
from hypersim.geometry.reframe import reframe


def test_a_transform_survives_each_of_its_forms_and_its_inverse_undoes_it(rng):
    for rotation in Rotation.random(30, rng=rng):
        pose = transforms.rigid(rotation.as_matrix(), rng.normal(size=3))
        assert transforms.invert(pose) @ pose == pytest.approx(np.eye(4))
        assert transforms.from_vector(transforms.to_vector(pose)) == pytest.approx(pose)
        assert transforms.from_xyzw(transforms.to_xyzw(pose), pose[:3, 3]) == pytest.approx(pose)


def test_a_camera_sees_what_it_looks_at_in_its_centre_and_up_is_up(rng):
    camera, (eye, target) = Camera.from_fov(64, 48, 1.0), rng.normal(size=(2, 3))
    points = transforms.apply(
        transforms.invert(transforms.look_at(eye, target)), target + np.outer((0, 0.1), (0, 0, 1))
    )
    centre, above = camera.project(points)
    assert centre == pytest.approx((32, 24)) and above[1] < 24
    assert camera.project(camera.rays())[5, 7] == pytest.approx((7.5, 5.5), abs=1e-4)


def test_reframing_puts_a_distorted_spot_where_the_ideal_camera_sees_it(rng):
    sensor, target = Camera(640, 480, 400, 410, 330, 235, (-0.2, 0.05, 0.002, 0)), Camera(96, 72, 80, 80, 45, 38)
    grid = np.stack(np.meshgrid(np.arange(640) + 0.5, np.arange(480) + 0.5), axis=-1)
    for point in np.c_[rng.uniform(-0.3, 0.3, (5, 2)), np.ones(5)]:
        spot = cv2.projectPoints(point, np.zeros(3), np.zeros(3), sensor.matrix, np.array(sensor.distortion))[0].ravel()
        seen = reframe(np.exp(-((grid - spot) ** 2).sum(-1) / 50).astype(np.float32), sensor, target)
        found = np.einsum("yx,yxc->c", seen / seen.sum(), target.project(target.rays()))
        assert found == pytest.approx(target.project(point), abs=0.03)


@pytest.mark.parametrize(
    ("mesh", "volume"),
    [
        (shapes.box((1, 2, 3)), 6),
        (shapes.cylinder(1, 2, sides=64), 2 * np.pi),
        (shapes.sphere(1, sides=64), 4 * np.pi / 3),
    ],
)
def test_shapes_are_closed_and_face_outwards(mesh, volume):
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert solid.is_watertight and solid.volume == pytest.approx(volume, rel=0.01)
    assert ((mesh.normals * mesh.vertices).sum(axis=1) > 0).all()
