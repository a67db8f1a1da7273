"""Finds where an upright robot may stand among a scan's points, with no first guess.

At each heading, every scanned point votes for the places at which a point of the robot with a like normal would lie
on it. This is the generalised Hough transform. The places with the most votes are then fitted to the points.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from hypersim.calibration.least_squares import Residuals, normal_equations, rigid_jacobian, solve
from hypersim.calibration.registration.base_fit import stepped
from hypersim.calibration.search import angle_between
from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, from_yaw, invert, rigid
from hypersim.scene.site.survey import Survey, upright
from hypersim.simd.cache import njit
from hypersim.splat.fit.filling import sphere_points

SECTORS, HEADINGS_A_SECTOR = 8, 6
BLOCK = 4
"""Each sector of headings has at most one candidate in a cube of this many cells a side."""
DIRECTIONS = sphere_points(128)
LIKE_NORMALS = math.cos(math.radians(25))
MOST_CELLS = 400_000_000
CANDIDATES = 120
FITTING_STEPS = 8
NORMAL_WEIGHT = 1.5
"""A radian between two points' normals counts like this many spacings between the points."""
REACHES = np.geomspace(3, 1.2, FITTING_STEPS)
"""In spacings: how far a point of the robot looks for its match, at each step."""
SAME_ANGLE, SAME_PLACE = 0.15, 2.0
"""Poses within this many radians and spacings of each other are one."""


def candidate_poses(robot: Survey, scan: Survey, up: np.ndarray) -> list[np.ndarray]:
    """Distinct `scan_from_base`, by how much of the robot's surface lies on the scan's. Both have one spacing."""
    spacing = math.sqrt(robot.area)
    scan_from_level = upright(up, np.zeros(3))
    voted = _most_voted(robot, scan.moved(invert(scan_from_level)), spacing)
    matcher = _SurfaceMatcher(robot, scan, spacing)
    fitted = [matcher.fitted(scan_from_level @ pose) for pose in voted]
    distinct: list[np.ndarray] = []
    for pose in sorted(fitted, key=matcher.matched_share, reverse=True):
        if not any(is_same_pose(pose, other, spacing) for other in distinct):
            distinct.append(pose)
    return distinct


def is_same_pose(first: np.ndarray, second: np.ndarray, spacing: float) -> bool:
    is_near = np.linalg.norm(first[:3, 3] - second[:3, 3]) < SAME_PLACE * spacing
    return bool(is_near and angle_between(first, second) < SAME_ANGLE)


def _most_voted(robot: Survey, scan: Survey, spacing: float) -> list[np.ndarray]:
    """Poses in a scan whose z is up."""
    centre = robot.points.mean(axis=0)
    radius = np.linalg.norm(robot.points - centre, axis=1).max() + spacing
    corner = scan.points.min(axis=0) - radius
    blocks = np.ceil((scan.points.max(axis=0) + radius - corner) / (BLOCK * spacing)).astype(int)
    if np.prod(blocks * BLOCK) > MOST_CELLS:
        sides = " × ".join(f"{side:.0f}" for side in np.ptp(scan.points, axis=0))
        raise InputError(f"a scan of {sides} m is too large to search for so small a robot. Scan less of the room")
    scanned = ((scan.points - corner) / spacing).astype(np.float32)
    direction_of_point = KDTree(DIRECTIONS).query(scan.normals)[1]
    votes = np.zeros(blocks * BLOCK, np.uint16)
    peaks = []
    for sector in range(SECTORS):
        best = np.zeros((*blocks, 5), np.uint16)
        for heading in range(sector * HEADINGS_A_SECTOR, (sector + 1) * HEADINGS_A_SECTOR):
            turned = robot.moved(_turn(heading) @ rigid(position=-centre))
            directions, alike = np.nonzero(DIRECTIONS @ turned.normals.T > LIKE_NORMALS)
            starts = np.searchsorted(directions, np.arange(len(DIRECTIONS) + 1))
            offsets = (turned.points[alike] / spacing).astype(np.float32)
            votes.fill(0)
            _vote(scanned, direction_of_point, starts, offsets, heading, votes, best)
        peaks.append(_strongest(best.reshape(-1, 5)))
    return [
        rigid(position=corner + (np.array(cell) + 0.5) * spacing) @ _turn(heading) @ rigid(position=-centre)
        for _, heading, *cell in _strongest(np.concatenate(peaks)).tolist()
    ]


def _turn(heading: int) -> np.ndarray:
    return from_yaw(math.tau * heading / (SECTORS * HEADINGS_A_SECTOR))


def _strongest(peaks: np.ndarray) -> np.ndarray:
    peaks = peaks[peaks[:, 0] > 0]
    return peaks[np.argsort(peaks[:, 0], kind="stable")[-CANDIDATES:]]


@njit(cache=True)
def _vote(
    scanned: np.ndarray,
    direction_of_point: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    heading: int,
    votes: np.ndarray,
    best: np.ndarray,
) -> None:
    """Adds to each cell's `votes`. For each block, `best` keeps the most votes, with their heading and their cell."""
    for point in range(len(scanned)):
        direction = direction_of_point[point]
        for pair in range(starts[direction], starts[direction + 1]):
            x = int(scanned[point, 0] - offsets[pair, 0])
            y = int(scanned[point, 1] - offsets[pair, 1])
            z = int(scanned[point, 2] - offsets[pair, 2])
            votes[x, y, z] += 1
            if votes[x, y, z] > best[x // BLOCK, y // BLOCK, z // BLOCK, 0]:
                peak = best[x // BLOCK, y // BLOCK, z // BLOCK]
                peak[0], peak[1], peak[2], peak[3], peak[4] = votes[x, y, z], heading, x, y, z


class _SurfaceMatcher:
    """Iterative closest points, where points are close in both place and normal."""

    def __init__(self, robot: Survey, scan: Survey, spacing: float) -> None:
        self._robot, self._scan, self._spacing = robot, scan, spacing
        self._tree = KDTree(self._features(scan))

    def fitted(self, scan_from_base: np.ndarray) -> np.ndarray:
        for reach in REACHES:
            residuals = self._residuals(scan_from_base, reach)
            if not len(residuals.errors):
                break
            scan_from_base = stepped(scan_from_base, solve(*normal_equations([residuals], self._spacing / 5))[0])
        return scan_from_base

    def matched_share(self, scan_from_base: np.ndarray) -> float:
        errors = self._residuals(scan_from_base, REACHES[-1]).errors
        return float(np.sum(np.abs(errors) < self._spacing / 3) / len(self._robot.points))

    def _features(self, survey: Survey) -> np.ndarray:
        return np.column_stack([survey.points / self._spacing, NORMAL_WEIGHT * survey.normals])

    def _residuals(self, scan_from_base: np.ndarray, reach: float) -> Residuals:
        features = self._features(self._robot.moved(scan_from_base))
        distances, nearest = self._tree.query(features, eps=0.3, distance_upper_bound=reach)
        own = self._robot.select(np.isfinite(distances))
        scanned = apply(invert(scan_from_base), self._scan.points[nearest[np.isfinite(distances)]])
        errors = np.sum((scanned - own.points) * own.normals, axis=1)
        return Residuals(errors, rigid_jacobian(own.points, own.normals))
