"""Checks a capture against itself, by reprojecting between pairs of its frames.

The stated convention competes with every other one. If another fits far better, the message names it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np

from hypersim.errors import InputError
from hypersim.scan.config import Axes, Direction
from hypersim.scan.frame_pairs import (
    ANCHORS,
    MAX_ERROR,
    ConventionFit,
    FramePair,
    agreement,
    brightness_correlation,
    choose_pairs,
    depth_errors,
    fit_convention,
    load_pairs,
    median_error,
)
from hypersim.scan.frames import FrameLoader
from hypersim.scan.raw import Convention, RawScan
from hypersim.stage import Metrics

PLAUSIBLE_DEPTH = (0.1, 12.0)
"""Metres between which a scan's median depth must lie."""
MIN_CORRELATION = 0.5
"""The least correlation between the brightness of the same points in two frames, where a cloud gives the depth."""
GOOD_CORRELATION = 0.8
MIN_OVERLAP = 0.05
"""With a smaller share of the points seen in both frames of a pair, nothing can be checked."""
_FAR_SMALLER_ERROR = 0.55
"""Another convention is far better if its error is under this share of the stated one's."""
_NEGLIGIBLE_ERROR = 0.001
_USUAL_UNITS = np.array([1e-6, 1e-4, 1 / 5000, 1 / 4000, 1e-3, 1 / 256, 1e-2, 1e-1, 1, 100, 1000])


def check_consistency(loader: FrameLoader) -> Metrics:
    """Raises `InputError` if the scan's frames contradict each other. The metrics are None if none overlap."""
    scan = loader.scan
    chosen = choose_pairs(scan.camera_poses())
    pairs = load_pairs(loader, chosen, scan.convention)
    if scan.cloud is not None or scan.mesh:
        return _check_colour(loader, chosen, pairs)
    if not pairs:
        return {"reprojection_mm": None}
    depths = np.concatenate([pair.first.points[:, 2] for pair in pairs])
    median_depth = float(np.median(depths))
    if advice := _better_convention(loader, chosen, pairs, median_depth):
        raise InputError(f"{scan.path}: its frames contradict each other. {advice}")
    _require_plausible_size(scan, median_depth)
    errors = np.abs(depth_errors(pairs, scan.convention)[0])
    overlap = np.isfinite(errors)
    if overlap.mean() < MIN_OVERLAP:
        return {"reprojection_mm": None}
    if (error := np.median(errors[overlap])) > MAX_ERROR:
        raise InputError(
            f"{scan.path}: its frames contradict each other by {error:.0%} of their depth, in any axes and units. "
            "Likely causes: wrong `intrinsics`, poses or depth listed with the wrong images, or lost tracking"
        )
    turned = brightness_correlation(pairs, scan.convention, upside_down=True)
    if _correlates_far_better(turned, brightness_correlation(pairs, scan.convention)):
        raise InputError(
            f"{scan.path}: its photographs are upside down against their depth. If an EXIF tag turns them, set "
            f"`exif: {'ignore' if loader.settings.exif == 'apply' else 'apply'}`"
        )
    return {"reprojection_mm": 1000 * float(np.median(errors[overlap] * depths[overlap]))}


def _better_convention(
    loader: FrameLoader, chosen: list[tuple[int, int]], pairs: list[FramePair], median_depth: float
) -> str | None:
    """Advice on the settings under which the frames agree far better, if there are any."""
    stated = loader.scan.convention
    error = median_error(pairs, stated)
    rival = max((fit_convention(pairs, other) for other in _pose_conventions(stated)), key=lambda fit: fit.agreement)

    other_depth = replace(stated, depth_along="ray" if stated.depth_along == "axis" else "axis")
    other_depth_error = median_error(load_pairs(loader, chosen, other_depth), other_depth)
    least_error = min(error, rival.error)
    if least_error > _NEGLIGIBLE_ERROR and other_depth_error < min(_FAR_SMALLER_ERROR * least_error, MAX_ERROR):
        way = "each pixel's ray" if other_depth.depth_along == "ray" else "the view axis"
        return f"Its depth seems to run along {way}: set `depth_along: {other_depth.depth_along}`."

    differs = rival.convention != stated or abs(rival.ratio - 1) > 0.05
    agrees_far_better = rival.agreement > 1.3 * agreement(pairs, stated)[0] + 0.03
    errs_far_less = np.isfinite(error) and rival.error < _FAR_SMALLER_ERROR * error
    if differs and (agrees_far_better or errs_far_less) and rival.agreement > 0.25:
        return " ".join([*_pose_advice(stated, rival.convention), *_unit_advice(stated, rival, median_depth)])
    return None


