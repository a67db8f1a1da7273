import numpy as np

from hypersim.geometry.transforms import from_rpy, rigid
from hypersim.render.raster import RasterRenderer
from hypersim.render.reference import ReferenceRenderer
from hypersim.render.scene import NO_INSTANCE, Drawable, Lighting
from tests.render.factories import SMALL_MAP, square, workcell
from tests.render.test_backdrop import AHEAD, green_wall


def depth_of_squares(backdrop=None):
    renderer = RasterRenderer(SMALL_MAP, backdrop)
    drawables = [Drawable("slope", (square(0.8),)), Drawable("nothing", ()), Drawable("near", (square(0.05),))]
    renderer.set_scene(drawables, Lighting())
    renderer.render(
        np.array([from_rpy((0, np.pi / 4, 0), (0, 0, 1.5)), np.eye(4), rigid(position=(0, 0, 0.5))]), [AHEAD]
    )
    return renderer.depth_images()[0]


def test_each_pixel_has_the_depth_and_the_index_of_what_it_shows():
    image = depth_of_squares()
    points = AHEAD.camera.rays() * image.depth[..., None]
    np.testing.assert_array_equal(np.unique(image.instances), [NO_INSTANCE, 0, 2])
    np.testing.assert_allclose(points[image.instances == 0] @ (1, 0, 1), 1.5, atol=1e-4)
    np.testing.assert_allclose(image.depth[image.instances == 2], np.full(16, 0.5), atol=1e-5)
    assert not image.depth[image.instances == NO_INSTANCE].any()


def test_splats_have_depth_and_hide_what_is_behind_them():
    image = depth_of_squares(green_wall(0.9))
    np.testing.assert_array_equal(np.unique(image.instances), [NO_INSTANCE, 2])
    np.testing.assert_allclose(image.depth[image.instances == NO_INSTANCE], 0.9, atol=0.03)


def test_a_workcells_depth_matches_the_reference():
    drawables, at = workcell(links=2, sides=6)
    images = []
    for renderer in (RasterRenderer(SMALL_MAP), ReferenceRenderer(SMALL_MAP)):
        renderer.set_scene(drawables, Lighting())
        renderer.render(*at(0.4))
        images.append(renderer.depth_images())
    for ours, expected in zip(*images, strict=True):
        assert np.mean(ours.instances == expected.instances) > 0.999
        assert np.mean(np.abs(ours.depth - expected.depth) < 1e-3) > 0.999
