"""A table with a stain and a red crate on it, in a room, photographed by a camera whose exposure and poses stray."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, look_at, rigid
from hypersim.mesh.rays import ray_scene
from hypersim.render.config import RenderSettings
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Drawable, Lighting
from hypersim.render.srgb import LUMINANCE
from hypersim.scan.capture import Capture, Frame
from hypersim.scene.config import SurfaceSettings
from hypersim.scene.scenery.build import write_scenery
from hypersim.scene.scenery.infill import fill_in
from hypersim.scene.scenery.light import LightProbe, estimate_lighting, make_panorama
from hypersim.scene.scenery.mosaic import to_log
from hypersim.scene.scenery.stored import Scenery
from hypersim.scene.scenery.texels import TexelGrid
from hypersim.scene.workcell import Workcell, load_room
from hypersim.splat.files import GAUSSIANS_FILE, write_gaussians
from hypersim.splat.gaussians import SH_CONSTANT, Gaussians
from tests.scene.factories import SCAN_FROM_ROOM, between, solid, write_scan

HEIGHT = 0.76
TOP = between((-0.25, -0.3, 0.72), (0.25, 0.3, HEIGHT))
CRATE = between((0.02, 0.05, HEIGHT), (0.14, 0.17, 0.85))
STAIN = np.array([-0.12, -0.14])
WOOD, RED = np.array([0.62, 0.48, 0.3]), np.array([0.9, 0.05, 0.05])
GRAIN = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(700, 700)), (0, 0), 3)
CAMERA = Camera.from_fov(320, 240, 1.1)
UP = np.array([0, 0, 1])


def table_color(points):
    row, column = np.clip(points[..., :2] * 1000 + 350, 0, 699).astype(int).T
    is_stained = np.linalg.norm(points[..., :2] - STAIN, axis=-1) < 0.015
    return WOOD * ((1 + 0.5 * GRAIN[row, column].T) * np.where(is_stained, 0.5, 1))[..., None]


def color_of(points):
    return np.where((points[..., 2:] > HEIGHT + 1e-4), RED, table_color(points))


def photographs(folder, triangles):
    scene, rng, frames = (
        ray_scene(triangles.reshape(-1, 3), np.arange(len(triangles) * 3).reshape(-1, 3)),
        np.random.default_rng(1),
        [],
    )
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, 6, endpoint=False)):
        pose = look_at((0.25 * np.cos(angle), 0.25 * np.sin(angle), 1.3), (0, 0, HEIGHT))
        rays = np.dstack(np.broadcast_arrays(pose[:3, 3], CAMERA.rays() @ pose[:3, :3].T)).astype(np.float32)
        depth = np.nan_to_num(scene.cast_rays(rays)["t_hit"].numpy(), posinf=0)
        color = color_of(rays[..., :3] + rays[..., 3:] * depth[..., None]) * (1.2 if index % 2 else 1 / 1.2)
        strayed = rigid(position=(*rng.uniform(-0.002, 0.002, 2), 0)) @ pose
        frames.append(Frame(View(CAMERA, SCAN_FROM_ROOM @ strayed), folder / f"c{index}.png", folder / f"d{index}.png"))
        cv2.imwrite(frames[-1].color_path, np.rint(color[..., ::-1].clip(0, 1) * 255).astype(np.uint8))
        cv2.imwrite(frames[-1].depth_path, np.rint(depth * 1000).astype(np.uint16))
    return Capture(tuple(frames))


def splats():
    """The top where the crate does not hide it, the crate's lid, and a floater."""
    points = np.mgrid[-0.25:0.25:0.005, -0.3:0.3:0.005, HEIGHT : HEIGHT + 1].reshape(3, -1).T
    points[CRATE.grown(1e-6).contains(points), 2] = CRATE.high[2]
    points = np.vstack([points, (-0.2, 0.25, HEIGHT + 0.03)])
    count, sh = len(points), (color_of(points)[:, None] - 0.5) / SH_CONSTANT
    arrays = (
        apply(SCAN_FROM_ROOM, points),
        np.full((count, 3), np.log(0.003)),
        np.ones((count, 4)),
        np.full(count, 4),
        sh,
    )
    return Gaussians(*(array.astype(np.float32) for array in arrays))


def build(folder, with_photographs):
    triangles = np.concatenate([solid(TOP), solid(CRATE)])
    write_scan(folder, triangles)
    write_gaussians(folder / GAUSSIANS_FILE, splats())
    work_surface = between((-0.15, -0.2, HEIGHT), (0.15, 0.2, HEIGHT))
    carved = [between((-0.17, -0.22, HEIGHT + 0.015), (0.17, 0.22, 1.2))]
    no_mesh = np.zeros((0, 3)), np.zeros((0, 3), int)
    outline = TOP.corners()[[0, 4, 6, 2], :2]
    Workcell(SCAN_FROM_ROOM, carved, work_surface, [], *no_mesh, table_outline=outline).write(folder / "cell")
    capture = photographs(folder, triangles) if with_photographs else Capture(())
    metrics = write_scenery(capture, folder, folder, SurfaceSettings(size=(0.3, 0.4)), folder / "cell")
    top = Scenery.read(folder / "cell").tabletop
    return SimpleNamespace(
        folder=folder, metrics=metrics, top=top, points=top.grid.centres(), texture=top.texture / 255
    )


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return build(tmp_path_factory.mktemp("table"), with_photographs=True)


