from dataclasses import replace

import numpy as np
import pytest

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.shapes import box, sphere
from hypersim.geometry.transforms import look_at, rigid
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.reference import ReferenceRenderer
from hypersim.render.scene import Drawable
from tests.render.factories import FLAT, SMALL_MAP, draw, psnr, square

AHEAD = View(Camera(40, 30, 40, 40, 20, 15), np.eye(4))
FROM_ABOVE = View(Camera(128, 128, 256, 256, 64, 64), look_at((0, 0, 1.26), (0, 0, 0.76), (0, 1, 0)))
"""Its pixels are 2 mm wide on the table."""
OVERCAST = replace(FLAT, surface_height=0.76)
SUNNY = replace(OVERCAST, direction=(1, 0, 2), color=(0.6, 0.6, 0.6), ambient=(0.3, 0.3, 0.3))


def over_table(thing, position, lighting, kind=RasterRenderer):
    renderer = kind(SMALL_MAP)
    renderer.set_scene([Drawable("table", (square(1),)), thing], lighting)
    return renderer.render(np.array([rigid(position=(0, 0, 0.76)), rigid(position=position)]), [FROM_ABOVE])[0]


def test_half_the_light_gives_the_srgb_value_of_a_half():
    image = draw([square(2)], AHEAD, [rigid(position=(0, 0, 1))], replace(FLAT, ambient=(0.5, 0.5, 0.5)))
    np.testing.assert_allclose(image, 187.5, atol=0.5)


def test_every_grey_of_a_texture_is_unchanged_under_unit_light():
    greys = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    view = View(Camera(16, 16, 16, 16, 8, 8), np.eye(4))
    np.testing.assert_array_equal(draw([square(1, texture=greys)], view, [rigid(position=(0, 0, 1))]), greys)


def test_a_glossy_ball_has_a_white_highlight_halfway_between_the_light_and_the_eye():
    lighting = replace(FLAT, direction=(1, 0, 0), color=(1, 1, 1), ambient=(0, 0, 0))
    view, poses = View(Camera(64, 64, 600, 600, 32, 32), np.eye(4)), [rigid(position=(0, 0, 20))]
    ball = sphere(1, (0.5, 0, 0), sides=32)
    green = draw([replace(ball, roughness=0.3)], view, poses, lighting)[..., 1]
    assert np.unravel_index(green.argmax(), green.shape) == pytest.approx((32, 32 + 30 * np.sqrt(0.5)), abs=1.5)
    assert green.max() > 150
    assert not draw([replace(ball, roughness=1)], view, poses, lighting)[..., 1].any()


def test_a_contact_shadow_fades_with_distance_and_as_its_object_is_lifted():
    cube = Drawable("cube", (box((0.04, 0.04, 0.04)),))
    resting, lifted, away = (over_table(cube, (0, 0, z), OVERCAST)[64, 77:100, 0] for z in (0.78, 0.83, 0.85))
    assert resting[0] < 215
    assert (np.diff(resting.astype(int)) >= -1).all()
    assert resting[-1] == 255
    assert resting[1] < lifted[1] < 255
    assert (away[1:] == 255).all()


def test_a_robots_shadow_falls_where_a_sharp_one_would_and_has_a_wide_edge():
    plate = Drawable("plate", (box((0.14, 0.14, 0.01)),))
    rows = [over_table(replace(plate, soft_shadow=soft), (0.3, 0, 1.36), SUNNY)[64, :, 0] for soft in (False, True)]
    darkness = [row.max() - row.astype(float) for row in rows]
    sharp, soft = (np.count_nonzero((each > 0.1 * each.max()) & (each < 0.9 * each.max())) for each in darkness)
    assert sharp < 14 < 40 < soft
    assert [np.average(np.arange(128) + 0.5, weights=each) for each in darkness] == pytest.approx([64, 64], abs=3)


def test_a_close_view_of_all_three_shadows_matches_the_reference():
    for soft in (False, True):
        scene = Drawable("block", (box((0.05, 0.08, 0.1), (0.8, 0.2, 0.1)),), soft_shadow=soft), (0.02, 0, 0.81), SUNNY
        assert psnr(over_table(*scene), over_table(*scene, ReferenceRenderer)) > 50


@pytest.mark.parametrize("kind", [RasterRenderer, ReferenceRenderer])
@pytest.mark.parametrize(("distance", "is_coarse"), [(0.2, False), (0.6, True)])
def test_a_coarser_form_is_drawn_in_the_same_colour_once_its_error_is_under_half_a_pixel(kind, distance, is_coarse):
    mesh = replace(square(0.04, (0, 1, 0)), coarser=replace(square(0.02, (1, 0, 0)), error=0.002))
    image = draw([mesh], AHEAD, [rigid(position=(0, 0, distance))], quality=RenderSettings(shadows=False), kind=kind)
    side = np.sqrt(image[..., 1].sum() / 255) * distance / AHEAD.camera.fx
    assert side == pytest.approx(0.02 if is_coarse else 0.04, abs=0.005)
