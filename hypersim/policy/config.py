"""Settings of policies and their training."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from hypersim.errors import InputError
from hypersim.plugins import Plugin
from hypersim.settings import InputPath, Settings

Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class AugmentationSettings(Settings):
    """Random changes to each training sample."""

    shift: int = Field(2, ge=0, le=64)
    """How many pixels are cropped from each side. In training the crop moves by up to as many."""
    brightness: float = Field(0.2, ge=0, lt=1)
    """The largest relative change of exposure."""
    tint: float = Field(0.2, ge=0, lt=1)
    """The largest relative change of each colour channel."""
    offset: float = Field(0.05, ge=0, lt=1)
    """The largest change of black level, as a share of white."""
    saturation: float = Field(0.6, ge=0, le=1)
    """The largest share of an image's saturation that is lost."""
    blur: float = Field(0.25, ge=0, le=1)
    """The share of the images that are smeared over two pixels."""
    noise: float = Field(6, ge=0, le=64)
    """The largest standard deviation of the noise on half of the images, in levels of 255."""
    state: float = Field(0.08, ge=0, le=1)
    """The standard deviation of the noise on the joints and the tool's pose, as a share of their spread in the data.
    It makes the policy trust its cameras where the table or a joint's zero is off."""
    opening: float = Field(0.04, ge=0, le=1)
    """The standard deviation of the noise on a gripper's opening."""


class ActSettings(Settings):
    """The Action Chunking Transformer of Zhao et al. (2023)."""

    backbone: Literal["heatmap", "compact", "resnet18"] = "heatmap"
    """`heatmap` and `compact` are a few strided convolutions with two tokens a camera; `heatmap` also evens out the
    exposure and measures the shapes that it finds. `resnet18` has a token a cell, as in the original."""
    pretrained: str | None = "timm/resnet18.a1_in1k"
    """The Hugging Face repository of `resnet18`'s first weights; null for random ones."""
    pretrained_sha256: Sha256 | None = None
    """The checksum that the download must have. By default it is HyperSim's own, or that of the first download."""
    pretrained_file: InputPath | None = None
    """A safetensors file to use instead, with timm's or torchvision's names."""
    channels: int = Field(16, ge=4, le=256)
    """The channels of the `heatmap` or `compact` backbone's first convolution."""
    width: int = Field(96, ge=8, le=2048, multiple_of=4)
    """The width of a token."""
    heads: int = Field(2, ge=1, le=32)
    """The number of attention heads."""
    feedforward: int = Field(192, ge=8, le=16384)
    """The hidden width of each layer's perceptron."""
    encoder_layers: int = Field(1, ge=1, le=24)
    """The number of layers over the observation's tokens."""
    decoder_layers: int = Field(1, ge=1, le=24)
    """The number of layers over the chunk's tokens."""
    style_layers: int = Field(1, ge=1, le=24)
    """The number of layers in the CVAE's encoder, which only training runs."""
    latent: int = Field(8, ge=1, le=256)
    """The number of dimensions of the CVAE's style variable."""
    dropout: float = Field(0, ge=0, lt=1)
    """The dropout rate in the transformer's layers."""
    kl_weight: float = Field(10, ge=0)
    """The weight of the CVAE's divergence from its prior."""
    waypoint_weight: float = Field(1, ge=0)
    """The weight of an auxiliary loss on simulated frames, for predicting where the tool will grasp or release."""
    heatmap_weight: float = Field(0.1, ge=0)
    """The weight of another, for the `heatmap` backbone to show where the subtask's object is in each image."""
    tool_frame: bool = True
    """Whether the tool's motion is also predicted in its own frame. With `action: tool`, the joints are not given."""
    expert_style: bool = False
    """Whether the scripted expert's frames go through the CVAE's encoder too, and not only the demonstrations'."""
    learning_rate: float = Field(2e-3, gt=0, le=1)
    """AdamW's peak learning rate."""
    muon_learning_rate: float | None = Field(0.01, gt=0, le=1)
    """The peak learning rate of Muon, which trains the hidden matrices that are not pretrained; null leaves them to
    AdamW."""
    weight_decay: float = Field(0.01, ge=0, le=1)
    """The weight decay, which applies to matrices only."""
    augmentation: AugmentationSettings = AugmentationSettings()
    """Random changes to each training sample."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise InputError(f"width {self.width} is not a multiple of {self.heads} heads")
        return self


class LeRobotSettings(Settings):
    """One of LeRobot's policies; it needs the `lerobot` extra."""

    name: str = Field(min_length=1)
    """LeRobot's name for it, such as `pi0`."""
    pretrained: str | None = None
    """The Hugging Face repository of the weights to fine-tune, such as `lerobot/pi0_base`."""
    pretrained_sha256: Sha256 | None = None
    """The checksum that the download must have. By default it is that of the project's first download."""
    pretrained_folder: InputPath | None = None
    """A folder holding `model.safetensors`, to use instead."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields of the policy's LeRobot configuration, such as `optimizer_lr`."""

    @model_validator(mode="after")
    def _starts_from_stated_weights(self) -> Self:
        if not {"pretrained", "pretrained_folder"} & self.model_fields_set:
            raise InputError("give `pretrained` or `pretrained_folder`; `pretrained: null` trains from random weights")
        return self


