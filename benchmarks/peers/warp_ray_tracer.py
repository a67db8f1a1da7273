"""mujoco-warp's ray tracer on the CPU. It draws an episode of Meta-World's, with or without a room of splats."""

import itertools
from importlib.metadata import version

import mujoco
import mujoco_warp
import numpy as np
import warp

from benchmarks.peers.bin_picking import CAMERAS, LAST_DRAWN_GROUP, timed
from benchmarks.side import Samples
from benchmarks.splat_scene import SplatScene

SH_DEGREE_0 = 0.28209479
POSES = "geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir"
FRAME_STRIDE = 4
"""Only every so many frames are drawn, to keep the row short."""


def draw(episode: str, size: tuple[int, int], picture: str, splats: str | None = None) -> Samples:
    """Only drawing counts: the joint positions are Meta-World's, and no physics runs. Shadows are off."""
    warp.set_device("cpu")
    recorded = np.load(episode)
    model = mujoco.MjModel.from_xml_path(str(recorded["model"]))
    data = mujoco.MjData(model)
    room = {}
    if splats:
        scene = SplatScene.load(splats)
        colors = np.clip(0.5 + SH_DEGREE_0 * scene.sh, 0, 1)
        room = {
            "splat_position": scene.means,
            "splat_rotation": scene.quats,
            "splat_scale": scene.scales,
            "splat_rgba": np.column_stack([colors, scene.opacities]),
        }
        model.geom("floor").group = LAST_DRAWN_GROUP + 1
    mujoco.mj_forward(model, data)
    warp_model, warp_data = mujoco_warp.put_model(model), mujoco_warp.put_data(model, data)
    context = mujoco_warp.create_render_context(
        model, cam_res=tuple(size), render_rgb=True, render_depth=False, cam_active=list(CAMERAS), **room
    )

    def film() -> list[np.ndarray]:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        for field in POSES:
            poses = getattr(warp_data, field).numpy()
            poses[:] = getattr(data, field).reshape(poses.shape)
        mujoco_warp.refit_bvh(warp_model, warp_data, context)
        mujoco_warp.render(warp_model, warp_data, context)
        bgra = context.rgb_data.numpy().view(np.uint8).reshape(len(CAMERAS), size[1], size[0], 4)
        return list(bgra[..., 2::-1].copy())

    def replay() -> int:
        images = 0
        for positions in itertools.islice(recorded["positions"], 0, None, FRAME_STRIDE):
            data.qpos = positions
            images += len(film())
        return images

    note = f"mujoco-warp is {version('mujoco-warp')}. It only draws, and runs no physics."
    values, _, facts = timed(note, model, replay, film, picture)
    whole = {"images_an_episode": len(CAMERAS) * len(recorded["positions"]), "splats": len(room.get("splat_rgba", ()))}
    return Samples(values, note, (facts or {}) | whole)
