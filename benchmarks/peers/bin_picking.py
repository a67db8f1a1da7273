"""What the peers that draw Meta-World's bin picking share: its cameras, its scripted expert and the account given."""

import warnings
from collections.abc import Callable

import mujoco
import numpy as np
from PIL import Image

from benchmarks.side import Samples, rates

MODEL = "sawyer_xyz/sawyer_bin_picking.xml"
CAMERAS = "corner", "gripperPOV"
STEPS_A_FRAME = 8
"""A step is 12.5 ms, so frames come at 10 Hz."""
MAX_STEPS = 500
LAST_DRAWN_GROUP = 2

Film = Callable[[], list[np.ndarray]]
"""Draws each of the cameras."""


def expert_episode(observation: np.ndarray, step: Callable[[np.ndarray], tuple[np.ndarray, bool]], film: Film) -> int:
    """Runs the expert from a first observation until `step` reports success, and returns the number of images."""
    from metaworld.policies import SawyerBinPickingV3Policy

    warnings.filterwarnings("ignore", "Constant")  # the expert's remark that its actions are clipped
    expert = SawyerBinPickingV3Policy()
    images = 0
    for number in range(MAX_STEPS):
        if number % STEPS_A_FRAME == 0:
            images += len(film())
        observation, succeeded = step(expert.get_action(observation))
        if succeeded:
            break
    return images


def timed(note: str, model: mujoco.MjModel, episode: Callable[[], int], film: Film, picture: str) -> Samples:
    """Images a core-second. `episode` returns its number of images; a first one warms the peer up."""
    lengths = []

    def counted() -> int:
        lengths.append(episode())
        return lengths[-1]

    episode()
    Image.fromarray(np.hstack(film())).save(picture)
    values = rates(counted, seconds=2)
    is_drawn_mesh = (model.geom_group <= LAST_DRAWN_GROUP) & (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
    triangles = int(model.mesh_facenum[model.geom_dataid[is_drawn_mesh]].sum())
    return Samples(values, note, {"images_an_episode": np.mean(lengths), "triangles": triangles, "splats": 0})
