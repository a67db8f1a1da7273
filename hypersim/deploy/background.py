"""Calls that may block run on other threads, so that the stop keys are heard whatever a driver or a policy does."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import numpy as np

from hypersim.deploy.robot import EquipmentFault, Reading, Robot, SelfCheckingRobot
from hypersim.errors import HyperSimError
from hypersim.geometry.camera import Camera

T = TypeVar("T")

POLL_SECONDS = 0.01
"""How often the keys are read while a call is under way."""
GRACE_SECONDS = 0.05
"""A stop waits this long for the call before it to return, and is then sent from a thread of its own."""
CLOSE_SECONDS = 10.0
USE_EMERGENCY_STOP = "PRESS THE ROBOT'S OWN EMERGENCY STOP."


class BackgroundThread:
    """Runs calls in turn. Unlike a `ThreadPoolExecutor`, it lets the program end while a call is blocked."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put((future, function))
        return future

    def close(self) -> None:
        """Ends the thread after the calls that were submitted."""
        self._calls.put(None)

    def _run(self) -> None:
        for future, function in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except BaseException as error:
                    future.set_exception(error)


def is_done_within(future: Future[Any], seconds: float) -> bool:
    return bool(wait([future], seconds).done)


class BackgroundDriver:
    """A `Robot` that makes another one's calls on a background thread, and never waits for them unwatched."""

    def __init__(self, robot: Robot, watch: Callable[[], None], timeout: float) -> None:
        """`watch` is called again and again while a call is under way, and may raise to give that call up."""
        self._robot = robot
        self._watch = watch
        self._timeout = timeout
        self._thread = BackgroundThread()
        self._latest: Future[Any] | None = None

    @property
    def cameras(self) -> Mapping[str, Camera]:
        return self.call("cameras", lambda: self._robot.cameras)

    def state(self) -> Reading:
        return self.call("state", self._robot.state)

    def images(self) -> Mapping[str, Reading]:
        return self.call("images", self._robot.images)

    def command(self, target: np.ndarray) -> None:
        self.call("command", lambda: self._robot.command(target))

    def check_ready(self) -> None:
        if isinstance(self._robot, SelfCheckingRobot):
            self.call("check_ready", self._robot.check_ready)

    def stop(self) -> None:
        """Stops the arm without waiting for a blocked call. Raises `HyperSimError` unless it is sure to be stopped."""
        earlier = self._latest
        # This stop follows whatever is under way, so that a command which arrives late cannot outlast it.
        self._latest = queued = self._thread.submit(self._robot.stop)
        if earlier and not earlier.cancel() and not is_done_within(earlier, GRACE_SECONDS):
            urgent = BackgroundThread()
            urgent.submit(self._robot.stop)
            urgent.close()
        if not is_done_within(queued, self._timeout):
            raise HyperSimError(f"The robot's driver is blocked, and may not have stopped it. {USE_EMERGENCY_STOP}")
        if error := queued.exception():
            raise HyperSimError(f"The robot's driver could not stop it: {error}. {USE_EMERGENCY_STOP}") from error

    def close(self) -> None:
        """Disconnects, unless the driver is blocked."""
        is_blocked = self._latest is not None and not is_done_within(self._latest, GRACE_SECONDS)
        closed = self._thread.submit(self._robot.close)
        self._thread.close()
        if not is_blocked and is_done_within(closed, CLOSE_SECONDS):
            closed.result()

    def call(self, name: str, function: Callable[[], T]) -> T:
        """Runs one of the driver's methods, which messages call `name`."""
        deadline = time.monotonic() + self._timeout
        self._latest = future = self._thread.submit(function)
        while not is_done_within(future, POLL_SECONDS):
            self._watch()
            if time.monotonic() > deadline:
                raise EquipmentFault(f"the driver's {name}() has not returned within {self._timeout:g} s")
        return future.result()
