import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, from_rpy, from_yaw, invert, look_at, rigid
from hypersim.physics.world import CollisionMesh, World
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import ingest
from hypersim.scan.stored import open_capture
from hypersim.scene.builtins import BUILT_INS
from hypersim.scene.config import PlacementSettings, SurfaceSettings
from hypersim.scene.placement import place_workcell
from hypersim.scene.placer import WorkcellPlacer
from hypersim.scene.site.cut import indexed
from hypersim.scene.workcell import Workcell, load_room, read_scan_from_cell
from hypersim.splat.files import write_gaussians
from hypersim.splat.gaussians import Gaussians
from tests.scene.factories import (
    CRATE,
    CUPBOARD,
    ENVELOPE,
    SCAN_FROM_ROOM,
    SURFACE,
    TABLE_TOP,
    between,
    room_triangles,
    room_views,
    solid,
    write_scan,
)

WORK_SURFACE = between((-0.25, -0.475, 0.76), (0.25, 0.475, 0.76))
ROOM_FROM_BASE = rigid(position=(0.87, 0, 0))
"""Puts the work surface on the room's table."""


def place(folder, capture, table=SURFACE, **settings):
    settings = PlacementSettings(**settings)
    metrics = place_workcell(WorkcellPlacer(folder, capture, ENVELOPE, table, settings), folder / "cell")
    return invert(SCAN_FROM_ROOM) @ read_scan_from_cell(folder / "cell"), metrics


def stated(transform):
    return {"xyz": transform[:3, 3].tolist(), "rpy": Rotation.from_matrix(transform[:3, :3]).as_euler("xyz").tolist()}


def surface_points(triangles, count=40_000):
    return trimesh.sample.sample_surface(trimesh.Trimesh(*indexed(triangles)), count, seed=0)[0]


def assert_envelope_is_clear(points):
    for box in ENVELOPE.volumes:
        assert not (box.grown(-1e-4).contains(points) & (points[:, 2] > 0.01)).any()


def test_its_own_table_stands_on_free_floor(tmp_path):
    room_from_cell, metrics = place(tmp_path, write_scan(tmp_path, room_triangles(), room_views()), surface="own")
    assert room_from_cell[2] == pytest.approx((0, 0, 1, 0), abs=1e-3)
    assert between((-2, -1.5, -1), (2.1, 1.5, 1)).contains(room_from_cell[:3, 3])
    assert_envelope_is_clear(apply(invert(room_from_cell), surface_points(room_triangles())))
    assert (metrics["surface"], metrics["coverage"], metrics["carved_m2"]) == ("own", 1, pytest.approx(0, abs=1e-6))
    assert (tmp_path / "cell/plan.png").stat().st_size > 3000
    assert not Workcell.read(tmp_path / "cell").registered


def test_the_cameras_face_what_was_scanned(tmp_path):
    floor, wall = between((-0.9, -0.9, -0.1), (0.9, 0.9, 0)), between((-3, 0.9, -0.1), (3, 1, 2))
    capture = write_scan(tmp_path, np.concatenate([solid(floor), solid(wall)]))
    room_from_cell, metrics = place(tmp_path, capture, up=SCAN_FROM_ROOM[:3, 2].tolist())
    assert room_from_cell[1, 0] > 0.8
    assert metrics["coverage"] > 0.8


def test_a_scanned_table_is_worked_at_on_its_clearest_part(tmp_path):
    long_table = between((1.2, -1.4, 0.86), (2, 1.4, 0.9))
    crates = [between((1.3, y, 0.9), (1.6, y + 0.2, 1.05)) for y in (-1.2, -0.7, -0.1)]
    capture = write_scan(tmp_path, room_triangles(furniture=[long_table, *crates]), room_views())
    room_from_cell, metrics = place(tmp_path, capture)
    corners = apply(room_from_cell, WORK_SURFACE.corners())
    assert between((1.19, 0.1, 0.899), (2, 1.41, 0.901)).contains(corners).all()
    assert "0.90 m high, so the scan is lowered by 14 cm" in metrics["note"]
    outline = apply(room_from_cell, np.pad(Workcell.read(tmp_path / "cell").table_outline, ((0, 0), (0, 1))))
    assert [*outline.min(axis=0)[:2], *outline.max(axis=0)[:2]] == pytest.approx([1.2, -1.4, 2, 1.4], abs=0.04)


