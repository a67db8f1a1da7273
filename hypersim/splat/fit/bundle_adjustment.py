"""Direct bundle adjustment: Gauss-Newton moves the frames' cameras until their `residuals` are small.

Three priors hold what the frames leave open. A colour camera stays near the scanner's pose, so the scene stays in the
scan's frame. A depth camera stays near one place on the rig, which all frames share. That place is near the colour
camera, or is the colour camera itself.

A twist is a small turn and shift of a camera in its own frame, as six numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from hypersim.splat.fit.residuals import RESIDUAL, FrameMaps, compare_frames

_POSE_DEVIATION, _JITTER_DEVIATION, _RIG_DEVIATION, _FIXED = 0.003, 0.003, 0.05, 1e-6
"""The priors' deviations, in radians, or for a shift as a share of the typical depth."""
_ORBIT_MOTION, _AXIAL_MOTION = 0.3, 0.5
"""How much the image moves when a camera circles the scene, and when it rolls or advances, beside when it pans."""
_RESIDUAL_WEIGHT = 0.01
"""Neighbouring points share their errors, so each counts for this share of an independent measurement."""
_FIRST_DEVIATIONS, _LEAST_DEVIATIONS = (0.01, 0.5), (0.001, 0.05)
"""Of the residuals in shape and in texture. After the first iteration they are estimated from the last one's."""
_DEVIATIONS_PER_MEDIAN = 1.48
_RIG = 7
"""The last unknowns are the rig's twist and the logarithm of `ray_scale`."""


@dataclass(frozen=True, eq=False)
class PairResiduals:
    """The pairs of frames, compared at their present poses."""

    products: np.ndarray
    """(pairs, 26, 26): each pair's rows, transposed, times those rows."""
    deviations: np.ndarray
    """(2,): the usual size of the residuals in shape and in texture."""
    colors: np.ndarray
    """(pairs, 2, 3): in each of the two frames, the summed colour of the points that both see."""


class BundleAdjustment:
    """The unknowns of one adjustment.

    Args:
        scanned: (frames, 4, 4), the scanner's `world_from_camera`.
        pairs: (pairs, 2), the frames to compare.
        distance: The typical depth in metres.
        free_rig: Whether all the depth images may share an offset from the colour images.
    """

    def __init__(self, scanned: np.ndarray, pairs: np.ndarray, distance: float, free_rig: bool) -> None:
        self._scanned, self._pairs = scanned, pairs
        self._motion = _image_motion(distance)
        self._prior = _prior(len(scanned), distance, _RIG_DEVIATION if free_rig else _FIXED)
        self._unknowns = np.zeros(12 * len(scanned) + _RIG)
        self.deviations = np.array(_FIRST_DEVIATIONS)

    @property
    def ray_scale(self) -> float:
        """The colour camera's focal length over the depth camera's."""
        return float(np.exp(self._unknowns[-1]))

    def poses(self) -> np.ndarray:
        """(frames, 2, 4, 4): `world_from_camera` of each colour camera and depth camera."""
        twists = self._unknowns[:-_RIG].reshape(-1, 6)
        moves = np.tile(np.eye(4), (len(twists), 1, 1))
        moves[:, :3, :3] = Rotation.from_rotvec(twists[:, :3]).as_matrix()
        moves[:, :3, 3] = twists[:, 3:]
        return self._scanned[:, None] @ moves.reshape(-1, 2, 4, 4)

    def image_motions(self) -> np.ndarray:
        """(frames,): about how far each photograph has moved over the scene, in radians."""
        return np.linalg.norm(self._unknowns[:-_RIG].reshape(-1, 2, 6)[:, 0] @ self._motion.T, axis=1)

    def improve(self, maps: Sequence[FrameMaps], iterations: int) -> None:
        """Takes Gauss-Newton steps on the frames at one size."""
        for _ in range(iterations):
            comparison = self.compare(maps)
            self.deviations = comparison.deviations
            self._unknowns += self._step(comparison.products)

    def compare(self, maps: Sequence[FrameMaps]) -> PairResiduals:
        """Compares every pair."""
        poses, (sources, others) = self.poses(), self._pairs.T
        cameras = np.concatenate([poses[sources, :1], poses[others]], axis=1)
        from_source = np.linalg.inv(cameras) @ poses[sources, 1:]
        products = np.empty((len(sources), RESIDUAL + 1, RESIDUAL + 1))
        colors, samples = np.zeros((len(sources), 2, 3)), []
        for pair, (source, other) in enumerate(self._pairs):
            count = len(maps[source].points)
            rows, residuals = np.zeros((count, 2, RESIDUAL + 1)), np.full((count, 2), np.nan)
            outputs = rows, residuals, colors[pair]
            compare_frames(maps[source], maps[other], from_source[pair], self.ray_scale, self.deviations, *outputs)
            stacked = rows.reshape(-1, RESIDUAL + 1)
            products[pair] = stacked.T @ stacked
            samples.append(residuals[::4])
        sizes = [np.abs(kind[np.isfinite(kind)]) for kind in np.concatenate(samples).T]
        medians = np.array([np.median(each) if len(each) else 0 for each in sizes])
        return PairResiduals(products, np.maximum(_DEVIATIONS_PER_MEDIAN * medians, _LEAST_DEVIATIONS), colors)

    def _step(self, products: np.ndarray) -> np.ndarray:
        size = len(self._unknowns)
        cameras = (12 * self._pairs[:, :, None] + np.arange(12)).reshape(-1, 24)
        places = np.column_stack([cameras, np.full(len(cameras), size - 1)])
        rows, columns = np.repeat(places, RESIDUAL, axis=1).ravel(), np.tile(places, RESIDUAL).ravel()
        hessian = sparse.coo_array((products[:, :RESIDUAL, :RESIDUAL].ravel(), (rows, columns)), (size, size))
        gradient = np.bincount(places.ravel(), products[:, :RESIDUAL, RESIDUAL].ravel(), size)
        return -spsolve(
            (_RESIDUAL_WEIGHT * hessian + self._prior).tocsc(),
            _RESIDUAL_WEIGHT * gradient + self._prior @ self._unknowns,
            permc_spec="MMD_AT_PLUS_A",
        )


def _image_motion(distance: float) -> np.ndarray:
    """A matrix whose product with a twist is about as long as the motion that the twist gives the image."""
    turns = np.array([_ORBIT_MOTION, _ORBIT_MOTION, _AXIAL_MOTION])
    across, down = (0, 1, 0, 1 / distance, 0, 0), (1, 0, 0, 0, -1 / distance, 0)
    return np.vstack([np.diag([*turns, *turns / distance]), across, down])


def _prior(count: int, distance: float, rig_deviation: float) -> sparse.csr_array:
    """The precision matrix of the three priors."""
    frames, units = sparse.eye_array(count), np.diag(np.repeat([1, 1 / distance], 3))
    color_motions = sparse.kron(frames, np.kron([[1, 0]], _image_motion(distance)))
    depth_minus_color = sparse.kron(frames, np.kron([[-1, 1]], units))
    minus_rig = sparse.coo_array(np.tile(-units, (count, 1)))
    rows = sparse.block_array(
        [
            [color_motions / _POSE_DEVIATION, None, None],
            [depth_minus_color / _JITTER_DEVIATION, minus_rig / _JITTER_DEVIATION, None],
            [None, sparse.coo_array(units / rig_deviation), None],
            [None, None, sparse.eye_array(1) / rig_deviation],
        ]
    )
    return (rows.T @ rows).tocsr()
