"""Refines a camera's pose and latency by Gauss-Newton steps, until the predicted images match the measured ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hypersim.calibration.drawing import silhouettes
from hypersim.calibration.foreground import equalised
from hypersim.calibration.least_squares import Residuals, normal_equations, solve
from hypersim.calibration.residuals import (
    DEPTH_SCALE,
    FOCAL,
    LATENCY,
    SHIFT,
    TURN,
    UNKNOWNS,
    FaceMotion,
    depth_residuals,
    edge_residuals,
)
from hypersim.calibration.shape import RobotShape
from hypersim.calibration.shots import Shots
from hypersim.calibration.synthesis import RobotLayer, background_of, shade
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import rigid

LEAST_EDGE_NOISE, LEAST_DEPTH_NOISE = 0.002, 0.001
DEPTH_WEIGHT = 0.1
"""Neighbouring depths share their errors, so each counts for less than a pixel of colour."""
OVERSHOOT = 1.5
"""Steps are lengthened, since refitting the shading absorbs a part of each misalignment."""
SETTLED_PIXELS = 0.01
BACKGROUND_EVERY = 4
VELOCITY_SECONDS = 0.02
USUAL_ZERO_ERROR = 0.02
LARGEST_FOCAL_STEP = 0.06
"""The focal length and the distance trade off along a curve, which a longer straight step would leave."""


@dataclass(frozen=True, eq=False)
class PoseEstimate:
    """A camera's pose, and what is fitted along with it."""

    camera_from_link: np.ndarray
    with_hand: bool = True
    """Whether the model's hand is drawn."""
    latency: float = 0.0
    """Seconds by which an image is older than the joint positions that have the same time."""
    depth_scale: float = 1.0
    """Measured depth over true depth."""
    depth_images: int = 0
    """How many depth images agreed with the pose, and were used."""
    zeros: dict[str, float] = field(default_factory=dict)
    """Radians by which some joints' true angles exceed their readings. The refinement fits those that are named."""
    focal_scale: float = 1.0
    """The fitted focal length over the stated one."""
    covariance: np.ndarray = field(default_factory=lambda: np.full((UNKNOWNS, UNKNOWNS), np.inf))
    """Of the unknowns, from how far they move when each image is left out."""

    def camera_from_links(self, shape: RobotShape, shots: Shots, later: float = 0.0) -> np.ndarray:
        """(N, links, 4, 4) as each image shows them, or some seconds later."""
        zeros = [self.zeros.get(name, 0.0) for name in shape.joint_names]
        return self.camera_from_link @ shape.link_poses(shots.positions_seen(self.latency - later) + zeros)

    def lens(self, stated: Camera) -> Camera:
        """The stated lens, at any size, with the fitted focal length."""
        return replace(stated, fx=stated.fx * self.focal_scale, fy=stated.fy * self.focal_scale)


