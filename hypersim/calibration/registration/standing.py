"""The base's pose from a scan in which the robot stands still, in a known posture."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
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
ROOM_SPACING, ROOM_RANGE = 0.04, 5.0
"""In metres: the points from which the direction of gravity is found."""
FINALISTS = 12
FINALIST_VIEWS, VIEWS = 6, 30
FINALIST_STEPS, STEPS = 3, 12
TOLERANCE = 0.3
"""In spacings: how far a measurement may lie from the robot's surface and agree, besides the sensor's error."""
SENSOR_ERROR = 0.004
"""Metres at a range of one metre. It grows with the square of the range."""
MOST_SENSOR_ERROR = 0.6
"""In spacings. Depth from farther away than gives this error is too coarse to show the robot."""
MARGIN, RELIEF = 0.8, 1.5
"""In spacings. Between one and two margins beside the robot's outline, the scan must lie deeper by the relief."""
HIDING_DISTANCE = 4.0
"""What is more than this many spacings in front of the robot hides it. Anything nearer contradicts the pose."""
PATCH = 4.0
"""Measurements within a cube of this many spacings are taken to share their errors."""
LEAST_NOISE = 0.001
LEAST_CONFIDENCE = 0.6
LEAST_SEEN = 0.2
LEAST_PARALLAX = math.radians(20)
"""A depth camera's errors cancel only between views. From one place, they have turned a real arm by 6°."""
MOST_TILT = math.radians(3)
LEVEL = math.cos(math.radians(10))


