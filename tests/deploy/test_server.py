import json
import os
import subprocess
import time
from pathlib import Path

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from hypersim.deploy import wire
from hypersim.deploy.client import RemotePolicy, served_entry
from hypersim.deploy.config import RemoteSettings
from hypersim.deploy.server import open_server
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.policy.card import ModelCard
from tests.deploy.factories import running
from tests.evaluation.factories import WEIGHTS, Scripted, cell, checksum

KEY = "a-key-of-sufficient-length"
ACTIONS = np.arange(70, dtype=np.float32).reshape(10, 7)
OPENPI = Path(__file__).parents[2] / ".venv-openpi" / "bin" / "python"


def observation():
    images = {name: np.full((72, 96, 3), (1, 2, 3), np.uint8) for name in cell().robot.cameras}
    return cell().robot.observation(images, cell().robot.home, instruction="sort")


def request(**changes):
    seen = observation()
    return wire.pack({wire.STATE: seen.state} | {wire.image_key(k): v for k, v in seen.images.items()} | changes)


def serving(policy=None, key=None):
    loaded = LoadedPolicy(policy or Scripted(ACTIONS, look=3), WEIGHTS)
    return running(open_server(loaded, key=key, kinematics=cell().robot.tool_vectors))


def plain_openpi(requests, reply=None):
    """A server that, like openpi's own, declares nothing."""

    def handle(connection):
        connection.send(wire.pack({}))
        for message in connection:
            requests.append(wire.unpack(message))
            connection.send(reply or wire.pack({"actions": ACTIONS.astype(float)}))

    return running(serve(handle, "127.0.0.1", 0))


def registered(folder, weights=WEIGHTS):
    ModelCard(declaration=cell().robot.declaration(), checksum=weights).write(folder)
    return folder


def test_a_served_policy_acts_as_it_does_locally_and_forgets_between_trials():
    with serving(local := Scripted(ACTIONS, look=3), KEY) as url:
        entry = served_entry(url, None, RemoteSettings(), KEY)
        assert (entry.weights, entry.declaration) == (WEIGHTS, local.declaration)
        remote = entry.load()
        for _ in range(2):
            remote.reset()
            np.testing.assert_array_equal([remote.act(observation()) for _ in range(8)], ACTIONS[:8])
        remote.close()
    assert (local.seen[-1].instruction, local.seen[-1].images["head"][0, 0].tolist()) == ("sort", [1, 2, 3])


def test_a_client_with_no_reset_never_gets_an_earlier_request_s_state():
    with serving() as url, connect(url, proxy=None) as first, connect(url, proxy=None) as second:
        first.recv(), second.recv()
        for client, message in ((first, request()), (first, request()), (second, request(continues=True))):
            client.send(message)
            np.testing.assert_array_equal(wire.unpack(client.recv())["actions"], ACTIONS[:3])


def test_bad_messages_get_an_error_and_the_next_good_one_its_actions():
    def array(dtype, shape):
        return request(**{wire.STATE: {b"__ndarray__": True, b"data": bytes(56), b"dtype": dtype, b"shape": shape}})

    bad = {
        "text": "binary frame",
        b"": "msgpack",
        b"\xc1": "msgpack",
        b"\x91" * 5000: "msgpack",
        request()[:-9]: "msgpack",
        msgpack.packb([1]): "not a map",
        msgpack.packb({"x": [[[]] * 4000] * 100}): "lists and maps",
        array("|O", [7]): "plain numbers",
        array("<f8", [2**40]): "msgpack",
        wire.pack({}): "observation/state must be",
        request(**{wire.STATE: np.full(7, np.nan)}): "finite",
        request(**{wire.STATE: [[1], 2]}): "finite",
        request(**{wire.image_key("head"): np.zeros((3, 72, 96), np.uint8)}): "(72, 96, 3)",
        request(goal="left"): "goal",
        request(prompt="x" * 5000): "prompt",
    }
    with serving() as url, connect(url, proxy=None) as client:
        client.recv()
        for message, cause in bad.items():
            client.send(message)
            assert cause in client.recv()
        client.send(request())
        assert wire.unpack(client.recv())["actions"].shape == (3, 7)


def test_an_oversized_message_ends_only_its_own_connection(monkeypatch):
    monkeypatch.setattr(wire, "MAX_MESSAGE", 100_000)
    with serving() as url:
        with connect(url, proxy=None) as client, pytest.raises(ConnectionClosedError, match="1009"):
            client.recv()
            client.send(bytes(100_001))
            client.recv()
        assert served_entry(url, None, RemoteSettings()).weights == WEIGHTS


