"""Finds rough camera poses with no first guess, by laying points of the moving links over the foreground."""

import functools
import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from hypersim.calibration.drawing import NEAR, silhouettes
from hypersim.calibration.foreground import foreground_evidence
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots
from hypersim.errors import InputError
from hypersim.geometry.transforms import apply, rigid
from hypersim.simd.cache import njit

SIDE = 128
IMAGES = 24
POINTS = 700
"""Of the robot's surface, shared among the images."""
SURFACE_SAMPLES = 5000
LEAST_TRAVEL = 0.02
"""A face moves if its positions in the images have this standard deviation, in metres."""
DRAWS = 120_000
SIZE_BANDS = np.geomspace(0.04, 0.8, 7)
"""The moving points' spread in the image, as a share of its longer side. Each band is searched by itself, because a
robot that is too small fits into any patch of foreground, and would crowd the true size out."""
ROUNDS = ((2.5, 800, 60, 0.4), (1.3, 200, 120, 0.25), (0.7, 60, 150, 0.1))
"""Each round's blur in pixels, the poses that enter it, its steps, and its largest step in radians."""
SAME_ANGLE = 0.3
"""Poses within this many radians of each other are one candidate."""
CANDIDATES = 12
POLISH_DRAWINGS, POLISH_STRIDE = 200, 0.15


