"""The base's pose from a scan that the robot's own camera took: robot-world and hand-eye calibration.

Each frame gives `scan_from_camera = scan_from_base @ base_from_link @ link_from_camera`, whose first and last
factors are the same in all the frames.
"""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.calibration.least_squares import Residuals, independent_covariance, normal_equations, solve
from hypersim.calibration.registration.base_fit import BaseFit, stepped
from hypersim.errors import InputError
from hypersim.geometry.transforms import rigid

LEAST_FRAMES = 6
RUNS = 8
"""Frames that follow each other share the tracker's drift, so they are left out in this many runs."""
LEVER = 0.5
"""A turn of the camera counts like the shift that it gives to a point this many metres away."""
LEAST_NOISE = 0.001
STEPS = 20
NUDGE = 1e-6
AGREEING_DISTANCE, AGREEING_ANGLE = 0.02, math.radians(2)
LEAST_CONFIDENCE = 0.75


def fit_wrist_scan(
    scan_from_cameras: np.ndarray, base_from_links: np.ndarray, known_mount: np.ndarray | None
) -> tuple[BaseFit, np.ndarray]:
    """The base's pose and the camera's `link_from_camera`.

    Args:
        scan_from_cameras: (N, 4, 4): the frames' poses, in the order in which they were taken.
        base_from_links: (N, 4, 4): the pose of the link that carries the camera, from each frame's joint positions.
        known_mount: The camera's `link_from_camera` if it has been calibrated. It is then kept.
    """
    if len(scan_from_cameras) < LEAST_FRAMES:
        raise InputError(
            f"{len(scan_from_cameras)} of the scan's frames have joint positions, and at least {LEAST_FRAMES} must"
        )
    mount = _first_mount(scan_from_cameras, base_from_links) if known_mount is None else known_mount
    scan_from_base = _typical(scan_from_cameras @ np.linalg.inv(base_from_links @ mount))
    unknowns = 12 if known_mount is None else 6
    runs = np.array_split(np.arange(len(scan_from_cameras)), min(RUNS, len(scan_from_cameras)))

    def errors_after(step: np.ndarray) -> np.ndarray:
        """(N, 6): each frame's turn and shift from its predicted pose, in metres."""
        predicted = stepped(scan_from_base, step[:6]) @ base_from_links @ stepped(mount, step[6:])
        misses = np.linalg.inv(predicted) @ scan_from_cameras
        return np.column_stack([LEVER * Rotation.from_matrix(misses[:, :3, :3]).as_rotvec(), misses[:, :3, 3]])

    for _ in range(STEPS):
        errors = errors_after(np.zeros(12))
        jacobian = np.stack([errors - errors_after(NUDGE * axis) for axis in np.eye(12)[:unknowns]], axis=-1) / NUDGE
        groups = [Residuals(errors[run].ravel(), jacobian[run].reshape(-1, unknowns)) for run in runs]
        hessians, gradients = normal_equations(groups, LEAST_NOISE)
        step, covariance = solve(hessians, gradients)
        step = np.pad(step, (0, 12 - unknowns))
        scan_from_base, mount = stepped(scan_from_base, step[:6]), stepped(mount, step[6:])

    angles, distances = np.linalg.norm(errors_after(np.zeros(12)).reshape(-1, 2, 3), axis=2).T
    confidence = float(np.mean((angles / LEVER < AGREEING_ANGLE) & (distances < AGREEING_DISTANCE)))
    disagreement = None
    if confidence < LEAST_CONFIDENCE:
        disagreement = _disagreement(confidence, scan_from_cameras, base_from_links @ mount, known_mount is not None)
    remedy = "Turn the wrist about at least two axes during the scan, and move it widely."
    covariance += independent_covariance(hessians)
    return BaseFit(confidence, covariance, scan_from_base, disagreement, remedy), mount


def _first_mount(scan_from_cameras: np.ndarray, base_from_links: np.ndarray) -> np.ndarray:
    """The mount's rotation in closed form, from the sum of Kronecker products of the two sets of rotations."""
    products = np.einsum("nij,nkl->ikjl", scan_from_cameras[:, :3, :3], base_from_links[:, :3, :3]).reshape(9, 9)
    camera_from_link = np.linalg.svd(products)[2][0].reshape(3, 3)
    left, _, right = np.linalg.svd(camera_from_link.T)
    return rigid(left @ right * np.linalg.det(left @ right))


def _typical(poses: np.ndarray) -> np.ndarray:
    return rigid(Rotation.from_matrix(poses[:, :3, :3]).mean().as_matrix(), np.median(poses[:, :3, 3], axis=0))


def _disagreement(confidence: float, scanned: np.ndarray, predicted: np.ndarray, has_known_mount: bool) -> str:
    scanned_spread, predicted_spread = (np.linalg.norm(poses[:, :3, 3].std(axis=0)) for poses in (scanned, predicted))
    ratio = float(scanned_spread) / max(float(predicted_spread), 1e-6)
    hand_eye = ", the camera's `hand_eye`" if has_known_mount else ""
    return (
        f"at the best pose, {confidence:.0%} of the frames are within {1000 * AGREEING_DISTANCE:.0f} mm and "
        f"{math.degrees(AGREEING_ANGLE):.0f}° of where the joints put the camera, and {LEAST_CONFIDENCE:.0%} is "
        f"needed. Check that each frame has its own joint positions, the camera's `link`{hand_eye}, and the scan's "
        f"`scale`: the camera's path is {ratio:.2f} times as wide in the scan "
        "as by the joints."
    )
