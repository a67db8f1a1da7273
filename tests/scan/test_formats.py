import json
import shutil

import numpy as np
import pycolmap
import pytest

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert, rigid, to_xyzw
from hypersim.scan.raw import OPENGL_FROM_OPENCV
from tests.scan.factories import (
    CAMERA,
    color_error,
    ingested,
    millimetres,
    save,
    seen_points,
    shots,
    surface_error,
    write_cloud,
)

INTRINSICS = {"fx": CAMERA.fx, "fy": CAMERA.fy, "cx": CAMERA.cx - 0.5, "cy": CAMERA.cy - 0.5}


def numbers(*parts):
    return " ".join(map(str, np.concatenate(parts).tolist()))


def write_tum(folder, respell=lambda text: text):
    """No pose falls on a photograph's time: each has to be interpolated."""
    lists = {"rgb": ["# timestamp filename"], "depth": [], "groundtruth": ["# timestamp tx ty tz qx qy qz qw"]}
    for i, shot in enumerate(shots()):
        time = 1305031229.25 + i
        save(folder / f"rgb/{i}.png", shot.color)
        save(folder / f"depth/{i}.png", millimetres(5 * shot.depth))
        lists["rgb"].append(f"{time} rgb/{i}.png")
        lists["depth"].append(f"{time + 0.01} depth/{i}.png")
        for shift in (-0.02, 0.06):
            pose = shot.pose @ from_yaw(shift, (0, 0, shift))
            lists["groundtruth"].append(numbers([time + shift], pose[:3, 3], to_xyzw(pose)))
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_bytes(respell("\n".join(lines) + "\n").encode())
    return folder


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "Office scan\n" + text.replace("# ", "").replace(" ", ","),
        lambda text: text.replace(" ", ";") + ";;\n",
    ],
)
def test_tum_lists_are_matched_by_time_however_they_were_saved(tmp_path, respell):
    capture, _ = ingested(write_tum(tmp_path / "tum", respell), intrinsics=INTRINSICS)
    assert len(capture.frames) == 8 and surface_error(capture, percentile=99) < 0.001


def test_tum_frames_without_a_pose_or_depth_nearby_are_dropped(tmp_path):
    folder = write_tum(tmp_path / "tum")
    for name, keep in (("groundtruth.txt", slice(0, -2)), ("depth.txt", slice(1, None))):
        (folder / name).write_text("\n".join((folder / name).read_text().splitlines()[keep]))
    metrics = ingested(folder, intrinsics=INTRINSICS)[1]
    assert (metrics["frames"], metrics["dropped_bad_pose"], metrics["dropped_no_depth"]) == (6, 1, 1)


def test_tum_asks_for_a_calibration_and_for_decimal_points(tmp_path):
    folder = write_tum(tmp_path / "tum", lambda text: text.replace(".2", ",2"))
    with pytest.raises(InputError, match="Set `intrinsics"):
        ingested(folder)
    with pytest.raises(InputError, match=r"rgb\.txt, line 2.*decimal points"):
        ingested(folder, intrinsics=INTRINSICS)


def test_tum_poses_with_the_scalar_first_are_refused(tmp_path):
    folder = write_tum(tmp_path / "tum", lambda text: text.replace("qx qy qz qw", "qw qx qy qz"))
    with pytest.raises(InputError, match="qw first"):
        ingested(folder, intrinsics=INTRINSICS)