class PoseSearch:
    """Poses are `camera_from_link`, where the link is the one that carries the camera."""

    def __init__(self, shape: RobotShape, scenes: Sequence[Shots]) -> None:
        self._shape = shape
        self._scenes = [shots.at_most(IMAGES // len(scenes)).shrunk(SIDE) for shots in scenes]
        self._camera = self._scenes[0].camera
        self._evidence = np.concatenate([foreground_evidence(shots) for shots in self._scenes])
        self._link_poses = functools.cache(self._link_poses_at)

    def candidates(self, rng: np.random.Generator) -> list[list[np.ndarray]]:
        """For each of the `SIZE_BANDS`, distinct poses at which the moving links lie over the foreground."""
        points = self._moving_points(rng)
        spread = np.linalg.norm(points.std(axis=(0, 1)))
        depths = spread * self._camera.fx / (SIZE_BANDS * max(self._camera.width, self._camera.height))
        return [self._climbed(points, near, far, rng) for far, near in itertools.pairwise(depths)]

    def _climbed(self, points: np.ndarray, near: float, far: float, rng: np.random.Generator) -> list[np.ndarray]:
        """The best poses that random steps reach, with the points' centre no deeper than `far`."""
        centre = points.mean(axis=(0, 1))
        points = (points - centre).astype(np.float32)
        rotations, positions = self._random_poses(points, near, far, rng)
        for blur, count, steps, stride in ROUNDS:
            evidence = np.stack([cv2.GaussianBlur(image, (0, 0), blur) for image in self._evidence])
            scores = self._scores(evidence, points, rotations, positions)
            best = _best_of_each_rotation(rotations, scores)[:count]
            rotations, positions, scores = rotations[best], positions[best], scores[best]
            for _ in range(steps):
                turned, shifted = _perturbed(rotations, positions, stride, rng)
                tried = self._scores(evidence, points, turned, shifted)
                better = (tried > scores) & (shifted[:, 2] <= far)
                rotations[better], positions[better], scores[better] = turned[better], shifted[better], tried[better]
        poses = np.tile(np.eye(4), (len(scores), 1, 1))
        poses[:, :3, :3] = rotations
        poses[:, :3, 3] = positions - rotations @ centre
        distinct: list[np.ndarray] = []
        for pose in poses[np.argsort(-scores)]:
            if all(angle_between(pose, other) > SAME_ANGLE for other in distinct):
                distinct.append(pose)
        return distinct[:CANDIDATES]

    def correlation(self, pose: np.ndarray, with_hand: bool = True, latency: float = 0.0) -> float:
        """From -1 to 1: how well the changes of the robot's whole silhouette follow those of the foreground."""
        faces = self._shape.faces(with_hand, coarse=True)
        changes = []
        for links in self._link_poses(latency):
            covered = silhouettes(self._shape, faces, pose @ links, self._camera).astype(np.float32)
            changes.append(covered - covered.mean(axis=0))
        return cosine(np.concatenate(changes), self._evidence)

    def polished(self, pose: np.ndarray, with_hand: bool, latency: float) -> np.ndarray:
        """A nearby pose with a higher `correlation`. Points alone cannot tell what foreground is left uncovered."""
        pivot = apply(pose, self._moving_points(np.random.default_rng(0)).mean(axis=(0, 1)))
        sideways = 0.2 * np.linalg.norm(pivot)

        def moved(step: np.ndarray) -> np.ndarray:
            turn = Rotation.from_rotvec(step[:3]).as_matrix()
            shift = sideways * np.array([step[3], step[4], 0]) + 0.5 * step[5] * pivot
            return rigid(turn, pivot - turn @ pivot + shift) @ pose

        simplex = np.vstack([np.zeros(6), POLISH_STRIDE * np.eye(6)])
        options = {"initial_simplex": simplex, "maxfev": POLISH_DRAWINGS, "xatol": 0.01, "fatol": 0.002}
        best = minimize(
            lambda step: -self.correlation(moved(step), with_hand, latency),
            simplex[0],
            method="Nelder-Mead",
            options=options,
        )
        return moved(best.x)

    def _link_poses_at(self, latency: float) -> list[np.ndarray]:
        return [self._shape.link_poses(shots.positions_seen(latency)) for shots in self._scenes]

    def _moving_points(self, rng: np.random.Generator) -> np.ndarray:
        """(images, points, 3), spread evenly over the surface that moves."""
        shape = self._shape
        poses = np.concatenate(self._link_poses(0.0))
        sides = shape.triangles[:, 1:] - shape.triangles[:, :1]
        areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
        faces = rng.choice(len(areas), SURFACE_SAMPLES, p=areas / areas.sum())
        local = np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), len(faces)), shape.triangles[faces])
        carriers = poses[:, shape.links[faces]]
        points = np.einsum("npij,pj->npi", carriers[..., :3, :3], local) + carriers[..., :3, 3]
        moving = np.flatnonzero(np.linalg.norm(points.std(axis=0), axis=1) > LEAST_TRAVEL)
        if len(moving) < SURFACE_SAMPLES / 100:
            raise InputError("the arm has nearly the same pose in all the images. Move it widely between them.")
        return np.stack([image_points[rng.choice(moving, POINTS // len(points))] for image_points in points])

    def _random_poses(
        self, points: np.ndarray, near: float, far: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each has any rotation and a depth in the range, and puts one point on a foreground pixel of its image."""
        weights = np.maximum(self._evidence, 0).ravel().astype(float) ** 2 + 1e-12
        chosen = rng.choice(len(weights), DRAWS, p=weights / weights.sum())
        images, rows, columns = np.unravel_index(chosen, self._evidence.shape)
        rotations = Rotation.random(DRAWS, rng=rng)
        offsets = rotations.apply(points[images, rng.integers(points.shape[1], size=DRAWS)].astype(float))
        depths = rng.uniform(near, far, (DRAWS, 1)) + offsets[:, 2:]
        return rotations.as_matrix(), self._camera.rays()[rows, columns] * depths - offsets

    def _scores(
        self, evidence: np.ndarray, points: np.ndarray, rotations: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        projections = self._camera.matrix @ np.concatenate([rotations, positions[..., None]], axis=2)
        return _sum_evidence(evidence, points, projections.astype(np.float32))


def angle_between(first: np.ndarray, second: np.ndarray) -> float:
    """The angle, in radians, between the rotations of two poses."""
    return float(np.arccos(np.clip((np.sum(first[:3, :3] * second[:3, :3]) - 1) / 2, -1, 1)))


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """The normalised product of two arrays, or zero if one is all zeros."""
    return float(np.sum(first * second) / max(np.sqrt(np.sum(first**2) * np.sum(second**2)), 1e-12))


def _best_of_each_rotation(rotations: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Indices by falling score, with one pose from each cell of similar rotations, so that no basin takes over."""
    order = np.argsort(-scores)[: DRAWS // 20]
    cells = np.round(rotations[order].reshape(-1, 9) / SAME_ANGLE)
    return order[np.sort(np.unique(cells, axis=0, return_index=True)[1])]


def _perturbed(
    rotations: np.ndarray, positions: np.ndarray, stride: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random steps of many sizes. An image shows a sideways shift far better than a turn or a change of distance."""
    count = len(rotations)
    sizes = stride * np.exp(rng.uniform(-3, 0, (count, 1)))
    turns = Rotation.from_rotvec(sizes * rng.normal(size=(count, 3))).as_matrix()
    distances = np.linalg.norm(positions, axis=1, keepdims=True)
    along = 0.5 * sizes * rng.normal(size=(count, 1)) * positions
    sideways = 0.15 * sizes * rng.normal(size=(count, 3)) * distances
    return turns @ rotations, positions + along + sideways


@njit(cache=True, fastmath=True, error_model="numpy")
def _sum_evidence(evidence: np.ndarray, points: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """For each 3 × 4 projection, the evidence under the points, divided by the root of how many are in view."""
    images, height, width = evidence.shape
    scores = np.zeros(len(projections))
    for index in range(len(projections)):
        p = projections[index]
        total = 0.0
        in_view = 0
        for image in range(images):
            for point in range(points.shape[1]):
                x, y, z = points[image, point, 0], points[image, point, 1], points[image, point, 2]
                depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
                column = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth
                row = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth
                if depth > NEAR and 0 <= column < width and 0 <= row < height:
                    total += evidence[image, int(row), int(column)]
                    in_view += 1
        scores[index] = total / np.sqrt(in_view + 1)
    return scores