def test_the_wall_behind_a_shallow_desk_stays_in_the_pictures_but_not_in_the_arms_way(tmp_path):
    desk = between((1.5, -0.8, 0.72), (2.1, 0.8, 0.76))
    room_from_cell, metrics = place(tmp_path, write_scan(tmp_path, room_triangles(furniture=[desk]), room_views()))
    workcell = Workcell.read(tmp_path / "cell")
    wall = apply(invert(room_from_cell), surface_points(solid(between((2.1, -1.5, 0), (2.2, 1.5, 2.5)))))
    assert metrics["surface"] == "scanned"
    assert not any(box.contains(wall).any() for box in workcell.carved)
    assert_envelope_is_clear(surface_points(workcell.vertices[workcell.faces].astype(float)))


@pytest.mark.parametrize(
    "triangles",
    [
        room_triangles(((-0.6, -0.6, 0), (0.6, 0.6, 2.5)), ()),
        room_triangles(furniture=[between((1, -0.2, 0.72), (1.5, 0.3, 0.76))]),
        solid(between((0.5, -0.1, 1.1), (0.7, 0.05, 1.2))),
    ],
    ids=["closet", "small table", "one small thing"],
)
def test_where_nothing_fits_its_own_table_stands_and_it_says_so(tmp_path, triangles):
    _, metrics = place(tmp_path, write_scan(tmp_path, triangles, room_views()))
    workcell = Workcell.read(tmp_path / "cell")
    assert metrics["surface"] == "own"
    assert "No scanned table can hold the 0.50 × 0.95 m work surface" in metrics["note"]
    assert metrics["coverage"] > 0
    assert_envelope_is_clear(surface_points(workcell.vertices[workcell.faces].astype(float)))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"surface": "scanned"}, r"The largest, of 0\.\d\d × 0\.\d\d m, is too small"), ({"min_coverage": 0.99}, "only")],
)
def test_a_search_is_refused_only_for_what_the_settings_demand(tmp_path, settings, reason):
    floor, table = between((-1, -1, -0.02), (1, 1, 0)), between((0.4, -0.3, 0.72), (1, 0.3, 0.76))
    with pytest.raises(InputError, match=reason):
        place(tmp_path, write_scan(tmp_path, np.concatenate([solid(floor), solid(table)]), room_views()), **settings)
    assert (tmp_path / "cell/plan.png").exists()


def test_a_stated_pose_is_kept_and_its_residual_measured(tmp_path):
    capture, room_from_base = write_scan(tmp_path, room_triangles()), from_yaw(2.0, (0.2, -0.6, 0.007))
    room_from_cell, metrics = place(tmp_path, capture, base=stated(SCAN_FROM_ROOM @ room_from_base))
    assert room_from_cell @ ENVELOPE.cell_from_base == pytest.approx(room_from_base, abs=1e-6)
    assert (metrics["surface"], metrics["residual_mm"]) == ("own", pytest.approx(7, abs=0.1))


def suggested(error, key):
    """The value that a refusal gives for a setting."""
    return YAML(typ="safe").load(re.search(rf"`{key}: (.*?)`", str(error.value))[1])


@pytest.mark.parametrize(
    ("room_from_base", "height", "reason"),
    [
        (ROOM_FROM_BASE, 0.8, "misses the scanned table top by 40 mm.*`surface.height: 0.760`"),
        (from_rpy((0, 0.1, 0), (-0.3, 0.8, 0)), 0.76, "misses the scanned floor"),
    ],
)
def test_a_stated_pose_that_misses_is_refused_with_one_that_fits(tmp_path, room_from_base, height, reason):
    origin = np.array([500_000, 4_000_000, 30])
    capture = replace(write_scan(tmp_path, room_triangles()), origin=origin)
    base = stated(rigid(position=origin) @ SCAN_FROM_ROOM @ room_from_base)
    with pytest.raises(InputError, match=reason) as error:
        place(tmp_path, capture, SurfaceSettings(height=height), base=base)
    assert str(tmp_path / "cell/plan.png") in str(error.value)
    assert (tmp_path / "cell/plan.png").exists()
    _, metrics = place(tmp_path, capture, SurfaceSettings(height=height), base=suggested(error, "placement.base"))
    assert metrics["residual_mm"] < 2
    assert Workcell.read(tmp_path / "cell").registered


