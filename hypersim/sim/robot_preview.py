"""A picture by which a user checks a robot's description."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, invert, look_at
from hypersim.render.raster import RasterRenderer
from hypersim.render.scene import Lighting
from hypersim.render.sheet import contact_sheet, save_png
from hypersim.sim.still_scene import StillScene, at_width, example_layout
from hypersim.sim.task_setup import TaskSetup, arm_points

CAMERA = Camera.from_fov(480, 360, 0.8)
OUTSIDE_DIRECTIONS = np.array([(0.7, -0.6, 0.4), (0.0, -0.98, 0.2)])
"""From the workcell to the cameras that show all of it."""
HAND_DISTANCE = 0.32
AXIS_LENGTH = 0.03
AXIS_COLORS = ((230, 30, 30), (20, 170, 20), (40, 70, 240))


def save_robot_preview(setup: TaskSetup, path: Path) -> None:
    """Writes a PNG of the robot at home, of its first hand open and closed, and of what each camera sees."""
    scene = StillScene(setup, example_layout(setup))
    robot = setup.robot
    corners = np.outer([-0.5, 0.5], (*setup.surface.size, 0)) + np.array([0, 0, setup.surface.height])
    points = np.r_[arm_points(robot, setup.cell_from_base, robot.home), corners]
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    distance = 1.6 * np.linalg.norm(np.ptp(points, axis=0))
    outside = [View(CAMERA, look_at(centre + distance * direction, centre)) for direction in OUTSIDE_DIRECTIONS]
    cameras = [replace(view, camera=at_width(view.camera, CAMERA.width)) for view in scene.camera_views.values()]
    rows = [scene.render(outside), [_hand(setup, opening) for opening in (1.0, 0.0)], scene.render(cameras)]
    labels = [
        "The robot at home.",
        "The gripper open and closed. The tool's x (red) points to the fingertips, and its y (green) across them.",
        f"What the cameras see: {', '.join(scene.camera_views)}.",
    ]
    save_png(path, contact_sheet(rows, labels))


def _hand(setup: TaskSetup, opening: float) -> np.ndarray:
    """The hand from the side, with the tool's axes drawn over it."""
    robot = setup.robot
    state = robot.home
    state[robot.groups.grippers] = opening
    tool = robot.tool_poses(state)[0]
    side = np.sign(tool[:3, 2] @ tool[:3, 3]) or 1
    eye, target = apply(tool, np.array([(-0.04, 0, side * HAND_DISTANCE), (-0.04, 0, 0)]))
    view = View(CAMERA, look_at(eye, target, up=-tool[:3, 0]))
    renderer = RasterRenderer(setup.render)
    # The body comes first among the drawables, and then each link of the first arm.
    hand = slice(len(robot.arms[0].home), len(robot.arms[0].chain.links) + 1)
    renderer.set_scene(robot.drawables()[hand], Lighting())
    (image,) = renderer.render(robot.link_poses(state)[hand], [view])
    ends = apply(invert(view.world_from_camera) @ tool, np.r_[np.zeros((1, 3)), AXIS_LENGTH * np.eye(3)])
    origin, *tips = CAMERA.project(ends).astype(int).tolist()
    for tip, color in zip(tips, AXIS_COLORS, strict=True):
        cv2.line(image, origin, tip, color, 2, cv2.LINE_AA)
    return image
