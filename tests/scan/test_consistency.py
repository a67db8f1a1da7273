import re

import numpy as np
import pytest
from ruamel.yaml import YAML

from hypersim.errors import InputError
from hypersim.geometry.transforms import invert, rigid
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import validate
from hypersim.scan.raw import FROM_OPENCV
from hypersim.scan.raw import OPENGL_FROM_OPENCV as FLIP
from tests.scan.factories import ingested, millimetres, save, shots, surface_error, write_transforms


def advice(source, **settings):
    """The settings that the refusal names."""
    with pytest.raises(InputError, match="contradict each other") as refusal:
        validate(source, ScanSettings(**settings))
    return YAML(typ="safe").load("\n".join(re.findall(r"set `([^`]+)`", str(refusal.value))))


@pytest.mark.parametrize(
    "stored, fix",
    [
        (lambda pose: pose, {"axes": "opencv"}),
        (lambda pose: pose @ invert(FROM_OPENCV["ros"]), {"axes": "ros"}),
        (lambda pose: invert(pose @ FLIP), {"poses": "world_to_camera"}),
        (invert, {"poses": "world_to_camera", "axes": "opencv"}),
        (lambda pose: rigid(pose[:3, :3], 1000 * pose[:3, 3]) @ FLIP, {"scale": 0.001, "depth_unit": None}),
    ],
)
def test_the_setting_that_a_refusal_names_gives_the_true_room(tmp_path, stored, fix):
    scan = write_transforms(tmp_path / "scan", stored=stored)
    named = advice(scan)
    assert named == {key: value for key, value in fix.items() if value}
    assert surface_error(ingested(scan, **named)[0], percentile=99) < 0.001


def test_unscaled_poses_with_metric_depth_are_told_their_scale(tmp_path):
    scan = write_transforms(tmp_path, stored=lambda pose: rigid(pose[:3, :3], pose[:3, 3] / 0.37) @ FLIP)
    assert advice(scan)["scale"] == pytest.approx(0.37, rel=0.02)


def test_depth_in_other_units_is_told_its_unit(tmp_path):
    write_transforms(tmp_path)
    for i, shot in enumerate(shots()):
        save(tmp_path / f"depth/{i}.png", millimetres(10 * shot.depth))
    assert advice(tmp_path) == {"depth_unit": 0.0001}


def test_a_capture_that_agrees_with_itself_at_an_absurd_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="both in another unit"):
        validate(write_transforms(tmp_path), ScanSettings(scale=100, depth_unit=0.1))


def test_poses_of_other_images_are_refused_unless_the_check_is_off(tmp_path):
    def shuffle(index):
        poses = [frame["transform_matrix"] for frame in index["frames"]]
        for frame, other in zip(index["frames"], (5, 2, 7, 0, 6, 1, 3, 4), strict=True):
            frame["transform_matrix"] = poses[other]

    with pytest.raises(InputError, match="contradict each other"):
        validate(write_transforms(tmp_path, shuffle), ScanSettings())
    assert validate(tmp_path, ScanSettings(check=False))["frames"] == 8


def test_a_lone_frame_is_reported_as_unchecked(tmp_path):
    write_transforms(tmp_path, lambda index: index.update(frames=index["frames"][:1]))
    assert validate(tmp_path, ScanSettings())["reprojection_mm"] is None


@pytest.mark.parametrize(
    "name, frames, most, axes",
    [
        ("hololens_room", 94, 10, "opengl"),
        ("realsense_box", 50, 3, "opengl"),
        ("iphone_table", 15, 3, "opengl"),
        ("tum_office", 10, 25, "opencv"),
    ],
)
def test_real_scans_pass_as_they_are_and_fail_when_misread(real_data, name, frames, most, axes):
    source = real_data / "scans" / name
    metrics = validate(source, ScanSettings())
    assert (metrics["frames"], metrics["dropped"]) == (frames, 0) and metrics["reprojection_mm"] < most
    flipped = np.setdiff1d(["opencv", "opengl"], axes).item()
    assert advice(source, axes=flipped, poses="world_to_camera") == {"axes": axes, "poses": "camera_to_world"}