def test_a_pose_in_millimetres_is_refused(tmp_path):
    base = stated(SCAN_FROM_ROOM @ rigid(position=(870, 0, 0)))
    with pytest.raises(InputError, match="neither a floor"):
        place(tmp_path, write_scan(tmp_path, room_triangles()), base=base)


def test_a_work_surface_that_would_overhang_is_refused_with_the_size_that_fits(tmp_path):
    capture = write_scan(tmp_path, room_triangles())
    base = stated(SCAN_FROM_ROOM @ rigid(position=(0.87, 0.4, 0)))
    with pytest.raises(InputError, match="would overhang") as error:
        place(tmp_path, capture, base=base)
    size = suggested(error, "surface.size")
    assert size == pytest.approx([0.5, 0.6], abs=0.05)
    assert place(tmp_path, capture, SurfaceSettings(size=size), base=base)[1]["surface"] == "scanned"


@pytest.mark.parametrize(("y", "surface"), [(0, "scanned"), (0.4, "own")])
def test_a_pose_that_is_only_a_background_is_neither_refused_nor_registered(tmp_path, y, surface):
    base = stated(SCAN_FROM_ROOM @ rigid(position=(0.87, y, 0)))
    room_from_cell, metrics = place(tmp_path, write_scan(tmp_path, room_triangles()), base=base, measured=False)
    assert room_from_cell[:3, 3] == pytest.approx((1.47, y, 0), abs=1e-3)
    assert metrics["surface"] == surface
    assert not Workcell.read(tmp_path / "cell").registered


def test_a_workcell_of_version_0_2_opens(tmp_path):
    box = [[-0.25, -0.5, 0.76], [0.25, 0.5, 0.76]]
    np.save(tmp_path / "obstacle_vertices.npy", np.zeros((0, 3)))
    np.save(tmp_path / "obstacle_faces.npy", np.zeros((0, 3), int))
    for floor in ([], [box]):
        record = {"scan_from_cell": np.eye(4).tolist(), "carved": [box], "top": [box], "floor": floor}
        (tmp_path / "workcell.json").write_text(json.dumps(record))
        workcell = Workcell.read(tmp_path)
        assert workcell.registered == bool(floor)
        assert workcell.table_outline.tolist() == [[-0.25, -0.5], [0.25, -0.5], [0.25, 0.5], [-0.25, 0.5]]


@pytest.fixture(scope="module")
def carved(tmp_path_factory):
    """A real cell was scanned: a robot at the table, a crate on it that hides the top, and a shelf nearby."""
    folder, shelf = tmp_path_factory.mktemp("carved"), between((1.3, 0.75, 0.96), (1.7, 1.0, 1.0))
    robot = between((0.7, -0.2, 0), (1.0, 0.2, 1.4))
    triangles = room_triangles(furniture=(CUPBOARD, TABLE_TOP, CRATE, shelf, robot))
    place(folder, write_scan(folder, triangles), base=stated(SCAN_FROM_ROOM @ ROOM_FROM_BASE))
    points = np.concatenate([surface_points(triangles), surface_points(solid(TABLE_TOP))])
    points = points[~(CRATE.grown(0.001).contains(points) & (points[:, 2] < 0.77))]
    colors = np.where(TABLE_TOP.grown(1e-3).contains(points), 1.0, -1.0)[:, None, None] * np.ones(3)
    count = len(points)
    arrays = apply(SCAN_FROM_ROOM, points), np.full((count, 3), -5.5), np.ones((count, 4)), np.ones(count), colors
    write_gaussians(folder / "gaussians.ply", Gaussians(*(array.astype(np.float32) for array in arrays)))
    room = load_room(folder, folder / "cell")
    return room, apply(invert(SCAN_FROM_ROOM), room.backdrop.gaussians.means), robot, shelf


def test_a_scanned_robot_and_crate_are_carved_from_splats_and_mesh(carved):
    room, means, robot, shelf = carved
    assert room.has_table
    assert not (robot.grown(0.01).contains(means) & (means[:, 2] > 0.051)).any()
    assert not (CRATE.grown(0.01).contains(means) & (means[:, 2] > 0.7601)).any()
    assert shelf.grown(0.001).contains(means).sum() > 50
    assert_envelope_is_clear(surface_points(room.vertices[room.faces].astype(float)))


