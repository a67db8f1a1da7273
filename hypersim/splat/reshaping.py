"""Between rounds of fitting: pruning, splitting, and keeping Gaussians flat."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from hypersim.splat.discs import FLATNESS
from hypersim.splat.step import AREA, BLAME, TALLIES, VIEWS, Model
from hypersim.splat.table import OPACITY, QUAT, SCALE
from hypersim.splat.witnesses import Witnesses

_FAINT = logit(0.05)
_LEAST_AREA = 0.05
"""Pixels a view under which a Gaussian is buried."""
_SPLIT_AREA = 3.0
"""Pixels a view under which the photographs hold no more detail for a Gaussian to gain."""
_SPLIT_ERROR = 0.01
_CARVE = True
_DECAY = 0.0
_WIDEST = 0.04
"""The largest deviation, as a share of the distance from the scanner's path."""
_SLENDER = 6.0
"""The most that a disc's length may be of its width. Needles look right from one side only."""


def pruned(model: Model, witnesses: Witnesses) -> Model:
    """Without the Gaussians that are nearly transparent, buried under others, or where the sensor saw empty space."""
    buried = model.memory[:, AREA] < _LEAST_AREA * model.memory[:, VIEWS]
    floating = witnesses.doubt(model.rows[:, :SCALE]) & _CARVE
    return model.select((model.rows[:, OPACITY] > _FAINT) & ~buried & ~floating)


def densified(model: Model, most: int) -> Model:
    """Splits in two, along their length, up to `most` Gaussians: those with the most colour error in a view."""
    views, blame, area = (model.memory[:, tally] for tally in (VIEWS, BLAME, AREA))
    worthwhile = np.flatnonzero((area > _SPLIT_AREA * views) & (blame > _SPLIT_ERROR * area))
    chosen = worthwhile[np.argsort(-blame[worthwhile] / views[worthwhile], kind="stable")[: max(most, 0)]]
    if not len(chosen):
        return model
    halves, each = model.rows[chosen], np.arange(len(chosen))
    axis = halves[:, SCALE : SCALE + 2].argmax(axis=1)
    directions = Rotation.from_quat(halves[:, QUAT:OPACITY], scalar_first=True).as_matrix()[each, :, axis]
    offsets = 0.7 * directions * np.exp(halves[each, SCALE + axis])[:, None]
    halves[each, SCALE + axis] += np.log(0.65)
    children = np.concatenate([halves, halves])
    children[:, :SCALE] += np.concatenate([offsets, -offsets])
    whole = np.ones(len(model.rows), bool)
    whole[chosen] = False
    return model.select(whole).joined(Model.new(children))


def tidy(model: Model, witnesses: Witnesses) -> None:
    """Makes the Gaussians discs again, in place, and starts their tallies anew."""
    widths = model.rows[:, SCALE : SCALE + 2]
    model.rows[:, OPACITY] -= _DECAY
    np.minimum(widths, np.log(_WIDEST * witnesses.from_path(model.rows[:, :SCALE]) + 1e-6)[:, None], out=widths)
    np.minimum(widths, widths[:, ::-1] + np.log(_SLENDER), out=widths)
    model.rows[:, SCALE + 2] = widths.min(axis=1) + np.log(FLATNESS)
    model.rows[:, QUAT:OPACITY] /= np.linalg.norm(model.rows[:, QUAT:OPACITY], axis=1, keepdims=True)
    model.memory[:, VIEWS:TALLIES] = 0
