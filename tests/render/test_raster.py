from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.mesh import Mesh
from hypersim.geometry.shapes import box, sphere
from hypersim.geometry.transforms import from_rpy, look_at, rigid
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.reference import ReferenceRenderer
from hypersim.render.scene import Drawable, Lighting
from tests.render.factories import FLAT, ON_A_TABLE, SMALL_MAP, draw, psnr, square, workcell

AHEAD = View(Camera(40, 30, 40, 40, 20, 15), np.eye(4))
WHITE = (1, 1, 1)


@pytest.mark.parametrize("quality", [SMALL_MAP, RenderSettings(shadows=False, texture_size=64, near=0.05)])
def test_every_frame_of_a_sequence_matches_the_reference(quality):
    drawables, at = workcell(links=2, sides=8)
    fast, plain = RasterRenderer(quality), ReferenceRenderer(quality)
    for renderer in (fast, plain):
        renderer.set_scene(drawables, ON_A_TABLE)
    for time in (0, 0.5, 1):
        for ours, expected in zip(fast.render(*at(time)), plain.render(*at(time)), strict=True):
            assert psnr(ours, expected) > 50


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_random_scenes_around_the_camera_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    texture = rng.integers(0, 256, (5, 11, 3), np.uint8)
    meshes = [replace(box(rng.uniform(0.05, 1.5, 3)), texture=texture) for _ in range(3)] + [sphere(0.3, sides=6)]
    poses = [from_rpy(rng.uniform(-3, 3, 3), rng.uniform(-0.5, 0.5, 3) + np.array([0, 0, 0.6])) for _ in meshes]
    view = View(Camera(37, 29, *rng.uniform(15, 50, 2), *rng.uniform(10, 25, 2)), from_rpy(rng.uniform(-0.3, 0.3, 3)))
    scene = meshes, view, poses, Lighting(direction=tuple(rng.normal(size=3))), RenderSettings(shadow_texel=0.02)
    assert psnr(draw(*scene), draw(*scene, kind=ReferenceRenderer)) > 40


def test_a_picture_does_not_depend_on_earlier_frames_or_scenes(rng):
    drawables, at = workcell()
    used, fresh = RasterRenderer(RenderSettings()), RasterRenderer(RenderSettings())
    used.set_scene(drawables[::-1], Lighting(direction=(1, 0, 1)))
    used.render(*at(0))
    used.set_scene(drawables, ON_A_TABLE)
    for frame in range(30):
        poses, views = at(frame // 2 / 15, 200, 150)
        poses[rng.integers(len(poses)), :3, 3] += rng.normal(0, 0.05, 3)
        views = views[: 1 if frame == 20 else 2]
        fresh.set_scene(drawables, ON_A_TABLE)
        for ours, expected in zip(used.render(poses, views), fresh.render(poses, views), strict=True):
            np.testing.assert_array_equal(ours, expected)


def test_an_edge_covers_the_share_of_a_pixel_that_the_pinhole_model_gives():
    image = draw([square(0.525, color=(1, 0, 0))], AHEAD, [rigid(position=(0, 0, 1))])
    np.testing.assert_allclose(image[15, 8:11, 0], [0, 127.5, 255], atol=0.5)
    assert image[..., 0].sum() / 255 == pytest.approx(21**2, abs=0.5)
    assert not image[..., 1:].any()


def test_no_crack_opens_between_triangles(rng):
    for _ in range(20):
        pose = from_rpy(rng.uniform(-3, 3, 3), (0, 0, 1.2))
        assert draw([sphere(1, WHITE, sides=64)], AHEAD, [pose], replace(FLAT, ambient=(2, 2, 2))).min() == 255


def test_a_texture_is_upright_and_follows_perspective():
    quarters = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8)
    tile = square(1, texture=quarters.repeat(32, 0).repeat(32, 1))
    view, pose = View(AHEAD.camera.resized(200, 150), np.eye(4)), from_rpy((0, 1, 0), (0, 0, 1))
    image = draw([tile], view, [pose], replace(FLAT, ambient=(2, 2, 2)))
    for row, column in np.ndindex(2, 2):
        point = pose @ (0.1 * column - 0.05, 0.1 * row - 0.05, 0, 1)
        x, y = view.camera.project(point[:3]).astype(int)
        np.testing.assert_array_equal(image[y, x], quarters[row, column])


def test_a_distant_pattern_fades_to_its_mean():
    checks = (np.indices((256, 256, 1)).sum(axis=0) % 2 * 255).astype(np.uint8).repeat(3, axis=2)
    image = draw([square(2, texture=checks)], AHEAD, [rigid(position=(0, 0, 1.03))])
    assert np.abs(image.astype(int) - 128).max() <= 1


