import json
import shutil
import struct
import tracemalloc
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_yaw, rigid
from hypersim.scan.cameras import read_cameras
from hypersim.scan.config import ScanSettings
from hypersim.scan.files import read_cloud
from hypersim.scan.ingest import ingest, validate
from hypersim.scan.raw import OPENGL_FROM_OPENCV
from hypersim.scan.stored import open_capture
from tests.scan.factories import (
    CAMERA,
    color_error,
    ingested,
    lens,
    millimetres,
    save,
    seen_points,
    shots,
    surface_error,
    write_cloud,
    write_transforms,
)


@pytest.fixture
def scan(tmp_path):
    return tmp_path / "scan"


def test_a_capture_keeps_its_poses_and_pixels_and_can_be_moved(scan, tmp_path):
    ingest(write_transforms(scan), ScanSettings(up=(0, 0, 2)), tmp_path / "out")
    shutil.rmtree(scan)
    capture = open_capture((tmp_path / "out").rename(tmp_path / "moved"))
    assert capture.up.tolist() == [0, 0, 1]
    for frame, shot in zip(capture.frames, shots(), strict=True):
        assert frame.view.camera == CAMERA
        np.testing.assert_allclose(frame.view.world_from_camera, shot.pose, atol=1e-9)
        np.testing.assert_allclose(frame.depth(), shot.depth, atol=6e-4)
        assert color_error(frame) < 2


def test_cameras_are_read_without_their_images(scan):
    write_transforms(scan, lambda index: index["frames"][1].update(fl_x=50))
    shutil.rmtree(scan / "images")
    (name, first), (_, second), *_ = read_cameras(scan / "transforms.json")
    assert (name, first.camera, second.camera) == ("images/0.png", CAMERA, replace(CAMERA, fx=50))
    np.testing.assert_allclose(first.world_from_camera, shots()[0].pose, atol=1e-9)


def test_a_frame_may_have_a_camera_of_its_own(scan):
    other = replace(CAMERA, width=100, height=100, fx=120.0, fy=120.0)
    write_transforms(scan, lambda index: index["frames"][2].update(lens(other)))
    save(scan / "images/2.png", shots(other)[2].color)
    save(scan / "depth/2.png", millimetres(shots(other)[2].depth))
    capture, _ = ingested(scan)
    assert [frame.view.camera for frame in capture.frames[1:4]] == [CAMERA, other, CAMERA]
    assert surface_error(capture, percentile=99) < 0.001


@pytest.mark.parametrize(
    "model, terms",
    [
        ("OPENCV", {"k1": -0.12, "k2": 0.03, "p1": 0.004, "p2": -0.003}),
        ("opencv", {"k1": 0.15, "k2": 0.0, "p1": 0.0, "p2": 0.0}),
        ("OPENCV_FISHEYE", {"k1": 0.05, "k2": 0.01, "k3": 0.0, "k4": 0.0}),
    ],
)
def test_lens_distortion_is_removed_and_leaves_no_black_border(scan, model, terms):
    write_transforms(scan, lambda index: index.update(terms, camera_model=model))
    wide = replace(CAMERA, width=400, height=300, fx=150.0, fy=150.0, cx=200.0, cy=150.0)
    undistort = cv2.fisheye.undistortPoints if "FISH" in model else cv2.undistortPoints
    pixels = CAMERA.project(CAMERA.rays()).reshape(-1, 1, 2)
    ideal = undistort(pixels, CAMERA.matrix, np.array([*terms.values()]), P=wide.matrix) - 0.5
    where = ideal.reshape(CAMERA.height, CAMERA.width, 2).astype(np.float32)
    for i, shot in enumerate(shots(wide)):
        save(scan / f"images/{i}.png", cv2.remap(shot.color, where, None, cv2.INTER_LINEAR))
        save(scan / f"depth/{i}.png", millimetres(cv2.remap(shot.depth, where, None, cv2.INTER_NEAREST)))
    capture, _ = ingested(scan)
    frame = capture.frames[3]
    assert not frame.view.camera.distortion and frame.depth().min() > 0
    assert color_error(frame) < 5 and surface_error(capture) < 0.003


def test_coarse_depth_is_enlarged_without_points_in_mid_air(scan):
    write_transforms(scan)
    for i, shot in enumerate(shots(CAMERA.resized(64, 48))):
        save(scan / f"depth/{i}.png", millimetres(shot.depth))
    capture, _ = ingested(scan)
    assert capture.frames[0].depth().shape == (96, 128)
    assert surface_error(capture) < 0.001 and surface_error(capture, percentile=99.5) < 0.03


def test_large_images_are_shrunk_with_their_camera(scan):
    capture, _ = ingested(write_transforms(scan), max_size=70)
    assert capture.frames[0].view.camera == CAMERA.resized(64, 48)
    assert color_error(capture.frames[0]) < 5


