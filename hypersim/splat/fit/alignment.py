"""Makes the frames agree before the fit: mends drift, registers depth to colour, and estimates white balance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hypersim.geometry.camera import View
from hypersim.geometry.transforms import invert
from hypersim.splat.fit.bundle_adjustment import BundleAdjustment
from hypersim.splat.fit.overlap import overlapping_pairs
from hypersim.splat.fit.residuals import FrameMaps
from hypersim.splat.fit.targets import Target, median_depth
from hypersim.splat.frames import DepthRegistration
from hypersim.splat.threads import share, thread_count

_COARSE, _MIDDLE, _FINE = 40, 80, 160
"""The images' longer side in pixels, at the three stages of the adjustment."""
_ITERATIONS = 4
_BETTER_REGISTERED = 0.8
"""An offset between depth and colour is believed if it brings the texture residuals down to this share."""
_DRIFTING, _ASTRAY = 0.004, 0.012
"""Radians of image motion. All poses are mended if the median one is `_DRIFTING`, and otherwise those `_ASTRAY`.

Smaller errors are within the sensor's own distortion. Those frames keep the scanner's poses, on which the user's
other measurements rest, and the fit takes out their jitter.
"""
_GAIN_PRIOR = 0.1
"""The weight that draws a log gain to zero, where a pair's weight is its summed colour."""


class Alignment(NamedTuple):
    """The frames after alignment."""

    targets: list[Target]
    """At their new poses, with registered depth and a first estimate of their gains."""
    registrations: list[DepthRegistration]
    mended: int = 0
    """How many frames were moved."""


def align(targets: Sequence[Target], refine_poses: bool = True) -> Alignment:
    """Makes overlapping frames agree. Without `refine_poses`, only their gains are estimated."""
    scanned = np.array([target.view.world_from_camera for target in targets])
    registrations = [DepthRegistration()] * len(targets)
    maps = _maps(targets, _MIDDLE)
    pairs = overlapping_pairs(maps, scanned)
    if not len(pairs):
        return Alignment(list(targets), registrations)

    distance = median_depth(targets)
    adjustment = BundleAdjustment(scanned, pairs, distance, free_rig=False)
    to_mend = np.zeros(len(targets), bool)
    if refine_poses:
        with_rig = BundleAdjustment(scanned, pairs, distance, free_rig=True)
        adjustment, to_mend = _adjust(targets, maps, adjustment, with_rig)

    gains = _gains(adjustment.compare(maps).colors, pairs, len(targets))
    aligned = [replace(target, gain=gain) for target, gain in zip(targets, gains, strict=True)]
    poses = adjustment.poses()
    for index in np.flatnonzero(to_mend).tolist():
        (color_pose, depth_pose), camera = poses[index], targets[index].view.camera
        registrations[index] = DepthRegistration(invert(color_pose) @ depth_pose, adjustment.ray_scale)
        depth = registrations[index].register(targets[index].depth, camera)
        aligned[index] = replace(aligned[index], view=View(camera, color_pose), depth=depth)
    return Alignment(aligned, registrations, int(to_mend.sum()))


def _maps(targets: Sequence[Target], size: int) -> list[FrameMaps]:
    return share(lambda index: FrameMaps.of(targets[index], size), len(targets), thread_count())


def _adjust(
    targets: Sequence[Target], middle: Sequence[FrameMaps], without_rig: BundleAdjustment, with_rig: BundleAdjustment
) -> tuple[BundleAdjustment, np.ndarray]:
    """The adjustment that the frames support, and which of them it should move."""
    coarse = _maps(targets, _COARSE)

    def improve(index: int) -> None:
        for maps in (coarse, middle):
            (without_rig, with_rig)[index].improve(maps, _ITERATIONS)

    share(improve, 2, thread_count())
    is_unregistered = with_rig.deviations[1] < _BETTER_REGISTERED * without_rig.deviations[1]
    adjustment = with_rig if is_unregistered else without_rig
    to_mend = adjustment.image_motions() > _ASTRAY
    if is_unregistered or np.median(adjustment.image_motions()) > _DRIFTING:
        to_mend[:] = True
    if to_mend.any():
        adjustment.improve(_maps(targets, _FINE), _ITERATIONS)
    return adjustment, to_mend


def _gains(colors: np.ndarray, pairs: np.ndarray, count: int) -> np.ndarray:
    """(frames, 3) gains with a geometric mean of one, whose ratios best match those of the pairs' colours."""
    incidence = np.zeros((len(pairs), count))
    incidence[np.arange(len(pairs)), pairs[:, 0]] = -1
    incidence[np.arange(len(pairs)), pairs[:, 1]] = 1
    log_gains = np.zeros((count, 3))
    for channel in range(3):
        mine, theirs = colors[:, :, channel].T
        weighted = incidence.T * np.minimum(mine, theirs)
        log_ratios = np.log((theirs + 1e-9) / (mine + 1e-9))
        system = weighted @ incidence + _GAIN_PRIOR * np.eye(count)
        log_gains[:, channel] = np.linalg.solve(system, weighted @ log_ratios)
    return np.exp(log_gains).astype(np.float32)
