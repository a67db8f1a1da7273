"""The base's pose from a scan in which the robot stands still, in a known posture."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from hypersim.calibration.least_squares import (
    Residuals,
    independent_covariance,
    normal_equations,
    rigid_jacobian,
    solve,
)
from hypersim.calibration.registration.base_fit import BaseFit, stepped
from hypersim.calibration.registration.depth_views import DepthView, PosedRobot, points_of, scanned_surface
from hypersim.calibration.registration.voting import candidate_poses, is_same_pose
from hypersim.calibration.residuals import LEAST_FACING
from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, invert
from hypersim.scene.site.up import find_up

logger = logging.getLogger(__name__)

SURFACE_POINTS = 600
"""About this many points stand for the robot in the search. They decide the spacing of the scan's points."""
FARTHEST = 4.0
"""Depth beyond this many metres is too coarse to show a robot."""
FINALISTS = 12
FINALIST_VIEWS, VIEWS = 6, 30
FINALIST_STEPS, STEPS = 3, 12
TOLERANCE = 0.3
"""In spacings: how far a measurement may lie from the robot's surface and agree, besides the sensor's error."""
SENSOR_ERROR = 0.004
"""Metres at a range of one metre. It grows with the square of the range."""
HIDING_DISTANCE = 4.0
"""What is more than this many spacings in front of the robot hides it. Anything nearer contradicts the pose."""
PATCH = 4.0
"""Measurements within a cube of this many spacings are taken to share their errors."""
LEAST_NOISE = 0.001
LEAST_CONFIDENCE = 0.75
LEAST_SEEN = 0.2
MOST_TILT = math.radians(8)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """P pixels that should show the robot and that have a depth. Points and normals are in the base's frame."""

    points: np.ndarray
    normals: np.ndarray
    errors: np.ndarray
    """(P,): how far the measured point lies outside the robot's surface."""
    tolerances: np.ndarray

    @property
    def agrees(self) -> np.ndarray:
        return np.abs(self.errors) < self.tolerances

    @property
    def confidence(self) -> float:
        return float(self.agrees.mean()) if len(self.errors) else 0.0


