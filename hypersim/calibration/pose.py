"""A still camera's pose from images of the robot: the search, the refinement, and the judgement of the evidence."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hypersim.calibration.confidence import outline_support
from hypersim.calibration.fitted_pose import FittedPose
from hypersim.calibration.refine import PoseEstimate, Refiner
from hypersim.calibration.residuals import FOCAL, LATENCY, UNKNOWNS
from hypersim.calibration.search import PoseSearch, angle_between
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots
from hypersim.errors import InputError
from hypersim.geometry.transforms import invert
from hypersim.robot.calibration import mount_of

logger = logging.getLogger(__name__)

SIDES = (96, 192, 384, 768)
"""The sizes at which the images are matched in turn, as pixels along their longer side."""
WIDE_BLUR, FINE_BLUR = 1.5, 0.7
STEPS = 12
POLISHED = 2
"""Poses of each apparent size."""
FINALISTS = 5
FINALIST_IMAGES = 24
DISTINCT_ANGLE = 0.1
LEAST_HAND_SUPPORT = 0.35
"""The model's hand is kept if this share of its own outline lies on edges."""
LATENCIES = np.arange(-0.2, 0.61, 0.05)
LEAST_IMAGES = 3
STILL = 0.005
"""A joint that carries the camera may vary by this many radians or metres."""
LEAST_CONFIDENCE = 0.45
MOST_POSITION_ERROR, MOST_ANGLE_ERROR = 0.02, math.radians(1)
FOCAL_TOLERANCE = 0.03
"""The stated focal length stands if the fitted one is within this share of it, or within `SIGNIFICANT` errors."""
FOCAL_SCATTER = 0.2
"""It also stands within this share over the root of the number of images. Four photographs of a real arm have
measured a right lens 6% short, which was five times their standard error."""
SIGNIFICANT = 3
ZERO_TOLERANCE = math.radians(0.4)


@dataclass(frozen=True, eq=False)
class CameraFit(FittedPose):
    """The best pose that was found, which may not be good enough: see `weakness`.

    Its confidence is the share of the model's outline that lies on an edge in the images.
    """

    estimate: PoseEstimate
    focal_check: PoseEstimate
    """The fit with a free focal length, by which the stated one was judged."""

    @property
    def focal_error(self) -> float:
        """The standard error of the fitted focal length, as a share of it."""
        return math.sqrt(self.focal_check.covariance[FOCAL, FOCAL])

    @property
    def is_focal_in_doubt(self) -> bool:
        """Whether the stated focal length was kept although the images do not confirm it."""
        is_unconfirmed = max(_focal_misfit(self.focal_check), self.focal_error) > FOCAL_TOLERANCE
        return is_unconfirmed and self.estimate.focal_scale == 1

    @property
    def link_from_camera(self) -> np.ndarray:
        """The optical frame in the frame of the camera's link."""
        return invert(self.estimate.camera_from_link)

    @property
    def latency_error(self) -> float:
        """The standard error of the images' latency, in seconds."""
        return math.sqrt(self.estimate.covariance[LATENCY, LATENCY])

    @property
    def weakness(self) -> str | None:
        """Why the pose must not be used, or None if the evidence supports it."""
        if self.confidence < LEAST_CONFIDENCE:
            return (
                f"at the best pose, {self.confidence:.0%} of the model's outline lies on edges in the images, and "
                f"{LEAST_CONFIDENCE:.0%} is needed. Check that the camera stood still and saw the arm, that each image "
                "has its own joint positions, and that the robot and the lens are the right ones. More images help."
            )
        if not (self.position_error <= MOST_POSITION_ERROR and self.angle_error <= MOST_ANGLE_ERROR):
            return (
                f"the images leave the pose uncertain by {self.describe_errors()}. Add some in which the arm is near "
                "the camera, far from it, and at each side of the picture."
            )
        return None


def fit_camera(shape: RobotShape, scenes: Sequence[Shots], fit_latency: bool = False, seed: int = 0) -> CameraFit:
    """Finds the pose at which the robot's shape best explains the images.

    Args:
        shape: The robot, and the link that carries the camera.
        scenes: Images from the one camera: a folder's photographs, or frames of each of a few episodes.
        fit_latency: Whether the images' times are those of a recording, so that their latency and the
            joints' zeros can be fitted too.
        seed: Seeds the search.
    """
    _require_still_camera(shape, scenes)
    logger.info("Searching for the camera in %d images", sum(len(shots.images) for shots in scenes))
    estimate = _best_finalist(shape, scenes, _starts(shape, scenes, fit_latency, seed), fit_latency)
    logger.info("Refining its pose")
    longer_side = max(scenes[0].camera.width, scenes[0].camera.height)
    sides = sorted({min(side, longer_side) for side in SIDES[1:]})
    refiners = [Refiner(shape, scenes, side, fit_latency) for side in sides]
    estimate = refiners[0].refine(estimate, FINE_BLUR, STEPS)
    if fit_latency:
        estimate = _with_zeros_if_wrong(shape, refiners[0], estimate)
    focal_check = refiners[0].refine(estimate, FINE_BLUR, STEPS, fit_focal=True)
    for refiner in refiners[1:]:
        estimate = refiner.refine(estimate, FINE_BLUR, STEPS)
    stated = CameraFit(outline_support(shape, scenes, estimate), estimate.covariance, estimate, focal_check)
    if _focal_misfit(focal_check) < FOCAL_TOLERANCE:
        return stated
    logger.info("Fitting its focal length")
    for refiner in refiners:
        focal_check = refiner.refine(focal_check, FINE_BLUR, STEPS, fit_focal=True)
    corrected = CameraFit(outline_support(shape, scenes, focal_check), focal_check.covariance, focal_check, focal_check)
    scatter = FOCAL_SCATTER / math.sqrt(sum(len(shots.images) for shots in scenes))
    is_significant = _focal_misfit(focal_check) > max(FOCAL_TOLERANCE, scatter, SIGNIFICANT * corrected.focal_error)
    if is_significant and corrected.confidence > stated.confidence:
        return corrected
    return replace(stated, focal_check=focal_check)


