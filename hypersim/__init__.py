"""HyperSim: from a room scan to a robot manipulation policy.

    import hypersim

    lab = hypersim.open("lab")
    env = lab.env("bin_sort")
    policy = lab.policy("bin_sort/checkpoint/act/base_sim")

Each name below is imported when it is first used, so importing the package loads neither torch nor a simulator.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hypersim.data.reader import Dataset as Dataset
    from hypersim.data.sampler import Batch as Batch
    from hypersim.data.sampler import Inputs as Inputs
    from hypersim.deploy.exported_policy import ExportedPolicy as ExportedPolicy
    from hypersim.errors import HyperSimError as HyperSimError
    from hypersim.errors import InputError as InputError
    from hypersim.expert.expert import Expert as Expert
    from hypersim.lab.asset import BuiltAsset as BuiltAsset
    from hypersim.lab.env_policy import EnvPolicy as EnvPolicy
    from hypersim.lab.lab import Lab as Lab
    from hypersim.lab.lab import init as init
    from hypersim.lab.lab import open as open
    from hypersim.lab.recording import Recording as Recording
    from hypersim.policy.checkpoint import load_policy as load_policy
    from hypersim.policy.interface import Policy as Policy
    from hypersim.policy.model import Model as Model
    from hypersim.policy.model import ModelConfig as ModelConfig
    from hypersim.policy.normaliser import Normaliser as Normaliser
    from hypersim.robot.declaration import EmbodimentSpec as EmbodimentSpec
    from hypersim.robot.declaration import Observation as Observation
    from hypersim.scene.scene_object import SceneObject as SceneObject
    from hypersim.sim.environment import TaskEnv as TaskEnv
    from hypersim.sim.episode import Episode as Episode
    from hypersim.sim.rollout import Hook as Hook
    from hypersim.sim.rollout import rollout as rollout
    from hypersim.skills.scene import Scene as Scene
    from hypersim.skills.skill import Action as Action
    from hypersim.skills.skill import Candidates as Candidates
    from hypersim.skills.skill import Skill as Skill

_MODULES = {
    "Action": "skills.skill",
    "Batch": "data.sampler",
    "BuiltAsset": "lab.asset",
    "Candidates": "skills.skill",
    "Dataset": "data.reader",
    "EmbodimentSpec": "robot.declaration",
    "EnvPolicy": "lab.env_policy",
    "Episode": "sim.episode",
    "Expert": "expert.expert",
    "ExportedPolicy": "deploy.exported_policy",
    "Hook": "sim.rollout",
    "HyperSimError": "errors",
    "InputError": "errors",
    "Inputs": "data.sampler",
    "Lab": "lab.lab",
    "Model": "policy.model",
    "ModelConfig": "policy.model",
    "Normaliser": "policy.normaliser",
    "Observation": "robot.declaration",
    "Policy": "policy.interface",
    "Recording": "lab.recording",
    "Scene": "skills.scene",
    "SceneObject": "scene.scene_object",
    "Skill": "skills.skill",
    "TaskEnv": "sim.environment",
    "init": "lab.lab",
    "load_policy": "policy.checkpoint",
    "open": "lab.lab",
    "rollout": "sim.rollout",
}
"""The module that defines each exported name."""

# `from hypersim import *` must not hide Python's own `open`.
__all__ = [name for name in _MODULES if name != "open"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hypersim' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hypersim.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
