from dataclasses import replace

import cv2
import numba
import numpy as np
import pytest

from hypersim.errors import InputError
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import from_rpy, invert, look_at
from hypersim.scan.capture import Capture
from hypersim.splat.config import FitSettings
from hypersim.splat.files import GAUSSIANS_FILE, read_gaussians, write_gaussians
from hypersim.splat.fit import stage as fit
from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.fit.filling import SHELL
from hypersim.splat.fit.quality import compare
from hypersim.splat.fit.targets import Target, spread_out
from hypersim.splat.fit.trainer import SplatTrainer
from hypersim.splat.fit.view_dependence import limit_view_dependence
from hypersim.splat.frames import FRAMES_FILE, fitted_frames
from hypersim.splat.raster.harmonics import harmonics
from hypersim.splat.raster.table import from_rows, to_rows
from hypersim.splat.render import render_gaussians
from tests.splat.factories import CAMERA, ROOM, cloud, from_walls, photograph, room_views, scan_room

QUICK = FitSettings(passes=20, spacing=3, sh_degree=1)
BETWEEN = room_views(23)[9]


def fitted(capture, folder, settings=QUICK):
    metrics = fit.fit_gaussians(capture, settings, folder / "out", "cpu")
    return metrics, read_gaussians(folder / "out" / GAUSSIANS_FILE)


def psnr(gaussians, view=BETWEEN):
    return compare(render_gaussians(gaussians, view).color, photograph(view)[0].astype(np.float32)).psnr


def test_a_fit_gives_flat_gaussians_on_the_walls_that_look_right_from_a_new_view(tmp_path):
    capture = scan_room(tmp_path)
    _, seeds = fitted(capture, tmp_path, QUICK.model_copy(update={"passes": 0}))
    metrics, gaussians = fitted(capture, tmp_path)

    assert psnr(gaussians) > max(32, psnr(seeds) + 3)
    assert metrics["psnr"] > 28
    assert 0.9 < metrics["ssim"] < 1
    assert np.median(from_walls(gaussians.means[:-SHELL])) < 0.02  # Half a pixel.
    assert (np.ptp(gaussians.log_scales, axis=1) > np.log(10)).all()
    assert (tmp_path / "out/withheld.png").exists()
    behind = View(CAMERA, look_at((0, 0, 0), (-1, -1, 0.5)))
    assert render_gaussians(gaussians, behind).alpha.min() > 0.9


def test_the_reported_psnr_is_of_frames_that_the_fit_has_not_seen(tmp_path, rng):
    def other_photo(index, view, color, depth):
        return view, color[::-1, ::-1] if index == 4 else color, depth

    metrics, _ = fitted(scan_room(tmp_path, other_photo), tmp_path)
    assert metrics["withheld_frames"] == 1
    assert metrics["psnr"] < 18


def test_a_wall_without_depth_is_filled(tmp_path):
    def dark_patch(index, view, color, depth):
        points = (view.camera.rays() * depth[..., None]) @ view.world_from_camera[:3, :3].T + view.world_from_camera[
            :3, 3
        ]
        return view, color, depth * (np.linalg.norm(points - (ROOM[0], 0.6, -0.3), axis=2) > 0.45)

    _, gaussians = fitted(scan_room(tmp_path, dark_patch), tmp_path)
    assert psnr(gaussians) > 29
    assert np.quantile(np.abs(render_gaussians(gaussians, BETWEEN).depth / photograph(BETWEEN)[1] - 1), 0.95) < 0.1


def test_false_depth_in_one_frame_leaves_no_floaters(tmp_path):
    def wrapped(index, view, color, depth):
        depth[15:30, 20:40] *= 0.6 if index == 6 else 1
        return view, color, depth

    _, gaussians = fitted(scan_room(tmp_path, wrapped), tmp_path, QUICK.model_copy(update={"passes": 2}))
    assert (np.abs(gaussians.means) < ROOM - 0.25).all(axis=1).sum() == 0


def test_a_frame_with_a_wrong_pose_and_exposure_is_corrected_and_the_others_stay(tmp_path):
    error = from_rpy((0, 0.03, 0))

    def careless(index, view, color, depth):
        return (
            (replace(view, world_from_camera=view.world_from_camera @ error), color * 0.7, depth)
            if index == 6
            else (view, color, depth)
        )

    targets = [Target.of(frame, 64) for frame in scan_room(tmp_path, careless).frames]
    trainer = SplatTrainer(targets, np.arange(12), QUICK, "cpu")
    trainer.seed()
    for start in range(0, 480, 120):
        trainer.run(range(start, start + 120), 480, lambda: None)

    def pixels_off(frame):
        truth, point = room_views()[frame].world_from_camera, (0, 0, np.median(targets[frame].depth), 1)
        seen = invert(trainer.corrections.world_from_camera(frame)) @ truth @ point
        return np.linalg.norm(CAMERA.project(seen[:3]) - (CAMERA.cx, CAMERA.cy))

    assert max(map(pixels_off, range(12))) < 0.4 * 0.03 * CAMERA.fx
    brightness = [trainer.corrections.exposure(frame).T @ (0.45, 1) for frame in (6, 5)]
    assert brightness[0] / brightness[1] == pytest.approx([0.7] * 3, abs=0.04)