@dataclass(frozen=True, eq=False)
class _Comparison:
    """P pixels that should show the robot and that have a depth. Points and normals are in the base's frame."""

    points: np.ndarray
    normals: np.ndarray
    errors: np.ndarray
    """(P,): how far the measured point lies outside the robot's surface."""
    tolerances: np.ndarray
    view_of_pixel: np.ndarray

    @property
    def agrees(self) -> np.ndarray:
        return np.abs(self.errors) < self.tolerances

    @property
    def agreeing_share(self) -> float:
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
        self._farthest = math.sqrt(MOST_SENSOR_ERROR * self.spacing / SENSOR_ERROR)

    def locate(self, up: np.ndarray | None, near: np.ndarray | None) -> BaseFit:
        """Searches the whole scan for the robot.

        Args:
            up: The direction against gravity, if it is known.
            near: A rough position of the base, which decides between robots that look alike.
        """
        logger.info("Searching for the robot in %d frames", len(self._views))
        scan = scanned_surface(self._views, self.spacing, self._farthest)
        if len(scan.points) < SURFACE_POINTS * LEAST_SEEN:
            raise InputError(
                f"the scan has almost no depth within {self._farthest:.1f} m of its cameras. Scan the robot from nearer"
            )
        up = self._exact_up(up)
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

    def agreeing_share(self, part: PosedRobot, scan_from_base: np.ndarray) -> float:
        """The share of the depth on a part of the robot that agrees with its shape. What hides it does not count."""
        return self._compare(part, scan_from_base, self.best_views(scan_from_base, VIEWS)).agreeing_share

    def best_views(self, scan_from_base: np.ndarray, count: int) -> list[DepthView]:
        """Up to `count` of the views that show the robot largest, in the scan's order."""
        points = apply(scan_from_base, self._surface.thinned(100).points)
        sizes = np.array(
            [_shown_size(each, points, HIDING_DISTANCE * self.spacing, self._farthest) for each in self._views]
        )
        return [self._views[index] for index in sorted(np.argsort(-sizes)[:count]) if sizes[index] > 0]

    def _exact_up(self, rough: np.ndarray | None) -> np.ndarray:
        """The unit vector that the floor and the table tops face."""
        room = scanned_surface(self._views, ROOM_SPACING, ROOM_RANGE)
        up = find_up(room, [each.view for each in self._views]) if rough is None else rough / np.linalg.norm(rough)
        for _ in range(3):
            total = up + room.normals[room.normals @ up > LEVEL].sum(axis=0)
            up = total / np.linalg.norm(total)
        return up

    def _rating(self, scan_from_base: np.ndarray) -> tuple[bool, float]:
        """Whether a rough pose may pass, and a score."""
        confidence, seen = self._evidence(scan_from_base, self.best_views(scan_from_base, FINALIST_VIEWS))
        return confidence >= LEAST_CONFIDENCE and seen >= LEAST_SEEN, confidence * seen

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
        views = self.best_views(scan_from_base, VIEWS)
        confidence, seen = self._evidence(scan_from_base, views)
        tilt = math.acos(min(scan_from_base[:3, 2] @ up, 1))
        remedy = "Scan the robot from nearer and from more sides, with its arm stretched out to one side."
        disagreement = None
        if confidence < LEAST_CONFIDENCE:
            disagreement = (
                f"at the best pose, the confidence is {confidence:.2f}, and {LEAST_CONFIDENCE} is "
                "needed. Check that the robot stood still in the scan with these joint "
                "positions, that it is the study's robot, and the scan's `scale` and `placement.up`."
            )
        elif seen < LEAST_SEEN:
            disagreement = f"the scan shows {seen:.0%} of the robot's surface, and {LEAST_SEEN:.0%} is needed. {remedy}"
        elif self._parallax(scan_from_base, views) < LEAST_PARALLAX:
            disagreement = f"the scan shows the robot from one direction only. {remedy}"
        elif tilt > MOST_TILT:
            disagreement = (
                f"at the best pose the base is tilted by {math.degrees(tilt):.0f}°. Check the positions of the joints "
                "nearest to the base, and `placement.up`."
            )
        return BaseFit(confidence, covariance, scan_from_base, disagreement, remedy)

    def _evidence(self, scan_from_base: np.ndarray, views: Sequence[DepthView]) -> tuple[float, float]:
        """The confidence, and the share of the robot that was seen.

        A part of a robot fits many a wall or cushion, so its outline must also stand clear of what is behind it.
        """
        comparison = self._compare(self._robot, scan_from_base, views)
        stands_clear = np.concatenate([np.zeros(0), *(self._stands_clear(scan_from_base, each) for each in views)])
        clear_share = float(stands_clear.mean()) if len(stands_clear) else 1.0
        return comparison.agreeing_share * clear_share, self._seen_share(comparison)

    def _stands_clear(self, scan_from_base: np.ndarray, each: DepthView) -> np.ndarray:
        """For each pixel beside the robot's outline that hides nothing, whether it is well behind the robot."""
        predicted = self._robot.draw(each.view, scan_from_base)[1]
        if not predicted.any():
            return np.zeros(0)
        margin = math.ceil(MARGIN * self.spacing * each.view.camera.fx / np.median(predicted[predicted > 0]))
        predicted[predicted == 0] = np.inf
        inner, outer = (
            cv2.erode(predicted, np.ones((2 * pixels + 1,) * 2, np.uint8)) for pixels in (margin, 2 * margin)
        )
        is_beside = (inner > self._farthest) & (outer < self._farthest) & (each.depth > 0)
        behind = (each.depth[is_beside] - outer[is_beside]) / self.spacing
        return behind[behind > -HIDING_DISTANCE] > RELIEF

    def _parallax(self, scan_from_base: np.ndarray, views: Sequence[DepthView]) -> float:
        """The widest angle between two of the cameras, as the robot sees them."""
        offsets = [each.view.world_from_camera[:3, 3] for each in views] - apply(scan_from_base, self._robot.box.centre)
        directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
        return math.acos(np.clip((directions @ directions.T).min(), -1, 1))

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
            patch_of_pixel = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
            step, by_patch = _solved(errors, jacobian, patch_of_pixel)
            covariance = by_patch + _solved(errors, jacobian, comparison.view_of_pixel[used])[1]
            scan_from_base = stepped(scan_from_base, step)
        return scan_from_base, covariance

    def _compare(self, robot: PosedRobot, scan_from_base: np.ndarray, views: Sequence[DepthView]) -> _Comparison:
        base_from_scan = invert(scan_from_base)
        rows = [np.zeros((0, 9))]
        for index, each in enumerate(views):
            nearest, predicted = robot.draw(each.view, scan_from_base)
            is_hidden = each.depth < predicted - HIDING_DISTANCE * self.spacing
            predicted[(each.depth == 0) | is_hidden | (predicted > self._farthest)] = 0
            used = predicted > 0
            points = apply(base_from_scan, points_of(each.view, predicted))
            normals = robot.normals(nearest[used])
            rays = (points - apply(base_from_scan, each.view.world_from_camera[:3, 3])) / predicted[used, None]
            facing = np.sum(normals * rays, axis=1)
            errors = facing * (each.depth[used] - predicted[used])
            tolerances = TOLERANCE * self.spacing + SENSOR_ERROR * predicted[used] ** 2
            rows.append(
                np.column_stack([points, normals, errors, tolerances, np.full(len(errors), index)])[
                    facing < -LEAST_FACING
                ]
            )
        table = np.concatenate(rows)
        return _Comparison(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7], table[:, 8].astype(int))


def _solved(errors: np.ndarray, jacobian: np.ndarray, group_of_pixel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A step, and its covariance if the pixels of each group share their errors."""
    groups = [Residuals(errors[group], jacobian[group]) for group in ndimage.value_indices(group_of_pixel).values()]
    hessians, gradients = normal_equations(groups, LEAST_NOISE)
    step, covariance = solve(hessians, gradients)
    return step, covariance + independent_covariance(hessians)


def _shown_size(depth_view: DepthView, points: np.ndarray, margin: float, farthest: float) -> float:
    """A measure of the pixels that some (N, 3) points cover in a view, where it has depth that does not hide them."""
    camera = depth_view.view.camera
    seen = apply(invert(depth_view.view.world_from_camera), points)
    seen = seen[(seen[:, 2] > margin) & (seen[:, 2] < farthest)]
    pixels = camera.project(seen)
    is_in_view = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    columns, rows = pixels[is_in_view].astype(int).T
    ranges = seen[is_in_view, 2]
    return float(np.sum((depth_view.depth[rows, columns] > ranges - margin) / ranges))
