"""Pairs of a scan's frames, and how well they reproject into each other under a convention."""

import itertools
from dataclasses import dataclass

import numpy as np

from hypersim.geometry.transforms import apply, invert
from hypersim.scan.frames import FrameLoader
from hypersim.scan.raw import Convention, UnusableFrame
from hypersim.scan.thumbnail import SIZE, Thumbnail

ANCHORS = 8
"""How many evenly spaced frames are each paired with up to two others."""
MAX_ERROR = 0.04
"""The largest reprojection error of points that count as the same, as a share of their depth."""
_NEXT_MOTION = 0.12
_NEAREST_MOTION = 0.2
"""The least motion to an anchor's next and nearest partner: radians turned, plus travel as a share of the path."""
_AS_STATED = np.ones(1)
_COARSE_RATIOS = np.geomspace(1e-4, 1e4, 129)
_FINE_RATIOS = np.geomspace(0.8, 1.25, 81)
"""The factors that are tried on the poses' unit."""
_NEARLY_AS_GOOD = 0.92
_MIN_SHARED_POINTS = 40
_MIN_CONTRAST = 2
"""Grey levels of standard deviation, under which a patch is too plain to correlate."""


@dataclass(frozen=True, eq=False)
class FramePair:
    """Two frames, with their poses as stored."""

    first: Thumbnail
    second: Thumbnail
    first_pose: np.ndarray
    second_pose: np.ndarray

    def second_from_first(self, convention: Convention) -> np.ndarray:
        return invert(convention.world_from_camera(self.second_pose)) @ convention.world_from_camera(self.first_pose)

    def errors(self, convention: Convention, ratios: np.ndarray) -> np.ndarray:
        """(ratios, points): relative depth errors if the poses' unit were each of `ratios` times the stated one."""
        motion = self.second_from_first(convention)
        points = self.first.points @ motion[:3, :3].T + ratios[:, None, None] * motion[:3, 3]
        return self.second.compare(points)[1]

    def correlation(self, convention: Convention, upside_down: bool) -> float:
        """The correlation of brightness over the points that both frames see; NaN if there is too little to tell."""
        pixels, errors = self.second.compare(apply(self.second_from_first(convention), self.first.points))
        in_both = np.abs(errors) < MAX_ERROR
        step = -1 if upside_down else 1
        first = self.first.grey.ravel()[::step][self.first.pixels[in_both]]
        second = self.second.grey.ravel()[::step][pixels[in_both]]
        if len(first) < _MIN_SHARED_POINTS or min(first.std(), second.std()) <= _MIN_CONTRAST:
            return np.nan
        return float(np.corrcoef(first, second)[0, 1])


@dataclass(frozen=True)
class ConventionFit:
    """How well a convention does, with the unit of the poses that suits it best."""

    convention: Convention
    ratio: float
    """The factor on the poses' unit: 1, unless another is clearly better."""
    agreement: float
    error: float
    """The median reprojection error, as a share of depth."""
    is_vague: bool
    """Whether a ratio that is a quarter off does nearly as well."""


def choose_pairs(world_from_cameras: np.ndarray) -> list[tuple[int, int]]:
    """The indices of frames that are far enough apart for an error to show, and near enough to overlap."""
    count = len(world_from_cameras)
    if count < 2:
        return []
    rotations, positions = world_from_cameras[:, :3, :3], world_from_cameras[:, :3, 3]
    extent = max(float(np.linalg.norm(np.ptp(positions, axis=0))), 1e-9)
    pairs = set()
    for anchor in np.unique(np.linspace(0, count - 2, ANCHORS).astype(int)).tolist():
        cosines = (np.einsum("nij,ij->n", rotations, rotations[anchor]) - 1) / 2
        motion = np.arccos(cosines.clip(-1, 1)) + np.linalg.norm(positions - positions[anchor], axis=1) / extent
        later = np.flatnonzero(motion[anchor + 1 :] > _NEXT_MOTION)
        pairs.add((anchor, anchor + 1 + int(later[0]) if len(later) else count - 1))
        if (motion > _NEAREST_MOTION).any():
            pairs.add((anchor, int(np.where(motion > _NEAREST_MOTION, motion, np.inf).argmin())))
    return sorted(pairs)


def load_pairs(loader: FrameLoader, chosen: list[tuple[int, int]], convention: Convention) -> list[FramePair]:
    """The chosen pairs whose frames are both usable."""
    frames = loader.scan.frames
    thumbnails = {}
    for index in sorted(set(itertools.chain(*chosen))):
        try:
            frame = loader.load(frames[index], convention, SIZE)
        except UnusableFrame:
            continue
        thumbnails[index] = Thumbnail.of(frame.view.camera, frame.color, frame.depth)
    usable = [(i, j) for i, j in chosen if i in thumbnails and j in thumbnails]
    return [FramePair(thumbnails[i], thumbnails[j], frames[i].pose, frames[j].pose) for i, j in usable]


def depth_errors(pairs: list[FramePair], convention: Convention, ratios: np.ndarray = _AS_STATED) -> np.ndarray:
    """(ratios, points): the relative depth errors of all pairs' points; NaN where the second frame has no depth."""
    return np.concatenate([pair.errors(convention, ratios) for pair in pairs], axis=1)


def median_error(pairs: list[FramePair], convention: Convention, ratio: float = 1.0) -> float:
    """The median size of the relative depth errors; infinite if the frames do not overlap."""
    errors = np.abs(depth_errors(pairs, convention, np.array([ratio])))
    return float(np.nanmedian(errors)) if np.isfinite(errors).any() else np.inf


def agreement(pairs: list[FramePair], convention: Convention, ratios: np.ndarray = _AS_STATED) -> np.ndarray:
    """For each ratio, from 0 to 1: the share of overlapping points that agree to about a percent."""
    errors = depth_errors(pairs, convention, ratios)
    overlap = np.maximum(np.isfinite(errors).sum(axis=1), errors.shape[1] / 4)
    return np.nansum(1 / (1 + (errors / 0.01) ** 2), axis=1) / overlap


def fit_convention(pairs: list[FramePair], convention: Convention) -> ConventionFit:
    """Searches for the unit of the poses under which the pairs agree best."""
    coarse = _COARSE_RATIOS[agreement(pairs, convention, _COARSE_RATIOS).argmax()]
    ratios = np.concatenate([_AS_STATED, coarse * _FINE_RATIOS])
    scores = agreement(pairs, convention, ratios)
    near_best = scores >= _NEARLY_AS_GOOD * scores.max()
    best = 0 if near_best[0] else scores.argmax()
    ratio = float(ratios[best])
    is_vague = bool(near_best[1] or near_best[-1])
    return ConventionFit(convention, ratio, float(scores[best]), median_error(pairs, convention, ratio), is_vague)


def brightness_correlation(pairs: list[FramePair], convention: Convention, upside_down: bool = False) -> float:
    """The median correlation over the pairs that can tell; NaN if under a quarter of them can."""
    values = [value for pair in pairs if np.isfinite(value := pair.correlation(convention, upside_down))]
    return float(np.median(values)) if len(values) >= max(len(pairs) / 4, 1) else np.nan
