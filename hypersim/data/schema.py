"""How an `Episode` is laid out as a LeRobot dataset: its columns, its files and its declaration."""

from dataclasses import fields
from typing import Any

import numpy as np

from hypersim.data.config import Source
from hypersim.geometry.ellipses import ELLIPSE_FIELDS
from hypersim.robot.declaration import EmbodimentSpec
from hypersim.settings import Settings
from hypersim.sim.episode import Episode, Labels

INFO = "meta/info.json"
DESCRIPTION = "meta/hypersim.json"
FILES_A_CHUNK = 1000

COLUMNS = {"state": "observation.state", "action": "action", "tool": "tool.pose", "tool_action": "tool.action"}
"""By `Episode`'s fields. LeRobot feeds its policies every column named `observation.*` or `action*`, and no other."""
LABELS = {field.name: f"label.{field.name}" for field in fields(Labels)}
_POSE = ["x", "y", "z", "x_axis.x", "x_axis.y", "x_axis.z", "y_axis.x", "y_axis.y", "y_axis.z"]

Columns = dict[str, np.ndarray]


class Description(Settings):
    """What LeRobot's metadata has no place for."""

    declaration: EmbodimentSpec
    source: Source


def image_key(camera: str) -> str:
    """LeRobot's name for a camera's frames."""
    return f"observation.images.{camera}"


def to_columns(episode: Episode) -> Columns:
    """An episode's numbers, as float32 or int64."""
    columns = {name: getattr(episode, field) for field, name in COLUMNS.items()}
    columns["goal"] = np.full(len(episode), episode.goal)
    if episode.labels is not None:
        labels = {name: getattr(episode.labels, field) for field, name in LABELS.items()}
        columns |= {name: values for name, values in labels.items() if values is not None}
    return {name: values.astype(np.float32 if values.ndim > 1 else np.int64) for name, values in columns.items()}


def from_columns(columns: Columns, images: dict[str, np.ndarray], instruction: str) -> Episode:
    """The inverse of `to_columns`."""
    labels = None
    if LABELS["phase"] in columns:
        values = {field: columns[name] for field, name in LABELS.items() if name in columns}
        labels = Labels(**values | {"perturbed": values["perturbed"].astype(bool)})
    arrays = {field: columns[name] for field, name in COLUMNS.items()}
    return Episode(images, **arrays, instruction=instruction, goal=int(columns["goal"][0]), labels=labels)


def bookkeeping(length: int, rate: int, episode: int, first_frame: int, task: int) -> Columns:
    """The columns that every LeRobot dataset has. Timestamps are divided out, since summed durations drift."""
    frames = np.arange(length)
    return {
        "timestamp": (frames / rate).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full(length, episode),
        "index": first_frame + frames,
        "task_index": np.full(length, task),
    }


def pixel_format(width: int, height: int) -> str:
    """Small images keep all their chroma, since a coloured object may be two pixels wide; odd sizes have to."""
    return "yuv444p" if width < 200 or width % 2 or height % 2 else "yuv420p"


def features(declaration: EmbodimentSpec, columns: Columns) -> dict[str, dict[str, Any]]:
    """The `features` of `meta/info.json`."""
    groups = declaration.groups
    poses, tool_actions = [], []
    for arm in groups.arms:
        pose = [f"{arm.name}.{name}" for name in _POSE] if len(groups.arms) > 1 else _POSE
        poses += pose
        tool_actions += [*pose, arm.gripper_name]
    names = {
        COLUMNS["state"]: list(groups.names),
        COLUMNS["action"]: list(groups.names),
        COLUMNS["tool"]: poses,
        COLUMNS["tool_action"]: tool_actions,
        LABELS["target"]: ["x", "y", "z", "yaw"],
        LABELS["waypoint"]: poses,
        LABELS["target_ellipse"]: [f"{camera}.{name}" for camera in declaration.cameras for name in ELLIPSE_FIELDS],
    }
    described: dict[str, dict[str, Any]] = {}
    for name, camera in declaration.cameras.items():
        described[image_key(name)] = {
            "dtype": "video",
            "shape": [camera.height, camera.width, 3],
            "names": ["height", "width", "channels"],
            "info": {
                "video.height": camera.height,
                "video.width": camera.width,
                "video.codec": "h264",
                "video.pix_fmt": pixel_format(camera.width, camera.height),
                "video.is_depth_map": False,
                "video.fps": declaration.rate,
                "video.channels": 3,
                "has_audio": False,
            },
        }
    for name, values in columns.items():
        described[name] = {"dtype": values.dtype.name, "shape": list(values.shape[1:] or [1]), "names": names.get(name)}
    return described
