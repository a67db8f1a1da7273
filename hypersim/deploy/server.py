"""A policy behind openpi's websocket protocol."""

import hmac
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection
from websockets.sync.server import serve as listen

from hypersim.deploy import wire
from hypersim.deploy.bridge import refusal_to_listen
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.protocol import LoadedPolicy
from hypersim.evaluation.records import short_weights
from hypersim.robot.declaration import Observation

logger = logging.getLogger(__name__)

MAX_CLIENTS = 16
MAX_PROMPT = 4096

Kinematics = Callable[[np.ndarray], np.ndarray]
"""Gives `Observation.tool` for a state, as `RobotModel.tool_vectors` does."""


def serve(
    checkpoint: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    key: str | None = None,
    device: str = "cpu",
    kinematics: Kinematics | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Serves a checkpoint until interrupted. Given the robot's `kinematics`, requests need not hold the tool's pose."""
    _require_key(host, key)
    reference = PolicyRef.of(checkpoint, device)
    loaded = LoadedPolicy(reference.load(), reference.weights)
    with open_server(loaded, host, port, key, kinematics) as server, suppress(KeyboardInterrupt):
        announce(f"Serving weights {short_weights(loaded.weights)} on ws://{host}:{server.socket.getsockname()[1]}")
        server.serve_forever()


def open_server(
    loaded: LoadedPolicy,
    host: str = "127.0.0.1",
    port: int = 0,
    key: str | None = None,
    kinematics: Kinematics | None = None,
) -> Server:
    """A server that listens, and answers once `serve_forever` is called."""
    _require_key(host, key)
    service = _Service(loaded, wire.authorization(key) if key else None, kinematics)
    try:
        return listen(
            service.handle,
            host,
            port,
            process_request=service.admit,
            origins=[None],  # Browsers send an Origin, so no web page can reach a server that has no key.
            compression=None,
            max_size=wire.MAX_MESSAGE,
            max_queue=1,
        )
    except (OSError, OverflowError) as error:
        raise HyperSimError(f"cannot listen on {host}:{port}: {error}") from error


def _require_key(host: str, key: str | None) -> None:
    if refusal := refusal_to_listen(host, key):
        raise InputError(refusal)


class _Service:
    def __init__(self, loaded: LoadedPolicy, authorization: str | None, kinematics: Kinematics | None) -> None:
        self._policy = loaded.policy
        self._authorization = authorization
        self._kinematics = kinematics
        declared = {"declaration": loaded.policy.declaration.model_dump(mode="json"), "weights": loaded.weights}
        self._metadata = wire.pack({wire.METADATA: declared})
        self._client_slots = threading.BoundedSemaphore(MAX_CLIENTS)
        self._inference = threading.Lock()
        self._last_client: object = None

    def admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._authorization and not hmac.compare_digest(given, self._authorization.encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "This server needs `Authorization: Api-Key <key>`.\n")
        return None

    def handle(self, connection: ServerConnection) -> None:
        if not self._client_slots.acquire(blocking=False):
            connection.close(1013, f"more than {MAX_CLIENTS} clients")
            return
        try:
            with suppress(ConnectionClosed):
                connection.send(self._metadata)
                for message in connection:
                    connection.send(self._reply(message, connection.id))
        finally:
            self._client_slots.release()

    def _reply(self, message: bytes | str, client: object) -> bytes | str:
        """openpi's clients take a text frame for an error. The connection stays open after one."""
        try:
            if isinstance(message, str):
                raise InputError("a request must be a binary frame")
            request, start = wire.unpack(message), time.monotonic()
            actions = self._infer(self._observation(request), client, request.get(wire.CONTINUES) is True)
            return wire.pack({"actions": actions, "server_timing": {"infer_ms": 1000 * (time.monotonic() - start)}})
        except InputError as error:
            return str(error)
        except Exception:
            logger.exception("The policy failed on a request.")
            return "the policy failed on this request; the server's log says why"

    def _infer(self, observation: Observation, client: object, continues: bool) -> np.ndarray:
        """The actions up to the policy's next look. openpi has no reset, so by default nothing is remembered."""
        with self._inference:
            if not (continues and client == self._last_client):
                self._policy.reset()
            self._last_client = None
            actions = [self._policy.act(observation)]
            while not self._policy.wants_images:
                actions.append(self._policy.act(observation))
            self._last_client = client
        return np.array(actions, np.float32)

    def _observation(self, request: dict[Any, Any]) -> Observation:
        declaration = self._policy.declaration
        state = _numbers(request, wire.STATE, declaration.groups.state_size)
        if self._kinematics is None or wire.TOOL in request:
            tool = _numbers(request, wire.TOOL, declaration.groups.tool_size)
        else:
            tool = self._kinematics(state)
        images = {}
        for name, camera in declaration.cameras.items():
            image, shape = request.get(wire.image_key(name)), (camera.height, camera.width, 3)
            if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape == shape):
                raise InputError(f"{wire.image_key(name)} must be a uint8 RGB array of shape {shape}")
            images[name] = image.copy()
        goal, prompt = request.get("goal", 0), request.get("prompt", "")
        if not (isinstance(goal, int) and goal >= 0):
            raise InputError("goal must be a whole number from 0")
        if not (isinstance(prompt, str) and len(prompt) <= MAX_PROMPT):
            raise InputError(f"prompt must be text of at most {MAX_PROMPT} characters")
        return Observation(images, state, tool, goal, prompt)


def _numbers(request: dict[Any, Any], key: str, size: int) -> np.ndarray:
    with suppress(KeyError, TypeError, ValueError):
        values = np.asarray(request[key])
        if values.shape == (size,) and values.dtype.kind in "iuf" and (np.abs(values) < 1e4).all():
            return values.astype(np.float32)
    raise InputError(f"{key} must be an array of {size} finite numbers")
