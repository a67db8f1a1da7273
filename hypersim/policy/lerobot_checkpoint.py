"""A folder that `lerobot-train` saved, run with its own configuration, weights and processors."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hypersim.data.schema import image_key
from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.policy.card import WEIGHTS
from hypersim.policy.config import ExternalPolicySettings
from hypersim.policy.device import pick_device
from hypersim.policy.lerobot import (
    ACTION,
    OBS_STATE,
    PreTrainedConfig,
    get_policy_class,
    load_lerobot_weights,
    make_pre_post_processors,
)
from hypersim.robot.declaration import EmbodimentSpec, Observation

CONFIG = "config.json"
MAX_PLAUSIBLE_ANGLE = 2 * math.pi
OPENING_SLACK = 0.1


class LeRobotCheckpoint:
    """Gives the policy `observation.state`, the cameras and the instruction, and takes its `action`."""

    def __init__(self, settings: ExternalPolicySettings, declaration: EmbodimentSpec, device: str) -> None:
        assert settings.lerobot is not None
        folder = _pretrained_folder(settings.lerobot)
        place = str(pick_device(device))
        try:
            config = PreTrainedConfig.from_pretrained(folder)
            config.device = place
            # The checkpoint holds every weight, so a backbone's first ones need not be downloaded.
            if hasattr(config, "pretrained_backbone_weights"):
                config.pretrained_backbone_weights = None
            self._policy = get_policy_class(config.type)(config)
            self._before, self._after = make_pre_post_processors(
                config, pretrained_path=str(folder), preprocessor_overrides={"device_processor": {"device": place}}
            )
        except Exception as error:
            raise HyperSimError(f"LeRobot could not open {folder}: {error}") from error
        load_lerobot_weights(self._policy, folder / WEIGHTS)
        self._policy.to(place).eval()
        self._cameras = _cameras_by_key(config, settings, declaration)
        self._in_joints = declaration.action == "joint"
        self._scale, self._offset = _units(settings, declaration)
        _require_size(config.input_features.get(OBS_STATE), declaration.groups.state_size, "state")
        _require_size(config.output_features.get(ACTION), declaration.action_size, "action")
        self._require_stated_units(declaration)

    def reset(self) -> None:
        self._policy.reset()

    def act(self, observation: Observation) -> np.ndarray:
        state = observation.state * self._scale + self._offset
        batch: dict[str, Any] = {OBS_STATE: torch.tensor(state, dtype=torch.float32)[None]}
        for key, camera in self._cameras.items():
            batch[key] = torch.tensor(observation.images[camera]).permute(2, 0, 1)[None] / 255
        with torch.inference_mode():
            predicted = self._policy.select_action(self._before(batch | {"task": observation.instruction}))
            action = self._after(predicted)[0].float().cpu().numpy()
        return (action - self._offset) / self._scale if self._in_joints else action

    def _require_stated_units(self, declaration: EmbodimentSpec) -> None:
        """Refuses a checkpoint whose mean training state is no state of a robot in the units that the study states."""
        groups = declaration.groups
        for step in self._before.steps:
            mean = (getattr(step, "stats", None) or {}).get(OBS_STATE, {}).get("mean")
            if mean is None:
                continue
            stored = torch.as_tensor(mean).cpu().numpy().ravel()
            state = (stored - self._offset) / self._scale
            openings = state[groups.grippers]
            wrong_openings = openings.min() < -OPENING_SLACK or openings.max() > 1 + OPENING_SLACK
            if wrong_openings or np.abs(state[groups.joints]).max() > MAX_PLAUSIBLE_ANGLE:
                raise InputError(
                    f"the LeRobot checkpoint's mean state is {stored.round(2)}, which is in other units than the "
                    "study says. Set its `angle_unit` and `gripper_range`."
                )


def _pretrained_folder(given: Path) -> Path:
    for folder in (given, given / "pretrained_model"):
        if (folder / CONFIG).is_file():
            return folder
    raise InputError(f"{given.name} has no {CONFIG}. Give a folder such as checkpoints/last/pretrained_model.")


def _cameras_by_key(config: Any, settings: ExternalPolicySettings, declaration: EmbodimentSpec) -> dict[str, str]:
    """The robot's camera for each image that the checkpoint expects."""
    for name in settings.cameras.keys() - declaration.cameras.keys():
        raise unknown_name("camera of the robot", name, declaration.cameras)
    offered = {settings.cameras.get(name, image_key(name)): name for name in declaration.cameras}
    for key, feature in config.image_features.items():
        if key not in offered:
            raise InputError(
                f"the LeRobot checkpoint expects the image {key!r}. Say which of {', '.join(declaration.cameras)} "
                f"that is, as in `cameras: {{{next(iter(declaration.cameras))}: {key}}}`."
            )
        camera = declaration.cameras[offered[key]]
        _, height, width = feature.shape
        if (width, height) != (camera.width, camera.height):
            raise InputError(
                f"the LeRobot checkpoint was trained on {width} × {height} images, and the robot gives "
                f"{camera.width} × {camera.height}. Set `robot.image_size: [{width}, {height}]`."
            )
    return {key: offered[key] for key in config.image_features}


def _units(settings: ExternalPolicySettings, declaration: EmbodimentSpec) -> tuple[np.ndarray, np.ndarray]:
    """The scale and offset that turn a HyperSim state into the checkpoint's."""
    groups = declaration.groups
    closed, opened = settings.gripper_range
    scale = np.full(groups.state_size, math.degrees(1) if settings.angle_unit == "deg" else 1.0)
    scale[groups.grippers] = opened - closed
    offset = np.zeros(groups.state_size)
    offset[groups.grippers] = closed
    return scale, offset


def _require_size(feature: Any, size: int, name: str) -> None:
    if feature is not None and tuple(feature.shape) != (size,):
        raise InputError(f"the LeRobot checkpoint's {name} has the shape {feature.shape}; this robot's is ({size},)")