def _require_plausible_size(scan: RawScan, median_depth: float) -> None:
    if not _is_plausible(median_depth):
        raise InputError(
            f"{scan.path}: its median depth is {median_depth:.3g} m, so depth and poses are probably both in another "
            f"unit. Set `depth_unit` (now {scan.convention.depth_unit:g}) and `scale` (now {scan.convention.scale:g}) "
            "to the metres in each"
        )


def _is_plausible(median_depth: float) -> bool:
    return PLAUSIBLE_DEPTH[0] <= median_depth <= PLAUSIBLE_DEPTH[1]


def _pose_conventions(stated: Convention) -> list[Convention]:
    """Every choice of axes and direction. The stated one comes first, so that it wins a tie."""
    others = [replace(stated, axes=axes, poses=poses) for axes in get_args(Axes) for poses in get_args(Direction)]
    return sorted(others, key=lambda other: other != stated)


def _pose_advice(stated: Convention, other: Convention) -> Iterator[str]:
    if other.poses != stated.poses:
        yield f"The poses seem to be inverted: set `poses: {other.poses}`."
    if other.axes != stated.axes:
        yield f"The camera's axes seem to be flipped or turned: set `axes: {other.axes}`."


def _unit_advice(stated: Convention, fit: ConventionFit, depth: float) -> Iterator[str]:
    if fit.ratio == 1:
        return
    ways = [
        f"if the depth is right, set `scale: {_format_unit(stated.scale * fit.ratio)}`",
        f"if the poses are in metres, set `depth_unit: {_format_unit(stated.depth_unit / fit.ratio)}`",
    ]
    plausible = [_is_plausible(depth), _is_plausible(depth / fit.ratio)]
    likely = "; ".join(list(itertools.compress(ways, plausible)) or ways)
    yield f"Depth (a median of {depth:.4g} m as read) and poses are in different units: {likely}."
    if fit.is_vague:
        yield "The camera moves too little to measure that figure well, so use the scanner's own if you know it."


def _format_unit(unit: float) -> str:
    """A measured unit, or the usual one that it is close to. YAML needs it without an exponent."""
    nearest = _USUAL_UNITS[np.abs(np.log(_USUAL_UNITS / unit)).argmin()]
    if abs(nearest / unit - 1) < 0.03:
        return np.format_float_positional(nearest, 6, fractional=False, trim="-")
    return np.format_float_positional(unit, 3, fractional=False, trim="-")


def _correlates_far_better(other: float, stated: float) -> bool:
    """Either correlation may be NaN, where there was too little to tell."""
    if stated > GOOD_CORRELATION:
        return False
    return other > 0.7 and 1 - other < 0.4 * (1 - np.nan_to_num(stated))


def _check_colour(loader: FrameLoader, chosen: list[tuple[int, int]], pairs: list[FramePair]) -> Metrics:
    """Depth drawn from one cloud or mesh always agrees with itself, so the photographs have to decide."""
    scan = loader.scan
    stated = scan.convention
    model = "mesh" if scan.mesh else "cloud"
    refusal = f"{scan.path}: its photographs do not fit its {model}."
    correlation = brightness_correlation(pairs, stated)
    if not correlation > GOOD_CORRELATION:
        rivals = {
            other: brightness_correlation(load_pairs(loader, chosen, other), other)
            for other in _pose_conventions(stated)[1:]
        }
        best = max(rivals, key=lambda other: np.nan_to_num(rivals[other]))
        if _correlates_far_better(rivals[best], correlation):
            raise InputError(f"{refusal} {' '.join(_pose_advice(stated, best))}")
    if scan.notes["format"] == "bag":
        if correlation < MIN_CORRELATION:
            raise InputError(f"{refusal} Check the camera's calibration, its mounting and `bag.time_offset`")
    elif correlation < MIN_CORRELATION or (np.isnan(correlation) and len(chosen) >= ANCHORS):
        raise InputError(f"{refusal} The {model} must be in metres and in the poses' frame, after `scale`")
    return {"colour_agreement": None if np.isnan(correlation) else correlation}