class PolicySettings(Settings):
    """A policy and its training. It is ACT unless `lerobot` or `model` names another network."""

    action: Literal["joint", "tool"] = "tool"
    """Whether it commands joint targets or tool poses."""
    chunk: int = Field(8, ge=1, le=200)
    """How many actions are predicted at once."""
    replan: int = Field(2, ge=1, le=200)
    """How many frames pass between predictions."""
    ensemble_decay: float | None = Field(0.5, ge=-1, le=10)
    """Overlapping predictions are averaged with weight exp(-decay × age in frames); null keeps only the newest."""
    steps: int = Field(4000, ge=1, le=100_000_000)
    """How many optimiser steps to train for."""
    batch_size: int = Field(64, ge=1, le=8192)
    """How many samples each step uses."""
    warmup: float = Field(0.05, ge=0, lt=1)
    """The share of the steps over which the learning rate rises; it then falls along a cosine."""
    averaging: float = Field(0.02, ge=0, lt=1)
    """The saved weights are a moving average whose memory is this share of the steps; 0 saves the last ones."""
    cache_gb: float = Field(3, gt=0, le=100_000)
    """The most disk that decoded frames take. Datasets that do not fit are streamed through this cache."""
    frame_reuse: float = Field(2, ge=0.1, le=1000)
    """How often a streamed frame is drawn once it is decoded. More waits less for data, and sees less of it."""
    act: ActSettings = ActSettings()
    """ACT's network and losses."""
    lerobot: LeRobotSettings | None = None
    """A LeRobot policy to train in place of ACT."""
    model: Plugin | None = None
    """Your own subclass of `hypersim.Model` to train in place of ACT, as `module:name`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Values for your own `model`, which finds them in `config.settings.options`."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.replan > self.chunk:
            raise InputError(f"a chunk of {self.chunk} actions runs out before the replan after {self.replan} frames")
        if self.model and self.lerobot:
            raise InputError("give `model` or `lerobot`, not both")
        if self.options and not self.model:
            raise InputError("`options` are for your own `model`; ACT's are under `act`, and LeRobot's under `lerobot`")
        return self

    @property
    def kind(self) -> str:
        """`act`, `lerobot/NAME`, or the `module:name` of the user's own network."""
        if self.model:
            return str(self.model)
        return f"lerobot/{self.lerobot.name}" if self.lerobot else "act"


class ExternalPolicySettings(Settings):
    """A policy that was trained elsewhere, on data that HyperSim does not know: `python`, `lerobot` or `server`."""

    action: Literal["joint", "tool"] = "joint"
    """Whether it commands absolute joint targets or tool poses."""
    python: Plugin | None = None
    """A class with `act(observation)`, as `module:name`. It is given the robot's `EmbodimentSpec` and `options`."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """For `python`: further keyword arguments of the class."""
    weights: InputPath | None = None
    """For `python`: a file or folder that is versioned, and whose path the class is given as `weights`."""
    lerobot: InputPath | None = None
    """A folder that `lerobot-train` saved, such as `checkpoints/last/pretrained_model`. It needs the extra."""
    cameras: dict[str, str] = Field(default_factory=dict)
    """For `lerobot`: the checkpoint's image key for each camera, if it is not `observation.images.NAME`."""
    angle_unit: Literal["rad", "deg"] = "rad"
    """For `lerobot`: the unit of the joints in its states and actions."""
    gripper_range: tuple[float, float] = (0, 1)
    """For `lerobot`: its gripper's value when closed, then when open."""
    server: str | None = Field(None, pattern="^wss?://")
    """The address of a server that speaks openpi's protocol, such as `ws://127.0.0.1:8000`."""
    revision: str | None = Field(None, min_length=1, coerce_numbers_to_str=True)
    """For `server`: your name for the weights that it runs. Change it when they change, to evaluate them again."""

    def versioned(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "server"}

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in _EXTERNAL_SETTINGS if getattr(self, kind)]
        if len(kinds) != 1:
            raise InputError("give exactly one of `python`, `lerobot` and `server`")
        changed = self.model_dump(exclude_defaults=True)
        for kind, names in _EXTERNAL_SETTINGS.items():
            for name in names:
                if name in changed and kind not in kinds:
                    raise InputError(f"`{name}` goes with `{kind}`, not with `{kinds[0]}`")
        if self.server and not self.revision:
            raise InputError("HyperSim cannot see a server's weights, so name them: add `revision: NAME`")
        if self.gripper_range[0] == self.gripper_range[1]:
            raise InputError("`gripper_range` is the value when closed, then another when open")
        return self


_EXTERNAL_SETTINGS = {
    "python": ("options", "weights"),
    "lerobot": ("cameras", "angle_unit", "gripper_range"),
    "server": ("revision",),
}
"""The settings that belong to each kind of external policy."""


FULL_ACT = PolicySettings(
    chunk=20,
    replan=1,
    ensemble_decay=0.1,
    steps=100_000,
    batch_size=32,
    cache_gb=16,
    act=ActSettings(
        backbone="resnet18",
        width=512,
        heads=8,
        feedforward=3200,
        encoder_layers=4,
        decoder_layers=7,
        style_layers=4,
        latent=32,
        dropout=0.1,
        waypoint_weight=0.5,
        learning_rate=1e-4,
        muon_learning_rate=None,
        weight_decay=1e-4,
        augmentation=AugmentationSettings(shift=8, brightness=0.2, tint=0.06),
    ),
)
"""ACT at its original size."""

PI0 = PolicySettings(
    action="joint",
    chunk=50,
    replan=5,
    ensemble_decay=None,
    steps=30_000,
    batch_size=32,
    cache_gb=16,
    averaging=0,
    lerobot=LeRobotSettings(name="pi0", pretrained="lerobot/pi0_base", options={"gradient_checkpointing": True}),
)
"""pi0, fine-tuned from its published weights."""