def test_a_ball_is_shaded_smoothly():
    lighting = replace(FLAT, direction=(1, 0, -1), color=WHITE, ambient=(0, 0, 0))
    row = draw([sphere(1, WHITE, sides=8)], AHEAD, [rigid(position=(0, 0, 2))], lighting)[15, 5:25, 0]
    assert len(set(row)) == len(row)
    assert (np.diff(row.astype(int)) > 0).all()


def test_a_surface_is_cut_at_the_near_plane_and_not_dropped():
    floor = from_rpy((-np.pi / 2, 0, 0), (0, 0.03, 0))
    image = draw([square(10)], AHEAD, [floor], quality=RenderSettings(near=0.12))
    np.testing.assert_array_equal(image[:, 20, 0] > 0, (np.arange(30) >= 15) & (np.arange(30) < 25))


def test_a_shadow_falls_opposite_the_light_and_nowhere_else():
    view = View(Camera.from_fov(100, 100, 1.0), look_at((0, 0, 1.7), (0, 0, 0.7), (0, 1, 0)))
    lighting = replace(FLAT, direction=(1, 0, 1), color=(0.5, 0.5, 0.5), ambient=(0.3, 0.3, 0.3))
    scene = [square(2), square(0.2)], view, [rigid(position=(0, 0, 0.7)), rigid(position=(0, 0, 1))], lighting
    darker = draw(*scene, RenderSettings(shadows=False))[..., 0].astype(int) - draw(*scene, RenderSettings())[..., 0]
    y, x = np.nonzero(darker > 45)
    expected = view.camera.project(np.array([-0.3, 0, 1]))
    np.testing.assert_allclose((x.mean() + 0.5, y.mean() + 0.5), expected, atol=1)
    assert np.count_nonzero(darker) == pytest.approx((0.2 * view.camera.fx) ** 2, rel=0.15)


@pytest.mark.parametrize("turn", [0, np.pi])
def test_an_open_mesh_is_seen_from_both_sides(turn):
    assert draw([square(2)], AHEAD, [from_rpy((turn, 0, 0), (0, 0, 1))]).min() == 255


def test_an_inside_out_mesh_looks_as_it_should():
    cube, poses = box((0.4, 0.4, 0.4)), [from_rpy((0.5, 0.6, 0), (0, 0, 1))]
    flipped = replace(cube, faces=cube.faces[:, ::-1], normals=-cube.normals)
    assert psnr(draw([cube], AHEAD, poses, Lighting()), draw([flipped], AHEAD, poses, Lighting())) > 50


def test_a_camera_sees_out_of_its_own_housing():
    assert not draw([box((0.2, 0.2, 0.2))], AHEAD).any()


def test_empty_scenes_and_bodies_show_the_background():
    nothing = Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.float32))
    renderer = RasterRenderer(RenderSettings())
    for drawables in ([], [Drawable("frame", ()), Drawable("void", (nothing,))]):
        renderer.set_scene(drawables, Lighting(background=(0.2, 0.4, 0.6)))
        (image,) = renderer.render(np.tile(np.eye(4), (len(drawables), 1, 1)), [AHEAD])
        np.testing.assert_array_equal(image, np.full((30, 40, 3), (51, 102, 153)))


def test_images_are_the_callers_to_keep():
    drawables, at = workcell()
    renderer = RasterRenderer(SMALL_MAP)
    renderer.set_scene(drawables, ON_A_TABLE)
    first, _ = renderer.render(*at(0))
    kept = first.copy()
    assert (renderer.render(*at(0.5))[0] != kept).any()
    np.testing.assert_array_equal(first, kept)


@pytest.mark.parametrize("poses", [[np.eye(4)] * 2, [np.full((4, 4), np.nan)]])
def test_missing_or_broken_poses_are_refused(poses):
    with pytest.raises(InputError, match="one finite pose for each"):
        draw([square(1)], AHEAD, poses)


def test_a_broken_camera_pose_is_refused():
    with pytest.raises(InputError, match="camera's pose"):
        draw([square(1)], replace(AHEAD, world_from_camera=np.full((4, 4), np.nan)))


@pytest.mark.parametrize("fault", [{"faces": np.array([[0, 1, 4]])}, {"uv": np.full((4, 2), np.inf)}])
def test_a_broken_mesh_is_refused_by_name(fault):
    with pytest.raises(InputError, match="cannot draw 'body 0'"):
        draw([replace(square(1), **fault)], AHEAD)
