from hypersim.data.mixture_config import MixtureSettings
from hypersim.policy.config import ActSettings, PolicySettings
from hypersim.robot.declaration import Observation

SIM_ONLY = MixtureSettings(sim="ad_sim")
BOTH = MixtureSettings(sim="ad_sim", demos=3, alpha=0.7)
TINY_ACT = ActSettings(channels=8, width=32, feedforward=64)


def tiny(**changes):
    return PolicySettings(**{"steps": 4, "batch_size": 8, "chunk": 4, "act": TINY_ACT} | changes)


def observation(episode, frame=0):
    images = {name: frames[frame] for name, frames in episode.images.items()}
    return Observation(images, episode.state[frame], episode.tool[frame], episode.goal, episode.instruction)
