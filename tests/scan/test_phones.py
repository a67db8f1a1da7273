"""Each phone app's export, laid out after its maker's description from the views of `factories.shots`."""

import json
import shutil
from fractions import Fraction

import av
import lzfse
import numpy as np
import OpenEXR
import pytest
from scipy.spatial.transform import Rotation

from hypersim.errors import InputError
from hypersim.geometry.transforms import from_yaw, invert, to_xyzw
from hypersim.scan.keyframes import keyframes
from hypersim.scan.raw import OPENGL_FROM_OPENCV, RawFrame
from hypersim.scan.video import VideoFrames
from tests.scan.factories import CAMERA, color_error, ingested, millimetres, save, shots, surface_error

CX, CY = CAMERA.cx - 0.5, CAMERA.cy - 0.5
CONFIDENCE = np.tile(np.minimum(np.arange(CAMERA.width) // 10, 2).astype(np.uint8), (CAMERA.height, 1))


def guessed(depth):
    """Wrong wherever the confidence is lowest."""
    return np.where(CONFIDENCE > 0, depth, depth / 2)


def write_polycam(folder, corrected=False):
    for i, shot in enumerate(shots()):
        name = 999_000 + 400 * i
        save(folder / f"keyframes/depth/{name}.png", millimetres(guessed(shot.depth)))
        save(folder / f"keyframes/confidence/{name}.png", np.array([0, 127, 255], np.uint8)[CONFIDENCE])
        versions = {"": (shot.pose, shot.color)}
        if corrected:
            bordered = np.pad(shot.color[1:-1, 1:-1], ((1, 1), (1, 1), (0, 0)))
            versions = {"": (shot.pose @ from_yaw(0.02 * i), shot.color), "corrected_": (shot.pose, bordered)}
        for prefix, (pose, color) in versions.items():
            save(folder / f"keyframes/{prefix}images/{name}.jpg", color, quality=98, subsampling=0)
            record = {f"t_{r}{c}": x for (r, c), x in np.ndenumerate((pose @ OPENGL_FROM_OPENCV)[:3])}
            record |= {"fx": CAMERA.fx, "fy": CAMERA.fy, "cx": CX, "cy": CY, "width": 128, "height": 96}
            (folder / f"keyframes/{prefix}cameras").mkdir(exist_ok=True)
            (folder / f"keyframes/{prefix}cameras/{name}.json").write_text(json.dumps(record | {"blur_score": 90}))
    return folder


def write_video(path, images, first_time=0, **options):
    with av.open(path, "w") as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream("libx264", 60, {"crf": "4"} | options, width=width, height=height)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = first_time + number, Fraction(1, 60)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_stray(folder, version="2025"):
    """The first frame lies before the video's start, where an edit list hides it."""
    heading = "timestamp, frame, x, y, z, qx, qy, qz, qw"
    lines = {"2021": [], "2022": [heading], "2025": [f"{heading}, fx, fy, cx, cy, distortion_center_x"]}[version]
    for i, shot in enumerate(shots()):
        save(folder / f"confidence/{i:06d}.png", CONFIDENCE)
        save(folder / f"depth/{i:06d}.png", millimetres(guessed(shot.depth)))
        fields = [*shot.pose[:3, 3], *to_xyzw(shot.pose)]
        if version != "2021":
            fields = [5000 + i / 60, f"{i:06d}", *fields]
        if version == "2025":
            fields += [CAMERA.fx, CAMERA.fy, CX, CY, ""]
        lines.append(", ".join(map(str, fields)))
    (folder / "odometry.csv").write_text("\n".join(lines))
    if version != "2025":
        (folder / "camera_matrix.csv").write_text(f"{CAMERA.fx}, 0.0, {CX}\n0.0, {CAMERA.fy}, {CY}\n0.0, 0.0, 1.0")
    write_video(folder / "rgb.mp4", [shot.color for shot in shots()], first_time=-1)
    return folder


def write_record3d(folder, as_sequence=False):
    poses = []
    for i, shot in enumerate(shots()):
        pose = shot.pose @ OPENGL_FROM_OPENCV
        poses.append([*to_xyzw(pose), *pose[:3, 3]])
        save(folder / f"{'rgb' if as_sequence else 'rgbd'}/{i}.jpg", shot.color, quality=98, subsampling=0)
        if as_sequence:
            (folder / "depth").mkdir(exist_ok=True)
            depth = np.where(CONFIDENCE > 0, shot.depth, np.nan).astype(np.float32)
            OpenEXR.File({}, {"R": depth}).write(str(folder / f"depth/{i}.exr"))
        else:
            (folder / f"rgbd/{i}.depth").write_bytes(lzfse.compress(guessed(shot.depth).astype("<f4").tobytes()))
            (folder / f"rgbd/{i}.conf").write_bytes(lzfse.compress(CONFIDENCE.tobytes()))
    metadata = {"w": 128, "h": 96, "K": [CAMERA.fx, 0, 0, 0, CAMERA.fy, 0, CX, CY, 1], "poses": poses}
    if as_sequence:
        metadata |= {
            "K": [70, 0, 0, 0, 70, 0, 60, 50, 1],
            "perFrameIntrinsicCoeffs": [[CAMERA.fx, CAMERA.fy, CX, CY]] * 8,
        }
    (folder / ("metadata.json" if as_sequence else "metadata")).write_text(json.dumps(metadata))
    return folder


def write_arkitscenes(folder):
    frames, lines = folder / "4100_frames", []
    (frames / "lowres_wide_intrinsics").mkdir(parents=True)
    for i, shot in enumerate(shots()):
        time = 98.7 + 0.3 * i
        save(frames / f"lowres_wide/4100_{time:.3f}.png", shot.color)
        save(frames / f"lowres_depth/4100_{time:.3f}.png", millimetres(guessed(shot.depth)))
        save(frames / f"confidence/4100_{time:.3f}.png", CONFIDENCE)
        pincam = frames / f"lowres_wide_intrinsics/4100_{time + 0.001:.3f}.pincam"
        pincam.write_text(f"128 96 {CAMERA.fx} {CAMERA.fy} {CX} {CY}")
        pose = invert(shot.pose)
        lines.append(" ".join(map(str, [time, *Rotation.from_matrix(pose[:3, :3]).as_rotvec(), *pose[:3, 3]])))
    (frames / "lowres_wide.traj").write_text("\n".join(lines))
    (folder / "4100_3dod_annotation.json").write_text("{}")
    return folder


EXPORTS = {
    "polycam": write_polycam,
    "polycam corrected": lambda folder: write_polycam(folder, corrected=True),
    "stray 2021": lambda folder: write_stray(folder, "2021"),
    "stray 2022": lambda folder: write_stray(folder, "2022"),
    "stray 2025": write_stray,
    "record3d": write_record3d,
    "record3d sequence": lambda folder: write_record3d(folder, as_sequence=True),
    "arkitscenes": write_arkitscenes,
}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_zipped_export_gives_the_true_surfaces_and_colours_without_guessed_depth(tmp_path, export):
    EXPORTS[export](tmp_path / "My scan/capture")
    archive = shutil.make_archive(tmp_path / "scan", "zip", tmp_path, "My scan")
    capture, metrics = ingested(tmp_path / archive)
    assert (metrics["format"], metrics["frames"]) == (export.split()[0], 8)
    assert capture.up.tolist() == ([0, 0, 1] if export == "arkitscenes" else [0, 1, 0])
    assert surface_error(capture, percentile=99) < 0.001
    for frame, shot in zip(capture.frames, shots(), strict=True):
        np.testing.assert_allclose(frame.view.world_from_camera, shot.pose, atol=1e-6)
    assert color_error(capture.frames[0]) < 3.5 and color_error(capture.frames[-1]) < 3.5


def test_an_r3d_file_is_read_as_it_is_and_inside_a_zip(tmp_path):
    shutil.make_archive(tmp_path / "files/scan", "zip", write_record3d(tmp_path / "content"))
    r3d = (tmp_path / "files/scan.zip").rename(tmp_path / "files/scan.r3d")
    zipped = shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "files")
    assert ingested(r3d)[1]["frames"] == ingested(tmp_path / zipped)[1]["frames"] == 8


@pytest.mark.parametrize(
    ("export", "absent"),
    [
        ("polycam", "keyframes/depth"),
        ("stray 2022", "rgb.mp4"),
        ("stray 2022", "camera_matrix.csv"),
        ("stray 2025", "depth"),
        ("record3d", "metadata"),
        ("arkitscenes", "4100_frames/lowres_wide_intrinsics"),
    ],
)
def test_a_refusal_names_the_path_that_was_sought(tmp_path, export, absent):
    folder = EXPORTS[export](tmp_path / "scan")
    (folder / absent).rename(tmp_path / "elsewhere")
    with pytest.raises(InputError) as refusal:
        ingested(folder)
    assert str(folder / absent) in str(refusal.value)


def test_a_face_id_recording_is_told_that_it_has_no_poses(tmp_path):
    path = write_record3d(tmp_path / "scan") / "metadata"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"poses": [[0, 0, 0, 1, 0, 0, 0]] * 8}))
    with pytest.raises(InputError, match=r"no camera motion.*Face ID"):
        ingested(path.parent)


def test_video_frames_are_the_same_in_any_order(tmp_path):
    write_video(tmp_path / "a.mp4", [np.full((32, 32, 3), level, np.uint8) for level in range(20, 220)], g="25", bf="3")
    video = VideoFrames(tmp_path / "a.mp4")
    numbers = [0, 1, 5, 150, 149, 24, 25, 199, 199, 3]
    np.testing.assert_allclose([video.rgb(number).mean() - 20 for number in numbers], numbers, atol=1.5)


@pytest.mark.parametrize(("metres", "fewest", "most"), [(30, 300, 376), (1, 120, 260)])
def test_a_long_video_is_thinned_by_motion_but_never_to_a_few_frames(metres, fewest, most):
    frames = [RawFrame("", CAMERA, from_yaw(0, (x, 0, 0)), None) for x in np.linspace(0, metres, 3000)]
    assert fewest <= len(keyframes(frames)) <= most