def _with_zeros_if_wrong(shape: RobotShape, refiner: Refiner, estimate: PoseEstimate) -> PoseEstimate:
    """Fits the joints' zeros too, and keeps them if one is clearly not zero. That takes a recording's many frames."""
    fitted = refiner.refine(replace(estimate, zeros=dict.fromkeys(shape.inner_hinges(), 0.0)), FINE_BLUR, STEPS)
    errors = np.sqrt(fitted.covariance.diagonal()[UNKNOWNS:])
    is_wrong = np.abs(list(fitted.zeros.values())) > np.maximum(ZERO_TOLERANCE, SIGNIFICANT * errors)
    return fitted if is_wrong.any() else estimate


def _focal_misfit(estimate: PoseEstimate) -> float:
    return abs(math.log(estimate.focal_scale))


def _starts(shape: RobotShape, scenes: Sequence[Shots], fit_latency: bool, seed: int) -> list[PoseEstimate]:
    """The distinct rough poses whose silhouettes best follow the foreground. The study's own pose competes too."""
    # A recording has frames enough without its depth, which may prove not to be on the colour's pixels.
    search = PoseSearch(shape, [replace(shots, depths=None) for shots in scenes] if fit_latency else scenes)
    bands = search.candidates(np.random.default_rng(seed))
    ranked = [sorted(poses, key=search.correlation, reverse=True) for poses in bands]
    poses = [pose for poses in ranked for pose in poses[:POLISHED]]
    if shape.camera_settings:
        poses.append(invert(mount_of(shape.camera_settings, on_base=True)))
    polished = [_polished(search, pose, fit_latency) for pose in poses]
    starts: list[PoseEstimate] = []
    for start in sorted(polished, key=lambda each: _correlation(search, each), reverse=True):
        if all(angle_between(start.camera_from_link, other.camera_from_link) > DISTINCT_ANGLE for other in starts):
            starts.append(start)
    return starts[:FINALISTS]


def _best_finalist(
    shape: RobotShape, scenes: Sequence[Shots], starts: list[PoseEstimate], fit_latency: bool
) -> PoseEstimate:
    """Refines each start on a few small images, takes the one whose outline fits best, and settles its hand."""
    few = [shots.at_most(FINALIST_IMAGES // len(scenes)) for shots in scenes]
    rough, finer = (Refiner(shape, few, side, fit_latency) for side in SIDES[:2])
    finalists = [finer.refine(rough.refine(start, WIDE_BLUR, STEPS), FINE_BLUR, STEPS // 3) for start in starts]
    best = max(finalists, key=lambda each: outline_support(shape, few, each))
    best = finer.refine(replace(best, with_hand=True), FINE_BLUR, STEPS // 2)
    if outline_support(shape, few, best, only_hand=True) >= LEAST_HAND_SUPPORT:
        return best
    return rough.refine(replace(best, with_hand=False), FINE_BLUR, STEPS)


def _polished(search: PoseSearch, pose: np.ndarray, fit_latency: bool) -> PoseEstimate:
    latency = float(max(LATENCIES, key=lambda each: search.correlation(pose, True, each))) if fit_latency else 0.0
    start = _with_best_hand(search, PoseEstimate(pose, latency=latency))
    return _with_best_hand(search, replace(start, camera_from_link=search.polished(pose, start.with_hand, latency)))


def _with_best_hand(search: PoseSearch, estimate: PoseEstimate) -> PoseEstimate:
    """Chooses whether to draw the model's hand, which the photographed arm may lack."""
    options = (replace(estimate, with_hand=with_hand) for with_hand in (True, False))
    return max(options, key=lambda option: _correlation(search, option))


def _correlation(search: PoseSearch, estimate: PoseEstimate) -> float:
    return search.correlation(estimate.camera_from_link, estimate.with_hand, estimate.latency)


def _require_still_camera(shape: RobotShape, scenes: Sequence[Shots]) -> None:
    if (count := min(len(shots.images) for shots in scenes)) < LEAST_IMAGES:
        raise InputError(f"calibration needs at least {LEAST_IMAGES} images, and ten are better; there are {count}")
    for name in shape.joints_that_carry_camera():
        if any(np.ptp(shots.positions[:, shape.joint_names.index(name)]) > STILL for shots in scenes):
            raise InputError(
                f"the camera is on the link {shape.camera_link!r}, which {name!r} moves between the images. "
                "Only a camera that stands still can be calibrated."
            )
