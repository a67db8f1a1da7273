import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from hypersim.data.demos import validate_demos
from hypersim.data.recordings.config import DemoSettings
from hypersim.data.recordings.unfinished_parquet import rebuild_footer
from hypersim.errors import InputError
from tests.data.recordings import (
    LEROBOT_MAPPING,
    ONE_GOAL,
    imported,
    joints_at,
    mapping,
    states_of,
    write_bag,
    write_v3,
    write_v21,
)

TABLE = "data/chunk-000/file-000.parquet"


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])


@pytest.mark.parametrize("listed", [0, 1, 3])
def test_a_killed_lerobot_session_gives_its_whole_episodes_with_their_own_videos(robot, tmp_path, listed):
    states = states_of(robot, 5)
    folder = write_v3(tmp_path / "rec", robot.groups.names, states, list("abcab"), killed=True, listed=listed)
    cut(folder / TABLE, 0.95)
    (folder / "meta/episodes/chunk-000/file-001.parquet").write_bytes(b"PAR1")
    (folder / "images/observation.images.head/episode-000005").mkdir(parents=True)
    found = validate_demos(folder, robot, ONE_GOAL, DemoSettings())
    assert (found["episodes"], found["recovered_episodes"], found["lost_episodes"]) == (4, 4 - listed, 2)
    episodes = imported(folder, robot, DemoSettings(trim_idle=False), tmp_path, None)
    assert [episode.instruction for episode in episodes] == list("abca")
    for index, episode in enumerate(episodes):
        np.testing.assert_allclose(episode.state, states[index], atol=1e-6)
        np.testing.assert_allclose(episode.images["wrist"][..., 0].mean((1, 2)), 40 * index, atol=5)


def test_the_episodes_of_a_last_video_that_was_cut_short_are_lost(robot, tmp_path):
    folder = write_v3(tmp_path / "rec", robot.groups.names, states_of(robot, 4), list("aaaa"))
    assert "lost_episodes" not in validate_demos(folder, robot, ONE_GOAL, DemoSettings())
    cut(folder / "videos/observation.images.head/chunk-000/file-001.mp4", 0.4)
    found = validate_demos(folder, robot, ONE_GOAL, DemoSettings())
    assert (found["episodes"], found["lost_episodes"]) == (2, 2)


def test_a_session_with_no_whole_episode_says_so(robot, tmp_path):
    folder = write_v3(tmp_path / "rec", robot.groups.names, states_of(robot, 2), list("aa"), killed=True, listed=0)
    cut(folder / TABLE, 0.2)
    with pytest.raises(InputError, match="killed, and no episode is whole; 2 lost"):
        validate_demos(folder, robot, ONE_GOAL, DemoSettings())


@pytest.mark.parametrize("damaged", ["meta/episodes.jsonl", "data/000002.parquet"])
def test_the_last_episode_of_a_killed_v21_session_is_lost(robot, tmp_path, damaged):
    folder = write_v21(tmp_path / "monday", robot)
    cut(folder / damaged, 0.9)
    found = validate_demos(folder, robot, ONE_GOAL, mapping(LEROBOT_MAPPING))
    assert (found["episodes"], found["lost_episodes"]) == (2, 1)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=4), st.floats(0, 1), st.sampled_from(["1.0", "2.0"]))
def test_a_parquet_file_cut_anywhere_gives_exactly_its_whole_row_groups(tmp_path_factory, lengths, share, pages):
    random = np.random.default_rng(0)
    groups = [
        pa.table(
            {
                "state": pa.FixedSizeListArray.from_arrays(random.random(3 * rows, np.float32), 3),
                "image": [{"bytes": random.bytes(9), "path": None} for _ in range(rows)],
                "done": random.random(rows) > 0.5,
            },
            pa.schema(
                {
                    "state": pa.list_(pa.float32(), 3),
                    "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
                    "done": pa.bool_(),
                }
            ),
        )
        for rows in lengths
    ]
    file, ends = io.BytesIO(), []
    with pq.ParquetWriter(
        file, groups[0].schema, data_page_size=300, write_batch_size=32, data_page_version=pages
    ) as writer:
        for group in groups:
            writer.write_table(group)
            ends.append(file.tell())
    size = int(share * ends[-1])
    path = tmp_path_factory.mktemp("parquet") / "cut.parquet"
    path.write_bytes(file.getvalue()[:size])
    recovered = pq.ParquetFile(path, metadata=rebuild_footer(path, groups[0].schema))
    whole = [group.to_pylist() for group, end in zip(groups, ends, strict=True) if end <= size]
    assert [recovered.read_row_group(index).to_pylist() for index in range(recovered.num_row_groups)] == whole


def test_an_unfinished_table_is_not_read_as_another_type(tmp_path):
    pq.write_table(pa.table({"state": np.arange(9.0), "index": np.arange(9)}), tmp_path / "cut.parquet")
    with pytest.raises(ValueError, match="not of the types"):
        rebuild_footer(tmp_path / "cut.parquet", pa.schema({"state": pa.float32(), "index": pa.int64()}))


def rechunked(bag, compression, first=0.0, last=9.0):
    """The bytes of some seconds of a bag, in many small chunks."""
    file = io.BytesIO()
    writer = Writer(file, chunk_size=100_000, compression=compression)
    writer.start(profile="ros2")
    with next(bag.glob("*.mcap")).open("rb") as source:
        reader = make_reader(source)
        summary = reader.get_summary()
        schemas = {id: writer.register_schema(s.name, s.encoding, s.data) for id, s in summary.schemas.items()}
        channels = {
            id: writer.register_channel(c.topic, "cdr", schemas[c.schema_id]) for id, c in summary.channels.items()
        }
        for _, channel, message in reader.iter_messages():
            if first <= (message.log_time - summary.statistics.message_start_time) / 1e9 < last:
                writer.add_message(channels[channel.id], message.log_time, message.data, message.publish_time)
    writer.finish()
    return file.getvalue()


@pytest.fixture(scope="module")
def bag(tmp_path_factory, robot):
    return write_bag(tmp_path_factory.mktemp("bags") / "take", robot)


@pytest.mark.parametrize("compression", [CompressionType.NONE, CompressionType.ZSTD])
def test_the_whole_chunks_of_a_killed_split_bag_are_one_episode(bag, robot, tmp_path, compression):
    (tmp_path / "take").mkdir()
    (tmp_path / "take/take_0.mcap").write_bytes(rechunked(bag, compression, last=1))
    (tmp_path / "take/take_1.mcap").write_bytes(rechunked(bag, compression, first=1))
    cut(tmp_path / "take/take_1.mcap", 0.5)
    found = validate_demos(tmp_path / "take", robot, ONE_GOAL, mapping())
    assert (found["episodes"], found["unfinished_files"]) == (1, 1) and found["lost_bytes"] > 0
    (episode,) = imported(tmp_path / "take", robot, mapping(trim_idle=False), tmp_path)
    assert 18 <= len(episode) <= 24
    np.testing.assert_allclose(
        episode.state[:, :-1], [joints_at(robot, i / 10) for i in range(len(episode))], atol=1e-5
    )


def test_a_bag_without_one_whole_chunk_says_so(bag, robot, tmp_path):
    (tmp_path / "take.mcap").write_bytes(rechunked(bag, CompressionType.NONE)[:3000])
    with pytest.raises(InputError, match="stopped before it wrote one whole chunk"):
        validate_demos(tmp_path / "take.mcap", robot, ONE_GOAL, mapping())
