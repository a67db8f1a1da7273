"""Checks a capture against itself, by reprojecting between pairs of its frames.

The stated convention competes with every other one. If another fits far better, the message names it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, invert
from hypersim.scan.config import Axes, Direction
from hypersim.scan.frames import Frames
from hypersim.scan.probe import SIZE, Probe
from hypersim.scan.raw import Convention, UnusableFrame
from hypersim.stage import Metrics

ANCHORS = 8
PLAUSIBLE_DEPTH = (0.1, 12.0)
"""Metres between which a scan's median depth must lie."""
MAX_ERROR = 0.04
"""The largest median reprojection error, as a share of depth."""
MIN_LIKENESS = 0.5
"""The least correlation between the brightness of the same points in two frames, where a cloud gives the depth."""
_RATIOS = np.geomspace(1e-4, 1e4, 129)
"""The factors tried on the poses' unit."""


@dataclass(frozen=True, eq=False)
class _Pair:
    first: Probe
    second: Probe
    poses: tuple[np.ndarray, np.ndarray]
    """As stored."""

    def motion(self, convention: Convention) -> np.ndarray:
        return invert(convention.world_from_camera(self.poses[1])) @ convention.world_from_camera(self.poses[0])

    def errors(self, convention: Convention, ratios: np.ndarray) -> np.ndarray:
        """(ratios, points): relative depth errors if the poses' unit were each of `ratios` times the stated one."""
        motion = self.motion(convention)
        return self.second.compare(self.first.points @ motion[:3, :3].T + ratios[:, None, None] * motion[:3, 3])[1]

    def likeness(self, convention: Convention, upside_down: bool) -> float:
        """The correlation of brightness over the points that both frames see; NaN if there is too little to tell."""
        pixels, errors = self.second.compare(apply(self.motion(convention), self.first.points))
        both, order = np.abs(errors) < MAX_ERROR, -1 if upside_down else 1
        a, b = (
            self.first.grey.ravel()[::order][self.first.pixels[both]],
            self.second.grey.ravel()[::order][pixels[both]],
        )
        return float(np.corrcoef(a, b)[0, 1]) if len(a) >= 40 and min(a.std(), b.std()) > 2 else np.nan


@dataclass(frozen=True)
class _Fit:
    """How well a convention does."""

    convention: Convention
    ratio: float
    """The factor on its poses' unit: 1, unless another is clearly better."""
    agreement: float
    error: float
    """The median, as a share of depth."""
    vague: bool
    """Whether a ratio that is a quarter off does nearly as well."""


def check(frames: Frames) -> Metrics:
    """Raises `InputError` if the frames contradict each other. The metrics are None if none overlap."""
    scan, stated, chosen = frames.scan, frames.scan.convention, _choose_pairs(frames)
    pairs = _load(frames, chosen, stated)
    if scan.cloud is not None:
        return _check_colour(frames, chosen, pairs)
    if not pairs:
        return {"reprojection_mm": None}
    depths = np.concatenate([pair.first.points[:, 2] for pair in pairs])
    errors, depth = np.abs(_errors(pairs, stated, np.ones(1))[0]), float(np.median(depths))
    overlap = np.isfinite(errors)
    error = float(np.median(errors[overlap])) if overlap.any() else 0.0
    rival = max((_fit(pairs, other) for other in _alternatives(stated)), key=lambda fit: fit.agreement)
    differs = rival.convention != stated or abs(rival.ratio - 1) > 0.05
    better = rival.agreement > 1.3 * _agreement(pairs, stated, np.ones(1))[0] + 0.03 or rival.error < 0.55 * error
    if better and differs and rival.agreement > 0.25:
        advice = [*_pose_advice(stated, rival.convention), *_unit_advice(stated, rival, depth)]
        raise InputError(f"{scan.path}: its frames contradict each other. {' '.join(advice)}")
    if not PLAUSIBLE_DEPTH[0] <= depth <= PLAUSIBLE_DEPTH[1]:
        raise InputError(
            f"{scan.path}: its median depth is {depth:.3g} m, so depth and poses are probably both in another unit. "
            f"Set `depth_unit` (now {stated.depth_unit:g}) and `scale` (now {stated.scale:g}) to the metres in each"
        )
    if overlap.mean() < 0.05:
        return {"reprojection_mm": None}
    if error > MAX_ERROR:
        raise InputError(
            f"{scan.path}: its frames contradict each other by {error:.0%} of their depth, in any axes and units. "
            "Likely causes: wrong `intrinsics`, poses or depth listed with the wrong images, or lost tracking"
        )
    if _far_better(_likeness(pairs, stated, upside_down=True), _likeness(pairs, stated)):
        raise InputError(
            f"{scan.path}: its photographs are upside down against their depth. If an EXIF tag turns them, set "
            f"`exif: {'ignore' if frames.settings.exif == 'apply' else 'apply'}`"
        )
    return {"reprojection_mm": 1000 * float(np.median(errors[overlap] * depths[overlap]))}


