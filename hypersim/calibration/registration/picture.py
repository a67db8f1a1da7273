"""The picture by which a person checks a registration."""

from collections.abc import Sequence

import cv2
import numpy as np

from hypersim.calibration.overlay import OUTLINE, WIDTH, outlined, sheet_of
from hypersim.calibration.registration.depth_views import DepthView, PosedRobot, points_of
from hypersim.geometry.camera import View
from hypersim.geometry.transforms import apply, invert

HEIGHT = 480
PROJECTIONS = {"from above": (0, 1, 2, 1), "from the right": (0, 2, 1, -1), "from the front": (1, 2, 0, 1)}
"""The base's axes that run rightwards, upwards and along the view, and the sign of the last towards the viewer."""
SCANNED_CAMERA = (255, 0, 255)
DOT = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
SURROUNDINGS = 1.5
"""The scan is drawn within this many times the extent of the robot and its cameras."""


def draw_registration(
    shown: Sequence[tuple[DepthView, PosedRobot]], scan_from_base: np.ndarray, camera_paths: np.ndarray | None = None
) -> np.ndarray:
    """An RGB sheet: the scan from three sides with the robot's outline, then frames with the robot's outline.

    Args:
        shown: Frames, each with the robot in its posture.
        scan_from_base: The base's pose.
        camera_paths: (2, N, 3) in the base's frame: a wrist camera's places in the scan, and by the joints.
    """
    photographs, points, colors = [], [], []
    for each, robot in shown:
        camera, color = each.view.camera, each.color()
        scale = WIDTH / max(camera.width, camera.height)
        large = camera.resized(round(scale * camera.width), round(scale * camera.height))
        depth = robot.draw(View(large, each.view.world_from_camera), scan_from_base)[1]
        photographs.append(outlined(color, depth > 0))
        points.append(apply(invert(scan_from_base), points_of(each.view, each.depth)))
        colors.append(cv2.resize(color, (camera.width, camera.height), interpolation=cv2.INTER_AREA)[each.depth > 0])
    robot = shown[0][1]
    surface = robot.outer_surface(float(np.linalg.norm(robot.box.size)) / 150).points
    paths = np.zeros((2, 0, 3)) if camera_paths is None else camera_paths
    plans = [_plan(name, np.concatenate(points), np.concatenate(colors), surface, paths) for name in PROJECTIONS]
    return sheet_of(plans + photographs)


def _plan(name: str, points: np.ndarray, colors: np.ndarray, robot: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """An orthographic view. Each scanned camera is a dot, within a ring where the joints put it."""
    right, up, along, towards = PROJECTIONS[name]
    subject = np.concatenate([robot, paths[1]])
    centre = (subject.min(axis=0) + subject.max(axis=0)) / 2
    reach = SURROUNDINGS * np.ptp(subject, axis=0).max() / 2

    def pixels(places: np.ndarray) -> np.ndarray:
        scaled = (places - centre)[:, [right, up]] * (1, -1) * (HEIGHT - 1) / (2 * reach)
        return (scaled + np.array([WIDTH, HEIGHT]) / 2).astype(int)

    picture = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    near = np.flatnonzero((np.abs(points - centre) < reach).all(axis=1))
    near = near[np.argsort(towards * points[near, along])]
    columns, rows = np.moveaxis(pixels(points[near])[:, None] + DOT, -1, 0)
    picture[rows.clip(0, HEIGHT - 1), columns] = colors[near, None]
    covered = np.zeros((HEIGHT, WIDTH), np.uint8)
    columns, rows = pixels(robot).T
    covered[rows, columns] = 1
    picture = outlined(picture, cv2.morphologyEx(covered, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)))
    for scanned, predicted in zip(pixels(paths[0]).tolist(), pixels(paths[1]).tolist(), strict=True):
        cv2.circle(picture, predicted, 5, OUTLINE, 1, cv2.LINE_AA)
        cv2.circle(picture, scanned, 2, SCANNED_CAMERA, cv2.FILLED, cv2.LINE_AA)
    cv2.putText(picture, name, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (30, 30, 30), 1, cv2.LINE_AA)
    return picture
