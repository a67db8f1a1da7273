"""Meta-World's scripted expert at bin picking, filmed by a still camera and a wrist camera at 10 Hz."""

import warnings
from importlib.metadata import version

import imageio.v3 as imageio
import metaworld
import mujoco
import numpy as np
from metaworld.policies import SawyerBinPickingV3Policy

from benchmarks.side import Samples, rates

TASK = "bin-picking-v3"
CAMERAS = "corner", "gripperPOV"
RATE = 10


def _plain_renderer(model: mujoco.MjModel, size: tuple[int, int]) -> mujoco.Renderer:
    """MuJoCo's own renderer, without Gymnasium's wrapper and with everything optional off."""
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.global_.offwidth, model.vis.global_.offheight = size
    renderer = mujoco.Renderer(model, width=size[0], height=size[1])
    for flag in ("SHADOW", "REFLECTION", "SKYBOX", "FOG", "HAZE"):
        renderer.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
    return renderer


def generate(size: tuple[int, int], picture: str) -> Samples:
    """Resets, the expert, physics and drawing. Nothing is encoded or written, and a failed episode's images count."""
    warnings.filterwarnings("ignore", "Constant")  # the expert's remark that its actions are clipped
    benchmark, expert = metaworld.MT1(TASK, seed=0), SawyerBinPickingV3Policy()
    env, tasks = benchmark.train_classes[TASK](), iter(benchmark.train_tasks * 100)
    renderer, steps_a_frame = _plain_renderer(env.model, size), round(1 / (RATE * env.dt))
    lengths = []

    def film(camera: str) -> np.ndarray:
        renderer.update_scene(env.data, camera)
        return renderer.render()

    def episode() -> int:
        env.set_task(next(tasks))
        observation, _ = env.reset()
        images: list[np.ndarray] = []
        for step in range(env.max_path_length):
            if step % steps_a_frame == 0:
                images += map(film, CAMERAS)
            observation, _, _, _, info = env.step(expert.get_action(observation))
            if info["success"]:
                break
        lengths.append(len(images))
        return len(images)

    episode()
    imageio.imwrite(picture, np.hstack([film(camera) for camera in CAMERAS]))
    values = rates(episode, seconds=2)
    note = (
        f"Meta-World {version('metaworld')} on MuJoCo {version('mujoco')}: episodes of {np.mean(lengths):.0f} images, "
        f"at {np.median(values) / np.mean(lengths):.2f} episodes a core-second."
    )
    return Samples(values, note)