def _choose_pairs(frames: Frames) -> list[tuple[int, int]]:
    """Frames that have moved enough for an error to show and still overlap: by their order, and by their poses."""
    poses = np.array([frames.scan.convention.world_from_camera(shot.pose) for shot in frames.scan.shots])
    positions, pairs = poses[:, :3, 3], set()
    extent = max(float(np.linalg.norm(np.ptp(positions, axis=0))), 1e-9)
    for i in np.unique(np.linspace(0, len(poses) - 2, ANCHORS).astype(int)) if len(poses) > 1 else ():
        turn = np.arccos(((np.einsum("nij,ij->n", poses[:, :3, :3], poses[i, :3, :3]) - 1) / 2).clip(-1, 1))
        moved = turn + np.linalg.norm(positions - positions[i], axis=1) / extent
        later = np.flatnonzero(moved[i + 1 :] > 0.12)
        pairs.add((int(i), int(i + 1 + later[0]) if len(later) else len(poses) - 1))
        if (moved > 0.2).any():
            pairs.add((int(i), int(np.where(moved > 0.2, moved, np.inf).argmin())))
    return sorted(pairs)


def _load(frames: Frames, chosen: list[tuple[int, int]], convention: Convention) -> list[_Pair]:
    shots, probes = frames.scan.shots, {}
    for index in set(itertools.chain(*chosen)):
        try:
            view, color, depth = frames.load(shots[index], convention, SIZE)
        except UnusableFrame:
            continue
        probes[index] = Probe.of(view.camera, color, depth)
    return [_Pair(probes[i], probes[j], (shots[i].pose, shots[j].pose)) for i, j in chosen if {i, j} <= probes.keys()]


def _alternatives(stated: Convention) -> list[Convention]:
    """The stated convention comes first, so that it wins a tie."""
    others = [replace(stated, axes=axes, poses=poses) for axes in get_args(Axes) for poses in get_args(Direction)]
    return sorted(others, key=lambda other: other != stated)


def _errors(pairs: list[_Pair], convention: Convention, ratios: np.ndarray) -> np.ndarray:
    return np.concatenate([pair.errors(convention, ratios) for pair in pairs], axis=1)


def _agreement(pairs: list[_Pair], convention: Convention, ratios: np.ndarray) -> np.ndarray:
    """For each ratio, from 0 to 1: the share of overlapping points that agree to about a percent."""
    errors = _errors(pairs, convention, ratios)
    overlap = np.maximum(np.isfinite(errors).sum(axis=1), errors.shape[1] / 4)
    return np.nansum(1 / (1 + (errors / 0.01) ** 2), axis=1) / overlap