def test_the_top_has_the_tables_colour_grain_and_stain_at_a_millimetre_a_texel(table):
    is_open = between((-0.2, -0.22, 0), (0.2, -0.03, 1)).contains(table.points)
    ours, true = table.texture[is_open], table_color(table.points)[is_open]
    assert table.top.grid.texel == 0.001
    np.testing.assert_allclose(ours.mean(axis=0), true.mean(axis=0), atol=0.02)
    assert np.corrcoef(ours[:, 0], true[:, 0])[0, 1] > 0.8
    assert table.texture[np.linalg.norm(table.points[..., :2] - STAIN, axis=-1) < 0.01][:, 0].mean() < 0.4
    assert 0.5 < table.metrics["photographed"] < 0.9


def test_the_crate_leaves_no_ghost_and_its_place_has_the_tables_grain(table):
    assert (table.texture[..., 0] < 2 * table.texture[..., 1]).all()
    filled = table.texture[CRATE.grown(1e-6).contains(table.points)]
    np.testing.assert_allclose(filled.mean(axis=0), WOOD, atol=0.03)
    assert filled[:, 0].std() == pytest.approx(WOOD[0] * 0.5 * GRAIN.std(), rel=0.4)


def test_the_room_shows_the_top_as_photographed_with_no_splat_left_on_it(table):
    room = load_room(table.folder, table.folder / "cell", "cpu")
    assert len(room.backdrop.gaussians) == 0
    view = View(Camera(200, 200, 1000, 1000, 100, 100), look_at((0, 0, HEIGHT + 1), (0, 0, HEIGHT), (0, 1, 0)))
    renderer = RasterRenderer(RenderSettings(texture_size=64), room.backdrop)
    renderer.set_scene([Drawable("table", room.tabletop, full_size_textures=True)], room.lighting)
    (image,) = renderer.render(np.eye(4)[None], [view])
    np.testing.assert_allclose(image, table.top.texture[200:400, 150:350], atol=1)


def test_a_scan_without_photographs_is_textured_from_its_splats(tmp_path):
    table = build(tmp_path, with_photographs=False)
    np.testing.assert_allclose(np.median(table.texture, axis=(0, 1)), WOOD, atol=0.02)
    assert table.texture[np.linalg.norm(table.points[..., :2] - STAIN, axis=-1) < 0.008][:, 0].mean() < 0.4
    assert (table.texture[..., 0] < 2 * table.texture[..., 1]).all()


def test_a_workcell_stored_without_scenery_keeps_its_splats_and_plain_light(table, tmp_path):
    Workcell.read(table.folder / "cell").write(tmp_path)
    room = load_room(table.folder, tmp_path, "cpu")
    assert (room.has_table, room.tabletop, room.lighting) == (True, (), Lighting())
    assert len(room.backdrop.gaussians) > 10_000


def probe_of(color):
    """A room of one colour."""
    empty = LightProbe.among(splats().select(np.arange(0)), np.eye(4), np.zeros(3))
    return replace(empty, colors=np.tile(np.array(color, float), (len(empty.colors), 1)), is_scanned=~empty.is_scanned)


def test_the_light_is_as_dim_and_as_warm_as_the_room():
    bright, dim = (estimate_lighting(*[probe_of(color)] * 2).irradiance(UP) for color in ([0.93] * 3, (0.8, 0.72, 0.6)))
    np.testing.assert_allclose(bright, 1, atol=0.02)
    assert dim @ LUMINANCE < 0.65
    assert dim[0] > dim[1] > dim[2]


def test_the_main_light_comes_from_the_side_of_a_window():
    probe = probe_of((0.5, 0.5, 0.5))
    probe.colors[probe.directions @ (0, 0.94, 0.34) > 0.95] = 1
    x, y, z = estimate_lighting(probe, probe).direction
    assert (abs(x) < 0.05, y > 0.4, z >= 0.7) == (True, True, True)


def test_directions_that_were_never_scanned_are_not_black_even_beside_black_things():
    probe = probe_of((0, 0, 0))
    panorama = make_panorama(replace(probe, is_scanned=probe.directions[:, 0] > 0.8))
    assert np.median(panorama) > 75
    assert panorama.min() < 10


def test_fine_grain_is_added_only_where_the_photographs_are_too_coarse_for_it():
    grid = TexelGrid.covering(TOP.corners()[[0, 4, 6, 2], :2], HEIGHT, 0.001, 1024)
    mosaic = to_log(table_color(grid.centres()).astype(np.float32))
    everywhere = np.ones(grid.coarse().shape, bool)

    def added(pixels_a_metre):
        return fill_in(mosaic, everywhere, everywhere, everywhere * np.float32(pixels_a_metre), grid) - mosaic

    assert np.abs(added(3000)).max() < 1e-4
    grain = added(400)
    assert 0.2 < grain.std() / mosaic[..., 0].std() < 1
    assert cv2.GaussianBlur(grain, (0, 0), 4).std() < 0.15 * grain.std()
