from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry import shapes
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert, look_at, rigid
from hypersim.standin.room import LAMPS
from hypersim.standin.tracer import Tracer

FLOOR = shapes.box((9, 9, 0.1)).moved(rigid(position=(0, 0, -0.05)))
VIEW = View(Camera.from_fov(64, 48, 1.2), look_at((0, -0.3, 2), (0, 0, 0)))
BODIES = [[shapes.box((0.3, 0.2, 0.1), (1, 0, 0))], [shapes.sphere(0.15), shapes.cylinder(0.05, 0.6, (0, 0, 1))]] * 3


def test_moving_bodies_look_as_they_would_if_built_in_place(rng):
    tracer = Tracer([FLOOR], BODIES)
    for _ in range(6):
        poses = np.array([rigid(Rotation.random(rng=rng).as_matrix(), rng.uniform(-0.5, 0.5, 3)) for _ in BODIES])
        poses[:, 2, 3] = rng.uniform(0.2, 1.7, len(BODIES))
        built = Tracer([FLOOR, *(mesh.moved(pose) for body, pose in zip(BODIES, poses, strict=True) for mesh in body)])
        moved, expected = tracer.trace(VIEW, poses), built.trace(VIEW)
        assert (np.abs(moved.depth - expected.depth) > 1e-4).mean() < 0.001
        assert (np.abs(moved.light - expected.light) > 0.01).mean() < 0.003


def test_a_shadow_falls_in_line_with_its_lamp():
    spot = np.array([-0.3, 0.2, 0])
    pose = rigid(position=spot + 0.3 * (LAMPS[0] - spot))
    bare, shaded = Tracer([FLOOR]).trace(VIEW), Tracer([FLOOR], BODIES[:1]).trace(VIEW, pose[None])
    x, y = VIEW.camera.project(apply(invert(VIEW.world_from_camera), spot)).astype(int)
    assert shaded.depth[y, x] == bare.depth[y, x] and shaded.light[y, x, 0] < 0.8 * bare.light[y, x, 0]
    assert np.array_equal(shaded.light[-1, -1], bare.light[-1, -1])


def test_a_fine_texture_is_averaged_at_a_distance():
    checks = np.repeat((np.indices((64, 64)).sum(axis=0) % 2 * 255).astype(np.uint8)[..., None], 3, axis=2)
    finishes = (checks, np.full_like(checks, 128))
    fine, grey = (Tracer([replace(FLOOR, texture=texture)]).trace(VIEW).light for texture in finishes)
    np.testing.assert_allclose(fine, grey, rtol=0.03)