def _fit(pairs: list[_Pair], convention: Convention) -> _Fit:
    coarse = _RATIOS[_agreement(pairs, convention, _RATIOS).argmax()]
    ratios = np.r_[1, coarse * np.geomspace(0.8, 1.25, 81)]
    scores = _agreement(pairs, convention, ratios)
    close = scores >= 0.92 * scores.max()
    best = 0 if close[0] else scores.argmax()
    errors = np.abs(_errors(pairs, convention, ratios[[best]]))
    error = float(np.nanmedian(errors)) if scores[best] else np.inf
    return _Fit(convention, float(ratios[best]), float(scores[best]), error, vague=bool(close[1] or close[-1]))


def _pose_advice(stated: Convention, other: Convention) -> Iterator[str]:
    if other.poses != stated.poses:
        yield f"The poses seem to be inverted: set `poses: {other.poses}`."
    if other.axes != stated.axes:
        yield f"The camera's axes seem to be flipped or turned: set `axes: {other.axes}`."


def _unit_advice(stated: Convention, fit: _Fit, depth: float) -> Iterator[str]:
    if fit.ratio == 1:
        return
    ways = [
        f"if the depth is right, set `scale: {_tidy(stated.scale * fit.ratio)}`",
        f"if the poses are in metres, set `depth_unit: {_tidy(stated.depth_unit / fit.ratio)}`",
    ]
    plausible = [PLAUSIBLE_DEPTH[0] <= metres <= PLAUSIBLE_DEPTH[1] for metres in (depth, depth / fit.ratio)]
    likely = "; ".join(list(itertools.compress(ways, plausible)) or ways)
    yield f"Depth (a median of {depth:.4g} m as read) and poses are in different units: {likely}."
    if fit.vague:
        yield "The camera moves too little to measure that figure well, so use the scanner's own if you know it."


def _tidy(unit: float) -> str:
    """A measured unit, or the usual one that it is close to. YAML needs it without an exponent."""
    usual = np.array([1e-6, 1e-4, 1 / 5000, 1 / 4000, 1e-3, 1 / 256, 1e-2, 1e-1, 1, 100, 1000])
    nearest = usual[np.abs(np.log(usual / unit)).argmin()]
    close = abs(nearest / unit - 1) < 0.03
    return np.format_float_positional(nearest if close else unit, 6 if close else 3, fractional=False, trim="-")


def _likeness(pairs: list[_Pair], convention: Convention, upside_down: bool = False) -> float:
    """The median over the pairs that can tell; NaN if under a quarter can."""
    values = [value for pair in pairs if np.isfinite(value := pair.likeness(convention, upside_down))]
    return float(np.median(values)) if len(values) >= max(len(pairs) / 4, 1) else np.nan


def _far_better(other: float, stated: float) -> bool:
    return other > 0.7 and 1 - other < 0.4 * (1 - np.nan_to_num(stated)) and not stated > 0.8


def _check_colour(frames: Frames, chosen: list[tuple[int, int]], pairs: list[_Pair]) -> Metrics:
    """Depth drawn from one cloud always agrees with itself, so the photographs have to decide."""
    scan, stated = frames.scan, frames.scan.convention
    likeness = _likeness(pairs, stated)
    if not likeness > 0.8:
        rivals = {other: _likeness(_load(frames, chosen, other), other) for other in _alternatives(stated)[1:]}
        best = max(rivals, key=lambda other: np.nan_to_num(rivals[other]))
        if _far_better(rivals[best], likeness):
            advice = " ".join(_pose_advice(stated, best))
            raise InputError(f"{scan.path}: its photographs do not fit its cloud. {advice}")
    from_bag = scan.notes["format"] == "bag"
    if likeness < MIN_LIKENESS or (np.isnan(likeness) and len(chosen) >= ANCHORS and not from_bag):
        remedy = (
            "Check the camera's calibration, its mounting and `bag.time_offset`"
            if from_bag
            else "The cloud must be in metres and in the poses' frame, after `scale`"
        )
        raise InputError(f"{scan.path}: its photographs do not fit its cloud. {remedy}")
    return {"colour_agreement": None if np.isnan(likeness) else likeness}