def test_the_table_is_mended_where_the_crate_hid_it(carved):
    room, means, _, _ = carved
    hole = between((1.38, -0.12, 0.75), (1.57, 0.12, 0.76)).contains(means)
    assert hole.sum() >= 0.19 * 0.24 / 0.016**2
    assert room.backdrop.gaussians.sh[hole] == pytest.approx(1)


def test_scanned_obstacles_hold_what_is_dropped_on_them(carved):
    room, world = carved[0], World()
    world.add_triangles(CollisionMesh(room.vertices, room.faces))
    for (x, y), height in (((0, 0.87), 1.0), ((0.4, 0), 0.76)):
        block = world.add(BUILT_INS["block"].build("block").solid, rigid(position=(x, y, height + 0.06)))
        world.advance(0.6)
        assert world.pose(block)[2, 3] == pytest.approx(height + 0.02, abs=0.005)


BOARD = {"squares": [7, 6], "square": 0.04, "marker": 0.03, "dictionary": "DICT_4X4_50"}
ROOM_FROM_BOARD = from_yaw(-1.2, (1.4, 0.2, 0.76))


def photographed_board(folder, older):
    camera = Camera.from_fov(480, 360, 0.9)
    views = [View(camera, look_at((1.2, y, 1.3), (1.55, 0.1, 0.76))) for y in (-0.1, 0.3)]
    capture = write_scan(folder, room_triangles(furniture=[TABLE_TOP]), views)
    board = cv2.aruco.CharucoBoard((7, 6), 0.04, 0.03, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    board.setLegacyPattern(older)
    corners = np.float32([(0, 0), (560, 0), (560, 480), (0, 480)])
    on_table = apply(ROOM_FROM_BOARD, np.column_stack([corners[:, 0], 480 - corners[:, 1], np.zeros(4)]) / 2000)
    for view, frame in zip(views, capture.frames, strict=True):
        pixels = camera.project(apply(invert(view.world_from_camera), on_table)).astype(np.float32)
        warp = cv2.getPerspectiveTransform(corners - 0.5, pixels - 0.5)
        cv2.imwrite(
            frame.color_path, cv2.warpPerspective(board.generateImage((560, 480)), warp, (480, 360), borderValue=255)
        )
    return capture


@pytest.mark.parametrize("older", [False, True])
def test_a_board_puts_the_robot_where_it_stood(tmp_path, older):
    board = BOARD | {"pose": stated(invert(ROOM_FROM_BASE) @ ROOM_FROM_BOARD)}
    room_from_cell, metrics = place(tmp_path, photographed_board(tmp_path, older), board=board)
    assert room_from_cell @ ENVELOPE.cell_from_base == pytest.approx(ROOM_FROM_BASE, abs=0.002)
    assert 0 < metrics["residual_mm"] < 1


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"square": 0.05, "marker": 0.0375}, "squares measure 40.0 mm"),
        ({"dictionary": "DICT_6X6_250"}, "no 7 × 6 ChArUco board"),
        ({"dictionary": "DICT_4x4_50"}, "Did you mean 'DICT_4X4_50'"),
    ],
)
def test_a_board_that_is_not_the_one_described_is_refused(tmp_path, wrong, reason):
    with pytest.raises(InputError, match=reason):
        place(tmp_path, photographed_board(tmp_path, False), board=BOARD | {"pose": {}} | wrong)


def test_the_board_in_a_real_phone_scan_is_found(real_data, tmp_path):
    source = real_data / "scans/iphone_table"
    ingest(source, ScanSettings(), tmp_path)
    trimesh.load_mesh(source / "export.obj", skip_materials=True).export(tmp_path / "mesh.ply")
    shutil.copy(tmp_path / "mesh.ply", tmp_path / "collision.ply")
    board = {"squares": [11, 8], "square": 0.022, "marker": 0.017, "dictionary": "DICT_6X6_250"}
    _, metrics = place(tmp_path, open_capture(tmp_path), board=board | {"pose": {"xyz": [0.5, -0.1, 0.76]}})
    assert metrics["surface"] == "scanned"
    assert metrics["residual_mm"] < 5
    assert read_scan_from_cell(tmp_path / "cell")[:3, 2] == pytest.approx((0, 1, 0), abs=0.02)