def test_markers_for_no_depth_become_zero_and_floats_are_metres(scan):
    def use_arrays(index):
        for i, frame in enumerate(index["frames"]):
            depth = shots()[i].depth.copy()
            depth[0, :4] = np.nan, np.inf, -1, 65535
            np.save(scan / f"depth/{i}.npy", depth)
            frame["depth_file_path"] = f"depth\\{i}.npy"

    depth = ingested(write_transforms(scan, use_arrays), max_depth=65)[0].frames[0].depth()
    assert not depth[0, :4].any()
    np.testing.assert_allclose(depth[1:], shots()[0].depth[1:], atol=6e-4)


def test_65535_is_no_depth_even_in_fine_units(scan):
    write_transforms(scan, lambda index: index.update(depth_unit_scale_factor=1e-4))
    for i, shot in enumerate(shots()):
        save(scan / f"depth/{i}.png", np.where(np.arange(128) < 9, 65535, millimetres(10 * shot.depth)).astype("u2"))
    capture, _ = ingested(scan)
    assert not capture.frames[0].depth()[:, :9].any() and surface_error(capture, percentile=99) < 0.001


def test_four_channel_and_16_bit_grey_images_become_rgb(scan):
    write_transforms(scan)
    save(scan / "images/0.png", np.dstack([shots()[0].color, np.full((96, 128), 255, np.uint8)]))
    save(scan / "images/1.png", shots()[1].color[..., 1].astype(np.uint16) * 257)
    first, second, *_ = ingested(scan)[0].frames
    assert color_error(first) < 2
    assert np.abs(second.color() - shots()[1].color[..., 1:2].astype(int)).mean() < 2


def tagged(scan, orientation, quarter_turns):
    write_transforms(scan)
    exif = Image.Exif()
    exif[274] = orientation
    for i, shot in enumerate(shots()):
        save(scan / f"images/{i}.png", np.rot90(shot.color, quarter_turns), exif=exif)
    return scan


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_an_exif_turn_is_applied_only_if_the_calibration_calls_for_it(scan, quarter_turns):
    assert color_error(ingested(tagged(scan, 6, quarter_turns))[0].frames[0]) < 2


def test_an_exif_half_turn_is_noticed_and_its_setting_named(scan):
    with pytest.raises(InputError, match=r"upside down.*`exif: apply`"):
        ingested(tagged(scan, 3, 2))
    assert color_error(ingested(scan, exif="apply")[0].frames[0]) < 2


def test_unusable_frames_are_dropped_and_counted(scan):
    def spoil(index):
        frames = index["frames"]
        frames[0]["transform_matrix"][1][3] = float("nan")
        frames.append(frames[7] | {"transform_matrix": None})
        frames.append(frames[7] | {"transform_matrix": (2 * np.eye(4)).tolist()})
        frames.append(frames[7] | {"file_path": "images/absent.png"})

    write_transforms(scan, spoil)
    (scan / "images/1.png").write_bytes((scan / "images/1.png").read_bytes()[:900])
    save(scan / "images/2.png", np.zeros((96, 128, 3), np.uint8))
    save(scan / "depth/3.png", np.zeros((96, 128), np.uint16))
    save(scan / "depth/4.png", np.ones((96, 96), np.uint16))
    capture, metrics = ingested(scan)
    reasons = {"bad_pose": 3, "missing_file": 1, "unreadable": 1, "black": 1, "no_depth": 1, "wrong_size": 1}
    assert {key[8:]: count for key, count in metrics.items() if key.startswith("dropped_")} == reasons
    assert (len(capture.frames), metrics["frames"], metrics["dropped"]) == (3, 3, 8)


def test_a_frame_that_lost_tracking_is_dropped(scan):
    def jump(index):
        frame = index["frames"][4]
        frame["transform_matrix"] = (from_yaw(0, (0.1, -0.3, 0.25)) @ frame["transform_matrix"]).tolist()

    capture, metrics = ingested(write_transforms(scan, jump))
    assert metrics["dropped_lost_tracking"] == 1 and surface_error(capture, percentile=99) < 0.001


def test_a_capture_with_no_usable_frame_says_why(scan):
    shutil.rmtree(write_transforms(scan) / "depth")
    with pytest.raises(InputError, match=r"8 dropped like .*/scan/depth/0\.png: no such file"):
        validate(scan, ScanSettings())


@pytest.mark.parametrize("name", ["../private.png", "..\\private.png", "{}/private.png", "link.png"])
def test_no_path_leads_out_of_the_capture(scan, tmp_path, name):
    save(tmp_path / "private.png", shots()[0].color)
    write_transforms(scan, lambda index: index["frames"][0].update(file_path=name.format(tmp_path)))
    (scan / "link.png").symlink_to(tmp_path / "private.png")
    with pytest.raises(InputError, match="outside the capture's folder"):
        ingested(scan)


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_by_its_header(scan, side):
    path = write_transforms(scan) / "images/0.png"
    data = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    with pytest.raises(InputError, match=r"0\.png has more than 64 megapixels"):
        validate(scan, ScanSettings())


@pytest.mark.parametrize(
    "text, message",
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "top level"),
        ('{"frames": []}', "it lists none"),
        ('{"frames": [{"file_path": "a.png"}]}', r"frames\.0\.transform_matrix"),
        ('{"camera_model": "EQUIRECTANGULAR", "frames": []}', "camera_model"),
    ],
    ids=range(6),
)
def test_a_broken_index_names_the_file_and_the_fault(tmp_path, text, message):
    (tmp_path / "transforms.json").write_text(text)
    with pytest.raises(InputError, match=rf"transforms\.json.*{message}"):
        validate(tmp_path, ScanSettings())


