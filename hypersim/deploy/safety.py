"""The one way to a robot. It limits what can be limited, and latches a stop on what cannot."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from hypersim.deploy.config import SafetySettings
from hypersim.deploy.limits import Limiter
from hypersim.deploy.robot import Reading, Robot
from hypersim.errors import InputError
from hypersim.evaluation.actions import joint_target
from hypersim.evaluation.protocol import SafetyStop, Stopped
from hypersim.geometry.reframe import reframe
from hypersim.robot.declaration import ActionType, Observation
from hypersim.scene.layout import Layout
from hypersim.sim.task_setup import TaskSetup

RANGE_SLACK = 0.1
"""A joint that reads this many radians outside its range has the wrong unit, order or zero."""


class Attendant(Protocol):
    """Keeps real time and watches for the stop key. Either method may raise `Stopped`."""

    def check(self) -> None:
        """Called before each command."""
        ...

    def wait(self) -> None:
        """Called after each command; returns when the next is due."""
        ...


class SafeArm:
    """An `Arm` around a `Robot`. It starts latched, and nothing moves until `release`."""

    def __init__(
        self,
        robot: Robot,
        cell: TaskSetup,
        settings: SafetySettings,
        attendant: Attendant | None = None,
        slowdown: int = 1,
        dry_run: bool = False,
    ) -> None:
        """Each action is sent in `slowdown` even parts. In a dry run all is checked and nothing is sent."""
        self.model, self.limiter = cell.robot, Limiter(cell, settings)
        self._robot, self._settings, self._attendant = robot, settings, attendant
        self._slowdown, self._dry_run = slowdown, dry_run
        self._sent: deque[np.ndarray] = deque(maxlen=math.ceil(settings.lag * self.model.settings.rate) + 1)
        self.latched: str | None = "the arm has not been released"
        """Why the arm is stopped."""

    @property
    def commanded(self) -> np.ndarray:
        """The last target that was sent."""
        return self._sent[-1]

    def release(self, layout: Layout) -> None:
        """Lifts the latch, and takes up from wherever the arm now is, among this layout's obstacles."""
        self.limiter.set_layout(layout)
        state = self.state()
        self._sent.clear()
        self._sent.append(state)
        self.latched = None

    def stop(self, reason: str) -> None:
        """Halts the arm until the next `release`."""
        if self.latched is None:
            self.latched = reason
            if not self._dry_run:
                self._robot.stop()

    def state(self) -> np.ndarray:
        """The measured joints and gripper, if they are fresh and make sense."""
        with self._stopping_on_error():
            state, chain = np.array(self._fresh(self._robot.state(), "the joint state"), float), self.model.chain
            if state.shape != self.model.home.shape:
                raise InputError(f"the robot's state has shape {state.shape}, not {self.model.home.shape}")
            if not np.isfinite(state).all():
                raise SafetyStop("the joint state is not finite")
            self._refuse_beyond(
                _outside(state[:-1], chain.lower, chain.upper), RANGE_SLACK, "reads {} outside its range"
            )
            state[-1] = min(max(state[-1], 0), 1)
            return state

    def observe(self, images: bool) -> Observation:
        with self._stopping_on_error():
            return self.model.observation(self._images() if images else {}, self.state())

    def act(self, action: np.ndarray, kind: ActionType) -> None:
        with self._stopping_on_error():
            state = self._following_state()
            target = joint_target(self.model, action, kind, state)
            self._refuse_beyond(np.abs(target - state)[:-1], self._settings.jump, "was told to jump by {}")
            start = state if self._dry_run else self.commanded
            target[:-1] = self.limiter.limit(start[:-1], target[:-1], state[-1])
            for part in range(1, self._slowdown + 1):
                if part > 1:
                    self._following_state()
                self._send(start + (target - start) * part / self._slowdown)

    def _send(self, target: np.ndarray) -> None:
        if self._attendant:
            self._attendant.check()
        if not self._dry_run:
            self._robot.command(target.copy())
        self._sent.append(target)
        if self._attendant:
            self._attendant.wait()

    def _following_state(self) -> np.ndarray:
        """The state of an arm that is free to move, and is where its recent commands would put it."""
        if self.latched is not None:
            raise SafetyStop(self.latched)
        state = self.state()
        if not self._dry_run:
            sent = np.array(self._sent)
            error = _outside(state, sent.min(axis=0), sent.max(axis=0))[:-1]
            self._refuse_beyond(error, self._settings.tracking_error, "is {} from where it was told to be")
        return state

    def _images(self) -> dict[str, np.ndarray]:
        readings, sensors, images = self._robot.images(), self._robot.cameras, {}
        for name, mounted in self.model.cameras.items():
            if name not in readings or name not in sensors:
                raise InputError(f"the robot has no camera {name!r}; it has {', '.join(readings) or 'none'}")
            image, sensor = self._fresh(readings[name], f"the {name} camera's image"), sensors[name]
            if image.dtype != np.uint8 or image.shape != (sensor.height, sensor.width, 3):
                raise InputError(
                    f"the {name} camera gives {image.dtype} images of shape {image.shape}, but its calibration is for "
                    f"uint8 RGB at {sensor.width} × {sensor.height}. Set its `intrinsics` or `resolution` in the study."
                )
            images[name] = reframe(image, sensor, mounted.camera)
        return images

    def _fresh(self, reading: Reading, what: str) -> np.ndarray:
        if not reading.age <= self._settings.stale_after:
            raise SafetyStop(f"{what} is {reading.age:.2f} s old")
        return reading.value

    def _refuse_beyond(self, amounts: np.ndarray, limit: float, message: str) -> None:
        worst = int(amounts.argmax())
        if amounts[worst] > limit:
            raise SafetyStop(f"{self.model.settings.joints[worst]} {message.format(f'{amounts[worst]:.2f} rad')}")

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.stop(str(error) if isinstance(error, Stopped) else repr(error))
            raise


def _outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.maximum(low - values, values - high)
