"""Estimates the poses of RGB-D frames by matching each one's features to those of nearby keyframes."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import apply, invert, rigid
from hypersim.scan.keyframes import has_moved
from hypersim.scan.normalise import depth_along_axis, ideal_color, ideal_depth
from hypersim.scan.raw import Convention, DroppedFrames, RawFrame, UnusableFrame
from hypersim.scan.thumbnail import Thumbnail
from hypersim.stage import track

IMAGE_SIZE = 640
FEATURES = 1200
NEARBY_KEYFRAMES = 3
RELOCALISATION_KEYFRAMES = 12
"""How many keyframes are tried for a frame that the nearby ones cannot place."""
MIN_INLIERS = 20
MAX_PIXEL_ERROR = 3.0
MIN_AGREEING_SHARE = 0.5
_RATIO_TEST = 0.8
_RANSAC_ITERATIONS = 500
_CONTRAST = 0.01
"""A quarter of SIFT's usual threshold, since walls and floors have little contrast."""
_KEYFRAME_SPACING = 2.0
"""Keyframes for tracking are this many times further apart than those that a capture keeps: fewer links drift less."""
_MAX_DEPTH_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class _Features:
    """A frame's SIFT features that have depth."""

    camera: Camera
    points: np.ndarray
    """(N, 3) metres in the camera's frame."""
    descriptors: np.ndarray
    thumbnail: Thumbnail


@dataclass(frozen=True, eq=False)
class _Keyframe:
    features: _Features
    world_from_camera: np.ndarray


def track_frames(frames: list[RawFrame], convention: Convention, dropped: DroppedFrames) -> dict[RawFrame, np.ndarray]:
    """The 4 × 4 `world_from_camera` of each frame that could be tracked; the others are counted in `dropped`.

    The world is the first usable frame's camera. A revisited place is matched to its old keyframes, but nothing spreads
    the drift back along a loop.
    """
    keyframes: list[_Keyframe] = []
    poses: dict[RawFrame, np.ndarray] = {}
    last_pose = np.eye(4)
    for frame in track(frames, "Estimating the camera's path"):
        try:
            features = _detect(frame, convention)
        except UnusableFrame as fault:
            dropped.add(fault)
            continue
        pose = _locate(features, keyframes, last_pose) if keyframes else np.eye(4)
        if pose is None:
            dropped.add(UnusableFrame("lost_tracking", f"{frame.name}: too few of its features match earlier frames'"))
            if len(poses) > 1:
                continue
            # The first frame may be the poor one, as it is while the exposure settles, so tracking starts again.
            keyframes.clear()
            poses.clear()
            pose = np.eye(4)
        poses[frame] = last_pose = pose
        if all(has_moved(keyframe.world_from_camera, pose, _KEYFRAME_SPACING) for keyframe in keyframes):
            keyframes.append(_Keyframe(features, pose))
    return poses


def _detect(frame: RawFrame, convention: Convention) -> _Features:
    camera, color = ideal_color(frame, IMAGE_SIZE)
    depth = ideal_depth(frame, camera) * convention.depth_unit
    if convention.depth_along == "ray":
        depth = depth_along_axis(depth, camera)
    detector = cv2.SIFT.create(FEATURES, contrastThreshold=_CONTRAST)
    grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    keypoints, descriptors = detector.detectAndCompute(grey, (depth > 0).astype(np.uint8))
    too_plain = UnusableFrame("lost_tracking", f"{frame.name}: it shows too little texture with depth")
    if not keypoints:
        raise too_plain
    pixels = np.array([keypoint.pt for keypoint in keypoints]) + 0.5
    columns, rows = pixels.astype(int).clip(0, (camera.width - 1, camera.height - 1)).T
    rays = np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(pixels))])
    measured = depth[rows, columns] > 0
    if measured.sum() < MIN_INLIERS:
        raise too_plain
    points = rays * depth[rows, columns, None]
    return _Features(camera, points[measured], descriptors[measured], Thumbnail.of(camera, color, depth))


def _separation(first: np.ndarray, second: np.ndarray) -> float:
    """The metres between two cameras, plus about the radians between their view axes."""
    return float(np.linalg.norm(first[:3, 3] - second[:3, 3]) + np.linalg.norm(first[:3, 2] - second[:3, 2]))


def _locate(features: _Features, keyframes: list[_Keyframe], last_pose: np.ndarray) -> np.ndarray | None:
    nearest_first = sorted(keyframes, key=lambda keyframe: _separation(keyframe.world_from_camera, last_pose))
    for count in (NEARBY_KEYFRAMES, RELOCALISATION_KEYFRAMES):
        matches = np.concatenate([_match(features, keyframe) for keyframe in nearest_first[:count]])
        pose = _solve_pose(features.camera, matches[:, 0], matches[:, 1])
        if pose is not None and any(_depth_agrees(features, pose, keyframe) for keyframe in nearest_first[:count]):
            return pose
    return None


def _depth_agrees(features: _Features, world_from_camera: np.ndarray, keyframe: _Keyframe) -> bool:
    """Repeated patterns, such as a row of doors, can match in the wrong place. Their surroundings then do not."""
    points = apply(invert(keyframe.world_from_camera) @ world_from_camera, features.thumbnail.points)
    return keyframe.features.thumbnail.agreeing_share(points) > MIN_AGREEING_SHARE


def _match(features: _Features, keyframe: _Keyframe) -> np.ndarray:
    """(N, 2, 3): each matched feature's point in the camera's frame, and where the keyframe saw it in the world."""
    candidates = cv2.BFMatcher().knnMatch(features.descriptors, keyframe.features.descriptors, 2)
    distinct = [best for best, second in candidates if best.distance < _RATIO_TEST * second.distance]
    # Of several matches to one of the keyframe's features, the closest is kept.
    distinct = list({match.trainIdx: match for match in sorted(distinct, key=lambda match: -match.distance)}.values())
    own = features.points[[match.queryIdx for match in distinct]]
    seen = keyframe.features.points[[match.trainIdx for match in distinct]]
    return np.stack([own, apply(keyframe.world_from_camera, seen)], axis=1)


def _solve_pose(camera: Camera, own_points: np.ndarray, world_points: np.ndarray) -> np.ndarray | None:
    """Perspective-n-point with RANSAC, refined on the inliers whose measured depth agrees too."""
    if len(own_points) < MIN_INLIERS:
        return None
    pixels = camera.project(own_points)
    world_points = np.ascontiguousarray(world_points)
    try:
        found, turn, shift, chosen = cv2.solvePnPRansac(
            world_points,
            pixels,
            camera.matrix,
            None,
            iterationsCount=_RANSAC_ITERATIONS,
            reprojectionError=MAX_PIXEL_ERROR,
            flags=cv2.SOLVEPNP_SQPNP,
        )
    except cv2.error:  # The inliers all lie at one point.
        return None
    if not found:
        return None
    inliers = np.asarray(chosen, int).ravel()
    depths = Rotation.from_rotvec(turn.ravel()).apply(world_points[inliers])[:, 2] + shift[2]
    inliers = inliers[np.abs(depths / own_points[inliers, 2] - 1) < _MAX_DEPTH_ERROR]
    if len(inliers) < MIN_INLIERS:
        return None
    turn, shift = cv2.solvePnPRefineLM(world_points[inliers], pixels[inliers], camera.matrix, np.zeros(4), turn, shift)
    return invert(rigid(Rotation.from_rotvec(turn.ravel()).as_matrix(), shift.ravel()))