class Refiner:
    """Works on the images at one size.

    Args:
        shape: The robot.
        scenes: Each has its own background and lighting.
        side: The most pixels along an image's longer side.
        fit_latency: Whether the images' times are those of a recording.
    """

    def __init__(self, shape: RobotShape, scenes: Sequence[Shots], side: int, fit_latency: bool) -> None:
        self._shape = shape
        self._scenes = [shots.shrunk(side) for shots in scenes]
        self._camera = self._scenes[0].camera
        self._samples = 4 if max(self._camera.width, self._camera.height) <= 128 else 2
        self._fit_latency = fit_latency
        self._greys = [
            np.stack([cv2.cvtColor(image / 255, cv2.COLOR_RGB2GRAY) for image in equalised(shots.images)])
            for shots in self._scenes
        ]

    def refine(self, estimate: PoseEstimate, blur: float, steps: int, fit_focal: bool = False) -> PoseEstimate:
        """Takes up to `steps` steps. A wider `blur`, in pixels, pulls from farther away and is less exact."""
        for step in range(steps):
            if step % BACKGROUND_EVERY == 0:
                backgrounds = self._backgrounds(estimate, margin=round(1.5 * blur))
            edges, depths = [], []
            for shots, greys, background in zip(self._scenes, self._greys, backgrounds, strict=True):
                scene_edges, scene_depths = self._residuals(estimate, shots, greys, background, blur)
                edges += scene_edges
                depths += scene_depths
            if sum(len(each.errors) > UNKNOWNS for each in edges) < 2:
                return PoseEstimate(estimate.camera_from_link)
            hessians, gradients = normal_equations(edges, LEAST_EDGE_NOISE)
            depth_images = sum(len(each.errors) > 0 for each in depths)
            if depth_images:
                depth_hessians, depth_gradients = normal_equations(depths, LEAST_DEPTH_NOISE)
                hessians += DEPTH_WEIGHT * depth_hessians
                gradients += DEPTH_WEIGHT * depth_gradients
            if not fit_focal:
                hessians[:, FOCAL] = hessians[:, :, FOCAL] = gradients[:, FOCAL] = 0
            _hold_zeros_near_readings(hessians, gradients, estimate)
            change, covariance = solve(hessians, gradients)
            estimate = replace(
                _stepped(estimate, OVERSHOOT * change), covariance=OVERSHOOT**2 * covariance, depth_images=depth_images
            )
            if np.linalg.norm(change[:LATENCY]) * self._camera.fx < SETTLED_PIXELS:
                break
        return estimate

    def _backgrounds(self, estimate: PoseEstimate, margin: int) -> list[np.ndarray]:
        faces, camera = self._shape.faces(estimate.with_hand), estimate.lens(self._camera)
        covered = [
            silhouettes(self._shape, faces, estimate.camera_from_links(self._shape, each), camera)
            for each in self._scenes
        ]
        return [background_of(greys, masks, margin) for greys, masks in zip(self._greys, covered, strict=True)]

    def _residuals(
        self, estimate: PoseEstimate, shots: Shots, greys: np.ndarray, background: np.ndarray, blur: float
    ) -> tuple[list[Residuals], list[Residuals]]:
        """The residuals of edges and of depth, for each of a scene's images that shows the robot."""
        shape, camera = self._shape, estimate.lens(self._camera)
        links = estimate.camera_from_links(self._shape, shots)
        rates = np.zeros_like(links)
        if self._fit_latency:
            rates = (estimate.camera_from_links(self._shape, shots, VELOCITY_SECONDS) - links) / VELOCITY_SECONDS
        faces = shape.faces(estimate.with_hand)
        drawn = (RobotLayer.draw(shape, faces, poses, camera, self._samples) for poses in links)
        layers = {index: layer for index, layer in enumerate(drawn) if layer}
        if not layers:
            return [], []
        lights = shade(shape, list(layers.values()), [greys[index] for index in layers], background)
        joints = list(estimate.zeros)
        is_moved = shape.links_moved_by(joints)
        edges, depths = [], []
        for (index, layer), light in zip(layers.items(), lights, strict=True):
            rate = rates[index, shape.links[layer.faces]]
            velocities = np.einsum("fij,fj->fi", rate[:, :3, :3], shape.centres[layer.faces]) + rate[:, :3, 3]
            motion = FaceMotion(
                velocities, is_moved[shape.links[layer.faces]], shape.joint_twists(links[index], joints)
            )
            edges.append(edge_residuals(layer, light, motion, greys[index], background, camera, blur))
            if shots.depths is not None:
                depths.append(depth_residuals(layer, motion, shots.depths[index], estimate.depth_scale, camera))
        return edges, depths


def _hold_zeros_near_readings(hessians: np.ndarray, gradients: np.ndarray, estimate: PoseEstimate) -> None:
    """Adds a prior, shared among the images, for the joints whose zeros they hardly show."""
    weight = 1 / (USUAL_ZERO_ERROR**2 * len(hessians))
    hessians[:, UNKNOWNS:, UNKNOWNS:] += weight * np.eye(len(estimate.zeros))
    gradients[:, UNKNOWNS:] -= weight * np.array(list(estimate.zeros.values()))


def _stepped(estimate: PoseEstimate, change: np.ndarray) -> PoseEstimate:
    change = change / max(1, abs(change[FOCAL]) / LARGEST_FOCAL_STEP)
    motion = rigid(Rotation.from_rotvec(change[TURN]).as_matrix(), change[SHIFT])
    return replace(
        estimate,
        camera_from_link=motion @ estimate.camera_from_link,
        latency=estimate.latency + float(change[LATENCY]),
        depth_scale=estimate.depth_scale * float(np.exp(change[DEPTH_SCALE])),
        zeros={
            name: zero + float(step)
            for (name, zero), step in zip(estimate.zeros.items(), change[UNKNOWNS:], strict=True)
        },
        focal_scale=estimate.focal_scale * float(np.exp(change[FOCAL])),
    )
