"""A toy task that needs no simulator: a point robot goes to the red square that its two cameras show."""

import numpy as np

from hypersim.data.config import VideoSettings
from hypersim.data.encode import encode_episode
from hypersim.data.writer import write_dataset
from hypersim.geometry.camera import Camera
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.sim.episode import Attempt, Episode, Labels
from hypersim.skills.failures import ExpertFailure

AXES = np.array([1, 0, 0, 0, 1, 0], np.float32)


def declaration(width=32, height=24):
    cameras = {name: Camera.from_fov(width, height, 1.2) for name in ("head", "wrist")}
    return EmbodimentSpec(robot="point", joints=("x", "y", "still"), rate=10, cameras=cameras)


DECLARATION = declaration()


def stamp(seed, frame):
    """The colour of a frame's top rows, which tells it from its neighbours and from other episodes' frames."""
    return np.array([30 + seed * 37 % 200, 30 + frame * 23 % 200, 200 - seed * 11 % 150])


def poses(joints):
    return np.hstack([joints[:, :3], np.tile(AXES, (len(joints), 1))]).astype(np.float32)


def episode(seed, length=None, declared=DECLARATION, labelled=True, perturbed_at=(), goal=0):
    length = length or 6 + seed % 5
    target = np.append(np.random.default_rng(seed).uniform(-0.3, 0.3, 2), 0)
    path = target * (1 - 0.7 ** np.arange(length + 1))[:, None]
    state = np.hstack([path[:-1], np.ones((length, 1))]).astype(np.float32)
    action = np.hstack([path[1:], np.arange(length)[:, None] < 5]).astype(np.float32)
    images = {}
    for shade, (name, camera) in enumerate(declared.cameras.items()):
        frames = np.full((length, camera.height, camera.width, 3), 90 + 60 * shade, np.uint8)
        x, y = ((0.5 + target[0]) * camera.width, (0.6 + 0.8 * target[1]) * camera.height)
        frames[:, round(y) - 2 : round(y) + 2, round(x) - 2 : round(x) + 2] = (220, 30, 30)
        frames[:, :4] = np.array([stamp(seed, frame) for frame in range(length)])[:, None, None]
        images[name] = frames
    labels = Labels(
        subtask=np.zeros(length, int),
        phase=np.arange(length) % 3,
        perturbed=np.isin(np.arange(length), perturbed_at),
        target=np.tile(np.append(target, 0), (length, 1)).astype(np.float32),
        waypoint=poses(np.tile(target, (length, 1))),
        target_ellipse=np.tile(np.float32([0.5 + target[0], 0.6 + 0.8 * target[1], 0, 0, 0]), (length, len(images))),
    )
    tool_action = np.hstack([poses(action), action[:, -1:]])
    instruction = f"Go to the red square, for goal {goal}."
    return Episode(images, state, poses(state), action, tool_action, instruction, goal, labels if labelled else None)


def write(folder, episodes, source="sim", declared=DECLARATION, **video):
    settings = VideoSettings(**video)
    write_dataset(folder, declared, source, (encode_episode(e, declared.rate, settings) for e in episodes), settings)
    return folder


def sim_and_demos(folder, sim=12, demos=5):
    return (
        write(folder / "sim", map(episode, range(sim)), file_seconds=3),
        write(folder / "demos", (episode(100 + i, labelled=False) for i in range(demos)), "stand-in"),
    )


def named(sim, demos):
    """The folders as a mixture in the paper's form names them."""
    return {"sim": sim, "demos": demos} if demos else {"sim": sim}


def flaky_demonstrator(layout):
    if layout.index % 3 == 2:
        return Attempt(layout.index, layout.seed, 1, failure=ExpertFailure.DROPPED)
    return Attempt(layout.index, layout.seed, 0, episode(layout.seed))
