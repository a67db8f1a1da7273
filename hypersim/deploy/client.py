"""A policy that runs on any openpi server."""

import functools
import re
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from hypersim.deploy import wire
from hypersim.deploy.config import RemoteSettings
from hypersim.errors import HyperSimError, InputError
from hypersim.evaluation.policy_ref import PolicyRef
from hypersim.evaluation.records import short_weights
from hypersim.geometry.transforms import to_vector
from hypersim.policy.card import read_card
from hypersim.robot.declaration import EmbodimentSpec, Observation

WARM_UP_SECONDS = 600.0
WARM_UP_PROMPT = "Stay still."

Identity = tuple[EmbodimentSpec, str]
"""What a policy's actions mean, and the checksum of its weights."""


def served_entry(url: str, checkpoint: Path | None, settings: RemoteSettings, key: str | None = None) -> PolicyRef:
    """The policy at `url`, as its registered checkpoint or else its server declares it. The server is warmed up."""
    registered = None
    if checkpoint is not None:
        card = read_card(checkpoint)
        registered = card.declaration, card.checksum
    with closing(RemotePolicy(url, registered, settings, key)) as policy:
        policy.warm_up()
    identity = policy.declaration, policy.weights
    return PolicyRef(policy.weights, policy.declaration, functools.partial(RemotePolicy, url, identity, settings, key))


class RemotePolicy:
    """Asks the server for actions, and carries out up to `horizon` of them before it asks again."""

    def __init__(self, url: str, expected: Identity | None, settings: RemoteSettings, key: str | None = None) -> None:
        self._url = url
        self._settings = settings
        self._headers = {"Authorization": wire.authorization(key)} if key else {}
        self._queue: deque[np.ndarray] = deque()
        self._continues = False
        self._open = ExitStack()
        self.declaration, self.weights = self._connect(expected)

    @property
    def wants_images(self) -> bool:
        return not self._queue

    def reset(self) -> None:
        """Connects anew, which is all the reset that the protocol has, and checks that the weights are the same."""
        self.close()
        self._queue.clear()
        self._continues = False
        self._connect((self.declaration, self.weights))

    def warm_up(self) -> None:
        """Sends a blank request and waits long for its reply, since openpi's server compiles its model at the first."""
        groups, cameras = self.declaration.groups, self.declaration.cameras
        images = {name: np.zeros((camera.height, camera.width, 3), np.uint8) for name, camera in cameras.items()}
        tool = np.tile(to_vector(np.eye(4)), len(groups.arms)).astype(np.float32)
        blank = Observation(images, np.zeros(groups.state_size, np.float32), tool, instruction=WARM_UP_PROMPT)
        self._exchange(self._request(blank), max(self._settings.timeout, WARM_UP_SECONDS))

    def act(self, observation: Observation) -> np.ndarray:
        if not self._queue:
            actions = self._exchange(self._request(observation), self._settings.timeout).get("actions")
            size = self.declaration.action_size
            if not (isinstance(actions, np.ndarray) and actions.size and actions.ndim in (1, 2)):
                raise HyperSimError(f"the reply from {self._url} holds no array of `actions`")
            if actions.shape[-1] != size:
                raise HyperSimError(f"{self._url} sent actions of {actions.shape[-1]} numbers; {size} were declared")
            chunk = actions.reshape(-1, size)
            self._queue.extend(chunk[: self._settings.horizon].astype(np.float32))
            self._continues = self._is_declared and len(chunk) <= self._settings.horizon
        return self._queue.popleft()

    def close(self) -> None:
        self._open.close()

    def _request(self, observation: Observation) -> dict[str, Any]:
        keys = self._settings.image_keys
        request: dict[str, Any] = {keys.get(name, wire.image_key(name)): x for name, x in observation.images.items()}
        request |= {self._settings.state_key: observation.state, "prompt": observation.instruction}
        if self._is_declared:
            request |= {wire.TOOL: observation.tool, "goal": int(observation.goal), wire.CONTINUES: self._continues}
        return request

    def _connect(self, expected: Identity | None) -> Identity:
        try:
            opening = connect(
                self._url,
                additional_headers=self._headers,
                compression=None,
                proxy=None,
                max_size=wire.MAX_MESSAGE,
                open_timeout=self._settings.timeout,
                ping_interval=None,  # openpi's server answers no ping while it infers.
            )
            self._connection = self._open.enter_context(opening)
        except (OSError, ValueError, WebSocketException) as error:
            hint = f" Is {wire.KEY_VARIABLE} the server's key?" if "401" in str(error) else ""
            raise HyperSimError(f"cannot connect to the policy server at {self._url}: {error}.{hint}") from error
        try:
            declared = self._declared(self._exchange(None, self._settings.timeout))
            self._is_declared = declared is not None
            return self._agreed(declared, expected)
        except HyperSimError:
            self.close()
            raise

    def _declared(self, metadata: dict[Any, Any]) -> Identity | None:
        if (fields := metadata.get(wire.METADATA)) is None:
            return None
        try:
            if not re.fullmatch("[0-9a-f]{64}", fields["weights"]):
                raise InputError(f"the `weights` that {self._url} declares are not a SHA-256 in hexadecimal")
            return EmbodimentSpec.model_validate(fields["declaration"]), fields["weights"]
        except (KeyError, TypeError, IndexError, ValidationError) as error:
            raise InputError(f"the declaration from {self._url} cannot be read: {error}") from error

    def _agreed(self, declared: Identity | None, expected: Identity | None) -> Identity:
        if declared and expected:
            if declared[1] != expected[1]:
                raise InputError(f"{self._url} serves {short_weights(declared[1])}, not {short_weights(expected[1])}")
            if declared[0] != expected[0]:
                raise InputError(f"{self._url} declares other actions or cameras than its checkpoint does")
        if identity := declared or expected:
            return identity
        raise InputError(
            f"{self._url} does not declare what its actions mean. Register its weights with `hypersim checkpoint add`."
        )

    def _exchange(self, request: dict[str, Any] | None, timeout: float) -> dict[Any, Any]:
        try:
            if request is not None:
                self._connection.send(wire.pack(request))
            reply = self._connection.recv(timeout)
        except TimeoutError as error:
            raise HyperSimError(f"{self._url} did not answer within {timeout:g} s") from error
        except (OSError, WebSocketException) as error:
            raise HyperSimError(f"the connection to {self._url} was lost: {error}") from error
        if isinstance(reply, str):
            raise HyperSimError(f"{self._url} reports an error: {reply[-2000:]!r}")
        return wire.unpack(reply)
