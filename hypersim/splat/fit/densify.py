"""Between rounds of fitting: pruning, splitting, and keeping Gaussians flat."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.fit.discs import FLATNESS
from hypersim.splat.fit.step import ACCUMULATED_ERROR, AREA, TALLIES, VIEWS, GaussianModel
from hypersim.splat.raster.table import OPACITY, QUAT, SCALE, spatial_order

_FAINT = logit(0.05)
_LEAST_AREA = 0.05
"""Pixels a view under which a Gaussian is buried."""
_SPLIT_AREA = 3.0
"""Pixels a view under which the photographs hold no more detail for a Gaussian to gain."""
_SPLIT_ERROR = 0.01
"""The mean colour error under which it is good enough."""
_WIDEST = 0.06
"""The largest deviation, as a share of the distance from the scanner's path."""
_SLENDER = 6.0
"""The most that a disc's length may be of its width. Needles look right from one side only."""


def densify(model: GaussianModel, consistency: MultiViewConsistency, splits: int) -> GaussianModel:
    """The model pruned, with up to `splits` Gaussians split in two, in spatial order and with its tallies cleared.

    What goes is nearly transparent, buried under others, or where the sensor saw empty space. What is split has the
    most colour error in a view.
    """
    views, accumulated_error, area = (model.memory[:, tally].copy() for tally in (VIEWS, ACCUMULATED_ERROR, AREA))
    is_visible = (model.rows[:, OPACITY] > _FAINT) & (area >= _LEAST_AREA * views)
    keep = is_visible & ~consistency.is_floater(model.rows[:, :SCALE])
    worthwhile = np.flatnonzero(keep & (area > _SPLIT_AREA * views) & (accumulated_error > _SPLIT_ERROR * area))
    worst_first = np.argsort(-accumulated_error[worthwhile] / views[worthwhile], kind="stable")
    split = worthwhile[worst_first[: max(splits, 0)]]
    keep[split] = False
    parents = np.concatenate([np.flatnonzero(keep), split, split])
    sides = np.repeat([0, 1, -1], [keep.sum(), len(split), len(split)])
    order = spatial_order(model.rows[parents, :QUAT])
    result, sides = model.select(parents[order]), sides[order]
    if len(split):
        result.rows[sides != 0] = _halves(result.rows[sides != 0], sides[sides != 0])
        result.memory[sides != 0] = 0
    result.memory[:, VIEWS:TALLIES] = 0
    _flatten(result.rows, consistency)
    return result


def _halves(rows: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Of each disc, the half on one side (1 or -1) of the middle of its length."""
    each, axis = np.arange(len(rows)), rows[:, SCALE : SCALE + 2].argmax(axis=1)
    directions = Rotation.from_quat(rows[:, QUAT:OPACITY], scalar_first=True).as_matrix()[each, :, axis]
    rows[:, :SCALE] += 0.7 * directions * (sides * np.exp(rows[each, SCALE + axis]))[:, None]
    rows[each, SCALE + axis] += np.log(0.65)
    return rows


def _flatten(rows: np.ndarray, consistency: MultiViewConsistency) -> None:
    """Makes the Gaussians discs of a sound size again, in place."""
    widest = np.log(_WIDEST * consistency.from_path(rows[:, :SCALE]) + 1e-6)
    widths = np.minimum(rows[:, SCALE : SCALE + 2], widest[:, None])
    narrower = widths.min(axis=1, keepdims=True)
    rows[:, SCALE:QUAT] = np.hstack([np.minimum(widths, narrower + np.log(_SLENDER)), narrower + np.log(FLATNESS)])
    rows[:, QUAT:OPACITY] /= np.linalg.norm(rows[:, QUAT:OPACITY], axis=1, keepdims=True)
