"""EnvPool's Meta-World, which is written in C++, under Meta-World's scripted expert."""

import re
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import envpool
import envpool_assets
import mujoco
import numpy as np

from benchmarks.peers.bin_picking import CAMERAS, MODEL, expert_episode, timed
from benchmarks.side import Samples

TASK = "MetaWorld/BinPicking-v3"
ASSETS = "mujoco/metaworld/assets"
EFFECTS = re.compile(r'\b(shadowsize|offsamples|reflectance)="[^"]*"')
SKYBOX = re.compile(r'<texture type="skybox"[^>]*>')


def _copy_plain_assets(root: Path) -> None:
    """EnvPool has no switches for shadows, reflections, multisampling and the skybox, so its models lose them."""
    shutil.copytree(Path(envpool_assets.__path__[0], ASSETS), root / ASSETS)
    for file in (root / ASSETS).rglob("*.xml"):
        file.write_text(SKYBOX.sub("", EFFECTS.sub(r'\1="0"', file.read_text("utf-8"))), "utf-8")


def generate(size: tuple[int, int], picture: str) -> Samples:
    """As for Meta-World itself: resets, the expert, physics and drawing."""
    with tempfile.TemporaryDirectory() as root:
        _copy_plain_assets(Path(root))
        model = mujoco.MjModel.from_xml_path(str(Path(root, ASSETS, MODEL)))
        rendering = {"render_mode": "rgb_array", "render_width": size[0], "render_height": size[1]}
        env = envpool.make_gymnasium(TASK, num_envs=1, num_threads=1, seed=0, base_path=root, **rendering)

    def step(action: np.ndarray) -> tuple[np.ndarray, bool]:
        observations, _, _, _, info = env.step(action[None])
        return observations[0], info["success"][0]

    def film() -> list[np.ndarray]:
        return [env.render(camera_id=model.camera(name).id)[0] for name in CAMERAS]

    def episode() -> int:
        return expert_episode(env.reset()[0][0], step, film)

    return timed(f"EnvPool is {version('envpool')}.", model, episode, film, picture)
