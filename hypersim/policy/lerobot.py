"""LeRobot's policies, such as pi0, as a `Model`: its network and processors, on HyperSim's batches and checkpoints.

LeRobot's own loading is not used: it prints a warning and returns a random network when weights fail to load, and it
keeps the pretraining's normalisation.
"""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hypersim.data.sampler import Batch, Inputs
from hypersim.data.schema import image_key
from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.policy.card import WEIGHTS
from hypersim.policy.config import LeRobotSettings
from hypersim.policy.model import Model, ModelConfig
from hypersim.policy.pretrained import download
from hypersim.policy.weights import fill, read_weights

try:
    import draccus
    from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors
    from lerobot.utils.constants import ACTION, IMAGENET_STATS, OBS_STATE
except ImportError as error:
    raise HyperSimError(
        f"LeRobot's policies need Python 3.12 and the `lerobot` extra: pip install '.[lerobot]' ({error})"
    ) from error


class _Statistics(nn.Module):
    """What LeRobot's normalisers may ask of a feature, widened so that none divides by less than `floor`."""

    table: Tensor

    def __init__(self, size: int, floor: float) -> None:
        super().__init__()
        self.floor = floor
        self.register_buffer("table", torch.zeros(8, size))

    def fit(self, values: np.ndarray) -> None:
        rows = values.reshape(-1, values.shape[-1])
        low, high = np.percentile(rows, [[0, 1, 10], [100, 99, 90]], axis=0)
        slack = np.maximum(0, self.floor - (high - low) / 2)
        table = np.vstack([rows.mean(0), np.maximum(rows.std(0), self.floor), low - slack, high + slack])
        self.table.copy_(torch.from_numpy(table))

    def by_name(self) -> dict[str, Tensor]:
        return dict(zip(("mean", "std", "min", "q01", "q10", "max", "q99", "q90"), self.table.cpu(), strict=True))


class LeRobotModel(Model):
    """The prompt is the task's instruction. Actions are displacements from the current state, as openpi makes them."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        declaration, settings = config.declaration, config.settings.lerobot
        assert settings is not None
        self._settings = settings
        self._in_joints = declaration.action == "joint"
        self._goal_codes = np.eye(config.goals, dtype=np.float32)[:, 1:]
        self._groups = groups = declaration.groups
        self._action = declaration.action
        state_size = groups.state_size + (0 if self._in_joints else groups.tool_size) + config.goals - 1
        self.states = _Statistics(state_size, floor=0.05)
        self.moves = _Statistics(declaration.action_size, floor=0.01)
        self.config = _configuration(settings, config.settings.chunk)
        self.config.input_features = {OBS_STATE: PolicyFeature(FeatureType.STATE, (state_size,))} | {
            image_key(name): PolicyFeature(FeatureType.VISUAL, (3, camera.height, camera.width))
            for name, camera in declaration.cameras.items()
        }
        self.config.output_features = {ACTION: PolicyFeature(FeatureType.ACTION, (declaration.action_size,))}
        try:
            self.policy = get_policy_class(settings.name)(self.config)
        except (ImportError, OSError, ValueError) as error:
            raise HyperSimError(f"LeRobot could not build {settings.name!r}: {error}") from error

    def prepare(self, sample: Batch) -> None:
        self.states.fit(self._state(sample))
        self.moves.fit(sample.actions - self._origin(sample))
        if self._settings.pretrained_folder:
            load_lerobot_weights(self.policy, self._settings.pretrained_folder / WEIGHTS)
        elif self._settings.pretrained:
            load_lerobot_weights(self.policy, download(self._settings.pretrained, self._settings.pretrained_sha256))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        targets = {ACTION: self.tensor(batch.actions - self._origin(batch)), "action_is_pad": self.tensor(~batch.valid)}
        return {"loss": self.policy(self._processors[0](self._observation(batch) | targets))[0]}

    def predict(self, inputs: Inputs) -> np.ndarray:
        before, after = self._processors
        moves = after(self.policy.predict_action_chunk(before(self._observation(inputs))))
        return moves.float().cpu().numpy() + self._origin(inputs)

    def optimizer(self) -> torch.optim.Optimizer:
        return self.config.get_optimizer_preset().build(self.policy.get_optim_params())

    @functools.cached_property
    def _processors(self) -> tuple[Any, Any]:
        """Made at first use, when the statistics are known and the network is on its device."""
        self.config.device = str(self.states.table.device)
        statistics = {OBS_STATE: self.states.by_name(), ACTION: self.moves.by_name()}
        imagenet = {name: torch.tensor(values) for name, values in IMAGENET_STATS.items()}
        try:
            return make_pre_post_processors(
                self.config, dataset_stats=statistics | dict.fromkeys(self.config.image_features, imagenet)
            )
        except (ImportError, OSError, ValueError) as error:
            raise HyperSimError(f"the processors or tokenizer of {self._settings.name!r} failed: {error}") from error

    def _observation(self, inputs: Inputs) -> dict[str, Any]:
        seen = {image_key(name): self.tensor(x).permute(0, 3, 1, 2) / 255 for name, x in inputs.images.items()}
        seen[OBS_STATE] = self.tensor(self._state(inputs))
        if self.config.observation_delta_indices:
            seen = {key: values[:, None] for key, values in seen.items()}
        return {**seen, "task": inputs.instruction}

    def _state(self, inputs: Inputs) -> np.ndarray:
        """With the goal, for policies that read no prompt."""
        return np.hstack([inputs.state, *(() if self._in_joints else (inputs.tool,)), self._goal_codes[inputs.goal]])

    def _origin(self, inputs: Inputs) -> np.ndarray:
        """(B, 1, A): where the robot is, and zero for the grippers, whose commands stay absolute."""
        motion = inputs.state[:, self._groups.joints] if self._in_joints else inputs.tool
        return self._groups.join(motion, np.zeros(1), self._action)[:, None]


def load_lerobot_weights(policy: Any, file: Path) -> None:
    """Fills one of LeRobot's policies from a safetensors file. A tensor too few or too many is an error."""
    weights = read_weights(file)
    if rename := getattr(policy, "_fix_pytorch_state_dict_keys", None):  # The pi family, ported from openpi.
        renamed = rename(weights, policy.config)
        weights = {f"model.{key.removeprefix('model.')}": tensor for key, tensor in renamed.items()}
    fill(policy, weights, str(file))


def _configuration(settings: LeRobotSettings, chunk: int) -> Any:
    known = PreTrainedConfig.get_known_choices()
    if settings.name not in known:
        raise unknown_name("LeRobot policy", settings.name, known)
    fields = {field.name for field in dataclasses.fields(known[settings.name])}
    ours = {"chunk_size": chunk, "horizon": chunk, "n_action_steps": chunk, "n_obs_steps": 1, "device": "cpu"}
    ours |= {"use_relative_actions": False, "pretrained_path": None, "use_peft": False}
    for option in settings.options.keys() - fields:
        raise unknown_name(f"option of {settings.name}", option, fields - ours.keys())
    for option in settings.options.keys() & ours.keys():
        raise InputError(f"the option {option!r} follows from the policy's own settings, such as `chunk`")
    try:
        config = draccus.decode(known[settings.name], {k: v for k, v in ours.items() if k in fields} | settings.options)
    except Exception as error:
        raise InputError(f"the options of {settings.name!r} are not valid: {error.__cause__ or error}") from error
    if config.observation_delta_indices not in (None, [0]) or config.action_delta_indices != list(range(chunk)):
        raise InputError(f"{settings.name!r} does not predict a chunk of actions from one observation")
    return config
