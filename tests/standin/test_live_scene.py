import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hypersim.geometry import shapes
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at, rigid
from hypersim.standin.lamps import ROOM_LIGHTS, work_lamp
from hypersim.standin.live_scene import LiveScene
from hypersim.standin.room import example_room
from hypersim.standin.surfaces import RayCaster, flatten
from hypersim.standin.tracer import Tracer
from hypersim.standin.visibility import NOTHING, MeshBounds, VisibilityBuffer, scan

CAMERA = Camera.from_fov(96, 72, 1.2)
BODIES = [[shapes.box((0.3, 0.2, 0.1), (1, 0, 0))], [shapes.sphere(0.15), shapes.cylinder(0.05, 0.6, (0, 0, 1))]]
AIM = np.array([0, 0, 0.3])


def random_poses(rng):
    """The room's, then the bodies'."""
    moved = (rigid(Rotation.random(rng=rng).as_matrix(), AIM + rng.uniform(-0.3, 0.3, 3)) for _ in BODIES)
    return np.array([np.eye(4), *moved])


def live_scene(lights=ROOM_LIGHTS):
    return LiveScene(flatten([example_room(), *BODIES]), [False, True, True], lights, AIM)


def test_the_scan_finds_what_rays_do_from_anywhere_in_the_room(rng):
    surfaces = flatten([example_room()])
    caster, bounds = RayCaster(surfaces.corners), MeshBounds.of(surfaces)
    grid_from_camera = [[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]] @ CAMERA.matrix
    for _ in range(12):
        pose = rigid(Rotation.random(rng=rng).as_matrix(), rng.uniform((-1.2, -1.6, 0.02), (1.2, 1.6, 2.3)))
        buffer = VisibilityBuffer.empty(CAMERA.height, CAMERA.width, len(surfaces.corners))
        scan(bounds, np.arange(len(surfaces.body)), grid_from_camera @ np.linalg.inv(pose)[None, :3], 0.0, buffer)
        directions = CAMERA.rays().reshape(-1, 3) @ pose[:3, :3].T
        depths, _, _ = caster.cast(np.hstack(np.broadcast_arrays(pose[:3, 3], directions), dtype=np.float32))
        assert (buffer.faces != NOTHING).all()
        assert (np.abs(buffer.nearness.ravel() * depths - 1) > 1e-3).mean() < 0.001


@pytest.mark.parametrize("lights", [ROOM_LIGHTS, work_lamp(AIM, np.random.default_rng(1))])
def test_its_images_and_their_shadows_are_the_ray_tracers(rng, lights):
    scene, tracer, bare = live_scene(lights), Tracer(example_room(), BODIES, lights), Tracer(example_room(), (), lights)
    view, poses = View(CAMERA, look_at((0.5, -0.6, 1.8), (0, 0, 0))), random_poses(rng)
    traced, empty = tracer.trace(view, poses[1:]), bare.trace(view)
    drawn = scene.draw(view, poses)
    assert 255 * np.abs(drawn ** (1 / 2.2) - traced.light ** (1 / 2.2)).mean() < 3
    shadowed = (traced.depth == empty.depth) & (traced.light[..., 1] < 0.85 * empty.light[..., 1])
    assert shadowed.sum() > 20 and drawn[shadowed].mean() == pytest.approx(traced.light[shadowed].mean(), rel=0.08)


def test_an_image_does_not_depend_on_those_before_it(rng):
    scene = live_scene()
    first, second = (View(CAMERA, look_at(eye, AIM)) for eye in ((0.5, -0.6, 1.8), (1, 0, 1)))
    for step, view in enumerate((first, first, first, second, second, second)):
        poses = random_poses(rng)
        poses[0, 0, 3] = 0.1 if step == 5 else 0
        # Some processors round a pixel differently in the last bit, by where it falls in a vector.
        np.testing.assert_allclose(scene.draw(view, poses), live_scene().draw(view, poses), rtol=1e-6)
