"""One motion of the R1, recorded as a user's tools would record it."""

import json

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hypersim.data.recordings.config import DemoSettings

SECONDS = 3.0
SIZES = {"head": (160, 90), "wrist": (160, 90)}
TYPES = get_typestore(Stores.ROS2_HUMBLE)
BAG_MAPPING = {
    "cameras": {name: {"source": f"/{name}/compressed"} for name in SIZES},
    "joints": [{"source": "/joint_states"}],
    "gripper": {"source": "/joint_states", "pick": ["finger"]},
    "gripper_range": [0, 0.05],
}


def mapping(base=BAG_MAPPING, **changes):
    return DemoSettings.model_validate(base | changes)


def joints_at(robot, time):
    """Still until 0.5 s, then each joint at its own speed until 2.5 s."""
    return robot.home[:-1] + np.clip(time - 0.5, 0, 2) * np.array([0.2, -0.1, 0.05, 0.08, 0.11, -0.14])


def opening_at(time):
    """The fingers close at 1 s on something 0.6 wide, and let go at 2 s."""
    return np.interp(time, [1, 1.2, 2, 2.2], [1, 0.6, 0.6, 1])


def image_at(time, size):
    """Red tells the time; green and blue tell RGB from BGR."""
    return np.full((size[1], size[0], 3), (round(80 * time), 200, 30), np.uint8)


def jpeg(image):
    return cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 98])[1]


def write_bag(path, robot, storage=StoragePlugin.MCAP, image_at=image_at, sizes=SIZES, silent=(9, 9)):
    """Joints at 50 Hz in changing order, the finger from another publisher, images at 15 Hz, and sparse commands."""
    types = {name.rpartition("/")[2]: kind for name, kind in TYPES.types.items()}
    header = types["Header"](types["Time"](0, 0), "")

    def joint_state(names, values):
        return types["JointState"](header, list(names), np.array(values, float), np.zeros(0), np.zeros(0))

    messages = [(0.95, "/grip", types["Float32"](0.0)), (1.95, "/grip", types["Float32"](100.0))]
    for tick, time in enumerate(np.arange(0, SECONDS + 1e-6, 0.02)):
        order = slice(None, None, 1 if tick % 2 else -1)
        messages += [
            (time, "/joint_states", joint_state(robot.settings.joints[order], joints_at(robot, time)[order])),
            (time, "/joint_states", joint_state(["finger"], [0.05 * opening_at(time)])),
            (time, "/targets", joint_state([], joints_at(robot, time + 0.12))),
        ]
    for time in np.arange(0, SECONDS, 1 / 15):
        for name, size in () if silent[0] < time < silent[1] else sizes.items():
            image = image_at(time, size)
            bgr = image[..., ::-1].ravel()
            messages.append((time, f"/{name}/compressed", types["CompressedImage"](header, "jpeg", jpeg(image))))
            messages.append((time, f"/{name}/raw", types["Image"](header, *size[::-1], "bgr8", 0, 3 * size[0], bgr)))
    with Writer(path, version=9, storage_plugin=storage) as bag:
        kinds = {topic: message.__msgtype__ for _, topic, message in messages}
        connections = {topic: bag.add_connection(topic, kind, typestore=TYPES) for topic, kind in kinds.items()}
        for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
            bag.write(connections[topic], 17 * 10**17 + round(time * 1e9), TYPES.serialize_cdr(message, kinds[topic]))
    return path


LEROBOT_MAPPING = {
    "cameras": {"head": {"source": "observation.images.top"}},
    "joints": [{"source": "shoulder", "pick": [2, 1, 0]}, {"source": "forearm", "pick": ["d", "e", "f"]}],
    "gripper": {"source": "forearm", "pick": ["hand"]},
    "joint_commands": [{"source": "action", "pick": [0, 1, 2, 3, 4, 5]}],
    "angle_unit": "deg",
    "gripper_range": [100, 0],
}


def write_v21(folder, robot, episodes=3):
    """At 30 Hz, in degrees, with split and reordered columns, a reversed gripper, and images inside the tables."""
    times = np.arange(int(SECONDS * 30)) / 30
    degrees, ahead = (np.degrees([joints_at(robot, time + lead) for time in times]) for lead in (0, 1 / 30))
    hand = 100 * (1 - opening_at(times))
    numbers = {
        "shoulder": degrees[:, 2::-1],
        "forearm": np.c_[hand, degrees[:, 3:]],
        "action": np.c_[ahead, 100.0 * (hand > 0)],
    }
    pictures = [{"bytes": jpeg(image_at(time, SIZES["head"])).tobytes(), "path": None} for time in times]
    images = dict.fromkeys(("observation.images.top", "observation.images.wrist"), pictures)
    features = {name: {"dtype": "float32", "shape": [v.shape[1]], "names": None} for name, v in numbers.items()}
    features["forearm"]["names"] = {"motors": ["hand", "d", "e", "f"]}
    features |= {key: {"dtype": "image", "shape": [90, 160, 3]} for key in images}
    features["episode_index"] = {"dtype": "int64", "shape": [1]}
    for part in ("meta", "data"):
        (folder / part).mkdir(parents=True)
    info = {"codebase_version": "v2.1", "robot_type": "Galaxea R1", "fps": 30, "features": features}
    (folder / "meta/info.json").write_text(json.dumps(info | {"data_path": "data/{episode_index:06d}.parquet"}))
    rows = [{"episode_index": index, "tasks": ["Sort."], "length": len(times)} for index in range(episodes)]
    (folder / "meta/episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for index in range(episodes):
        table = {name: values.tolist() for name, values in numbers.items()} | images
        pq.write_table(pa.table(table | {"episode_index": [index] * len(times)}), folder / f"data/{index:06d}.parquet")
    return folder