@pytest.mark.parametrize("key", [None, "wrong"])
def test_a_server_with_a_key_admits_no_one_without_it(key):
    with serving(key=KEY) as url, pytest.raises(HyperSimError, match=r"401.*HYPERSIM_API_KEY"):
        served_entry(url, None, RemoteSettings(), key)


def test_a_web_page_cannot_reach_the_server():
    with serving() as url, pytest.raises(InvalidStatus, match="403"):
        connect(url, origin="http://localhost", proxy=None).__enter__()


@pytest.mark.parametrize(("host", "key"), [("0.0.0.0", None), ("", ""), ("::", "short"), ("robot-pc", None)])
def test_any_address_but_loopback_needs_a_key(monkeypatch, host, key):
    monkeypatch.setattr("hypersim.deploy.server.listen", lambda *_, **__: pytest.fail("it would have listened"))
    with pytest.raises(InputError, match="needs a key"):
        open_server(LoadedPolicy(Scripted(ACTIONS), WEIGHTS), host, key=key)


def test_a_plain_openpi_server_needs_a_registered_checkpoint(tmp_path):
    settings = RemoteSettings(state_key="state", image_keys={"head": "image"}, horizon=4)
    with plain_openpi(requests := []) as url:
        with pytest.raises(InputError, match="does not declare what its actions mean"):
            served_entry(url, None, settings)
        policy = served_entry(url, registered(tmp_path), settings).load()
        np.testing.assert_array_equal([policy.act(observation()) for _ in range(5)], ACTIONS[[0, 1, 2, 3, 0]])
        policy.close()
    assert [sorted(sent) for sent in requests] == [["image", "observation/images/wrist", "prompt", "state"]] * 3


def test_a_slow_first_reply_is_waited_for_before_any_trial():
    policy, compiled = Scripted(ACTIONS, look=1), []
    act = policy.act
    policy.act = lambda seen: (compiled or compiled.append(time.sleep(1.5)), act(seen))[1]
    with serving(policy) as url:
        served_entry(url, None, RemoteSettings(timeout=1))
    assert compiled


def test_a_server_with_other_weights_than_the_checkpoint_is_refused(tmp_path):
    with serving() as url, pytest.raises(InputError, match=f"serves w{WEIGHTS[:12]}, not"):
        served_entry(url, registered(tmp_path, checksum("other")), RemoteSettings())


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Traceback: out of memory", "out of memory"),
        (wire.pack({"actions": np.zeros((5, 32))}), "32 numbers; 7 were declared"),
        (wire.pack({"action": ACTIONS}), "no array of `actions`"),
    ],
)
def test_a_reply_that_is_not_the_declared_actions_is_an_error(reply, cause):
    with plain_openpi([], reply) as url:
        policy = RemotePolicy(url, (cell().robot.declaration(), WEIGHTS), RemoteSettings())
        with pytest.raises(HyperSimError, match=cause):
            policy.act(observation())
        policy.close()


OPENPI_CLIENT = """
import json, sys
import numpy as np
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy

client = WebsocketClientPolicy(sys.argv[1], api_key=sys.argv[2])
declared = client.get_server_metadata()["hypersim"]["declaration"]
request = {"observation/state": np.array(json.loads(sys.argv[3])), "prompt": "sort", "goal": np.int64(0)}
for name, camera in declared["cameras"].items():
    request["observation/images/" + name] = np.full((camera["height"], camera["width"], 3), 90, np.uint8)
try:
    client.infer({})
except RuntimeError as error:
    assert "observation/state" in str(error)
broker = ActionChunkBroker(client, action_horizon=2)
print(json.dumps([broker.infer(request)["actions"].tolist() for _ in range(2)]))
"""


@pytest.mark.integration
def test_openpi_s_own_client_drives_a_checkpoint(tmp_path):
    from hypersim.policy.checkpoint import build_model, load_policy, save_checkpoint
    from hypersim.policy.model import ModelConfig
    from tests.policy.factories import tiny

    if not OPENPI.exists() and not os.environ.get("CI"):
        pytest.skip("run `.ci/peers openpi` first")
    robot, blueprint = cell().robot, ModelConfig(cell().robot.declaration("tool"), tiny(replan=2), 1)
    save_checkpoint(build_model(blueprint), blueprint, None, tmp_path)
    with serving(load_policy(tmp_path), KEY) as url:
        command = [OPENPI, "-c", OPENPI_CLIENT, url, KEY, json.dumps(robot.home.tolist())]
        output = subprocess.run(command, env={}, capture_output=True, text=True, timeout=120)
    assert output.returncode == 0, output.stderr
    local = load_policy(tmp_path)
    seen = robot.observation({name: np.full((72, 96, 3), 90, np.uint8) for name in robot.cameras}, robot.home)
    np.testing.assert_allclose(json.loads(output.stdout), [local.act(seen), local.act(seen)], atol=1e-4)
