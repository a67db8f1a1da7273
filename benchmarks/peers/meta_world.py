"""Meta-World's scripted expert at bin picking, filmed by a still camera and a wrist camera at 10 Hz."""

import itertools
from importlib.metadata import version
from pathlib import Path

import metaworld
import mujoco
import numpy as np

from benchmarks.peers.bin_picking import CAMERAS, MODEL, Film, expert_episode, timed
from benchmarks.side import Samples

TASK = "bin-picking-v3"


class _BinPicking:
    def __init__(self) -> None:
        benchmark = metaworld.MT1(TASK, seed=0)
        self.env = benchmark.train_classes[TASK]()
        self._tasks = itertools.cycle(benchmark.train_tasks)

    def episode(self, film: Film) -> int:
        self.env.set_task(next(self._tasks))
        return expert_episode(self.env.reset()[0], self._step, film)

    def _step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        observation, _, _, _, info = self.env.step(action)
        return observation, info["success"]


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
    task = _BinPicking()
    renderer = _plain_renderer(task.env.model, size)

    def film() -> list[np.ndarray]:
        images = []
        for camera in CAMERAS:
            renderer.update_scene(task.env.data, camera)
            images.append(renderer.render())
        return images

    note = f"Meta-World is {version('metaworld')}, on MuJoCo {version('mujoco')}."
    return timed(note, task.env.model, lambda: task.episode(film), film, picture)


def save_episode(episode: str) -> Samples:
    """Writes the model's path and one episode's joint positions at each frame, for a peer that only draws."""
    task = _BinPicking()
    positions = []

    def note_positions() -> list[np.ndarray]:
        positions.append(task.env.data.qpos.copy())
        return []

    task.episode(note_positions)
    np.savez(episode, model=str(Path(metaworld.__file__).with_name("assets") / MODEL), positions=positions)
    return Samples([])
