import functools
import json
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image

from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import apply, look_at
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import ingest
from hypersim.scan.raw import OPENGL_FROM_OPENCV
from hypersim.scan.stored import open_capture
from hypersim.standin.room import example_room
from hypersim.standin.tracer import Tracer
from hypersim.standin.truth import surface_distances

CAMERA = Camera(128, 96, 90.0, 92.0, 65.0, 47.0)
ROOM_SIZE = np.array([5.0, 2.5, 4.0])
"""A closed room whose y is up."""
RED, BLUE = (220, 30, 30), (30, 30, 220)


class Shot(NamedTuple):
    pose: np.ndarray
    color: np.ndarray
    depth: np.ndarray


@functools.cache
def _tracer():
    return Tracer(example_room())


def photograph(pose, camera=CAMERA):
    picture = _tracer().trace(View(camera, pose))
    return Shot(pose, (255 * picture.light.clip(0, 1) ** (1 / 2.2)).astype(np.uint8), picture.depth.copy())


@functools.cache
def shots(camera=CAMERA):
    """Eight noiseless views of the sofa's corner, in the room's own frame."""
    eyes = [(0.7 - 0.17 * i, 0.3 + 0.02 * i * i, 1.4 + 0.1 * (i % 3)) for i in range(8)]
    return [photograph(look_at(eye, (-0.1 - 0.15 * i, 2.4, 0.7)), camera) for i, eye in enumerate(eyes)]


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, **options)


def millimetres(depth):
    return np.rint(depth * 1000).astype(np.uint16)


def lens(camera=CAMERA):
    return {
        "w": camera.width,
        "h": camera.height,
        "fl_x": camera.fx,
        "fl_y": camera.fy,
        "cx": camera.cx,
        "cy": camera.cy,
    }


def write_transforms(folder, edit=lambda index: None, stored=lambda pose: pose @ OPENGL_FROM_OPENCV):
    """A nerfstudio capture of `shots`; `edit` may change its index in place."""
    frames = []
    for i, shot in enumerate(shots()):
        save(folder / f"images/{i}.png", shot.color)
        save(folder / f"depth/{i}.png", millimetres(shot.depth))
        names = {"file_path": f"images/{i}.png", "depth_file_path": f"depth/{i}.png"}
        frames.append(names | {"transform_matrix": stored(shot.pose).tolist()})
    index = lens() | {"frames": frames}
    edit(index)
    (folder / "transforms.json").write_text(json.dumps(index))
    return folder


def write_cloud(path, points, kind="float"):
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property {kind} {axis}\n" for axis in "xyz") + "end_header\n"
    path.write_bytes(header.encode() + points.astype("<f4" if kind == "float" else "<f8").tobytes())
    return path


def seen_points():
    return np.concatenate([apply(s.pose, CAMERA.rays() * s.depth[..., None]).reshape(-1, 3) for s in shots()])


def ingested(source, **settings):
    out = source.parent / f"{source.name}.out"
    metrics = ingest(source, ScanSettings.model_validate(settings), out)
    return open_capture(out), metrics


def surface_error(capture, scan_from_room=None, percentile=50):
    """Metres from the capture's depth, as points, to the true room."""
    points = []
    for frame in capture.frames:
        depth = frame.depth()
        points.append(
            apply(frame.view.world_from_camera, (frame.view.camera.rays() * depth[..., None])[depth > 0])[::17]
        )
    distances = surface_distances(np.concatenate(points), np.eye(4) if scan_from_room is None else scan_from_room)
    return np.percentile(distances, percentile)


def color_error(frame):
    """Mean levels between a frame and a true photograph from its view."""
    return np.abs(
        frame.color() - photograph(frame.view.world_from_camera, frame.view.camera).color.astype(float)
    ).mean()


def write_room(path, transform=None, inside_out=False):
    """A textured mesh of `ROOM_SIZE`. Its upper half is red, and its lower half blue."""
    box = trimesh.creation.box(ROOM_SIZE)
    texture = Image.fromarray(np.repeat(np.array([[RED], [BLUE]], np.uint8), 64, axis=0).repeat(8, axis=1))
    uv = np.c_[np.full(8, 0.5), 0.5 + 0.98 * box.vertices[:, 1] / ROOM_SIZE[1]]
    material = trimesh.visual.material.SimpleMaterial(texture, diffuse=(255, 255, 255, 255))
    vertices = box.vertices if transform is None else apply(transform, box.vertices)
    visual = trimesh.visual.TextureVisuals(uv, material)
    path.parent.mkdir(exist_ok=True)
    trimesh.Trimesh(vertices, box.faces if inside_out else box.faces[:, ::-1], visual=visual).export(path)
    return path
