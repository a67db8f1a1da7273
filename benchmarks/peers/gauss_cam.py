"""Draws splats with gausscam, on whichever Vulkan driver the environment names."""

import numpy as np
from gausscam.backends.webgpu import Pipeline
from gausscam.synthetic import make_scene

from benchmarks.side import Samples, rates
from benchmarks.splat_scene import SplatScene

OPENCV_FROM_OPENGL = np.diag([1, -1, -1, 1]).astype(np.float32)
VARIANT = "optcol"
"""On lavapipe `opt` is no faster, and `base` draws black pictures."""


def save_wall(count: int, scene: str) -> Samples:
    """The scene of gausscam's own benchmark: a wall that fills the picture, without the landmark before it."""
    made = make_scene(n=count + 1, width=320, height=240)
    means, scales, quats, opacities = (made[name][:count] for name in ("xyz", "scale", "rot", "opacity"))
    colors = np.random.default_rng(0).normal(size=(count, 3))
    SplatScene(means, scales, quats, opacities, colors, OPENCV_FROM_OPENGL[None], made["fovy"]).save(scene)
    return Samples([])


def _pipeline(given: SplatScene, size: tuple[int, int], capacity: int | None) -> Pipeline:
    cloud = {"xyz": given.means, "rot": given.quats, "scale": given.scales, "opacity": given.opacities, "sh": given.sh}
    camera = {"W": size[0], "H": size[1], "fovy": given.vertical_fov.item()}
    pose = {"cam_pos": np.zeros((1, 3), np.float32), "cam_xmat": np.eye(3, dtype=np.float32)[None]}
    return Pipeline({**cloud, **camera, **pose, "slots": np.zeros(0, np.int32)}, variant=VARIANT, cap=capacity)


def _image(pipeline: Pipeline, world_from_camera: np.ndarray) -> np.ndarray:
    pose = world_from_camera @ OPENCV_FROM_OPENGL
    pipeline.set_cam(pose[:3, 3], pose[:3, :3])
    return pipeline.unpack(*pipeline.render_frame())[0][0]


def _pairs(pipeline: Pipeline, world_from_camera: np.ndarray) -> int:
    """How many (Gaussian, tile) pairs a view has."""
    _image(pipeline, world_from_camera)
    return int(np.frombuffer(pipeline.queue.read_buffer(pipeline.b_counts), np.uint32)[-1])


def draw(scene: str, size: tuple[int, int], pictures: str) -> Samples:
    """Its sort runs over the whole capacity for pairs, so that is first cut to the least that holds these views."""
    given = SplatScene.load(scene)
    pipeline = _pipeline(given, size, None)
    pairs = max(_pairs(pipeline, pose) for pose in given.world_from_cameras)
    pipeline.device.destroy()
    pipeline = _pipeline(given, size, max(1, pairs))

    def images() -> list[np.ndarray]:
        return [_image(pipeline, pose) for pose in given.world_from_cameras]

    np.save(pictures, images())
    return Samples(rates(lambda: len(images()), seconds=0))
