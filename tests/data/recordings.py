"""One motion of the R1, recorded as a user's tools would record it."""

import io
import json

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from rosbags import rosbag1
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from hypersim.data.demos import import_demos
from hypersim.data.reader import Dataset
from hypersim.data.recordings.config import DemoSettings

ONE_GOAL = ["Sort the plug."]
TWO_GOALS = [*ONE_GOAL, "Sort it to the right."]
NUMBERS = ("action", "observation.state")
START = 17 * 10**17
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


def write_bag(
    path, robot, storage=StoragePlugin.MCAP, image_at=image_at, sizes=SIZES, silent=(9, 9), delay=0.0, stamp=None
):
    """Joints at 50 Hz in changing order, the finger from another publisher, images at 15 Hz, and sparse commands.

    Images arrive `delay` seconds after they are taken. `stamp` gives a header's seconds after `START` from the true
    time; without it the stamps are zero. A path that ends in `.bag` gets a ROS 1 bag.
    """
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC) if is_ros1 else TYPES
    types = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    names = robot.groups.joint_names

    def header(time):
        nanoseconds = START + round(stamp(time) * 1e9) if stamp else 0
        stamped = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
        return types["Header"](0, stamped, "") if is_ros1 else types["Header"](stamped, "")

    def joint_state(time, names, values):
        return types["JointState"](header(time), list(names), np.array(values, float), np.zeros(0), np.zeros(0))

    messages = [(0.95, "/grip", types["Float32"](0.0)), (1.95, "/grip", types["Float32"](100.0))]
    for tick, time in enumerate(np.arange(0, SECONDS + 1e-6, 0.02)):
        order = slice(None, None, 1 if tick % 2 else -1)
        messages += [
            (time, "/joint_states", joint_state(time, names[order], joints_at(robot, time)[order])),
            (time, "/joint_states", joint_state(time, ["finger"], [0.05 * opening_at(time)])),
            (time, "/targets", joint_state(time, [], joints_at(robot, time + 0.12))),
        ]
    for time in np.arange(0, SECONDS, 1 / 15):
        for name, (width, height) in () if silent[0] < time < silent[1] else sizes.items():
            image = image_at(time, (width, height))
            bgr = image[..., ::-1].ravel()
            yuyv = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_YUY2).ravel()
            encoded = {
                "compressed": types["CompressedImage"](header(time), "jpeg", jpeg(image)),
                "raw": types["Image"](header(time), height, width, "bgr8", 0, 3 * width, bgr),
                "yuyv": types["Image"](header(time), height, width, "yuv422_yuy2", 0, 2 * width, yuyv),
            }
            messages += [(time + delay, f"/{name}/{kind}", message) for kind, message in encoded.items()]
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if is_ros1 else Writer(path, version=9, storage_plugin=storage) as bag:
        kinds = {topic: message.__msgtype__ for _, topic, message in messages}
        connections = {topic: bag.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()}
        for time, topic, message in sorted(messages, key=lambda entry: entry[0]):
            bag.write(connections[topic], START + round(time * 1e9), serialize(message, kinds[topic]))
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


def write_v3(folder, names, states, prompts, robot_type=None, killed=False, listed=None, per_video=2):
    """A dataset as LeRobot 0.7 records it: one table with a row group for each episode, and videos of `per_video`.

    An image's red tells its episode. If `killed`, the table has no footer, and only `listed` episodes have metadata.
    """
    keys = [f"observation.images.{name}" for name in SIZES]
    features = {key: {"dtype": "float32", "shape": [len(names)], "names": list(names)} for key in NUMBERS}
    features |= {key: {"dtype": "video", "shape": [90, 160, 3]} for key in keys}
    features |= {"done": {"dtype": "bool", "shape": [1]}, "timestamp": {"dtype": "float32", "shape": [1]}}
    features |= {key: {"dtype": "int64", "shape": [1]} for key in ("frame_index", "episode_index", "task_index")}
    file = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    info = {"codebase_version": "v3.0", "robot_type": robot_type, "fps": 10, "total_episodes": len(states)}
    info |= {"data_path": f"data/{file}.parquet", "video_path": f"videos/{{video_key}}/{file}.mp4"}
    for part in ("meta/episodes/chunk-000", "data/chunk-000"):
        (folder / part).mkdir(parents=True)
    (folder / "meta/info.json").write_text(json.dumps(info | {"features": features}))
    tasks = list(dict.fromkeys(prompts))
    pq.write_table(pa.table({"task_index": range(len(tasks)), "task": tasks}), folder / "meta/tasks.parquet")

    tables, rows = [], []
    for index, (state, prompt) in enumerate(zip(states, prompts, strict=True)):
        frames = np.arange(len(state))
        numbers = pa.FixedSizeListArray.from_arrays(pa.array(state.astype(np.float32).ravel()), len(names))
        columns = {"done": frames == frames[-1], "timestamp": (frames / 10).astype(np.float32), "frame_index": frames}
        columns |= {
            "episode_index": np.full_like(frames, index),
            "task_index": np.full_like(frames, tasks.index(prompt)),
        }
        tables.append(pa.table(dict.fromkeys(NUMBERS, numbers) | columns))
        start = sum(map(len, states[index - index % per_video : index])) / 10
        place = {"chunk_index": 0, "file_index": index // per_video, "from_timestamp": start}
        row = {"episode_index": index, "length": len(state), "tasks": [prompt], "data/chunk_index": 0}
        rows.append(row | {"data/file_index": 0} | {f"videos/{k}/{n}": v for k in keys for n, v in place.items()})
    table = io.BytesIO()
    with pq.ParquetWriter(table, tables[0].schema, data_page_size=256, write_batch_size=16) as writer:
        for episode in tables:
            writer.write_table(episode)
        unclosed = table.getvalue()
    (folder / "data/chunk-000/file-000.parquet").write_bytes(unclosed if killed else table.getvalue())
    if rows := rows[:listed]:
        pq.write_table(pa.Table.from_pylist(rows), folder / "meta/episodes/chunk-000/file-000.parquet")
    for first in range(0, len(states), per_video):
        reds = [40 * index for index in range(first, len(states))[:per_video] for _ in states[index]]
        for key in keys:
            _write_video(folder / f"videos/{key}/chunk-000/file-{first // per_video:03d}.mp4", reds)
    return folder


def _write_video(path, reds):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "g": "2"}, width=160, height=90)
        for red in reds:
            image = np.full((90, 160, 3), (red, 200, 30), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def states_of(robot, count):
    """Episodes of different lengths, in which every joint turns at its own speed and the grippers close."""
    groups = robot.groups
    speeds = 0.02 * (1 + np.arange(len(groups.joints))) / len(groups.joints)
    episodes = []
    for index in range(count):
        frames = np.arange(12 + index)[:, None]
        openings = np.clip(1 - 0.2 * (frames - 2 - 3 * np.arange(len(groups.arms))), 0, 1)
        episodes.append(groups.join(robot.home[groups.joints] + frames * speeds, openings))
    return episodes


def imported(source, robot, settings, out, instructions=ONE_GOAL):
    """The episodes of the dataset that importing `source` gives."""
    import_demos([source], robot, instructions, settings, out / "dataset")
    dataset = Dataset(out / "dataset")
    return [dataset.episode(index) for index in range(len(dataset))]
