"""Photographs of a robot in the example room, drawn by the stand-in's ray tracer."""

import json

import numpy as np
from PIL import Image

from hypersim.calibration.search import angle_between
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import invert, look_at, rigid
from hypersim.standin.room import example_room
from hypersim.standin.sensor import ROBOT, measure_depth
from hypersim.standin.tracer import Tracer

ROOM_FROM_BASE = rigid(position=(0, 0, 0.7))


def write_photographs(folder, robot, rng, count=8, width=320, depth=False):
    """Writes a folder of photographs from a random place around the robot, and returns `base_from_camera`."""
    reach = np.linalg.norm(robot.tool_poses(robot.home)[0, :3, 3])
    heading = rng.uniform(-np.pi, np.pi)
    eye = reach * np.array([2 * np.cos(heading), 2 * np.sin(heading), rng.uniform(0.5, 2)])
    target = reach * rng.normal((0.2, 0, 0.6), 0.1)
    base_from_camera = look_at(eye, target, rng.normal((0, 0, 1), 0.3))
    camera = Camera.from_fov(width, width * 3 // 4, np.radians(70))
    tracer = Tracer(example_room(), robot.meshes)
    (folder / "images").mkdir(parents=True)
    (folder / "depth").mkdir()
    rows = [",".join(["image", *robot.groups.joint_names])]
    for index in range(count):
        state = robot.home
        joints = state[robot.groups.joints] + rng.uniform(-0.8, 0.8, len(robot.lower))
        state[robot.groups.joints] = joints = np.clip(joints, robot.lower, robot.upper)
        poses = ROOM_FROM_BASE @ robot.link_poses(state)
        traced = tracer.trace(View(camera, ROOM_FROM_BASE @ base_from_camera), poses)
        color = ROBOT.develop(traced.light, ROBOT.wanted_gain(traced.light) * rng.uniform(0.85, 1.15), rng)
        Image.fromarray(color).save(folder / "images" / f"{index}.jpg", quality=90)
        if depth:
            millimetres = 1000 * measure_depth(traced.depth, camera, rng)
            Image.fromarray(millimetres.astype(np.uint16)).save(folder / "depth" / f"{index}.png")
        rows.append(",".join([f"{index}.jpg", *(f"{angle:.6f}" for angle in joints)]))
    (folder / "joints.csv").write_text("\n".join(rows) + "\n")
    matrix = [camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5, 0, 0, 1]
    lens = {"width": camera.width, "height": camera.height, "k": matrix, "d": []}
    (folder / "camera_info.yaml").write_text(json.dumps(lens))
    return base_from_camera


def pose_error(found, truth):
    """Millimetres and degrees."""
    return 1000 * np.linalg.norm((invert(truth) @ found)[:3, 3]), np.degrees(angle_between(found, truth))
