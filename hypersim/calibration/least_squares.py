"""Robust Gauss-Newton steps over groups of measurements, with errors from leaving out one group at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

OUTLIER = 2.5
"""A residual of this many robust standard deviations counts half."""
DAMPING = 1.0
"""Keeps an unknown that nothing measures where it is."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """P measurements that may share their errors, such as the pixels of one image."""

    errors: np.ndarray
    """(P,): measured less predicted."""
    jacobian: np.ndarray
    """(P, unknowns): the prediction's derivatives."""


def normal_equations(groups: Sequence[Residuals], least_noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Each group's Hessian and gradient, under Cauchy's loss."""
    noise = max(1.48 * float(np.median(np.abs(np.concatenate([each.errors for each in groups])))), least_noise)
    hessians, gradients = [], []
    for each in groups:
        weighted = each.jacobian.T / (noise**2 + (each.errors / OUTLIER) ** 2)
        hessians.append(weighted @ each.jacobian)
        gradients.append(weighted @ each.errors)
    return np.array(hessians), np.array(gradients)


def solve(hessians: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step that all the groups ask for, and its jackknife covariance."""
    hessian = hessians.sum(axis=0) + DAMPING * np.eye(hessians.shape[-1])
    gradient = gradients.sum(axis=0)
    without_each = np.linalg.solve(hessian - hessians, (gradient - gradients)[..., None])[..., 0]
    covariance = (len(hessians) - 1) * np.cov(without_each.T, bias=True)
    return np.linalg.solve(hessian, gradient), covariance


def independent_covariance(hessians: np.ndarray) -> np.ndarray:
    """The covariance if no errors were shared. Unlike the jackknife's, it is large where nothing is measured."""
    return np.linalg.inv(hessians.sum(axis=0) + DAMPING * np.eye(hessians.shape[-1]))


def rigid_jacobian(points: np.ndarray, per_metre: np.ndarray) -> np.ndarray:
    """(P, 6): by a small turn and then a shift, for (P, 3) points whose motion changes a value by (P, 3) a metre."""
    return np.column_stack([np.cross(points, per_metre), per_metre])
