"""Photographs of a robot in the example room, drawn by the stand-in's ray tracer."""

import json

import numpy as np
from PIL import Image

from hypersim.calibration.search import angle_between
from hypersim.geometry import shapes
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import from_rpy, invert, look_at, rigid
from hypersim.scan.stored import CaptureWriter
from hypersim.standin.room import SCAN_FROM_ROOM, example_room
from hypersim.standin.sensor import ROBOT, SCANNER, measure_depth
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
        state = bent(robot, rng, 0.8)
        poses = ROOM_FROM_BASE @ robot.link_poses(state)
        traced = tracer.trace(View(camera, ROOM_FROM_BASE @ base_from_camera), poses)
        color = ROBOT.develop(traced.light, ROBOT.wanted_gain(traced.light) * rng.uniform(0.85, 1.15), rng)
        Image.fromarray(color).save(folder / "images" / f"{index}.jpg", quality=90)
        if depth:
            millimetres = 1000 * measure_depth(traced.depth, camera, rng)
            Image.fromarray(millimetres.astype(np.uint16)).save(folder / "depth" / f"{index}.png")
        rows.append(",".join([f"{index}.jpg", *(f"{angle:.6f}" for angle in state[robot.groups.joints])]))
    (folder / "joints.csv").write_text("\n".join(rows) + "\n")
    matrix = [camera.fx, 0, camera.cx - 0.5, 0, camera.fy, camera.cy - 0.5, 0, 0, 1]
    lens = {"width": camera.width, "height": camera.height, "k": matrix, "d": []}
    (folder / "camera_info.yaml").write_text(json.dumps(lens))
    return base_from_camera


def room_with_table(robot, height=0.76):
    """The example room with a table in it, and `room_from_base` of the robot at that table."""
    room_from_base = robot.cell_from_base(height)
    near = room_from_base[0, 3] - 0.2 if robot.settings.mount == "surface" else -0.3
    top = shapes.box((0.5 - near, 1.2, 0.04)).moved(rigid(position=((0.5 + near) / 2, 0, height - 0.02)))
    return [*example_room(), top], room_from_base


def write_scan(folder, robot, states, base_from_cameras, rng, width=160, drift=0.004, room=None):
    """Writes a hand-held RGB-D scan and `joints.csv`, and returns `scan_from_base`.

    Each joint's reading is off by about 0.2°. The tracker jitters, and by the last frame has drifted by about `drift`
    metres and radians along each axis.
    """
    meshes, room_from_base = room or room_with_table(robot)
    tracer, writer = Tracer(meshes, robot.meshes), CaptureWriter(folder)
    camera = Camera.from_fov(width, width * 3 // 4, np.radians(70))
    errors = np.cumsum(rng.normal(0, drift / np.sqrt(len(states)), (len(states), 6)), axis=0)
    errors += rng.normal(0, 0.001, errors.shape) - errors.mean(axis=0)
    zeros = rng.normal(0, np.radians(0.2), len(robot.lower))
    rows = [",".join(["image", *robot.groups.joint_names])]
    for index, (state, base_from_camera, error) in enumerate(zip(states, base_from_cameras, errors, strict=True)):
        room_from_camera = room_from_base @ base_from_camera
        traced = tracer.trace(View(camera, room_from_camera), room_from_base @ robot.link_poses(state))
        color = SCANNER.develop(traced.light, SCANNER.wanted_gain(traced.light), rng)
        reported = SCAN_FROM_ROOM @ room_from_camera @ from_rpy(error[:3], error[3:])
        writer.add(View(camera, reported), color, measure_depth(traced.depth, camera, rng))
        rows.append(",".join([f"{index:05d}.jpg", *(f"{angle:.6f}" for angle in state[robot.groups.joints] + zeros)]))
    writer.finish()
    (folder / "joints.csv").write_text("\n".join(rows) + "\n")
    return SCAN_FROM_ROOM @ room_from_base


def walk_around(robot, state, rng, count=10, arc=4.0):
    """`base_from_camera` of a scanner that looks down at the robot from an arc of so many radians."""
    places = robot.link_poses(state)[:, :3, 3]
    centre, distance = (
        (places.min(axis=0) + places.max(axis=0)) / 2,
        0.45 + 0.7 * np.linalg.norm(np.ptp(places, axis=0)),
    )
    headings = rng.uniform(-np.pi, np.pi) + np.linspace(0, arc, count)
    eyes = centre + distance * np.column_stack([np.cos(headings), np.sin(headings), rng.uniform(0.3, 0.8, count)])
    return [look_at(eye, rng.normal(centre, 0.08)) for eye in eyes]


def bent(robot, rng, by=0.5):
    """A state with each joint up to so many radians from home."""
    state = robot.home
    joints = state[robot.groups.joints] + rng.uniform(-by, by, len(robot.lower))
    state[robot.groups.joints] = np.clip(joints, robot.lower, robot.upper)
    return state


def pose_error(found, truth):
    """Millimetres and degrees."""
    return 1000 * np.linalg.norm((invert(truth) @ found)[:3, 3]), np.degrees(angle_between(found, truth))