def test_photographs_alone_are_refused_and_a_cloud_gives_them_depth(scan):
    write_transforms(scan, lambda index: [frame.pop("depth_file_path") for frame in index["frames"]])
    with pytest.raises(InputError, match=r"has no depth.*depth_file_path.*`cloud`"):
        ingested(scan)
    capture, metrics = ingested(scan, cloud=write_cloud(scan / "room.ply", seen_points()))
    assert metrics["depth_coverage"] > 0.9 and surface_error(capture) < 0.002


def test_the_scan_is_never_overwritten(scan):
    before = (write_transforms(scan) / "transforms.json").read_text()
    for source in (scan, scan / "transforms.json"):
        with pytest.raises(InputError, match="overwrite"):
            ingest(source, ScanSettings(), scan)
    assert (scan / "transforms.json").read_text() == before


def test_a_long_capture_is_thinned_and_its_pixels_are_not_kept_in_memory(scan):
    index = json.loads((write_transforms(scan) / "transforms.json").read_text())
    (scan / "transforms.json").write_text(json.dumps(index | {"frames": index["frames"] * 25}))
    peaks = []
    for count in (10, 150):
        tracemalloc.start()
        assert ingested(scan, max_frames=count, check=False)[1]["frames"] == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 140 * shots()[0].color.nbytes / 4


def test_depth_along_the_ray_is_named_and_then_read(scan):
    write_transforms(scan)
    for i, shot in enumerate(shots()):
        save(scan / f"depth/{i}.png", millimetres(shot.depth * np.linalg.norm(CAMERA.rays(), axis=-1)))
    with pytest.raises(InputError, match="along each pixel's ray: set `depth_along: ray`"):
        ingested(scan)
    assert surface_error(ingested(scan, depth_along="ray")[0], percentile=99) < 0.002
    with pytest.raises(InputError, match="set `depth_along: axis`"):
        ingested(write_transforms(scan), depth_along="ray")


@pytest.mark.parametrize("with_cloud", [False, True])
def test_survey_coordinates_are_stored_about_a_local_origin(scan, with_cloud):
    survey = np.array([500_000.123, 5_400_000.456, 310.0])
    write_transforms(
        scan,
        lambda index: [frame.pop("depth_file_path") for frame in index["frames"] if with_cloud],
        lambda pose: rigid(position=survey) @ pose @ OPENGL_FROM_OPENCV,
    )
    cloud = write_cloud(scan / "cloud.ply", seen_points()[::3] + survey, "double")
    capture, metrics = ingested(scan, cloud=cloud if with_cloud else None)
    assert np.abs([frame.view.world_from_camera for frame in capture.frames]).max() < 3
    local = capture.frames[0].view
    for view in (read_cameras(scan / "transforms.json")[0][1], local):
        np.testing.assert_allclose(capture.local_view(view).world_from_camera, local.world_from_camera, atol=1e-6)
    assert metrics["origin"] == "500000 5400001 312"
    assert surface_error(capture, rigid(position=survey - capture.origin)) < 0.002


def test_a_scan_with_its_scale_set_is_not_told_to_set_it(scan):
    write_transforms(scan, lambda index: [frame.pop("depth_file_path") for frame in index["frames"]])
    with pytest.raises(InputError, match="has no depth") as refusal:
        ingested(scan, scale=1)
    assert "`scale`" not in str(refusal.value)


def test_validating_refuses_what_only_the_last_frame_or_the_settings_spoil(scan):
    write_transforms(scan)
    with pytest.raises(InputError, match="beyond `max_depth`"):
        validate(scan, ScanSettings(max_depth=0.05))
    (scan / "images/7.png").write_bytes(b"no image")
    assert validate(scan, ScanSettings()) == ingested(scan)[1]


def test_a_mask_is_kept_for_the_colour(scan):
    write_transforms(scan, lambda index: index["frames"][0].update(mask_path="mask.png"))
    save(scan / "mask.png", np.tile(np.where(np.arange(64) < 20, 0, 255).astype(np.uint8), (48, 1)))
    masked, plain = ingested(scan)[0].frames[:2]
    assert not masked.mask()[:, :40].any() and masked.mask()[:, 40:].all() and plain.mask().all()


def test_a_pcd_file_keeps_double_precision_and_a_broken_one_is_named(tmp_path):
    points = np.random.default_rng(0).random((200, 3)) + np.array([500_000, 5_400_000, 300])
    header = "VERSION .7\nFIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 200\nHEIGHT 1\nPOINTS 200\n"
    (tmp_path / "a.pcd").write_bytes(f"{header}DATA binary\n".encode() + points.tobytes())
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.pcd"), points)
    (tmp_path / "a.pcd").write_text("no cloud")
    with pytest.raises(InputError, match=r"a\.pcd holds 0 readable points"):
        read_cloud(tmp_path / "a.pcd")
