from dataclasses import replace

import numpy as np
import pytest

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, from_rpy, look_at, rigid
from hypersim.render.panorama import panorama_directions
from hypersim.render.raster import RasterRenderer
from hypersim.render.reference import ReferenceRenderer
from hypersim.render.scene import Backdrop, Lighting
from hypersim.splat.gaussians import Gaussians
from hypersim.splat.raster.rasteriser import Rasteriser
from tests.render.factories import SMALL_MAP, draw, psnr, square, workcell

SCAN_FROM_WORLD = from_rpy((0.4, -1.0, 2.0), (3, -2, 1))
AHEAD = View(Camera(40, 30, 40, 40, 20, 15), np.eye(4))


def backdrop(points, colors, size):
    count = len(points)
    sh = (np.broadcast_to(colors, (count, 3))[:, None] - 0.5) / 0.28209479
    arrays = (
        apply(SCAN_FROM_WORLD, points),
        np.full((count, 3), np.log(size)),
        np.ones((count, 4)),
        np.full(count, 6),
        sh,
    )
    return Backdrop(Gaussians(*(array.astype(np.float32) for array in arrays)), SCAN_FROM_WORLD)


def green_wall(depth):
    x, y = np.mgrid[-1:1:0.02, -1:1:0.02].reshape(2, -1) * depth
    return backdrop(np.c_[x, y, np.full_like(x, depth)], (0, 1, 0), 0.02 * depth)


def cluttered_room(rng):
    """A floor, and blobs among the bins and the arm."""
    points = np.r_[
        rng.uniform((-1, -2, 0), (3, 2, 0.1), (1500, 3)), rng.uniform((-0.4, -0.5, 0.7), (0.4, 0.5, 1), (12, 3))
    ]
    return backdrop(points, rng.random((len(points), 3)), 0.03)


def test_the_foreground_hides_splats_behind_it_and_its_edge_blends_with_them():
    image = draw([square(0.525, color=(1, 0, 0))], AHEAD, [rigid(position=(0, 0, 1))], backdrop=green_wall(2))
    np.testing.assert_allclose(image[15, 8:11], [(0, 255, 0), (128, 128, 0), (255, 0, 0)], atol=2)


def test_splats_hide_the_foreground_behind_them_outline_and_all():
    image = draw([square(0.525, color=(1, 0, 0))], AHEAD, [rigid(position=(0, 0, 1))], backdrop=green_wall(0.7))
    assert np.abs(image - np.array([0, 255, 0])).max() <= 2


@pytest.mark.parametrize("kind", [ReferenceRenderer, RasterRenderer])
def test_a_sequence_matches_frames_drawn_afresh(rng, kind):
    (drawables, at), room = workcell(links=2, sides=6, floor=False), cluttered_room(rng)
    used, fresh = RasterRenderer(SMALL_MAP, room), kind(SMALL_MAP, room)
    used.set_scene(drawables, Lighting())
    for time in (0, 0.3, 0.3, 0.9):
        fresh.set_scene(drawables, Lighting())
        for ours, expected in zip(used.render(*at(time)), fresh.render(*at(time)), strict=True):
            assert psnr(ours, expected) > (50 if kind is ReferenceRenderer else 70)


def test_a_still_scene_draws_no_more_splats(rng, monkeypatch):
    drawables, at = workcell(floor=False)
    renderer = RasterRenderer(SMALL_MAP, cluttered_room(rng))
    renderer.set_scene(drawables, Lighting())
    renderer.render(*at(0))
    before = renderer.render(*at(0))
    monkeypatch.delattr(Rasteriser, "draw")
    np.testing.assert_array_equal(renderer.render(*at(0)), before)


@pytest.mark.parametrize("kind", [ReferenceRenderer, RasterRenderer])
def test_the_panorama_shows_through_gaps_and_brightens_with_the_room(kind):
    panorama = np.rint(127.5 + 100 * panorama_directions()).astype(np.uint8)
    room = replace(backdrop(np.array([[0, 0, -50.0]]), (0, 0, 0), 0.01), panorama=panorama)
    for target in ((1, 2, 0.3), (-1, 0.5, -0.8), (-0.5, -1, 1)):
        view = View(AHEAD.camera, look_at((0, 0, 0), target))
        rays = view.camera.rays() @ view.world_from_camera[:3, :3].T
        expected = 127.5 + 100 * rays / np.linalg.norm(rays, axis=2, keepdims=True)
        lighting = Lighting(backdrop_gain=(0.5**2.2, 1, 1))
        image = draw([], view, lighting=lighting, kind=kind, backdrop=room)
        np.testing.assert_allclose(image, expected * (0.5, 1, 1), atol=2.5)