@pytest.mark.parametrize("has_masks", [True, False])
def test_a_passer_by_is_not_fitted(tmp_path, has_masks):
    """With masks, the passer-by is in most frames and has no depth. Without, other frames must see through it."""
    place, frames = np.s_[12:36, 20:44], range(12) if has_masks else (5, 6)

    def passer_by(index, view, color, depth):
        if index in frames:
            color[place], depth[place] = (1, 0, 1), 0 if has_masks else 0.7 * depth[place].min()
        return view, color, depth

    capture = scan_room(tmp_path, passer_by)
    if has_masks:
        mask = np.full((48, 64), 255, np.uint8)
        mask[place] = 0
        cv2.imwrite(tmp_path / "mask.png", mask)
        capture = Capture(tuple(replace(frame, mask_path=tmp_path / "mask.png") for frame in capture.frames))
    _, gaussians = fitted(capture, tmp_path)
    assert psnr(gaussians, room_views()[6]) > 26
    assert np.abs(fitted_frames(capture, tmp_path / "out")[6].gain - 1).max() < 0.15


def test_colour_returns_to_its_seen_mean_in_directions_that_no_frame_had(tmp_path, rng):
    targets = [Target.of(frame, 64) for frame in scan_room(tmp_path).frames]
    corner = cloud(rng, 50, degree=3)
    corner.means[:] = ROOM * (1, 1, -1) - rng.uniform(0, 0.2, (50, 3)) * (1, 1, 0)
    limited = from_rows(limit_view_dependence(to_rows(corner), MultiViewConsistency(targets)))

    def colors(gaussians, eyes):
        rays = gaussians.means[:, None] - eyes
        basis = np.stack(harmonics(*np.moveaxis(rays / np.linalg.norm(rays, axis=2, keepdims=True), 2, 0)), axis=2)
        return basis @ gaussians.sh

    path = np.array([view.world_from_camera[:3, 3] for view in room_views()])
    elsewhere = corner.means[0] + rng.normal(size=(100, 3))
    seen_mean = colors(corner, path).mean(axis=1, keepdims=True)
    assert np.abs(colors(limited, path).mean(axis=1, keepdims=True) - seen_mean).mean() < 0.05
    assert np.std(colors(limited, elsewhere) - seen_mean) < 0.2 * np.std(colors(corner, elsewhere) - seen_mean)


def test_threads_change_no_byte_of_a_fit(tmp_path, monkeypatch):
    capture, settings = scan_room(tmp_path), QUICK.model_copy(update={"passes": 4})
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fit.fit_gaussians(capture, settings, tmp_path / str(threads), "cpu")
    for name in (GAUSSIANS_FILE, FRAMES_FILE):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()


def test_a_killed_fit_resumes_to_the_same_bytes(tmp_path, monkeypatch):
    capture, settings = scan_room(tmp_path), QUICK.model_copy(update={"passes": 4})
    whole = fit.fit_gaussians(capture, settings, tmp_path / "whole", "cpu")
    run, rounds = SplatTrainer.run, []

    def dying(trainer, steps, *rest):
        rounds.append(steps.start)
        if len(rounds) == 4:
            raise KeyboardInterrupt
        run(trainer, steps, *rest)

    monkeypatch.setattr(fit, "_SAVE_SECONDS", -1)
    monkeypatch.setattr(SplatTrainer, "run", dying)
    with pytest.raises(KeyboardInterrupt):
        fit.fit_gaussians(capture, settings, tmp_path / "killed", "cpu")
    assert fit.fit_gaussians(capture, settings, tmp_path / "killed", "cpu") == whole
    assert rounds == [0, 12, 24, 36, 36]
    assert (tmp_path / "killed" / GAUSSIANS_FILE).read_bytes() == (tmp_path / "whole" / GAUSSIANS_FILE).read_bytes()


def test_the_budget_of_gaussians_holds(tmp_path):
    settings = FitSettings(passes=8, spacing=1, sh_degree=0, max_gaussians=2000)
    assert 1000 + SHELL < len(fitted(scan_room(tmp_path), tmp_path, settings)[1]) <= 2000


def test_one_frame_is_enough_and_no_depth_is_refused(tmp_path):
    metrics, gaussians = fitted(scan_room(tmp_path, count=1), tmp_path)
    assert metrics["psnr"] is None
    assert psnr(gaussians, room_views(1)[0]) > 22
    with pytest.raises(InputError, match="no depth"):
        fitted(scan_room(tmp_path, lambda index, view, color, depth: (view, color, 0 * depth)), tmp_path)


def test_a_long_capture_is_thinned_where_the_camera_lingered(tmp_path):
    frames = scan_room(tmp_path).frames
    assert set(spread_out([frames[0]] * 500 + list(frames), 12)) == set(frames)


def test_imported_splats_are_only_scaled_to_metres(tmp_path, rng):
    given = cloud(rng)
    write_gaussians(tmp_path / "given.ply", given)
    _, gaussians = fitted(Capture((), splats_path=tmp_path / "given.ply", splats_scale=0.5), tmp_path)
    assert np.allclose(gaussians.means, given.means / 2)
    assert np.allclose(np.exp(gaussians.log_scales), np.exp(given.log_scales) / 2)
    assert np.array_equal(gaussians.sh, given.sh)