class StandingRobot:
    """Compares a robot with a scan's depth images.

    Attributes:
        spacing: Metres between the points that stand for the robot. All tolerances scale with it.
    """

    def __init__(self, robot: PosedRobot, views: Sequence[DepthView]) -> None:
        self._robot, self._views = robot, views
        rough = robot.outer_surface(float(np.linalg.norm(robot.box.size)) / 30)
        self.spacing = math.sqrt(rough.area * len(rough.points) / SURFACE_POINTS)
        self._surface = robot.outer_surface(self.spacing)

    def locate(self, up: np.ndarray | None, near: np.ndarray | None) -> BaseFit:
        """Searches the whole scan for the robot.

        Args:
            up: The direction against gravity, if it is known.
            near: A rough position of the base, which decides between robots that look alike.
        """
        logger.info("Searching for the robot in %d frames", len(self._views))
        scan = scanned_surface(self._views, self.spacing, FARTHEST)
        if len(scan.points) < SURFACE_POINTS * LEAST_SEEN:
            raise InputError(f"the scan has almost no depth within {FARTHEST:g} m of its cameras")
        if up is None:
            up = find_up(scan, [each.view for each in self._views])
        poses = candidate_poses(self._surface, scan, up)[:FINALISTS]
        poses = [self._refined(pose, FINALIST_VIEWS, FINALIST_STEPS)[0] for pose in poses]
        rated = [(self._rating(pose), pose) for pose in poses]
        rated.sort(key=lambda pair: pair[0], reverse=True)
        fits: list[BaseFit] = []
        for (is_likely, _), pose in rated:
            is_new = not any(is_same_pose(pose, fit.scan_from_base, self.spacing) for fit in fits)
            if not fits or (is_likely and is_new):
                fits.append(self._judged(*self._refined(pose, VIEWS, STEPS), up))
        return self._chosen(fits, near)

    def confidence(self, part: PosedRobot, scan_from_base: np.ndarray) -> float:
        """The share of the depth on a part of the robot that agrees with its shape. What hides it does not count."""
        return self._compare(part, scan_from_base, self.best_views(scan_from_base, VIEWS)).confidence

    def best_views(self, scan_from_base: np.ndarray, count: int) -> list[DepthView]:
        """Up to `count` of the views that show the robot largest, in the scan's order."""
        points = apply(scan_from_base, self._surface.thinned(100).points)
        sizes = np.array([_shown_size(each, points, HIDING_DISTANCE * self.spacing) for each in self._views])
        return [self._views[index] for index in sorted(np.argsort(-sizes)[:count]) if sizes[index] > 0]

    def _rating(self, scan_from_base: np.ndarray) -> tuple[bool, float]:
        """Whether a rough pose may pass, and a score."""
        comparison = self._compare(self._robot, scan_from_base, self.best_views(scan_from_base, FINALIST_VIEWS))
        seen = self._seen_share(comparison)
        return comparison.confidence >= LEAST_CONFIDENCE and seen >= LEAST_SEEN, comparison.confidence * seen

    def _chosen(self, fits: list[BaseFit], near: np.ndarray | None) -> BaseFit:
        good = [fit for fit in fits if fit.disagreement is None]
        if not good:
            return fits[0]
        best = good[0]
        others = [fit for fit in good if not is_same_pose(fit.scan_from_base, best.scan_from_base, self.spacing)]
        if not others:
            return best
        if near is not None:
            return min([best, *others], key=lambda fit: float(np.linalg.norm(fit.scan_from_base[:3, 3] - near)))
        distance = np.linalg.norm(others[0].scan_from_base[:3, 3] - best.scan_from_base[:3, 3])
        disagreement = (
            f"the robot fits the scan at {len(others) + 1} poses, two of which are {distance:.2f} m apart. If several "
            "robots stand there, give a rough `placement.base` near yours, as `hypersim view` writes one."
        )
        return replace(best, disagreement=disagreement)

    def _judged(self, scan_from_base: np.ndarray, covariance: np.ndarray, up: np.ndarray) -> BaseFit:
        comparison = self._compare(self._robot, scan_from_base, self.best_views(scan_from_base, VIEWS))
        seen = self._seen_share(comparison)
        tilt = math.acos(min(scan_from_base[:3, 2] @ up / np.linalg.norm(up), 1))
        remedy = "Scan the robot from nearer and from more sides, with its arm stretched out to one side."
        disagreement = None
        if comparison.confidence < LEAST_CONFIDENCE:
            disagreement = (
                f"at the best pose, {comparison.confidence:.0%} of the depth on the robot agrees with its shape, and "
                f"{LEAST_CONFIDENCE:.0%} is needed. Check that the robot stood still in the scan with these joint "
                "positions, that it is the study's robot, and the scan's `scale` and `placement.up`."
            )
        elif seen < LEAST_SEEN:
            disagreement = f"the scan shows {seen:.0%} of the robot's surface, and {LEAST_SEEN:.0%} is needed. {remedy}"
        elif tilt > MOST_TILT:
            disagreement = (
                f"at the best pose the base is tilted by {math.degrees(tilt):.0f}°. Check the positions of the joints "
                "nearest to the base, and `placement.up`."
            )
        return BaseFit(comparison.confidence, covariance, scan_from_base, disagreement, remedy)

    def _seen_share(self, comparison: _Comparison) -> float:
        """The share of the robot's voxels that hold an agreeing measurement."""
        seen, whole = (
            len(np.unique(np.floor(points / self.spacing), axis=0))
            for points in (comparison.points[comparison.agrees][::2], self._surface.points)
        )
        return min(seen / whole, 1.0)

    def _refined(self, scan_from_base: np.ndarray, view_count: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The pose at which the depth images lie nearest to the robot's surface, and its covariance."""
        views = self.best_views(scan_from_base, view_count)
        covariance = np.full((6, 6), np.inf)
        for _ in range(steps):
            comparison = self._compare(self._robot, scan_from_base, views)
            used = np.abs(comparison.errors) < 2 * comparison.tolerances
            if not used.any():
                break
            points = comparison.points[used]
            errors, jacobian = comparison.errors[used], rigid_jacobian(points, comparison.normals[used])
            cells = ((points - points.min(axis=0)) / (PATCH * self.spacing)).astype(int)
            patches = ndimage.value_indices(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)).values()
            groups = [Residuals(errors[patch], jacobian[patch]) for patch in patches]
            hessians, gradients = normal_equations(groups, LEAST_NOISE)
            step, covariance = solve(hessians, gradients)
            covariance += independent_covariance(hessians)
            scan_from_base = stepped(scan_from_base, step)
        return scan_from_base, covariance

    def _compare(self, robot: PosedRobot, scan_from_base: np.ndarray, views: Sequence[DepthView]) -> _Comparison:
        base_from_scan = invert(scan_from_base)
        rows = [np.zeros((0, 8))]
        for each in views:
            nearest, predicted = robot.draw(each.view, scan_from_base)
            is_hidden = each.depth < predicted - HIDING_DISTANCE * self.spacing
            predicted[(each.depth == 0) | is_hidden] = 0
            used = predicted > 0
            points = apply(base_from_scan, points_of(each.view, predicted))
            normals = robot.normals(nearest[used])
            rays = (points - apply(base_from_scan, each.view.world_from_camera[:3, 3])) / predicted[used, None]
            facing = np.sum(normals * rays, axis=1)
            errors = facing * (each.depth[used] - predicted[used])
            tolerances = TOLERANCE * self.spacing + SENSOR_ERROR * predicted[used] ** 2
            rows.append(np.column_stack([points, normals, errors, tolerances])[facing < -LEAST_FACING])
        table = np.concatenate(rows)
        return _Comparison(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7])


def _shown_size(depth_view: DepthView, points: np.ndarray, margin: float) -> float:
    """A measure of the pixels that some (N, 3) points cover in a view, where it has depth that does not hide them."""
    camera = depth_view.view.camera
    seen = apply(invert(depth_view.view.world_from_camera), points)
    seen = seen[(seen[:, 2] > margin) & (seen[:, 2] < FARTHEST)]
    pixels = camera.project(seen)
    is_in_view = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    columns, rows = pixels[is_in_view].astype(int).T
    ranges = seen[is_in_view, 2]
    return float(np.sum((depth_view.depth[rows, columns] > ranges - margin) / ranges))