def test_the_scanner_app_export_is_read_without_its_guessed_depth(tmp_path):
    folder, full = tmp_path / "phone", CAMERA.resized(256, 192)
    for i, shot in enumerate(shots()):
        save(folder / f"depth_{i:05d}.png", millimetres(shot.depth))
        save(folder / f"conf_{i:05d}.png", np.tile(np.minimum(np.arange(128) // 10, 2).astype(np.uint8), (96, 1)))
        if i != 3:
            save(folder / f"frame_{i:05d}.jpg", shot.color, quality=98, subsampling=0)
        record = {
            "cameraPoseARFrame": (shot.pose @ OPENGL_FROM_OPENCV).ravel().tolist(),
            "intrinsics": [full.fx, 0, full.cx - 0.5, 0, full.fy, full.cy - 0.5, 0, 0, 1],
            "projectionMatrix": np.diag([2 * full.fx / 256, 2 * full.fy / 192, -1, 0]).ravel().tolist(),
        }
        (folder / f"frame_{i:05d}.json").write_text(json.dumps(record)[: 50 if i == 5 else None])
    capture, metrics = ingested(folder)
    assert (metrics["frames"], metrics["dropped"], capture.up.tolist()) == (6, 1, [0, 1, 0])
    assert capture.frames[0].view.camera == CAMERA and color_error(capture.frames[0]) < 3
    assert not capture.frames[0].depth()[:, :10].any() and surface_error(capture, percentile=99) < 0.001


def write_colmap(folder, unit):
    """A model whose unit is `unit` metres."""
    rng, images, points = np.random.default_rng(0), [], []
    for i, shot in enumerate(shots(), 1):
        save(folder / f"images/{i}.png", shot.color)
        y, x = np.divmod(rng.choice(shot.depth.size, 300, replace=False), CAMERA.width)
        pose, features = invert(rigid(shot.pose[:3, :3], shot.pose[:3, 3] / unit)), []
        for k, point in enumerate(apply(shot.pose, CAMERA.rays()[y, x] * shot.depth[y, x, None]) / unit):
            points.append(f"{len(points) + 1} {numbers(point)} 9 9 9 0.5 {i} {k}")
            features.append(f"{x[k] + 0.5} {y[k] + 0.5} {len(points)}")
        images += [f"{i} {numbers(np.roll(to_xyzw(pose), 1), pose[:3, 3])} 1 {i}.png", " ".join(features)]
    cameras = [f"1 OPENCV 128 96 {CAMERA.fx} {CAMERA.fy} {CAMERA.cx} {CAMERA.cy} 0 0 0 0"]
    (folder / "sparse/0").mkdir(parents=True)
    for name, lines in (("cameras", cameras), ("images", images), ("points3D", points)):
        (folder / f"sparse/0/{name}.txt").write_text("\n".join(lines) + "\n")
    return folder


def test_colmap_takes_its_scale_from_metric_depth(tmp_path):
    folder = write_colmap(tmp_path / "colmap", 0.31)
    model = pycolmap.Reconstruction(folder / "sparse/0")
    shutil.rmtree(folder / "sparse/0")
    model.write_binary(folder / "sparse")
    for i, shot in enumerate(shots(), 1):
        save(folder / f"depth/{i}.png", millimetres(shot.depth))
    capture, metrics = ingested(folder)
    assert metrics["scale"] == pytest.approx(0.31, rel=1e-3) and surface_error(capture, percentile=99) < 0.002


def test_colmap_refuses_inverse_depth(tmp_path):
    folder = write_colmap(tmp_path / "colmap", 0.31)
    for i, shot in enumerate(shots(), 1):
        save(folder / f"depths/{i}.png", millimetres(20 / shot.depth))
    with pytest.raises(InputError, match="not proportional"):
        ingested(folder)


def test_colmap_alone_is_refused_until_its_scale_is_stated(tmp_path):
    folder = write_colmap(tmp_path / "colmap", 0.31)
    with pytest.raises(InputError, match=r"no metric scale.*depth/.*cloud\.ply.*`scale`"):
        ingested(folder)
    capture, metrics = ingested(folder, scale=0.31)
    assert metrics["depth_coverage"] > 0.5 and surface_error(capture) < 0.005


def test_colmap_takes_depth_from_a_registered_cloud_and_refuses_another(tmp_path):
    folder = write_colmap(tmp_path / "colmap", 1)
    write_cloud(folder / "cloud.ply", seen_points()[::3])
    capture, metrics = ingested(folder)
    assert metrics["colour_agreement"] > 0.9 and surface_error(capture) < 0.002
    write_cloud(folder / "cloud.ply", seen_points()[::3] * 1.6)
    with pytest.raises(InputError, match="do not fit its cloud"):
        ingested(folder)


def test_a_damaged_colmap_model_is_named(tmp_path):
    folder = write_colmap(tmp_path / "colmap", 1)
    (folder / "sparse/0/points3D.txt").unlink()
    with pytest.raises(InputError, match="not a readable COLMAP model"):
        ingested(folder, scale=1)


def test_imported_splats_need_a_scale(tmp_path):
    path = tmp_path / "Room.SPLAT"
    path.write_bytes(2 * (np.ones(6, "<f4").tobytes() + bytes([9, 9, 9, 255, 255, 128, 128, 128])))
    with pytest.raises(InputError, match=r"no metric scale.*`scale: 1`"):
        ingested(path)
    capture, metrics = ingested(path, scale=0.5)
    assert (capture.frames, capture.splats_scale, metrics["gaussians"]) == ((), 0.5, 2)
    assert capture.splats_path.name == "splats.ply"


def test_the_last_iteration_of_a_training_folder_is_taken(real_data, tmp_path):
    for step in (7000, 30000):
        (folder := tmp_path / f"run/point_cloud/iteration_{step}").mkdir(parents=True)
        (folder / "point_cloud.ply").touch()
    shutil.copyfile(next((real_data / "splats/three_points").glob("*.ply")), folder / "point_cloud.ply")
    assert ingested(tmp_path / "run", scale=1)[1]["gaussians"] == 3


def test_other_files_are_told_what_they_lack(tmp_path):
    (tmp_path / "cut.splat").write_bytes(bytes(33))
    (tmp_path / "empty").mkdir()
    write_cloud(tmp_path / "cloud.ply", np.zeros((5, 3)))
    cases = {"cut.splat": "cut short", "cloud.ply": "lack f_dc_0", "empty": "not a capture", "absent": "no such file"}
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            ingested(tmp_path / name, scale=1)
