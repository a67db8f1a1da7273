"""Lets a Gaussian's colour depend on direction only as far as the photographs support it.

Fitted harmonics are right in the directions from which the scanner saw a Gaussian, and arbitrary in all others. They
are replaced by ridge regression on their own values in the seen directions, so that elsewhere the colour returns to
the mean of those values. The fewer and closer the directions are, the less is kept.
"""

import numpy as np

from hypersim.splat.fit.consistency import MultiViewConsistency
from hypersim.splat.raster.harmonics import harmonics
from hypersim.splat.raster.table import COLOR, SCALE
from hypersim.splat.threads import parts, share, thread_count

_RIDGE = 0.3
"""The penalty on the square of a coefficient, times its degree, beside that on the squared error in one view."""
_CHROMA_KEPT = 0.3
"""Highlights change brightness much more than hue, so only this share of a change in hue is kept."""
_MOST_VIEWS = 32
_ROWS_AT_ONCE = 4096


def limit_view_dependence(rows: np.ndarray, consistency: MultiViewConsistency) -> np.ndarray:
    """A copy of (N, fields) rows with their harmonics limited; or the rows themselves if they have only degree 0."""
    terms = (rows.shape[1] - COLOR) // 3
    if terms == 1:
        return rows
    limited, pieces = rows.copy(), parts(len(rows), _ROWS_AT_ONCE)

    def limit(index: int) -> None:
        piece = limited[pieces[index]]
        eyes, seen = consistency.seen_from(piece[:, :SCALE], _MOST_VIEWS)
        sh = _regressed(piece[:, COLOR:].reshape(-1, terms, 3), piece[:, None, :SCALE] - eyes, seen)
        piece[:, COLOR:] = sh.reshape(len(piece), -1)

    share(limit, len(pieces), thread_count())
    return limited


def _regressed(sh: np.ndarray, rays: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N, terms, 3) harmonics from the same, given (N, views, 3) rays and which of those (N, views) saw them."""
    terms = sh.shape[1]
    directions = rays / np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1e-9)
    basis = np.stack(harmonics(*np.moveaxis(directions, 2, 0))[:terms], axis=2, dtype=np.float32)
    # A Gaussian that no view is known to have seen takes its mean colour towards all of them.
    weights = np.where(seen, np.float32(1), np.float32(1e-3))[..., None]
    colors = basis @ sh
    mean = (weights * colors).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    brightness = (colors - mean).mean(axis=2, keepdims=True)
    colors = mean + brightness + _CHROMA_KEPT * (colors - mean - brightness)
    weighted = (basis * weights).transpose(0, 2, 1)
    penalty = np.diag(_RIDGE * np.floor(np.sqrt(np.arange(terms))))
    return np.linalg.solve(weighted @ basis + penalty, weighted @ colors)
