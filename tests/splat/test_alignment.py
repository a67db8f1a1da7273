from dataclasses import replace

import numpy as np
import pytest

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, from_rpy, invert, look_at
from hypersim.splat.fit.alignment import align
from hypersim.splat.fit.targets import Target
from hypersim.splat.frames import DepthRegistration, FrameCorrection, fitted_frames, write_corrections
from tests.splat.factories import CAMERA, ROOM, grainy_color, photograph, scan_room

LENS = CAMERA.resized(160, 120)
CORNER = ROOM * (1, 1, -1)


def views():
    """The room's corner from a ring of places, with the camera rolled as on a robot's wrist."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    eyes = 0.5 * np.column_stack([np.cos(angles), np.sin(angles), np.sin(2 * angles)])
    return [
        View(LENS, look_at(eye, CORNER) @ from_rpy((0, 0, np.sin(3 * angle + 1))))
        for eye, angle in zip(eyes, angles, strict=True)
    ]


def target(view, scanned_pose=None, depth_view=None, gain=1.0):
    color = np.rint(255 * np.clip(photograph(view, grainy_color)[0] * gain, 0, 1)).astype(np.uint8)
    depth = photograph(depth_view or view)[1].astype(np.float32)
    pose = view.world_from_camera if scanned_pose is None else scanned_pose
    return Target(View(LENS, pose), color.transpose(2, 0, 1).copy(), depth)


def disagreement(targets):
    """Metres between the places where the frames put the same true point. A shift that all share does not count."""
    places = [
        apply(each.view.world_from_camera @ invert(view.world_from_camera), CORNER)
        for each, view in zip(targets, views(), strict=True)
    ]
    return np.linalg.norm(np.std(places, axis=0))


def test_exact_poses_stay_and_white_balance_is_found(rng):
    gains = np.exp(rng.uniform(-0.2, 0.1, (12, 3)))
    targets = [target(view, gain=gain) for view, gain in zip(views(), gains, strict=True)]
    aligned = align(targets)

    assert aligned.mended == 0
    assert all(
        new.view is old.view and new.depth is old.depth for new, old in zip(aligned.targets, targets, strict=True)
    )
    expected = gains / np.exp(np.log(gains).mean(axis=0))
    assert np.array([each.gain for each in aligned.targets]) == pytest.approx(expected, abs=0.02)


def test_drift_is_mended_unless_poses_may_not_change():
    drifts = [from_rpy((0.003 * i, 0, -0.004 * i), (0.004 * i, 0, 0.003 * i)) for i in range(12)]
    targets = [target(view, drift @ view.world_from_camera) for view, drift in zip(views(), drifts, strict=True)]

    assert disagreement(targets) > 0.03
    assert disagreement(align(targets).targets) < 0.005
    assert disagreement(align(targets, refine_poses=False).targets) == disagreement(targets)


def depth_camera(view):
    lens = replace(LENS, fx=LENS.fx * 1.05, fy=LENS.fy * 1.05)
    return View(lens, view.world_from_camera @ from_rpy((0.02, -0.02, 0), (0.04, 0, 0)))


def test_depth_from_a_camera_beside_the_colour_camera_is_registered():
    targets = [target(view, depth_view=depth_camera(view)) for view in views()]

    def depth_error(targets):
        pairs = [(each.depth, photograph(view)[1]) for each, view in zip(targets, views(), strict=True)]
        return np.median(np.concatenate([np.abs(depth - truth)[depth > 0] for depth, truth in pairs]))

    assert depth_error(align(targets).targets) < 0.3 * depth_error(targets)


def test_fitted_frames_have_the_stored_corrections(tmp_path):
    color_from_depth = from_rpy((0.02, -0.02, 0), (0.04, 0, 0))

    def unregistered(index, view, color, depth):
        lens = replace(CAMERA, fx=CAMERA.fx / 0.95, fy=CAMERA.fy / 0.95)
        return view, 0.8 * color + 0.1, photograph(View(lens, view.world_from_camera @ color_from_depth))[1]

    capture = scan_room(tmp_path, unregistered, count=3)
    assert [frame.view for frame in fitted_frames(capture, tmp_path)] == [frame.view for frame in capture.frames]

    view = capture.frames[2].view
    pose, registration = from_rpy((0, 0, 1)), DepthRegistration(color_from_depth, 0.95)
    write_corrections(tmp_path, [FrameCorrection(2, pose, np.full(3, 0.8), np.full(3, 0.1), registration)])
    (frame,) = fitted_frames(capture, tmp_path)
    color, depth = photograph(view)
    assert np.array_equal(frame.view.world_from_camera, pose)
    assert np.abs(frame.balanced_color() - color).max() < 0.01
    assert np.mean(frame.depth() > 0) > 0.8
    assert np.median(np.abs(frame.depth() - depth)) < 0.3 * np.median(np.abs(capture.frames[2].depth() - depth))
